"""Runs numbered pods with a claim each. They start in order, and change and end in reverse."""

from tholepin import Crd, Model, Plan, Plugin, Resource, Snapshot, controller
from tholepin.k8s.core.v1 import PersistentVolumeClaim, Pod


class Spec(Model):
    image: str
    replicas: int = 1
    storage: str = "1Gi"


class OrderedSet(Resource, api_version="examples.tholepin.dev/v1alpha1"):
    spec: Spec


@controller(OrderedSet, owns=[Pod, PersistentVolumeClaim], failure_condition="Ready")
def reconcile(group: OrderedSet, snapshot: Snapshot, plan: Plan) -> None:
    pods = {ordinal(pod): pod for pod in snapshot.children(Pod)}
    ready = {number for number, pod in pods.items() if is_ready(pod)}

    wanted = []
    for number in range(group.spec.replicas):
        if number in pods or ready.issuperset(range(number)):
            # A claim outlives its pod, and may be left from an earlier set of this name.
            plan.child(claim_for(group, number), strategy="createOnly", adopt=True)
            wanted.append(pod_for(group, number))
    is_current = plan.roll(snapshot, reversed(wanted), is_ready, strategy="recreate")

    has_surplus = any(number >= group.spec.replicas for number in pods)
    if has_surplus and is_current:
        plan.delete(pods[max(pods)])
    plan.status(ready_replicas=len(ready))
    is_done = is_current and not has_surplus
    plan.condition("Ready", is_done, reason="Current" if is_done else "Progressing")


@reconcile.cleanup
def cleanup(group: OrderedSet, snapshot: Snapshot, plan: Plan) -> None:
    pods = snapshot.children(Pod)
    if pods:
        plan.delete(max(pods, key=ordinal))
    else:
        plan.release()


def ordinal(pod: Pod) -> int:
    return int(pod.name.rpartition("-")[2])


def is_ready(pod: Pod) -> bool:
    conditions = {condition.type: condition.status for condition in pod.status.conditions}
    return conditions.get("Ready") == "True" and not pod.metadata.deletion_timestamp


def claim_for(group: OrderedSet, number: int) -> PersistentVolumeClaim:
    resources = {"requests": {"storage": group.spec.storage}}
    spec = {"accessModes": ["ReadWriteOnce"], "resources": resources}
    metadata = {"name": f"data-{group.name}-{number}"}
    return PersistentVolumeClaim.from_json({"metadata": metadata, "spec": spec})


def pod_for(group: OrderedSet, number: int) -> Pod:
    name = f"{group.name}-{number}"
    mount = {"name": "data", "mountPath": "/data"}
    spec = {
        "containers": [{"name": "main", "image": group.spec.image, "volumeMounts": [mount]}],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": f"data-{name}"}}],
    }
    return Pod.from_json({"metadata": {"name": name}, "spec": spec})


plugin = Plugin(reconcile, crds=[Crd.read("crd.yaml")])
