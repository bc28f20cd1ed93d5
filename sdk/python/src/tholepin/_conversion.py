"""A conversion webhook: one function from one version of a CRD to another."""

from collections.abc import Callable, Mapping
from typing import Generic, Self, TypeVar

from tholepin._declaration import check_handler
from tholepin._kind import KindLike, Resource, kind_of
from tholepin._model import Json, dumps

A = TypeVar("A")
B = TypeVar("B")


class Conversion(Generic[A, B]):
    """What `@conversion` makes of a function."""

    def __init__(self, source: KindLike[A], target: KindLike[B], convert: Callable[[A], B]) -> None:
        check_handler(convert, "one argument: the object to convert", 1)
        self.source = kind_of(source)
        self.target = kind_of(target)
        if self.source.kind != self.target.kind:
            raise TypeError(
                f"a conversion stays within one kind, but {self.source.kind} is not "
                f'{self.target.kind}; a class takes another kind than its name with kind="KIND"'
            )
        self._convert = convert
        self.__doc__ = convert.__doc__

    def __call__(self, obj: A) -> B:
        """Calls the function, for a test or for another conversion."""
        return self._convert(obj)

    def in_group(self, group: str | None) -> Self:
        """A copy for the same kind under another API group. `None` keeps its own."""
        return type(self)(self.source.in_group(group), self.target.in_group(group), self._convert)

    def _manifest(self) -> Json:
        source, target = self.source, self.target
        return {"kind": source.kind, "from": source.api_version, "to": target.api_version}

    def _run(self, text: str) -> str:
        converted = self._convert(self.source._parse(text))
        if not isinstance(converted, (Resource, Mapping)):
            raise TypeError(f"a conversion must return an object, not {type(converted).__name__}")
        return dumps(converted)


def conversion(
    source: KindLike[A], target: KindLike[B]
) -> Callable[[Callable[[A], B]], Conversion[A, B]]:
    """Decorates a function that returns an object of `source` at the version of `target`.

    The host sets `apiVersion` and `kind`, and keeps the metadata. If the result has metadata, its
    labels and annotations replace the object's. The status is lost unless the function copies it.
    """
    return lambda convert: Conversion(source, target, convert)
