"""A world in memory. Like the host, it refuses a read that the controller has not declared."""

import builtins
import json
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, TypeVar

from tholepin._answers import AccessDecision, Token
from tholepin._controller import Controller
from tholepin._declaration import Access
from tholepin._host import Level
from tholepin._http import Response
from tholepin._kind import Object, Pattern, Singleton
from tholepin._model import Json, Model, camel_case, dumps
from tholepin._plugin import PluginLike, configurable
from tholepin._snapshot import FailedWrite, LastFailure, State
from tholepin.testing._cluster import Cluster, plain, visible
from tholepin.testing._matching import is_current, is_of
from tholepin.testing._recorded import RecordedPlan, Recorder

T = TypeVar("T")


@dataclass(frozen=True)
class Request:
    """An HTTP request that a handler sent."""

    endpoint: str
    method: str
    path: str
    query: list[tuple[str, str]]
    headers: list[tuple[str, str]]
    body: bytes
    url: str | None = None
    """The whole URL, if the request names one. `path` is then empty."""

    def json(self) -> Any:
        """The body as plain JSON."""
        return json.loads(self.body)


def manifest(plugin: PluginLike, config: Model | Mapping[str, Any] | None = None) -> Json:
    """What a controller, a `Plugin` or a function that makes one declares, given this config."""
    declared: Json = plain(configurable(plugin)(plain(config or {}))._manifest())
    return declared


class FakeSnapshot:
    """What one reconcile of `obj` will see.

    `children` are its own, and `objects` are the rest of the cluster. An object without a
    namespace gets that of `obj`, or "default", unless its kind is built in and has none, or is
    named in `cluster_scoped`. Each of `endpoints` answers a request, or raises `FetchError`.
    `token`, `review_access` and `pod_log` answer the snapshot's methods of those names, and get
    the request as plain JSON. For a controller with no object, `obj` is `Singleton()`.
    """

    def __init__(
        self,
        obj: Object,
        *,
        state: State | None = None,
        previous: Object | None = None,
        config: Model | Mapping[str, Any] | None = None,
        children: Iterable[Object] = (),
        objects: Iterable[Object] = (),
        last_failure: LastFailure | None = None,
        endpoints: Mapping[str, Callable[[Request], Response]] | None = None,
        now: datetime = datetime(2026, 1, 1, tzinfo=UTC),
        seed: int = 0,
        cluster_scoped: Iterable[str] = (),
        failed_writes: Iterable[FailedWrite] = (),
        token: Callable[[Json], Token | None] | None = None,
        review_access: Callable[[Json], AccessDecision] | None = None,
        pod_log: Callable[[Json], str | None] | None = None,
    ) -> None:
        self._obj = obj
        self._state = state
        self._previous = previous
        self._config = dumps(config or {})
        self._children = list(children)
        self._objects = list(objects)
        self._last_failure = last_failure
        self._endpoints = endpoints or {}
        self._now = now
        self._seed = seed
        self._cluster_scoped = list(cluster_scoped)
        self._failed_writes = list(failed_writes)
        self._token = token
        self._review_access = review_access
        self._pod_log = pod_log
        self.requests: list[Request] = []
        """Every request that a run has sent."""
        self.log: list[tuple[Level, str]] = []
        """Every line that a run has given to `snapshot.log`."""

    def run(self, plugin: PluginLike) -> RecordedPlan:
        """Calls the handler that the host would, of a controller or of a whole plugin."""
        loaded = configurable(plugin)(json.loads(self._config))
        # A controller that names the kind comes before any pattern.
        for controller in sorted(loaded.controllers, key=lambda it: isinstance(it.kind, Pattern)):
            if is_of(controller._kinds.of(self._obj)._wire(), controller.kind._wire()):
                break
        else:
            kinds = ", ".join(repr(controller.kind) for controller in loaded.controllers)
            raise AssertionError(f"the object is not of a kind that is reconciled: {kinds}")
        # A controller alone says nothing of endpoints or metrics.
        alone = isinstance(plugin, Controller)
        endpoints = self._endpoints if alone else loaded.endpoints
        world = _World(self, controller, list(endpoints))
        plan = RecordedPlan(controller._kinds)
        controller._run(world, world, Recorder(plan, world.name, None if alone else loaded.metrics))
        return plan


