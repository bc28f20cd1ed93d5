"""Sends one request through a plugin's admission webhooks, in the API server's order."""

import builtins
import json
import random
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

from tholepin._admission import Webhook
from tholepin._host import Level
from tholepin._kind import Object
from tholepin._model import Json, Model, dumps
from tholepin._plugin import PluginLike, configurable
from tholepin._review import Denial, Operation, User
from tholepin.testing._cluster import Cluster, plain, visible
from tholepin.testing._matching import has_labels, is_of

T = TypeVar("T", bound=Object)


@dataclass
class Admitted(Generic[T]):
    """What became of a request."""

    object: T
    """The object after any mutation. The one that the test gave is never changed."""
    changed: bool = False
    denials: list[Denial] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    log: list[tuple[Level, str]] = field(default_factory=list)

    @property
    def allowed(self) -> bool:
        return not self.denials


def admit(
    plugin: PluginLike,
    obj: T,
    *,
    operation: Operation | None = None,
    previous: Object | None = None,
    subresource: str | None = None,
    user: User | None = None,
    dry_run: bool = False,
    objects: Iterable[Object] = (),
    config: Model | Mapping[str, Any] | None = None,
    now: datetime = datetime(2026, 1, 1, tzinfo=UTC),
    seed: int = 0,
    cluster_scoped: Iterable[str] = (),
) -> Admitted[T]:
    """Runs the mutating and then the validating webhook of a plugin, or one webhook alone.

    A webhook whose operations or selectors leave the request out is not called. The operation is
    "UPDATE" if there is a `previous` object, and else "CREATE". `objects` are the cluster, and get
    namespaces as in `FakeSnapshot`.
    """
    settings = dumps(config or {})
    declared = configurable(plugin)(json.loads(settings)).admission
    webhooks = [each for each in declared if is_of(each._kinds.of(obj)._wire(), each.kind._wire())]
    if not webhooks:
        kinds = ", ".join(repr(each.kind) for each in declared) or "none"
        raise AssertionError(f"the object is not of a kind that has a webhook: {kinds}")
    request = {
        "operation": operation or ("CREATE" if previous is None else "UPDATE"),
        "dryRun": dry_run,
        "user": {"username": "test", "groups": []} | plain(user or {}),
    } | ({"subresource": subresource} if subresource else {})

    given = _Given(previous, list(objects), settings, now, seed, list(cluster_scoped))
    current: Object = obj
    outcome = Admitted(obj)
    for webhook in sorted(webhooks, key=lambda each: each.type != "mutating"):
        world = _World(given, webhook, current, outcome.log)
        if not (outcome.allowed and world.reaches_webhook(request)):
            continue
        answer = json.loads(webhook._run(dumps(request), world, world))
        outcome.denials += map(Denial.from_json, answer.get("denials", ()))
        outcome.warnings += answer.get("warnings", ())
        if "after" in answer:
            current = answer["after"]
            changed: Any = obj.from_json(answer["after"]) if isinstance(obj, Model) else current
            outcome.object, outcome.changed = changed, True
    return outcome


@dataclass(frozen=True)
class _Given:
    previous: Object | None
    objects: list[Object]
    config: str
    now: datetime
    seed: int
    cluster_scoped: list[str]


class _World(Cluster):
    """The host's side of one webhook's call."""

    def __init__(
        self, given: _Given, webhook: Webhook[Any], obj: Object, log: list[tuple[Level, str]]
    ) -> None:
        super().__init__(webhook._kinds, given.cluster_scoped)
        self._given = given
        self._webhook = webhook
        self._log = log
        self._random = random.Random(given.seed)
        # It is not stored yet, so it gets no uid and needs no name.
        self._object: Json = plain(self._kinds.object(obj))
        metadata = self._object.setdefault("metadata", {})
        self._namespace = self._place(self._object["kind"], metadata.get("namespace"))
        if self._namespace:
            metadata["namespace"] = self._namespace
        self._previous = None if given.previous is None else self._stored(given.previous)
        self._all = [self._stored(each) for each in given.objects]

    def reaches_webhook(self, request: Json) -> bool:
        entry = plain(self._webhook._manifest())
        # The API server calls a webhook if either the old or the new object has the labels.
        versions = [self._object, *([self._previous] if self._previous else [])]
        return (
            request["operation"] in entry.get("operations", ("CREATE", "UPDATE"))
            and request.get("subresource") in (None, *entry.get("subresources", ()))
            and any(has_labels(each, entry["for"].get("labels")) for each in versions)
            and self._namespace_has(entry.get("namespaceSelector"))
        )

    def _namespace_has(self, selector: str | Json | None) -> bool:
        kind = {"apiVersion": "v1", "kind": "Namespace"}
        if is_of(self._object, kind):
            return has_labels(self._object, selector)
        if not (selector and self._namespace):
            return True
        namespaces = [each for each in self._all if is_of(each, kind)]
        namespace = self._named(namespaces, {"name": self._namespace})
        if namespace is None:
            raise AssertionError(
                f'the webhook selects namespaces: add the Namespace {self._namespace} to "objects"'
            )
        return has_labels(namespace, selector)

    def _readable(self, kind: Json) -> builtins.list[Json]:
        return visible(self._all, kind, self._webhook._reads, "reads")

    def object(self) -> str:
        return dumps(self._object)

    def previous(self) -> str | None:
        return None if self._previous is None else dumps(self._previous)

    def config(self) -> str:
        return self._given.config

    def log(self, level: Level, message: str) -> None:
        self._log.append((level, message))

    def now(self) -> int:
        return round(self._given.now.timestamp() * 1000)

    def random(self, length: int) -> bytes:
        return self._random.randbytes(length)
