from collections.abc import Callable
from typing import Any

import pytest

from tholepin import Access, Json, Kind, Pattern, Plan, Plugin, Snapshot, controller
from tholepin.k8s.core.v1 import ConfigMap, Pod
from tholepin.testing import FakeSnapshot, RecordedPlan, manifest

GADGET = Kind("a.example.org/v1", "Gadget")


def plain(api_version: str, kind: str, name: str = "a") -> Json:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": {}}


def run(act: Callable[[Snapshot, Plan], object], **given: Any) -> RecordedPlan:
    @controller(
        Pod,
        owns=[ConfigMap, Pattern("*.example.org")],
        reads=[Access(Pattern("batch"), cache="metadata"), Kind("batch/v1", "CronJob")],
    )
    def reconcile(pod: Pod, snapshot: Snapshot, plan: Plan) -> None:
        act(snapshot, plan)

    return FakeSnapshot(plain("v1", "Pod"), **given).run(reconcile)


def test_patterns_reach_the_manifest() -> None:
    made = controller(
        Pattern(kind="Widget"), cache="metadata", writes=[Access(Pattern(""), verbs=["delete"])]
    )(lambda obj, snapshot, plan: None)

    assert manifest(made.in_group("example.com"))["controllers"] == [
        {
            "for": {"group": "example.com", "kind": "Widget", "cache": "metadata"},
            "writes": [{"group": "", "kind": "*", "verbs": ["delete"]}],
        }
    ]


@pytest.mark.parametrize(
    ("pattern", "api_version", "kind", "matches"),
    [
        (Pattern(), "v1", "Pod", True),
        (Pattern(), "v1", "Event", False),
        (Pattern(), "coordination.k8s.io/v1", "Lease", False),
        (Pattern(), "example.org/v1", "Event", True),
        (Pattern(""), "v1", "Pod", True),
        (Pattern(""), "apps/v1", "Deployment", False),
        (Pattern("*.example.org"), "a.b.example.org/v2", "Gadget", True),
        (Pattern("*.example.org"), "example.org/v1", "Gadget", False),
        (Pattern("apps", "DaemonSet"), "apps/v1", "Deployment", False),
    ],
)
def test_a_prune_covers_the_kinds_that_match(
    pattern: Pattern, api_version: str, kind: str, matches: bool
) -> None:
    plan = run(lambda _, plan: plan.prune(pattern))

    assert plan.prunes(Kind(api_version, kind)) is matches
    assert plan.prunes(pattern)


def test_a_named_kind_comes_before_a_pattern_which_may_see_only_metadata() -> None:
    any_kind = controller(Pattern(), cache="metadata")(
        lambda obj, _, plan: plan.event("Any", " ".join(obj))
    )
    pods = controller(Pod)(lambda pod, _, plan: plan.event("Pod", pod.name))
    plugin = Plugin(any_kind, pods)

    assert FakeSnapshot(plain("v1", "Pod")).run(plugin).events == [
        {"reason": "Pod", "message": "a"}
    ]
    assert FakeSnapshot(plain("x.io/v2", "Thing")).run(plugin).events == [
        {"reason": "Any", "message": "apiVersion kind metadata"}
    ]


def test_children_of_a_pattern_are_ordered_by_kind_first() -> None:
    def act(snapshot: Snapshot, plan: Plan) -> None:
        assert len(snapshot.children(Pattern("*.example.org"))) == 2
        for child in snapshot.children(Pattern()):
            plan.child(child)

    gadgets = [plain(GADGET.api_version, GADGET.kind, name) for name in "cb"]
    plan = run(act, children=[plain("v1", "ConfigMap"), *gadgets])

    assert [child["metadata"]["name"] for child in plan.children(Pattern())] == ["b", "c", "a"]
    assert len(plan.children(GADGET)) == 2


def test_a_kind_is_read_through_its_own_entry_or_else_a_pattern() -> None:
    def act(snapshot: Snapshot, plan: Plan) -> None:
        found = [snapshot.list(Kind("batch/v1", kind))[0] for kind in ("Job", "CronJob")]
        plan.status({"whole": ["spec" in obj for obj in found]})

    objects = [plain("batch/v1", "Job"), plain("batch/v1", "CronJob")]

    assert run(act, objects=objects).status == {"whole": [False, True]}
    with pytest.raises(AssertionError, match="cannot read Deployment"):
        run(lambda snapshot, _: snapshot.get(Kind("apps/v1", "Deployment"), "a"))
    with pytest.raises(AssertionError, match="one kind, not a pattern"):
        run(lambda snapshot, _: snapshot.list(Pattern("batch")))
