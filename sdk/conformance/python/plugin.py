"""The plugin that ../README.md defines."""

from datetime import timedelta
from typing import Any

from tholepin import (
    Access,
    Controller,
    Crd,
    Json,
    Kind,
    Pattern,
    Permanent,
    Plan,
    Plugin,
    Singleton,
    Snapshot,
    SpecialVerb,
    controller,
)
from tholepin.k8s.apps.v1 import Deployment
from tholepin.k8s.certificates.v1 import CertificateSigningRequest
from tholepin.k8s.core.v1 import ConfigMap, Namespace, Pod, Secret, Service
from tholepin.k8s.meta.v1 import LabelSelector

import capabilities
import webhooks
from probe_types import Probe
from scenarios import SCENARIOS, WIDGET, Config, config_map

CRD = Crd.read("crd.yaml")
ALL_SCENARIOS = SCENARIOS | capabilities.SCENARIOS

OWNS = [ConfigMap, Pod]
READS = [
    Access(Service, selector="app=web"),
    Access(Namespace, cache="metadata"),
    Access(Secret, cache="none"),
    Access(WIDGET, optional=True, projection=["spec.colour"]),
]
WRITES = [Access(Deployment, verbs=["apply", "patch", "delete"], subresources=["status", "scale"])]


def plugin(config: Config) -> Plugin:
    if not config.greeting:
        raise Permanent("greeting is empty")
    first = probes.in_group(config.group)
    controllers: list[Controller[Any]] = [first, accounts]
    if config.capabilities:
        controllers = [with_capabilities(first), accounts, matched, alone]
    return Plugin(
        *controllers,
        *(webhooks.WEBHOOKS if config.webhooks else ()),
        crds=[CRD.in_group(config.group), *([webhooks.CRD] if config.webhooks else [])],
        endpoints=["api"],
        metrics=capabilities.METRICS if config.capabilities else [],
    )


def with_capabilities(plain: Controller[Probe]) -> Controller[Probe]:
    return plain.replace(
        owns=[*OWNS, Pattern("*.example.org")],
        reads=[*READS, Access(Pattern("batch"), cache="metadata")],
        writes=[
            *WRITES,
            Access(
                Pod,
                verbs=["apply", "delete", "evict"],
                subresources=["binding", "resize", "ephemeralcontainers"],
            ),
            Access(CertificateSigningRequest, subresources=["approval"]),
        ],
        tokens=["robot"],
        access_reviews=True,
        pod_logs=True,
        special_verbs=[
            SpecialVerb("bind", "clusterroles", names=["view"]),
            SpecialVerb("escalate", "roles"),
            SpecialVerb("approve", "signers", names=["example.com/probe"]),
        ],
    )


@controller(
    Probe,
    triggers=["generation", "labels", "annotations"],
    owns=OWNS,
    reads=READS,
    writes=WRITES,
    previous=True,
    failure_condition="Ready",
    resync=timedelta(minutes=10),
)
def probes(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    if probe.spec.scenario not in ALL_SCENARIOS:
        raise Permanent(f"there is no scenario {probe.spec.scenario}")
    ALL_SCENARIOS[probe.spec.scenario](probe, snapshot, plan)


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
    annotations=["example.com/watch", {"example.com/mode": "on"}],
    fields={"metadata.namespace": "default"},
    projection=[],
)
def accounts(account: Json, snapshot: Snapshot, plan: Plan) -> None:
    snapshot.log(f"reconcile {snapshot.state} {account['metadata']['name']}")


@accounts.tombstone
def account_gone(account: Json, snapshot: Snapshot, plan: Plan) -> None:
    snapshot.log(f"tombstone {snapshot.state} {account['metadata']['name']}")


@controller(Pattern("*.example.net"), cache="metadata")
def matched(obj: Json, snapshot: Snapshot, plan: Plan) -> None:
    snapshot.log(f"matched {obj['apiVersion']} {obj['kind']} {obj['metadata']['name']}")


@controller(Singleton, owns=[ConfigMap])
def alone(_: Singleton, snapshot: Snapshot, plan: Plan) -> None:
    child = config_map("alone")
    child.metadata.namespace = "default"
    plan.child(child)
