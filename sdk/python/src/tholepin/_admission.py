"""An admission webhook: its handler, what it declares, and its answer to the host."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, Literal, Self, TypeAlias, TypedDict, TypeVar, Unpack

from tholepin._declaration import Access, access_list, check_handler, check_keywords, present
from tholepin._host import HostReader, Surroundings, listed
from tholepin._kind import KindLike, Kinds, Resource, kind_of
from tholepin._model import Json, dumps
from tholepin._reader import Selector, selector
from tholepin._review import AdmissionRequest, Operation, Verdict

T = TypeVar("T")

Handler: TypeAlias = Callable[[T, AdmissionRequest, Verdict], None]


class WebhookDeclarations(TypedDict, total=False):
    """The keywords of `mutating`, `validating` and `Webhook.replace`."""

    operations: Sequence[Operation]
    """Default: "CREATE" and "UPDATE". Only a validating webhook can have "DELETE"."""
    subresources: Sequence[Literal["status", "resize", "ephemeralcontainers"]]
    """Also judge writes to these."""
    labels: Selector | None
    """Judge only objects with these labels."""
    namespace_selector: Selector | None
    """Judge only objects whose namespace has these labels."""
    reads: Sequence[KindLike[Any] | Access]
    """Kinds that it looks at."""


_KEYWORDS = list(WebhookDeclarations.__annotations__)


class Webhook(Generic[T]):
    """What `@mutating` or `@validating` makes of a function."""

    def __init__(
        self,
        type: Literal["mutating", "validating"],
        kind: KindLike[T],
        handler: Handler[T],
        declared: WebhookDeclarations,
    ) -> None:
        check_handler(handler, "three arguments: object, request and verdict", 3)
        check_keywords("a webhook", declared, _KEYWORDS)
        self.type = type
        self.kind = kind_of(kind)
        self._handler = handler
        self._declared = declared
        self._reads = access_list("reads", declared.get("reads", ()))
        self._kinds = Kinds([self.kind, *(entry.kind for entry in self._reads)])
        self.__doc__ = handler.__doc__

    def __call__(self, obj: T, request: AdmissionRequest, verdict: Verdict) -> None:
        """Calls the function, so that another webhook can build on it."""
        self._handler(obj, request, verdict)

    def replace(
        self, kind: KindLike[T] | None = None, **changes: Unpack[WebhookDeclarations]
    ) -> Self:
        """A copy with the same handler and other declarations, which may come from the config."""
        return type(self)(self.type, kind or self.kind, self._handler, self._declared | changes)

    def in_group(self, group: str | None) -> Self:
        """A copy for the same kind under another API group. `None` keeps its own."""
        return self.replace(self.kind.in_group(group)) if group else self

    def _manifest(self) -> Json:
        declared = self._declared
        subject = self.kind._wire() | present(labels=selector(declared.get("labels")))
        return {"type": self.type, "for": subject} | present(
            operations=listed("operations", declared.get("operations", ())),
            subresources=listed("subresources", declared.get("subresources", ())),
            namespaceSelector=selector(declared.get("namespace_selector")),
            reads=[entry._manifest() for entry in self._reads],
        )

    def _run(self, request: str, host: HostReader, environment: Surroundings) -> str:
        text = host.object()
        obj = self.kind._parse(text)
        verdict = Verdict()
        handler: Callable[..., object] = self._handler
        asked = AdmissionRequest(json.loads(request), host, environment, self._kinds)
        returned = handler(obj, asked, verdict)
        answer = present(denials=verdict.denials, warnings=verdict.warnings)
        if self.type == "mutating" and not verdict.denials:
            if returned is not obj and _is_object(returned):
                raise TypeError("a mutating webhook changes its object in place, and returns None")
            # A model keeps the fields that its class lacks, so the host needs no `before`.
            if _canonical(dumps(obj)) != _canonical(text):
                answer["after"] = obj
        return dumps(answer)


def mutating(
    kind: KindLike[T], **declared: Unpack[WebhookDeclarations]
) -> Callable[[Handler[T]], Webhook[T]]:
    """Decorates a function that changes objects of `kind` in place, before they are stored.

    It may run twice on one request, and must change nothing the second time.
    """
    return lambda handler: Webhook("mutating", kind, handler, declared)


def validating(
    kind: KindLike[T], **declared: Unpack[WebhookDeclarations]
) -> Callable[[Handler[T]], Webhook[T]]:
    """Decorates a function that may deny requests for `kind`. It cannot change the object."""
    return lambda handler: Webhook("validating", kind, handler, declared)


def _is_object(value: object) -> bool:
    return isinstance(value, Resource) or (isinstance(value, Mapping) and "apiVersion" in value)


def _canonical(text: str) -> str:
    """Texts are compared and not values, because Python holds `True` and `1` to be equal."""
    return json.dumps(json.loads(text), sort_keys=True)
