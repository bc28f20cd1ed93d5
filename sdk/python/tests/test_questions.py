from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, Unpack

import pytest

from tholepin import AccessDecision, Declarations, Json, Snapshot, Token, controller
from tholepin.k8s.authorization.v1 import SubjectAccessReviewSpec
from tholepin.k8s.core.v1 import Pod
from tholepin.k8s.meta.v1 import ObjectMeta
from tholepin.testing import FakeSnapshot, manifest

PARENT = Pod(metadata=ObjectMeta(name="parent"))


def asked(
    ask: Callable[[Snapshot], Any], fake: FakeSnapshot, **declared: Unpack[Declarations]
) -> Any:
    answers = []
    fake.run(controller(Pod, **declared)(lambda pod, snapshot, plan: answers.append(ask(snapshot))))
    return answers[0]


def test_questions_reach_the_manifest() -> None:
    made = controller(Pod, tokens=["robot"], access_reviews=True, pod_logs=True)(lambda *_: None)

    questions = manifest(made)["controllers"][0]["questions"]
    assert questions == {"tokens": ["robot"], "accessReviews": True, "podLogs": True}
    with pytest.raises(TypeError, match="tokens takes a list"):
        manifest(made.replace(tokens="robot"))


def test_a_token_comes_with_its_expiry() -> None:
    expiry = datetime(2026, 1, 1, 1, tzinfo=UTC)
    requests = []

    def issue(request: Json) -> Token | None:
        requests.append(request)
        return None if "namespace" in request else Token(token="abc", expiration_timestamp=expiry)

    def ask(snapshot: Snapshot) -> Token | None:
        return snapshot.token("robot", audiences=["vault"], expiration=timedelta(hours=1))

    fake = FakeSnapshot(PARENT, token=issue)
    token = asked(ask, fake, tokens=["robot"])

    assert (token.token, token.expiration_timestamp) == ("abc", expiry)
    assert asked(lambda it: it.token("other", namespace="away"), fake, tokens=["*"]) is None
    assert requests == [
        {"name": "robot", "audiences": ["vault"], "expirationSeconds": 3600},
        {"name": "other", "namespace": "away"},
    ]


def test_a_decision_is_true_only_if_it_allows() -> None:
    def decide(spec: Json) -> AccessDecision:
        if spec == {"user": "jo"}:
            return AccessDecision(True)
        return AccessDecision(False, denied=True, reason="a stranger", evaluation_error="no role")

    fake = FakeSnapshot(PARENT, review_access=decide)
    jo = SubjectAccessReviewSpec(user="jo")
    refusal = asked(lambda it: it.review_access({"user": "al"}), fake, access_reviews=True)

    assert asked(lambda it: it.review_access(jo), fake, access_reviews=True)
    assert not refusal
    assert refusal.denied
    assert (refusal.reason, refusal.evaluation_error) == ("a stranger", "no role")


def test_an_empty_log_is_not_an_absent_one() -> None:
    request = {"name": "web", "container": "app", "tailLines": 5, "previous": True}
    fake = FakeSnapshot(PARENT, pod_log=lambda given: "" if given == request else None)

    def ask(snapshot: Snapshot) -> str | None:
        return snapshot.pod_log("web", container="app", tail_lines=5, previous=True)

    assert asked(ask, fake, pod_logs=True) == ""
    assert asked(lambda it: it.pod_log("gone"), fake, pod_logs=True) is None


def test_the_fake_refuses_a_question_that_is_undeclared_or_has_no_answer() -> None:
    fake = FakeSnapshot(PARENT)

    with pytest.raises(AssertionError, match='token of "admin": add it to "tokens"'):
        asked(lambda it: it.token("admin"), fake, tokens=["robot"])
    with pytest.raises(AssertionError, match="declare access_reviews=True"):
        asked(lambda it: it.review_access({}), fake)
    with pytest.raises(AssertionError, match="declare pod_logs=True"):
        asked(lambda it: it.pod_log("web"), fake)
    with pytest.raises(AssertionError, match="nothing answers pod_log"):
        asked(lambda it: it.pod_log("web"), fake, pod_logs=True)
