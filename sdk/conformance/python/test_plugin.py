"""The fake snapshot can stand in for the host on every action."""

from tholepin.k8s.core.v1 import ConfigMap, Pod
from tholepin.k8s.meta.v1 import ObjectMeta
from tholepin.testing import FakeSnapshot, RecordedPlan

from capabilities import RUNS, SECONDS, SIZE
from plugin import plugin
from probe_types import Probe, ProbeSpec


def probe(scenario: str) -> Probe:
    return Probe(metadata=ObjectMeta(name="p"), spec=ProbeSpec(scenario=scenario))


def run(scenario: str) -> RecordedPlan:
    return FakeSnapshot(probe(scenario), config={"capabilities": True}).run(plugin)


def test_children_are_recorded() -> None:
    plan = run("own")

    assert [child.name for child in plan.children(ConfigMap)] == ["a", "c"]
    assert plan.kept(ConfigMap) == ["d"]
    assert plan.prunes(Pod)


def test_created_children_get_names() -> None:
    assert run("create").status == {"prefixes": ["p-", "web-"]}


def test_writes_are_recorded_in_order() -> None:
    names = [name for name, _ in run("write").actions]

    assert names == ["apply"] * 3 + ["unapply"] * 2 + ["patch"] * 3 + ["delete"] * 2


def test_reports_are_recorded() -> None:
    plan = run("report")

    statuses = {name: condition["status"] for name, condition in plan.conditions.items()}
    assert statuses == {"Ready": "True", "Degraded": "False", "Synced": "Unknown"}
    assert [event["reason"] for event in plan.events] == ["Made", "Odd"]
    assert plan.retries and not plan.released


def test_evictions_are_recorded() -> None:
    plan = run("evict")

    assert (plan.evicted, plan.deleted(Pod)) == (["a", "b"], ["c"])


def test_subresources_are_recorded() -> None:
    names = [arguments["subresource"] for _, arguments in run("subresources").actions]

    assert names == ["binding", "resize", "ephemeralcontainers", "approval"]


def test_metrics_are_recorded() -> None:
    plan = run("metrics")

    assert [plan.samples(metric) for metric in (RUNS, SIZE, SECONDS)] == [[1, 2.5], [7], [0.25]]


def test_a_deleting_object_is_released() -> None:
    assert FakeSnapshot(probe("own"), state="deleting").run(plugin).released
