"""What the config's `webhooks` adds."""

import re

from tholepin import (
    Access,
    AdmissionRequest,
    Crd,
    Json,
    Kind,
    Permanent,
    Transient,
    Verdict,
    conversion,
    mutating,
    validating,
)
from tholepin.k8s.core.v1 import Container, Namespace, Pod

from probe_types import Probe
from scenarios import Config

CRD = Crd.read("gauge.crd.yaml")
GAUGE_V1 = Kind("conformance.tholepin.dev/v1", "Gauge")
GAUGE_V2 = Kind("conformance.tholepin.dev/v2", "Gauge")


@mutating(
    Pod, labels="app=web", namespace_selector="team", reads=[Access(Namespace, cache="metadata")]
)
def add_sidecar(pod: Pod, request: AdmissionRequest, verdict: Verdict) -> None:
    namespace = request.get(Namespace, pod.metadata.namespace or "")
    if namespace and "team" in namespace.metadata.labels:
        pod.metadata.labels["team"] = namespace.metadata.labels["team"]
    if all(container.name != "sidecar" for container in pod.spec.containers):
        pod.spec.containers.insert(0, Container(name="sidecar", image="new"))
        verdict.warn("added a sidecar")


@validating(Probe, operations=["CREATE", "UPDATE", "DELETE"], subresources=["status"])
def judge(probe: Probe, request: AdmissionRequest, verdict: Verdict) -> None:
    match probe.spec.scenario:
        case "request":
            previous = request.previous(Probe)
            parts = (
                request.operation,
                request.subresource or "absent",
                "dry" if request.dry_run else "real",
                request.user.username,
                ",".join(request.user.groups),
                previous.spec.scenario if previous else "absent",
                request.config(Config).greeting,
            )
            verdict.warn("/".join(parts))
        case "deny":
            verdict.warn("careful")
            verdict.deny("is too large", field="spec.count")
            verdict.deny("not today")
        case "error":
            raise Transient("it broke")
        case "crash":
            raise RuntimeError("bang")


@conversion(GAUGE_V1, GAUGE_V2)
def split_size(gauge: Json) -> Json:
    spec = gauge.get("spec", {})
    if "size" in spec:
        size = spec.pop("size")
        sides = re.fullmatch(r"([0-9]+)x([0-9]+)", size)
        if not sides:
            raise Permanent(f"{size!r} is not a size")
        spec["width"], spec["height"] = map(int, sides.groups())
    return gauge


@conversion(GAUGE_V2, GAUGE_V1)
def join_size(gauge: Json) -> Json:
    spec = gauge.get("spec", {})
    if "width" in spec or "height" in spec:
        spec["size"] = f"{spec.pop('width', 0)}x{spec.pop('height', 0)}"
    return gauge


WEBHOOKS = (add_sidecar, judge, split_size, join_size)
