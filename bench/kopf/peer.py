"""The AppService controller on kopf. ../README.md describes its flags.

It uses indexes and event handlers, kopf's cheapest path. Its change handlers would also write
their progress into annotations, and its patches are not server-side applies.
"""

import argparse
import asyncio
import logging
import threading
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import aiohttp
import kopf

VERSION = "v1alpha1"
APP_LABEL = "examples.tholepin.dev/app-service"

Json = Mapping[str, Any]
Key = tuple[str, str]


@dataclass(frozen=True, slots=True)
class App:
    """What a reconcile needs of an AppService."""

    group: str
    namespace: str
    name: str
    generation: int
    spec: Json
    status: Json


@dataclass(frozen=True, slots=True)
class Child:
    """What a reconcile needs of a Deployment."""

    name: str
    uid: str
    label: str | None
    image: str
    replicas: int
    available: int
    observed: bool


class NotOursError(Exception):
    pass


class Progress(BaseHTTPRequestHandler):
    """The pages that the driver polls, on a thread so that a busy event loop hides nothing."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    reconciles = 0

    def do_GET(self) -> None:
        # kopf does not tell when its indexes are full, but calls no handler before.
        self.send_response(503 if self.path == "/readyz" and not Progress.reconciles else 200)
        body = str(Progress.reconciles).encode()
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def controller_uid(meta: Json) -> str | None:
    owners = meta.get("ownerReferences", [])
    return next((owner["uid"] for owner in owners if owner.get("controller")), None)


async def apps(body: kopf.Body, resource: kopf.Resource, **_: Any) -> dict[str, App]:
    meta = body["metadata"]
    if "deletionTimestamp" in meta:
        return {}
    spec, status = body.get("spec", {}), body.get("status", {})
    app = App(resource.group, meta["namespace"], meta["name"], meta["generation"], spec, status)
    return {meta["uid"]: app}


@kopf.index("apps", "v1", "deployments")
async def children(body: kopf.Body, **_: Any) -> dict[str | None, Child]:
    meta, spec, status = body["metadata"], body["spec"], body.get("status", {})
    child = Child(
        name=meta["name"],
        uid=meta["uid"],
        label=meta.get("labels", {}).get(APP_LABEL),
        image=spec["template"]["spec"]["containers"][0]["image"],
        replicas=spec["replicas"],
        available=status.get("availableReplicas", 0),
        observed=status.get("observedGeneration", 0) >= meta["generation"],
    )
    return {controller_uid(meta): child}


@kopf.index("apps", "v1", "deployments")
async def owners(body: kopf.Body, **_: Any) -> dict[Key, str | None]:
    meta = body["metadata"]
    return {(meta["namespace"], meta["name"]): controller_uid(meta)}


@kopf.on.event("apps", "v1", "deployments")
async def on_deployment(type: str | None, meta: kopf.Meta, **context: Any) -> None:
    # The first list has no event type, and every parent is reconciled after it anyway.
    if type is not None and (owner := controller_uid(meta)):
        await context["memo"].reconciler.run(owner, context)


async def on_app(uid: str | None, meta: kopf.Meta, memo: kopf.Memo, **context: Any) -> None:
    if memo.get("generation") != meta["generation"]:
        memo.generation = meta["generation"]
        await memo.reconciler.run(uid, context)


class Reconciler:
    def __init__(self, session: aiohttp.ClientSession, workers: int) -> None:
        self.session = session
        # kopf's own worker limit counts idle workers too, each of which lingers for seconds.
        self.workers = asyncio.Semaphore(workers)
        # kopf keeps an object's own events in order, but not those of its children.
        self.locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def run(self, uid: str, indexes: Json) -> None:
        """Reconciles until it succeeds: kopf retries no event handler."""
        while uid in indexes["apps"]:
            try:
                async with self.locks[uid], self.workers:
                    for app in list(indexes["apps"].get(uid, [])):
                        await self.reconcile(uid, app, indexes)
                return
            except (aiohttp.ClientError, NotOursError) as error:
                logging.warning("%s: %s", uid, error)
            finally:
                Progress.reconciles += 1
            await asyncio.sleep(1)

    async def reconcile(self, uid: str, app: App, indexes: Json) -> None:
        name, replicas = app.spec.get("deploymentName"), app.spec.get("replicas")
        if not name:
            available = app.status.get("availableReplicas", 0)
            await self.apply_status(app, available, "InvalidSpec", "spec.deploymentName is empty")
            return
        if any(owner != uid for owner in indexes["owners"].get((app.namespace, name), [])):
            raise NotOursError(f"the Deployment {name} belongs to someone else")

        mine: list[Child] = list(indexes["children"].get(uid, []))
        current = next((child for child in mine if child.name == name), None)
        in_step = (
            current is not None
            and (current.label, current.image) == (uid, app.spec["image"])
            and replicas in (None, current.replicas)
        )
        collection = f"/apis/apps/v1/namespaces/{app.namespace}/deployments"
        if not in_step:
            await self.apply(app, f"{collection}/{name}", deployment(uid, app))
        for child in mine:
            if child is not current:
                same = {"preconditions": {"uid": child.uid}}
                async with self.session.delete(f"{collection}/{child.name}", json=same) as response:
                    if response.status != 404:
                        response.raise_for_status()

        available = current.available if current else 0
        desired = replicas if replicas is not None else current.replicas if current else 1
        ready = in_step and current is not None and current.observed and available >= desired
        message = f"{available} of {desired} replicas are available"
        await self.apply_status(app, available, "Available" if ready else "Progressing", message)

    async def apply_status(self, app: App, available: int, reason: str, message: str) -> None:
        truth = "True" if reason == "Available" else "False"
        was: Json = next((c for c in app.status.get("conditions", []) if c["type"] == "Ready"), {})
        since = was.get("lastTransitionTime") if was.get("status") == truth else None
        condition = {
            "type": "Ready",
            "status": truth,
            "reason": reason,
            "message": message,
            "observedGeneration": app.generation,
            "lastTransitionTime": since or datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        }
        fields = {"availableReplicas": available, "observedGeneration": app.generation}
        if was == condition and fields.items() <= app.status.items():
            return
        api_version = f"{app.group}/{VERSION}"
        path = f"/apis/{api_version}/namespaces/{app.namespace}/appservices/{app.name}/status"
        status = {**fields, "conditions": [condition]}
        body = {"apiVersion": api_version, "kind": "AppService", "status": status}
        await self.apply(app, path, body)

    async def apply(self, app: App, path: str, body: Json) -> None:
        params = {"fieldManager": f"tholepin/{app.group.split('.')[0]}", "force": "true"}
        headers = {"Content-Type": "application/apply-patch+yaml"}
        async with self.session.patch(path, params=params, headers=headers, json=body) as response:
            response.raise_for_status()
            await response.read()


def deployment(uid: str, app: App) -> Json:
    labels = {APP_LABEL: uid}
    owner = {
        "apiVersion": f"{app.group}/{VERSION}",
        "kind": "AppService",
        "name": app.name,
        "uid": uid,
        "controller": True,
        "blockOwnerDeletion": True,
    }
    pod = {"containers": [{"name": "app", "image": app.spec["image"]}]}
    spec: dict[str, Any] = {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    if "replicas" in app.spec:
        spec["replicas"] = app.spec["replicas"]
    meta = {"name": app.spec["deploymentName"], "labels": labels, "ownerReferences": [owner]}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": meta, "spec": spec}


async def operate(groups: list[str], workers: int) -> None:
    for group in groups:
        kopf.index(group, VERSION, "appservices")(apps)
        kopf.on.event(group, VERSION, "appservices")(on_app)

    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    login = kopf.login_with_kubeconfig(settings=settings)
    if login is None:
        raise SystemExit("there is no kubeconfig: set KUBECONFIG")
    connector = aiohttp.TCPConnector(ssl=login.as_ssl_context(), limit=0)
    headers = login.as_http_headers()
    async with aiohttp.ClientSession(login.server, connector=connector, headers=headers) as session:
        memo = kopf.Memo(reconciler=Reconciler(session, workers))
        await kopf.operator(standalone=True, clusterwide=True, settings=settings, memo=memo)


def main() -> None:
    parser = argparse.ArgumentParser(description="The AppService controller on kopf")
    parser.add_argument("--groups", required=True, help="API groups, separated by commas")
    parser.add_argument("--workers", type=int, default=4, help="reconciles at once")
    parser.add_argument("--metrics-addr", default="127.0.0.1:8080")
    options = parser.parse_args()

    logging.basicConfig(level=logging.WARNING)
    host, port = options.metrics_addr.rsplit(":", 1)
    server = ThreadingHTTPServer((host, int(port)), Progress)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    asyncio.run(operate(options.groups.split(","), options.workers))


if __name__ == "__main__":
    main()
