"""The parts of a declaration that controllers and webhooks share, and their checks."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

from tholepin._kind import Kind, KindLike, kind_of
from tholepin._model import Json
from tholepin._plan import Subresource
from tholepin._projection import Projection, projected
from tholepin._reader import Selector, selector


class Access:
    """An entry of `owns`, `reads` or `writes`, where the kind alone does not say enough.

    `optional`: the kind need not exist. `selector`: see only objects with these labels. `cache`:
    keep whole objects, only their metadata, or nothing. `projection`: the fields that the plugin
    reads, as dotted paths or as a `Model` that has them. Only `writes` has the last two.
    """

    def __init__(
        self,
        kind: KindLike[Any],
        *,
        optional: bool = False,
        selector: Selector | None = None,
        cache: Literal["full", "metadata", "none"] = "full",
        projection: Projection | None = None,
        verbs: Sequence[Literal["apply", "patch", "delete", "evict"]] = ("apply",),
        subresources: Sequence[Subresource] = (),
    ) -> None:
        self.kind = kind_of(kind)
        self.optional = optional
        self.selector = selector
        self.cache = cache
        self.projection = projection
        self.verbs = list(verbs)
        self.subresources = list(subresources)

    def _manifest(self) -> Json:
        options = present(
            optional=self.optional,
            selector=selector(self.selector),
            cache=self.cache != "full" and self.cache,
            verbs=self.verbs != ["apply"] and self.verbs,
            subresources=self.subresources,
        )
        return self.kind._wire() | options | projected(self.projection)


def access_list(role: str, given: Sequence[KindLike[Any] | Access]) -> list[Access]:
    if isinstance(given, (type, Kind, Access, str)):
        raise TypeError(f"{role} takes a list of kinds, such as {role}=[ConfigMap]")
    return [entry if isinstance(entry, Access) else Access(entry) for entry in given]


def present(**values: Any) -> Json:
    """The values that are set, since a manifest leaves out the others."""
    return {name: value for name, value in values.items() if value}


def check_keywords(subject: str, given: Iterable[str], known: Sequence[str]) -> None:
    for keyword in given:
        if keyword not in known:
            raise TypeError(f"{subject} has no option {keyword!r}; it has {', '.join(known)}")


def check_handler(handler: Callable[..., Any], arguments: str, count: int) -> None:
    """`arguments` describes the `count` arguments that the handler will get."""
    name = getattr(handler, "__name__", "the handler")
    if inspect.iscoroutinefunction(handler) or inspect.isgeneratorfunction(handler):
        raise TypeError(f"{name} must be a plain function, without async or yield")
    try:
        inspect.signature(handler).bind(*[None] * count)
    except TypeError:
        raise TypeError(f"{name} must take {arguments}") from None
