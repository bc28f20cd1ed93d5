"""What a Probe's `spec.scenario` can name."""

import logging
import random
import secrets
import uuid
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from tholepin import Json, Kind, Model, Permanent, Plan, Ref, Snapshot, Transient
from tholepin.k8s.apps.v1 import Deployment
from tholepin.k8s.core.v1 import ConfigMap, Container, Namespace, Node, Pod, PodSpec
from tholepin.k8s.meta.v1 import LabelSelector, ObjectMeta

from probe_types import Probe

WIDGET = Kind("example.com/v1", "Widget")
ABSENT = "absent"


class Config(Model, strict=True):
    group: str | None = None
    greeting: str = "hello"
    capabilities: bool = False
    webhooks: bool = False


def config_map(name: str | None) -> ConfigMap:
    return ConfigMap(metadata=ObjectMeta(name=name), data={"key": "new"})


def pod(name: str | None) -> Pod:
    containers = [Container(name="app", image="new")]
    return Pod(metadata=ObjectMeta(name=name), spec=PodSpec(containers=containers))


def deployment(name: str) -> Json:
    kind = {"apiVersion": "apps/v1", "kind": "Deployment"}
    return {**kind, "metadata": {"name": name}, "spec": {"replicas": 2}}


def names(found: list[ConfigMap]) -> list[str]:
    return [item.name for item in found]


def key(found: ConfigMap | None) -> str:
    return found.data["key"] if found else ABSENT


