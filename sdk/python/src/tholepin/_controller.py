"""A controller: its handlers, what it declares, and which handler a call goes to."""

import copy
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any, Generic, Literal, Self, TypeAlias, TypedDict, TypeVar, Unpack

from tholepin._declaration import Access, access_list, check_handler, check_keywords, present
from tholepin._failure import milliseconds
from tholepin._host import Environment, HostPlan, HostSnapshot, listed
from tholepin._kind import Kind, KindLike, Kinds, Singleton, kind_of
from tholepin._mistakes import CheckedKinds
from tholepin._model import Json
from tholepin._plan import Plan
from tholepin._projection import Projection, projected
from tholepin._reader import Selector, selector
from tholepin._snapshot import Snapshot

T = TypeVar("T")

Handler: TypeAlias = Callable[[T, Snapshot, Plan], None]


class SpecialVerb:
    """An extra RBAC verb that some writes need. Without `names`, it holds for all names."""

    def __init__(
        self,
        verb: Literal["bind", "escalate", "approve"],
        resource: str,
        *,
        names: Sequence[str] = (),
    ) -> None:
        self.verb = verb
        self.resource = resource
        self.names = listed("names", names)

    def _manifest(self) -> Json:
        return present(verb=self.verb, resource=self.resource, names=self.names)


class Declarations(TypedDict, total=False):
    """The keywords of `controller` and `Controller.replace`."""

    owns: Sequence[KindLike[Any] | Access]
    """Kinds of its children."""
    reads: Sequence[KindLike[Any] | Access]
    """Kinds that it looks at."""
    writes: Sequence[KindLike[Any] | Access]
    """Kinds that it changes without owning."""
    labels: Selector | None
    """Reconcile only objects with these labels."""
    annotations: Selector | Sequence[Selector] | None
    """Reconcile only objects with these annotations. Of a list of selectors, one must match."""
    fields: Mapping[str, Any] | None
    """Reconcile only objects with these values at these dotted paths."""
    triggers: Sequence[Literal["generation", "labels", "annotations"]]
    """The changes that bring a reconcile. Default: any."""
    previous: bool
    """Remember each object as it was last reconciled, for `snapshot.previous`."""
    failure_condition: str | None
    """A condition that the host sets to False when a call or a write fails."""
    resync: timedelta | str | None
    """The period of a full pass, such as "10m"."""
    cache: Literal["full", "metadata"]
    """Keep the objects to reconcile whole, or only their metadata."""
    projection: Projection | None
    """The fields of those objects that it reads, as dotted paths or as a `Model` that has them."""
    tokens: Sequence[str]
    """The names of the ServiceAccounts that `snapshot.token` may ask for, or "*" for any."""
    access_reviews: bool
    """Allow `snapshot.review_access`."""
    pod_logs: bool
    """Allow `snapshot.pod_log`."""
    special_verbs: Sequence[SpecialVerb]
    """Extra RBAC verbs that its writes need."""


_KEYWORDS = list(Declarations.__annotations__)


