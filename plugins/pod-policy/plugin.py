"""Sends each new pod to the node pool that a label on its Namespace names."""

from tholepin import Access, AdmissionRequest, Verdict, mutating
from tholepin.k8s.core.v1 import Namespace, Pod, Toleration

POOL = "examples.tholepin.dev/pool"
"""The key of the Namespace's label, and of the label and the taint on the pool's nodes."""


@mutating(
    Pod,
    operations=["CREATE"],
    namespace_selector=POOL,
    reads=[Access(Namespace, cache="metadata")],
)
def assign_pool(pod: Pod, request: AdmissionRequest, verdict: Verdict) -> None:
    namespace = request.get(Namespace, pod.metadata.namespace or "")
    # The label may have been removed since the API server matched the selector.
    if not namespace or POOL not in namespace.metadata.labels:
        return
    pool = namespace.metadata.labels[POOL]

    message = f'must be "{pool}", the pool of the namespace {namespace.name}'
    if pod.spec.node_selector.setdefault(POOL, pool) != pool:
        verdict.deny(message, field=f"spec.nodeSelector[{POOL}]")

    tolerated = False
    for index, toleration in enumerate(pod.spec.tolerations):
        if toleration.key != POOL:
            continue
        if toleration.operator != "Exists" and (toleration.value or "") != pool:
            verdict.deny(message, field=f"spec.tolerations[{index}].value")
        # A toleration without an effect tolerates every effect.
        tolerated |= not toleration.effect or toleration.effect == "NoSchedule"
    if not tolerated:
        pod.spec.tolerations.append(
            Toleration(key=POOL, operator="Equal", value=pool, effect="NoSchedule")
        )
