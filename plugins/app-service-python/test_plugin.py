import pytest

from tholepin import Permanent
from tholepin.k8s.apps.v1 import Deployment
from tholepin.k8s.meta.v1 import ObjectMeta
from tholepin.testing import FakeSnapshot

from app_service_types import AppService, AppServiceSpec
from plugin import Config, plugin


def app(name: str = "web", replicas: int | None = None) -> AppService:
    spec = AppServiceSpec(deployment_name=name, replicas=replicas)
    return AppService(metadata=ObjectMeta(name="shop"), spec=spec)


def test_the_deployment_has_the_prefix_and_leaves_replicas_to_an_autoscaler() -> None:
    plan = FakeSnapshot(app(), config=Config(name_prefix="v2-")).run(plugin)

    [deployment] = plan.children(Deployment)
    assert (deployment.name, deployment.spec.replicas) == ("v2-web", None)
    assert deployment.spec.template.spec.containers[0].image == "nginx"
    assert plan.prunes(Deployment)


@pytest.mark.parametrize(
    ("observed", "available", "ready"), [(2, 2, "True"), (1, 2, "False"), (2, 1, "False")]
)
def test_ready_needs_the_generation_and_the_replicas(
    observed: int, available: int, ready: str
) -> None:
    [deployment] = FakeSnapshot(app(replicas=2)).run(plugin).children(Deployment)
    deployment.metadata.generation = 2
    deployment.status.observed_generation = observed
    deployment.status.available_replicas = available

    plan = FakeSnapshot(app(replicas=2), children=[deployment]).run(plugin)

    assert plan.status == {"availableReplicas": available}
    assert plan.conditions["Ready"]["status"] == ready


def test_no_name_is_a_permanent_failure() -> None:
    with pytest.raises(Permanent, match="deploymentName is empty"):
        FakeSnapshot(app(name="")).run(plugin)
