from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

import pytest

from tholepin import Plan, Ref, Snapshot, controller
from tholepin.k8s.core.v1 import Container, Pod, PodSpec, Service
from tholepin.k8s.meta.v1 import ObjectMeta
from tholepin.testing import FakeSnapshot, RecordedPlan

PARENT = Pod(metadata=ObjectMeta(name="parent"))


def planned(act: Callable[[Snapshot, Plan], object], *children: Pod) -> RecordedPlan:
    @controller(Pod, owns=[Pod])
    def reconcile(pod: Pod, snapshot: Snapshot, plan: Plan) -> None:
        act(snapshot, plan)

    return FakeSnapshot(PARENT, children=children).run(reconcile)


def pod(name: str, image: str = "new") -> Pod:
    containers = [Container(name="app", image=image)]
    return Pod(metadata=ObjectMeta(name=name), spec=PodSpec(containers=containers))


def test_options_at_their_default_are_left_out() -> None:
    def act(snapshot: Snapshot, plan: Plan) -> None:
        plan.delete(Ref(Service, "a"), propagation="Background", on_error="stop")
        plan.patch(Ref(Service, "a", namespace="n"), {"spec": None}, if_unchanged=True)

    service = {"apiVersion": "v1", "kind": "Service", "name": "a"}
    patch = {"reference": service | {"namespace": "n"}, "patch": {"spec": None}}
    assert planned(act).actions == [
        ("delete", {"reference": service}),
        ("patch", patch | {"ifUnchanged": True}),
    ]


@pytest.mark.parametrize(
    ("given", "sent"), [(None, None), (0, 0), (0.2, 1), (timedelta(minutes=1), 60), (-5, -5)]
)
def test_only_a_grace_period_of_zero_is_sent_as_zero(given: Any, sent: int | None) -> None:
    def act(snapshot: Snapshot, plan: Plan) -> None:
        plan.delete(Ref(Pod, "a"), grace_period=given)
        plan.evict(pod("b"), grace_period=given)

    plan = planned(act)

    assert [arguments.get("gracePeriodSeconds") for _, arguments in plan.actions] == [sent, sent]
    assert (plan.deleted(Pod), plan.evicted) == (["a"], ["b"])


def test_children_can_go_on_after_a_refusal() -> None:
    def act(snapshot: Snapshot, plan: Plan) -> None:
        plan.child(pod("a"))
        plan.child(pod("b"), on_error="continue")
        plan.create(Pod(), on_error="continue")

    sent = [arguments.get("onError") for _, arguments in planned(act).actions]

    assert sent == [None, "continue", "continue"]


def test_status_keywords_are_named_by_the_status_class() -> None:
    plan = planned(lambda _, plan: plan.status({"other": 0}, pod_ip="a", message=None))

    assert plan.status == {"other": 0, "podIP": "a"}
    with pytest.raises(TypeError, match="PodStatus has no field 'pod_id'"):
        planned(lambda _, plan: plan.status(pod_id="a"))


def test_a_condition_refuses_text_for_its_status() -> None:
    false: Any = "False"
    with pytest.raises(TypeError, match="True, False or None"):
        planned(lambda _, plan: plan.condition("Ready", false))


def test_a_deadline_in_the_past_requeues_at_once() -> None:
    def act(snapshot: Snapshot, plan: Plan) -> None:
        plan.requeue_after(1.5)
        plan.requeue_after(datetime(2000, 1, 1, tzinfo=UTC) - snapshot.now)

    assert planned(act).actions[0] == ("requeue_after", {"milliseconds": 1500})
    assert planned(act).requeue_after == timedelta(0)


def test_a_number_that_json_lacks_is_refused() -> None:
    with pytest.raises(ValueError, match="not JSON compliant"):
        planned(lambda _, plan: plan.status({"load": float("nan")}))


@pytest.mark.parametrize(
    ("existing", "kept", "done"),
    [
        ("new new new", "", True),
        ("- - -", "", False),
        ("old old old", "b c", False),
        ("new old old", "c", False),
        ("new,unready old old", "b c", False),
        ("new,terminating old old", "b c", False),
        ("- old old", "b c", False),
        ("old old,unready old,unready", "a c", False),
        ("- old old,unready", "b", False),
        ("new new,unready new", "", False),
    ],
)
def test_a_roll_takes_down_one_child_at_most(existing: str, kept: str, done: bool) -> None:
    children = []
    for name, words in zip("abc", existing.split(), strict=True):
        child = pod(name, words.split(",")[0])
        child.status.phase = "Pending" if "unready" in words else "Running"
        if "terminating" in words:
            child.metadata.deletion_timestamp = datetime(2026, 1, 1, tzinfo=UTC)
        children += [child] if words != "-" else []

    def act(snapshot: Snapshot, plan: Plan) -> None:
        wanted = (pod(name) for name in "abc")
        assert plan.roll(snapshot, wanted, lambda it: it.status.phase == "Running") is done

    plan = planned(act, *children)

    assert plan.kept(Pod) == kept.split()
    assert [child.name for child in plan.children(Pod)] == [n for n in "abc" if n not in kept]
