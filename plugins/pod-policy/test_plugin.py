import pytest

from tholepin.k8s.core.v1 import Namespace, Pod, PodSpec, Toleration
from tholepin.k8s.meta.v1 import ObjectMeta
from tholepin.testing import Admitted, admit

from plugin import POOL, assign_pool

GPU = Toleration(key=POOL, operator="Equal", value="gpu", effect="NoSchedule")
TRAINING = Namespace(metadata=ObjectMeta(name="training", labels={POOL: "gpu"}))


def create(spec: PodSpec) -> Admitted[Pod]:
    pod = Pod(metadata=ObjectMeta(generate_name="job-", namespace="training"), spec=spec)
    return admit(assign_pool, pod, objects=[TRAINING])


def test_a_pod_gets_the_pool_of_its_namespace_once() -> None:
    spec = create(PodSpec(node_selector={"disk": "ssd"})).object.spec

    assert spec.node_selector == {"disk": "ssd", POOL: "gpu"}
    assert spec.tolerations == [GPU]
    again = create(spec)
    assert again.allowed and not again.changed


@pytest.mark.parametrize(
    ("toleration", "covers"),
    [
        (Toleration(key=POOL, value="gpu"), True),
        (Toleration(key=POOL, operator="Exists", effect="NoSchedule"), True),
        (Toleration(key=POOL, value="gpu", effect="NoExecute"), False),
        (Toleration(key="other", value="cpu", effect="NoSchedule"), False),
    ],
)
def test_a_toleration_is_added_unless_one_with_the_key_covers_the_taint(
    toleration: Toleration, covers: bool
) -> None:
    tolerations = create(PodSpec(tolerations=[toleration])).object.spec.tolerations

    assert tolerations == ([toleration] if covers else [toleration, GPU])


def test_each_field_that_names_another_pool_is_denied() -> None:
    tolerations = [GPU, Toleration(key=POOL, value="cpu")]

    outcome = create(PodSpec(node_selector={POOL: "cpu"}, tolerations=tolerations))

    fields = [denial.field for denial in outcome.denials]
    assert fields == [f"spec.nodeSelector[{POOL}]", "spec.tolerations[1].value"]


def test_a_pod_is_not_changed_if_its_namespace_has_just_lost_the_label() -> None:
    always_called = assign_pool.replace(namespace_selector=None)

    outcome = admit(always_called, Pod(), objects=[Namespace(metadata=ObjectMeta(name="default"))])

    assert outcome.allowed and not outcome.changed
