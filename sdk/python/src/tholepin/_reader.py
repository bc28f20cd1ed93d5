"""What both a reconcile and an admission webhook can look at."""

import builtins
import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias, TypeVar, overload

from tholepin._host import HostReader, Level, Surroundings, options
from tholepin._kind import KindLike, Kinds, Ref
from tholepin._model import Json, Model, dumps
from tholepin.k8s.meta.v1 import LabelSelector

T = TypeVar("T")
M = TypeVar("M", bound=Model)

Selector: TypeAlias = str | LabelSelector | Mapping[str, str]
"""Text as `kubectl -l` takes it, a `LabelSelector`, or a dict of the labels that must match."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def selector(given: Selector | Sequence[Selector] | None) -> Any:
    if isinstance(given, list | tuple):
        return [selector(one) for one in given]
    if not isinstance(given, Mapping) or not all(isinstance(v, str) for v in given.values()):
        return given
    return {"matchLabels": dict(given)}


class Reader:
    """The base of `Snapshot` and `AdmissionRequest`, for a function that serves both."""

    def __init__(self, host: HostReader, environment: Surroundings, kinds: Kinds) -> None:
        self._host = host
        self._environment = environment
        self._kinds = kinds

    @property
    def now(self) -> datetime:
        """The time of this call, in UTC. It stands still."""
        return _EPOCH + timedelta(milliseconds=self._environment.now())

    @overload
    def config(self) -> Json: ...
    @overload
    def config(self, model: type[M]) -> M: ...
    def config(self, model: type[Model] | None = None) -> Any:
        """The operator's config, as plain JSON or as `model`."""
        data = json.loads(self._host.config())
        return model._read(data, "the config", "InvalidConfig") if model else data

    def previous(self, kind: KindLike[T]) -> T | None:
        """The object as the last successful reconcile saw it, which needs `previous=True`.

        In a webhook, it is the stored object of an update.
        """
        text = self._host.previous()
        return None if text is None else self._kinds.resolve(kind)._parse(text)

    def get(self, kind: KindLike[T], name: str, *, namespace: str | None = None) -> T | None:
        """One object from the cache, or `None` if it does not exist."""
        return self._get(kind, name, namespace, "{}")

    def get_live(self, kind: KindLike[T], name: str, *, namespace: str | None = None) -> T | None:
        """As `get`, but asks the API server."""
        return self._get(kind, name, namespace, '{"live":true}')

    def _get(self, kind: KindLike[T], name: str, namespace: str | None, how: str) -> T | None:
        known = self._kinds.used(kind, "reads")
        reference = self._kinds.reference(Ref(known, name, namespace=namespace))
        text = self._host.get(dumps(reference), how)
        return None if text is None else known._parse(text)

    def list(
        self,
        kind: KindLike[T],
        *,
        namespace: str | None = None,
        all_namespaces: bool = False,
        labels: Selector | None = None,
        fields: Mapping[str, Any] | None = None,
    ) -> builtins.list[T]:
        """Objects ordered by namespace and name; by default, in the handled object's namespace.

        `fields` maps dotted paths to the values that they must have: `{"spec.nodeName": "n1"}`.
        """
        known = self._kinds.used(kind, "reads")
        how = {
            "namespace": namespace,
            "allNamespaces": all_namespaces,
            "labels": selector(labels),
            "fields": fields or None,
        }
        return [known._parse(text) for text in self._host.list(dumps(known._wire()), options(how))]

    def random(self, length: int) -> bytes:
        """Cryptographically strong bytes. `random`, `secrets` and `uuid` draw on the same seed."""
        return self._environment.random(length)

    def log(self, message: str, *, level: Level = "info") -> None:
        """Writes a line to the host's log, as `logging` and `print` do too."""
        self._environment.log(level, message)