class _World(Cluster):
    """The host's side of a snapshot."""

    def __init__(
        self, given: FakeSnapshot, controller: Controller[Any], endpoints: list[str]
    ) -> None:
        super().__init__(controller._kinds, given._cluster_scoped)
        self._given = given
        self._controller = controller
        self._endpoints = endpoints
        self._own_kind = Access(controller.kind, cache=controller._declared.get("cache", "full"))
        self._random = random.Random(given._seed)
        self._has_object = controller.kind.model is not Singleton
        placeholder = controller.kind._wire() | {"metadata": {"name": "plugin"}}
        self._object = self._stored(given._obj) if self._has_object else placeholder
        self._namespace = self._object["metadata"].get("namespace")
        self._children = [self._stored(child) for child in given._children]
        self._all = [self._object, *self._children, *map(self._stored, given._objects)]
        self.name: str = self._object["metadata"]["name"]

    def _visible(self, objects: Sequence[Json], kind: Json, *roles: str) -> builtins.list[Json]:
        entries = [entry for role in roles for entry in self._controller._access[role]]
        if "reads" in roles:
            entries.append(self._own_kind)
        return visible(objects, kind, entries, roles[0])

    def _readable(self, kind: Json) -> builtins.list[Json]:
        return self._visible(self._all, kind, "reads", "owns", "writes")

    def state(self) -> str:
        dying = "deletionTimestamp" in self._object["metadata"]
        state = self._given._state or ("deleting" if dying else "live")
        if self._controller._handler(state) is None:
            raise AssertionError(f"the controller has no handler for an object that is {state}")
        return state

    def object(self) -> str:
        return self._as_cached(self._object)

    def previous(self) -> str | None:
        previous = self._given._previous
        if previous is None or not self._controller._declared.get("previous"):
            return None
        return self._as_cached(self._stored(previous))

    def _as_cached(self, obj: Json) -> str:
        whole = self._own_kind.cache == "full"
        return dumps(
            obj if whole else {key: obj[key] for key in ("apiVersion", "kind", "metadata")}
        )

    def config(self) -> str:
        return self._given._config

    def children(self, kind: str) -> Sequence[str]:
        kinds = [wanted := json.loads(kind)]
        if "group" in wanted:
            found = {(c["apiVersion"], c["kind"]) for c in self._children if is_of(c, wanted)}
            kinds = [{"apiVersion": version, "kind": name} for version, name in sorted(found)]
        return [dumps(c) for each in kinds for c in self._visible(self._children, each, "owns")]

    def outdated(self, wanted: str, options: str) -> bool:
        data = json.loads(wanted)
        existing = self._named(
            self._visible(self._children, data, "owns"), data.get("metadata", {})
        )
        if existing is None or json.loads(options).get("strategy") == "createOnly":
            return False
        if json.loads(options).get("strategy") == "byMetadata":
            data = {key: data[key] for key in ("apiVersion", "kind", "metadata") if key in data}
        return not is_current(existing, data)

    def get(self, reference: str, options: str) -> str | None:
        target = json.loads(reference)
        found = super().get(reference, options)
        if not (self._has_object or "namespace" in target) and self._place(target["kind"], None):
            raise AssertionError(
                f"a controller of Singleton must name a {target['kind']}'s namespace"
            )
        return found

    def last_failure(self) -> str | None:
        failure = self._given._last_failure
        return None if failure is None else dumps(failure)

    def failed_writes(self) -> Sequence[str]:
        return [dumps(write) for write in self._given._failed_writes]

    def _ask(self, method: str, answer: Callable[[Json], T] | None, request: str) -> T:
        if answer is None:
            raise AssertionError(f'nothing answers {method}: give the snapshot "{method}"')
        return answer(json.loads(request))

    def token(self, request: str) -> str | None:
        name = json.loads(request).get("name")
        if not {name, "*"}.intersection(self._controller._declared.get("tokens", ())):
            raise AssertionError(f'cannot ask for a token of "{name}": add it to "tokens"')
        token = self._ask("token", self._given._token, request)
        return None if token is None else dumps(token)

    def review_access(self, request: str) -> str:
        if not self._controller._declared.get("access_reviews"):
            raise AssertionError("cannot review access: declare access_reviews=True")
        decision = self._ask("review_access", self._given._review_access, request)
        return dumps({camel_case(name): getattr(decision, name) for name in decision.__slots__})

    def pod_log(self, request: str) -> str | None:
        if not self._controller._declared.get("pod_logs"):
            raise AssertionError("cannot read a pod's log: declare pod_logs=True")
        return self._ask("pod_log", self._given._pod_log, request)

    def log(self, level: Level, message: str) -> None:
        self._given.log.append((level, message))

    def now(self) -> int:
        return round(self._given._now.timestamp() * 1000)

    def random(self, length: int) -> bytes:
        return self._random.randbytes(length)

    def fetch(
        self, endpoint: str, request: str, body: bytes
    ) -> tuple[int, Sequence[tuple[str, str]], bytes]:
        if endpoint not in self._given._endpoints:
            raise AssertionError(
                f'nothing answers for "{endpoint}": add it to the snapshot\'s endpoints'
            )
        if endpoint not in self._endpoints:
            raise AssertionError(f'cannot call "{endpoint}": add it to the plugin\'s endpoints')
        parts = json.loads(request)
        query, headers = ([(n, v) for n, v in parts.get(key, ())] for key in ("query", "headers"))
        method, path = parts.get("method", "GET"), parts.get("path", "")
        sent = Request(endpoint, method, path, query, headers, body, parts.get("url"))
        self._given.requests.append(sent)
        response = self._given._endpoints[endpoint](sent)
        return response.status, response.headers, response.body
