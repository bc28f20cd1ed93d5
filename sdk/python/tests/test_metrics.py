from types import ModuleType
from typing import Any

import pytest

from tholepin import Counter, Gauge, Histogram, Plan, Plugin, Snapshot, controller
from tholepin._plugin import find
from tholepin.k8s.core.v1 import Pod
from tholepin.k8s.meta.v1 import ObjectMeta
from tholepin.testing import FakeSnapshot, manifest

RUNS = Counter("runs_total", "Runs.", labels=["result"])
SIZE = Gauge("size", "Size.")
SECONDS = Histogram("seconds", "Time.", buckets=[0.5, 5])
FAKE = FakeSnapshot(Pod(metadata=ObjectMeta(name="p")))


@controller(Pod)
def measure(pod: Pod, snapshot: Snapshot, plan: Plan) -> None:
    plan.count(RUNS, labels={"result": "ok"})
    plan.count(RUNS, 2.5, labels={"result": "odd"})
    plan.set_gauge(SIZE, 0)
    plan.observe(SECONDS, 0.25)


def test_a_module_without_a_plugin_declares_its_metrics() -> None:
    module = ModuleType("mine")
    vars(module).update(measure=measure, runs=RUNS, again=RUNS, size=SIZE, seconds=SECONDS)

    assert manifest(find(module))["metrics"] == [
        {"name": "runs_total", "type": "counter", "help": "Runs.", "labels": ["result"]},
        {"name": "size", "type": "gauge", "help": "Size."},
        {"name": "seconds", "type": "histogram", "help": "Time.", "buckets": [0.5, 5]},
    ]


def test_samples_are_recorded() -> None:
    plan = FAKE.run(measure)

    assert [name for name, _ in plan.actions] == ["count", "count", "set_gauge", "observe"]
    assert [plan.samples(metric) for metric in (RUNS, SIZE, SECONDS)] == [[1, 2.5], [0], [0.25]]
    assert plan.samples(RUNS, labels={"result": "odd"}) == [2.5]


def test_the_fake_refuses_what_the_plugin_has_not_declared() -> None:
    with pytest.raises(AssertionError, match='cannot use "size": add it'):
        FAKE.run(Plugin(measure, metrics=[RUNS]))
    with pytest.raises(AssertionError, match=r"has the labels \[\], not \['result'\]"):
        FAKE.run(Plugin(measure, metrics=[Counter("runs_total", "Runs.")]))


def test_one_item_in_place_of_a_list_gets_advice() -> None:
    one: Any = RUNS
    with pytest.raises(TypeError, match="metrics takes a list"):
        Plugin(measure, metrics=one)
    with pytest.raises(TypeError, match="labels takes a list"):
        Gauge("size", "Size.", labels="kind")
