from tholepin.k8s.core.v1 import Pod
from tholepin.k8s.meta.v1 import ObjectMeta
from tholepin.testing import FakeSnapshot

from plugin import OrderedSet, Spec, plugin, pod_for

GROUP = OrderedSet(metadata=ObjectMeta(name="db"), spec=Spec(image="redis", replicas=3))


def running(number: int, ready: str) -> Pod:
    status = {"conditions": [{"type": "Ready", "status": ready}]}
    return Pod.from_json(pod_for(GROUP, number).to_json() | {"status": status})


def planned(*pods: Pod) -> list[str]:
    return sorted(pod.name for pod in FakeSnapshot(GROUP, children=pods).run(plugin).children(Pod))


def test_a_pod_waits_for_those_before_it() -> None:
    assert planned() == ["db-0"]
    assert planned(running(0, "False")) == ["db-0"]
    assert planned(running(0, "True")) == ["db-0", "db-1"]
