"""The scenarios that need `capabilities` in the config."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from tholepin import Counter, Gauge, Histogram, Json, Kind, Pattern, Plan, Ref, Snapshot
from tholepin.k8s.authorization.v1 import ResourceAttributes, SubjectAccessReviewSpec
from tholepin.k8s.core.v1 import Pod

from probe_types import Probe
from scenarios import ABSENT, config_map

RUNS = Counter("probe_runs_total", "Runs.", labels=["result"])
SIZE = Gauge("probe_size", "Size.")
SECONDS = Histogram("probe_seconds", "Time.", buckets=[0.5, 5])
METRICS = [RUNS, SIZE, SECONDS]


def plain(api_version: str, kind: str, name: str, **fields: Any) -> Json:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def patterns(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    plan.child(plain("a.example.org/v1", "Gadget", "a"), on_error="continue")
    plan.create(config_map(None), on_error="continue")
    plan.prune(Pattern())
    jobs = Kind("batch/v1", "Job")
    job = snapshot.get(jobs, "j")
    plan.status(
        children=[f"{it['kind']}/{it['metadata']['name']}" for it in snapshot.children(Pattern())],
        job=job["metadata"].get("labels", {}).get("team", ABSENT) if job else ABSENT,
        jobs=[it["metadata"]["name"] for it in snapshot.list(jobs)],
    )


def failed(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    plan.status(
        failed=[
            f"{it.action}/{it.api_version}/{it.kind}/{it.namespace or ''}/{it.name}"
            f"/{it.reason}/{it.code or 0}/{it.message}"
            for it in snapshot.failed_writes
        ]
    )


def evict(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    snapshot.get(Pod, "b")
    plan.evict(Ref(Pod, "a"))
    plan.evict(Ref(Pod, "b"), grace_period=30, if_unchanged=True, on_error="continue")
    plan.delete(Ref(Pod, "c"), grace_period=0)


def subresources(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    plan.apply(plain("v1", "Pod", "a", spec={"nodeName": "n1"}), subresource="binding")
    resized = {"containers": [{"name": "app", "resources": {"requests": {"cpu": "2"}}}]}
    plan.apply(plain("v1", "Pod", "b", spec=resized), subresource="resize")
    debugged = {"ephemeralContainers": [{"name": "debug", "image": "shell"}]}
    plan.apply(plain("v1", "Pod", "c", spec=debugged), subresource="ephemeralcontainers")
    approved = {"conditions": [{"type": "Approved", "status": "True"}]}
    request = plain("certificates.k8s.io/v1", "CertificateSigningRequest", "d", status=approved)
    plan.apply(request, subresource="approval")


def metrics(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    plan.count(RUNS, labels={"result": "ok"})
    plan.count(RUNS, 2.5, labels={"result": "odd"})
    plan.set_gauge(SIZE, 7)
    plan.observe(SECONDS, 0.25)


def questions(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    token = snapshot.token("robot", audiences=["vault"], expiration=timedelta(minutes=10))
    other = snapshot.token("robot", namespace="other")
    wanted = ResourceAttributes(verb="get", resource="pods", namespace="default")
    decision = snapshot.review_access(
        SubjectAccessReviewSpec(user="jo", groups=["dev"], resource_attributes=wanted)
    )
    log = snapshot.pod_log("web", container="app", tail_lines=5, previous=True)
    no_log = snapshot.pod_log("gone")
    plan.status(
        token=token.token if token else ABSENT,
        expires=int(token.expiration_timestamp.timestamp()) if token else ABSENT,
        other=other.token if other else ABSENT,
        allowed=decision.allowed,
        reason=decision.reason,
        log=ABSENT if log is None else log,
        no_log=ABSENT if no_log is None else no_log,
    )


def address(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    reply = snapshot.fetch("api", url="https://a.example.com/hook?x=1")
    plan.status(status=reply.status, body=reply.text)


SCENARIOS: dict[str, Callable[[Probe, Snapshot, Plan], None]] = {
    "patterns": patterns,
    "failed": failed,
    "evict": evict,
    "subresources": subresources,
    "metrics": metrics,
    "questions": questions,
    "address": address,
}
