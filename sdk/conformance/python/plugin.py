"""The plugin that ../README.md defines."""

from datetime import timedelta

from tholepin import Access, Crd, Json, Kind, Permanent, Plan, Plugin, Snapshot, controller
from tholepin.k8s.apps.v1 import Deployment
from tholepin.k8s.core.v1 import ConfigMap, Namespace, Pod, Secret, Service
from tholepin.k8s.meta.v1 import LabelSelector

from probe_types import Probe
from scenarios import SCENARIOS, WIDGET, Config

CRD = Crd.read("crd.yaml")


def plugin(config: Config) -> Plugin:
    if not config.greeting:
        raise Permanent("greeting is empty")
    return Plugin(
        probes.in_group(config.group),
        accounts,
        crds=[CRD.in_group(config.group)],
        endpoints=["api"],
    )


@controller(
    Probe,
    triggers=["generation", "labels", "annotations"],
    owns=[ConfigMap, Pod],
    reads=[
        Access(Service, selector="app=web"),
        Access(Namespace, cache="metadata"),
        Access(Secret, cache="none"),
        Access(WIDGET, optional=True),
    ],
    writes=[
        Access(Deployment, verbs=["apply", "patch", "delete"], subresources=["status", "scale"])
    ],
    previous=True,
    failure_condition="Ready",
    resync=timedelta(minutes=10),
)
def probes(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    if probe.spec.scenario not in SCENARIOS:
        raise Permanent(f"there is no scenario {probe.spec.scenario}")
    SCENARIOS[probe.spec.scenario](probe, snapshot, plan)


@probes.cleanup
def clean_up(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    plan.event("Cleanup", snapshot.state)
    plan.release()


@probes.tombstone
def probe_gone(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    snapshot.log(f"tombstone {snapshot.state} {probe.name}")


@controller(
    Kind("v1", "ServiceAccount"),
    labels=LabelSelector(match_labels={"app": "web"}),
    annotations="example.com/watch",
    fields={"metadata.namespace": "default"},
)
def accounts(account: Json, snapshot: Snapshot, plan: Plan) -> None:
    snapshot.log(f"reconcile {snapshot.state} {account['metadata']['name']}")


@accounts.tombstone
def account_gone(account: Json, snapshot: Snapshot, plan: Plan) -> None:
    snapshot.log(f"tombstone {snapshot.state} {account['metadata']['name']}")