class Controller(Generic[T]):
    """What `@controller` makes of a reconcile function."""

    def __init__(self, kind: KindLike[T], reconcile: Handler[T], declared: Declarations) -> None:
        self._handlers = {"reconcile": _checked(reconcile)}
        self._declare(kind_of(kind), declared)
        self.__doc__ = reconcile.__doc__

    def _declare(self, kind: Kind[T], declared: Declarations) -> None:
        check_keywords("a controller", declared, _KEYWORDS)
        self.kind = kind
        self._declared = declared
        self._access = {
            "owns": access_list("owns", declared.get("owns", ())),
            "reads": access_list("reads", declared.get("reads", ())),
            "writes": access_list("writes", declared.get("writes", ())),
        }
        others = [entry.kind for entries in self._access.values() for entry in entries]
        self._kinds = Kinds([kind, *others])

    def __call__(self, obj: T, snapshot: Snapshot, plan: Plan) -> None:
        """Calls the reconcile function, so that another handler can build on it."""
        self._handlers["reconcile"](obj, snapshot, plan)

    def cleanup(self, handler: Handler[T]) -> Handler[T]:
        """Decorates the handler for an object that is being deleted or is no longer selected.

        The host then keeps a finalizer on each object, until the handler calls `plan.release()`.
        """
        self._handlers["cleanup"] = _checked(handler)
        return handler

    def tombstone(self, handler: Handler[T]) -> Handler[T]:
        """Decorates the handler for the last state of an object that is gone. It is best effort.

        Without a `cleanup`, it also gets objects that are no longer selected.
        """
        self._handlers["tombstone"] = _checked(handler)
        return handler

    def replace(self, kind: KindLike[T] | None = None, **changes: Unpack[Declarations]) -> Self:
        """A copy with the same handlers and other declarations, which may come from the config."""
        changed = copy.copy(self)
        changed._declare(kind_of(kind or self.kind), self._declared | changes)
        return changed

    def in_group(self, group: str | None) -> Self:
        """A copy for the same kind under another API group. `None` keeps its own."""
        return self.replace(self.kind.in_group(group)) if group else self

    def _manifest(self) -> Json:
        declared = self._declared
        resync = declared.get("resync")
        selection = present(
            labels=selector(declared.get("labels")),
            annotations=selector(declared.get("annotations")),
            fields=declared.get("fields"),
            triggers=list(declared.get("triggers", ())),
            cache=declared.get("cache") != "full" and declared.get("cache"),
        ) | projected(declared.get("projection"))
        if self.kind.model is not Singleton:
            subject = {"for": self.kind._wire() | selection}
        elif selection:
            raise TypeError(f"a controller of Singleton has no objects, and so no {min(selection)}")
        else:
            subject = {}
        return subject | present(
            **{role: [e._manifest() for e in entries] for role, entries in self._access.items()},
            questions=present(
                tokens=listed("tokens", declared.get("tokens", ())),
                accessReviews=declared.get("access_reviews"),
                podLogs=declared.get("pod_logs"),
            ),
            specialVerbs=[verb._manifest() for verb in declared.get("special_verbs", ())],
            finalizer="cleanup" in self._handlers,
            tombstones="tombstone" in self._handlers,
            previous=declared.get("previous"),
            failureCondition=declared.get("failure_condition"),
            resync=_period(resync) if isinstance(resync, timedelta) else resync,
        )

    def _handler(self, state: str) -> Handler[T] | None:
        handlers = self._handlers
        if state == "live":
            return handlers["reconcile"]
        if state == "unselected":
            return handlers.get("cleanup") or handlers.get("tombstone")
        return handlers.get("cleanup" if state == "deleting" else "tombstone")

    def _run(self, host: HostSnapshot, environment: Environment, host_plan: HostPlan) -> None:
        state = host.state()
        kinds = CheckedKinds(self._kinds, {"for": [Access(self.kind)], **self._access}, environment)
        plan = Plan(host_plan, self.kind, kinds)
        if handler := self._handler(state):
            snapshot, text = Snapshot(host, environment, self.kind, kinds), host.object()
            obj = snapshot._object(text)
            call: Callable[..., object] = handler
            kinds.check_effects(handler, call(obj, snapshot, plan), text, obj)
        elif state != "gone":
            # The finalizer is from a version that had a clean-up. This one has nothing to wait for.
            plan.release()


def controller(
    kind: KindLike[T], **declared: Unpack[Declarations]
) -> Callable[[Handler[T]], Controller[T]]:
    """Decorates the function that reconciles live objects of `kind`. See `Declarations`.

    `kind` may be a `Pattern`, or `Singleton` for a controller with no object.
    """
    return lambda reconcile: Controller(kind, reconcile, declared)


def _checked(handler: Handler[T]) -> Handler[T]:
    check_handler(handler, "three arguments: object, snapshot and plan", 3)
    return handler


def _period(period: timedelta) -> str:
    total = milliseconds(period)
    for unit, size in (("h", 3_600_000), ("m", 60_000), ("s", 1000)):
        if total % size == 0:
            return f"{total // size}{unit}"
    return f"{total}ms"
