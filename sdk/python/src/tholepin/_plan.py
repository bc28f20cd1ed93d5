"""What a reconcile wants. Nothing happens until the handler has returned."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypeVar

from tholepin._failure import Duration, milliseconds, whole_seconds
from tholepin._host import HostPlan, OnError, Strategy, child_options, options
from tholepin._kind import Kind, KindLike, Kinds, Object, Ref, Use, metadata_of
from tholepin._metrics import Counter, Gauge, Histogram
from tholepin._model import Json, Model, camel_case, dumps, nested_model
from tholepin._snapshot import Snapshot

Child = TypeVar("Child", bound=Object)

Propagation: TypeAlias = Literal["Background", "Foreground", "Orphan"]
Subresource: TypeAlias = Literal[
    "status", "scale", "approval", "binding", "resize", "ephemeralcontainers"
]


def _write_options(if_unchanged: bool, on_error: OnError, **others: Any) -> str:
    return options(
        others | {"ifUnchanged": if_unchanged, "onError": on_error},
        onError="stop",
        ifAbsent="create",
        patchType="merge",
        propagation="Background",
    )


class Plan:
    """The host checks the whole plan, then sends only the writes that would change something.

    Where an action takes a target, that is an object or a `Ref`. `if_unchanged` writes only if the
    target is still as this call read it. `on_error="continue"` goes on after a refused write, and
    fails at the end. `grace_period` is a timedelta, or seconds.
    """

    def __init__(self, host: HostPlan, kind: Kind[Any], kinds: Kinds) -> None:
        self._host = host
        self._kind = kind
        self._kinds = kinds

    def _object(self, obj: Object, use: Use) -> str:
        self._kinds.note_use(self._kinds.of(obj), use)
        return dumps(self._kinds.object(obj))

    def _reference(self, target: Object | Ref, use: Use) -> str:
        self._kinds.note_use(self._kinds.of_target(target), use)
        return dumps(self._kinds.reference(target))

    def child(
        self,
        obj: Object,
        *,
        strategy: Strategy = "inPlace",
        adopt: bool = False,
        on_error: OnError = "stop",
    ) -> None:
        """This child exists and looks so. `adopt` takes an object that has no controller."""
        self._host.child(self._object(obj, "owns"), child_options(strategy, adopt, on_error))

    def create(
        self, obj: Object, *, strategy: Strategy = "inPlace", on_error: OnError = "stop"
    ) -> str:
        """A new child under a generated name, which is returned."""
        return self._host.create(
            self._object(obj, "owns"), child_options(strategy, False, on_error)
        )

    def keep(self, target: Object | Ref) -> None:
        """Spares this child from `prune`, unchanged."""
        self._host.keep(self._reference(target, "owns"))

    def prune(self, kind: KindLike[Any], *, propagation: Propagation = "Background") -> None:
        """Deletes the children of this kind or pattern that the plan neither names nor keeps."""
        how = options({"propagation": propagation}, propagation="Background")
        self._host.prune(dumps(self._kinds.used(kind, "owns")._wire()), how)

    def orphan(self, target: Object | Ref) -> None:
        """This child is no longer this object's, and stays."""
        self._host.orphan(self._reference(target, "owns"))

    def roll(
        self,
        snapshot: Snapshot,
        wanted: Iterable[Child],
        ready: Callable[[Child], bool],
        *,
        strategy: Strategy = "inPlace",
        adopt: bool = False,
    ) -> bool:
        """Wants all these children, but replaces outdated ones one at a time.

        An unready one goes first. A ready one goes only while all exist and are ready. `ready` is
        asked about each child as it is now. Returns whether all are current and ready.
        """
        children = list(wanted)
        existing: dict[tuple[str, str], dict[tuple[str | None, str], Json]] = {}
        healthy = True
        outdated: dict[int, bool] = {}
        for index, child in enumerate(children):
            kind, metadata = self._kinds.of(child), metadata_of(child)
            if (key := (kind.api_version, kind.kind)) not in existing:
                existing[key] = snapshot._children_by_name(kind)
            namespace = metadata.get("namespace") or snapshot._namespace
            current = existing[key].get((namespace, metadata.get("name", "")))
            if current is None:
                healthy = False
                continue
            is_ready = ready(kind._read(current))
            healthy = healthy and is_ready and not current["metadata"].get("deletionTimestamp")
            if snapshot.outdated(child, strategy=strategy, adopt=adopt):
                outdated[index] = is_ready

        candidates = (index for index, is_ready in outdated.items() if healthy or not is_ready)
        replaced = next(candidates, None)
        for index, child in enumerate(children):
            if index in outdated and index != replaced:
                self.keep(child)
            else:
                self.child(child, strategy=strategy, adopt=adopt)
        return healthy and not outdated

    def apply(
        self,
        obj: Object,
        *,
        subresource: Subresource | None = None,
        if_absent: Literal["create", "skip"] = "create",
        if_unchanged: bool = False,
        on_error: OnError = "stop",
    ) -> None:
        """Sets these fields on the reconciled object, a child, or a kind under `writes`.

        A field that an earlier `apply` set and this one leaves out is removed.
        """
        how = _write_options(if_unchanged, on_error, subresource=subresource, ifAbsent=if_absent)
        self._host.apply(self._object(obj, "writes"), how)

    def unapply(
        self,
        target: Object | Ref,
        *,
        subresource: Subresource | None = None,
        if_unchanged: bool = False,
        on_error: OnError = "stop",
    ) -> None:
        """Removes the fields that `apply` set on this object."""
        how = _write_options(if_unchanged, on_error, subresource=subresource)
        self._host.unapply(self._reference(target, "writes"), how)

    def patch(
        self,
        target: Object | Ref,
        patch: Model | Mapping[str, Any] | Sequence[Mapping[str, Any]],
        *,
        patch_type: Literal["merge", "json", "strategic"] = "merge",
        subresource: Subresource | None = None,
        if_unchanged: bool = False,
        on_error: OnError = "stop",
    ) -> None:
        """Patches an object, if it exists. In a dict, `None` is sent as null."""
        how = _write_options(if_unchanged, on_error, patchType=patch_type, subresource=subresource)
        self._host.patch(self._reference(target, "writes"), dumps(patch), how)

    def delete(
        self,
        target: Object | Ref,
        *,
        propagation: Propagation = "Background",
        grace_period: Duration | None = None,
        if_unchanged: bool = False,
        on_error: OnError = "stop",
    ) -> None:
        """Deletes an object, if it exists."""
        grace = whole_seconds(grace_period)
        how = _write_options(
            if_unchanged, on_error, propagation=propagation, gracePeriodSeconds=grace
        )
        self._host.delete(self._reference(target, "writes"), how)

    def evict(
        self,
        target: Object | Ref,
        *,
        grace_period: Duration | None = None,
        if_unchanged: bool = False,
        on_error: OnError = "stop",
    ) -> None:
        """Evicts a pod, if it exists. A disruption budget's refusal brings another reconcile.

        With `on_error="continue"`, that refusal is no failure, and `failed_writes` lists it.
        """
        how = _write_options(if_unchanged, on_error, gracePeriodSeconds=whole_seconds(grace_period))
        self._host.evict(self._reference(target, "writes"), how)

    def status(self, value: Model | Mapping[str, Any] | None = None, /, **fields: Any) -> None:
        """The status fields that this plugin sets, as a model, a dict or keywords.

        Keywords are named as in the kind's `status` class, or else turned into camelCase. A field
        that was set before and is now left out is removed. Conditions are kept apart.
        """
        status = value._entries() if isinstance(value, Model) else dict(value or {})
        if fields and self._kind.model and (model := nested_model(self._kind.model, "status")):
            status |= model(**fields)._entries()
        else:
            status |= {camel_case(name): item for name, item in fields.items() if item is not None}
        self._kinds.note_use(self._kind, "status")
        self._host.status(dumps(status))

    def condition(
        self, type: str, status: bool | None, reason: str | None = None, message: str | None = None
    ) -> None:
        """Sets a condition, which stays until it is set again or removed. `None` is Unknown."""
        if not (status is None or isinstance(status, bool)):
            # The string "False" is true.
            raise TypeError(f"the status of a condition is True, False or None, not {status!r}")
        condition = {
            "type": type,
            "status": "Unknown" if status is None else str(status),
            "reason": reason or None,
            "message": message or None,
        }
        self._kinds.note_use(self._kind, "status")
        self._host.condition(options(condition))

    def remove_condition(self, type: str) -> None:
        """Removes a condition that this plugin set."""
        self._host.remove_condition(type)

    def event(self, reason: str, message: str) -> None:
        """Records a Normal event on the object, once the plan is applied."""
        self._host.event(dumps({"reason": reason, "message": message}))

    def warning(self, reason: str, message: str) -> None:
        """Records a Warning event on the object, once the plan is applied."""
        self._host.event(dumps({"type": "Warning", "reason": reason, "message": message}))

    def count(
        self, counter: Counter, value: float = 1, *, labels: Mapping[str, str] | None = None
    ) -> None:
        """Adds to a counter, once the plan is applied."""
        self._host.count(*counter._sample(labels, value))

    def set_gauge(
        self, gauge: Gauge, value: float, *, labels: Mapping[str, str] | None = None
    ) -> None:
        """Sets this object's value of a gauge, which lasts until its next applied plan."""
        self._host.set_gauge(*gauge._sample(labels, value))

    def observe(
        self, histogram: Histogram, value: float, *, labels: Mapping[str, str] | None = None
    ) -> None:
        """Adds an observation to a histogram, once the plan is applied."""
        self._host.observe(*histogram._sample(labels, value))

    def requeue_after(self, delay: Duration) -> None:
        """Reconciles the object again after this long at the latest: a timedelta, or seconds."""
        self._host.requeue_after(milliseconds(delay))

    def retry(self, reason: str) -> None:
        """Applies the plan, then reconciles the object again with backoff."""
        self._host.retry(str(reason))

    def release(self) -> None:
        """Clean-up is done: removes the plugin's finalizer, after all other writes."""
        self._host.release()