def surroundings(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    previous = snapshot.previous(Probe)
    failure = ABSENT
    if last := snapshot.last_failure:
        sort = "permanent" if last.permanent else "transient"
        failure = f"{last.reason}/{last.message}/{sort}/{last.attempts}/{last.code or 0}"
    plan.status(
        state=snapshot.state,
        greeting=snapshot.config(Config).greeting,
        previous=previous.spec.scenario if previous else ABSENT,
        last_failure=failure,
    )


def children(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    plan.status(
        all=names(snapshot.children(ConfigMap)),
        a=key(snapshot.child(ConfigMap, "a")),
        z=key(snapshot.child(ConfigMap, "z")),
        outdated=[
            *(snapshot.outdated(config_map(name)) for name in "abz"),
            snapshot.outdated(config_map("a"), strategy="createOnly"),
            snapshot.outdated(config_map("a"), strategy="byMetadata"),
        ],
    )


def get(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    namespace = snapshot.get(Namespace, "other")
    widget = snapshot.get(WIDGET, "w")
    plan.status(
        here=key(snapshot.get(ConfigMap, "a")),
        there=key(snapshot.get(ConfigMap, "a", namespace="other")),
        live=key(snapshot.get_live(ConfigMap, "a")),
        missing=key(snapshot.get(ConfigMap, "z")),
        namespace=namespace.metadata.labels.get("team", ABSENT) if namespace else ABSENT,
        widget=widget["spec"]["colour"] if widget else ABSENT,
    )


def listing(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    plan.status(
        here=names(snapshot.list(ConfigMap)),
        there=names(snapshot.list(ConfigMap, namespace="other")),
        everywhere=names(snapshot.list(ConfigMap, all_namespaces=True)),
        text=names(snapshot.list(ConfigMap, labels="tier in (a,b)")),
        selector=names(snapshot.list(ConfigMap, labels=LabelSelector(match_labels={"tier": "a"}))),
        fields=names(snapshot.list(ConfigMap, fields={"data.key": "old"})),
    )


def undeclared(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    snapshot.get(Node, "n")


def fetch(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    found = snapshot.fetch("api", "/items", query={"name": "a b"}).raise_for_status().json()
    created = snapshot.fetch("api", "/items", method="POST", json={"name": "new"})
    raw = snapshot.fetch("api", "/raw", method="PUT", headers={"x-probe": "1"}, body="text")
    plan.status(
        items=found["items"],
        created=created.status,
        status=raw.status,
        header=raw.header("X-Reply"),
        body=raw.text,
    )


def own(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    plan.child(config_map("a"))
    plan.child(pod("b"), strategy="recreate")
    plan.child(config_map("c"), strategy="createOnly", adopt=True)
    plan.keep(Ref(ConfigMap, "d"))
    plan.orphan(Ref(ConfigMap, "e"))
    plan.prune(ConfigMap)
    plan.prune(Pod, propagation="Foreground")


def create(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    web = pod(None)
    web.metadata.generate_name = "web-"
    made = [plan.create(config_map(None)), plan.create(web, strategy="recreate")]
    plan.status(prefixes=[name[: name.rindex("-") + 1] for name in made])


def write(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    for name in "begj":
        snapshot.get(Deployment, name)
    plan.apply(deployment("a"))
    plan.apply(deployment("b"), if_unchanged=True, if_absent="skip", on_error="continue")
    plan.apply(deployment("c"), subresource="scale")
    plan.unapply(Ref(Deployment, "d"))
    plan.unapply(Ref(Deployment, "e"), subresource="status", if_unchanged=True, on_error="continue")
    plan.patch(Ref(Deployment, "f"), {"spec": {"paused": True}})
    plan.patch(
        Ref(Deployment, "g"),
        [{"op": "remove", "path": "/status/replicas"}],
        patch_type="json",
        subresource="status",
        if_unchanged=True,
        on_error="continue",
    )
    plan.patch(Ref(Deployment, "h"), {"spec": {"paused": True}}, patch_type="strategic")
    plan.delete(Ref(Deployment, "i", namespace="other"))
    plan.delete(Ref(Deployment, "j"), propagation="Orphan", if_unchanged=True, on_error="continue")


def report(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    plan.condition("Ready", True, reason="Done", message='all "good" ✓')
    plan.condition("Degraded", False)
    plan.condition("Synced", None)
    plan.remove_condition("Old")
    plan.event("Made", "made it")
    plan.warning("Odd", "look here")
    plan.requeue_after(timedelta(seconds=90))
    plan.retry("not yet")


def roll(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    wanted = [pod(f"web-{index}") for index in range(3)]
    done = plan.roll(snapshot, wanted, lambda it: it.status.phase == "Running", strategy="recreate")
    plan.status(done=done)


def numbers(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    count = probe.spec.count
    plan.status(count=count, next=None if count is None else count + 2, payload=probe.spec.payload)


def unknown(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    plan.status(spec=probe.spec)


def clock(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    plan.status(
        now=round(snapshot.now.timestamp() * 1000), own=round(datetime.now(UTC).timestamp() * 1000)
    )


def chance(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    usual = f"{random.getrandbits(64):x} {uuid.uuid4()} {secrets.token_hex(8)}"
    plan.status(bytes=snapshot.random(8).hex(), own=usual)


def observe(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    found = snapshot.fetch("api", "/items").raise_for_status().json()
    now = round(datetime.now(UTC).timestamp() * 1000)
    plan.status(items=found["items"], now=now, own=f"{random.getrandbits(64):x} {uuid.uuid4()}")


def log(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    logging.debug("one")
    snapshot.log("two")
    logging.getLogger(__name__).warning("%s", "three")
    snapshot.log("four", level="error")


def error(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    plan.child(config_map("a"))
    raise Transient("it broke")


def transient(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    raise Transient("try later", reason="Busy", retry_after=30)


def permanent(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    raise Permanent("never", reason="Hopeless")


def crash(probe: Probe, snapshot: Snapshot, plan: Plan) -> None:
    raise RuntimeError("boom")


SCENARIOS: dict[str, Callable[[Probe, Snapshot, Plan], None]] = {
    "snapshot": surroundings,
    "children": children,
    "get": get,
    "list": listing,
    "undeclared": undeclared,
    "fetch": fetch,
    "own": own,
    "create": create,
    "write": write,
    "report": report,
    "roll": roll,
    "numbers": numbers,
    "unknown": unknown,
    "clock": clock,
    "random": chance,
    "observe": observe,
    "log": log,
    "error": error,
    "transient": transient,
    "permanent": permanent,
    "crash": crash,
}
