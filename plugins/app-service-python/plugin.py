"""Keeps one Deployment in step with each AppService."""

from tholepin import Access, Crd, Model, Permanent, Plan, Plugin, Snapshot, controller
from tholepin.k8s.apps.v1 import Deployment, DeploymentSpec
from tholepin.k8s.core.v1 import Container, PodSpec, PodTemplateSpec
from tholepin.k8s.meta.v1 import LabelSelector, ObjectMeta

from app_service_types import AppService

CRD = Crd.read("crd.yaml")
DEPLOYMENTS = Access(
    Deployment,
    projection=["spec.replicas", "status.availableReplicas", "status.observedGeneration"],
)


class Config(Model, strict=True):
    group: str | None = None
    name_prefix: str = ""


def plugin(config: Config) -> Plugin:
    return Plugin(reconcile.in_group(config.group), crds=[CRD.in_group(config.group)])


@controller(AppService, projection=["spec"], owns=[DEPLOYMENTS], failure_condition="Ready")
def reconcile(app: AppService, snapshot: Snapshot, plan: Plan) -> None:
    if not app.spec.deployment_name:
        raise Permanent("spec.deploymentName is empty", reason="InvalidSpec")
    name = snapshot.config(Config).name_prefix + app.spec.deployment_name

    wanted = deployment_for(app, name)
    plan.child(wanted)
    plan.prune(Deployment)

    current = snapshot.child(Deployment, name) or Deployment()
    available = current.status.available_replicas or 0
    desired = next(n for n in (app.spec.replicas, current.spec.replicas, 1) if n is not None)
    observed = (current.status.observed_generation or 0) >= (current.metadata.generation or 1)
    ready = observed and available >= desired and not snapshot.outdated(wanted)
    plan.status(available_replicas=available)
    plan.condition(
        "Ready",
        ready,
        reason="Available" if ready else "Progressing",
        message=f"{available} of {desired} replicas are available",
    )


def deployment_for(app: AppService, name: str) -> Deployment:
    # A name can be too long for a label; a uid never is.
    labels = {"examples.tholepin.dev/app-service": app.uid}
    return Deployment(
        metadata=ObjectMeta(name=name, labels=labels),
        spec=DeploymentSpec(
            replicas=app.spec.replicas,
            selector=LabelSelector(match_labels=labels),
            template=PodTemplateSpec(
                metadata=ObjectMeta(labels=labels),
                spec=PodSpec(containers=[Container(name="app", image=app.spec.image)]),
            ),
        ),
    )
