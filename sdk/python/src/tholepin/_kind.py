"""Kinds, objects and references, typed or as plain JSON, and their forms in the contract."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, Generic, Literal, Self, TypeAlias, TypeVar, overload

from tholepin._model import Json, Model, field
from tholepin.k8s.meta.v1 import ObjectMeta

T = TypeVar("T")
R = TypeVar("R", bound="Resource")


class Resource(Model):
    """A Kubernetes object: `class Widget(Resource, api_version="example.com/v1")`.

    The kind is the name of the class, unless `kind=` gives another.
    """

    api_version: str = ""
    kind: str = ""
    metadata: ObjectMeta = field()

    def __init_subclass__(
        cls, *, api_version: str | None = None, kind: str | None = None, **options: Any
    ) -> None:
        super().__init_subclass__(**options)
        if api_version:
            cls.api_version = api_version
        if kind or (api_version and not cls.kind):
            cls.kind = kind or cls.__name__

    @property
    def name(self) -> str:
        """`metadata.name`, or "" if it has none yet."""
        return self.metadata.name or ""

    @property
    def uid(self) -> str:
        """`metadata.uid`, or "" if it has none yet."""
        return self.metadata.uid or ""

    @classmethod
    def in_group(cls, group: str | None) -> "Kind[Self]":
        """This kind under another API group. `None` keeps its own."""
        return kind_of(cls).in_group(group)

    def _entries(self) -> Json:
        return {"apiVersion": self.api_version, "kind": self.kind, **super()._entries()}


class Kind(Generic[T]):
    """A kind by name. Its objects are plain dicts, unless `model` gives a class for them."""

    __slots__ = ("api_version", "kind", "model")

    @overload
    def __init__(self: "Kind[Json]", api_version: str, kind: str) -> None: ...
    @overload
    def __init__(self: "Kind[R]", api_version: str, kind: str, model: type[R]) -> None: ...
    def __init__(self, api_version: str, kind: str, model: type[Resource] | None = None) -> None:
        self.api_version = api_version
        self.kind = kind
        self.model = model

    def in_group(self, group: str | None) -> Self:
        """This kind under another API group. `None` keeps its own."""
        if not group:
            return self
        moved = object.__new__(type(self))
        moved.api_version = f"{group}/{self.api_version.rpartition('/')[2]}"
        moved.kind = self.kind
        moved.model = self.model
        return moved

    def __repr__(self) -> str:
        return f"Kind({self.api_version!r}, {self.kind!r})"

    def _wire(self) -> Json:
        return {"apiVersion": self.api_version, "kind": self.kind}

    def _parse(self, text: str) -> T:
        return self._read(json.loads(text))

    def _read(self, data: Json) -> T:
        read: Any = data
        if self.model and self.model._built_in:
            # The API server has checked it against the schema that its class comes from.
            read = self.model._view(data)
        elif self.model:
            read = self.model._read(data, f"{self.kind} {full_name(data)}")
        typed: T = read
        return typed


class Pattern(Kind[Json]):
    """Stands for many kinds, in a controller's declarations and in `children` and `prune`.

    `group` is "*", a suffix such as "*.example.com", or one group; "" is the core group. `kind` is
    "*" or one kind. Its objects are plain dicts.
    """

    __slots__ = ("group",)

    def __init__(self, group: str = "*", kind: str = "*") -> None:
        super().__init__("", kind)
        self.group = group

    def in_group(self, group: str | None) -> Self:
        """This pattern under another API group. `None` keeps its own."""
        return type(self)(group, self.kind) if group else self

    def __repr__(self) -> str:
        return f"Pattern({self.group!r}, {self.kind!r})"

    def _wire(self) -> Json:
        return {"group": self.group, "kind": self.kind}


class Singleton(Resource, api_version="tholepin.dev/v1alpha1"):
    """The placeholder that `@controller(Singleton)`, a controller with no object, reconciles."""


KindLike: TypeAlias = type[T] | Kind[T]
"""A subclass of `Resource`, or a `Kind`."""

Object: TypeAlias = Resource | Mapping[str, Any]
"""A whole object, typed or plain."""


def kind_of(kind: KindLike[T]) -> Kind[T]:
    if isinstance(kind, Kind):
        return kind
    if not (isinstance(kind, type) and issubclass(kind, Resource)):
        raise TypeError(f'{kind!r} is not a kind; give a Resource class or Kind("v1", "Pod")')
    if not kind.api_version:
        name = kind.__name__
        raise TypeError(f'declare {name} as: class {name}(Resource, api_version="GROUP/VERSION")')
    typed: Kind[Any] = Kind(kind.api_version, kind.kind, kind)
    return typed


class Ref:
    """Names an object. Without `namespace`, a namespaced one is in the reconciled object's."""

    __slots__ = ("kind", "name", "namespace")

    def __init__(self, kind: KindLike[Any], name: str, *, namespace: str | None = None) -> None:
        self.kind = kind
        self.name = name
        self.namespace = namespace

    def __repr__(self) -> str:
        return f"Ref({kind_of(self.kind)!r}, {self.name!r}, namespace={self.namespace!r})"


def metadata_of(obj: Object) -> Json:
    """The metadata of a typed or a plain object, as a dict that must not be changed."""
    metadata = obj.metadata if isinstance(obj, Resource) else obj.get("metadata") or {}
    return metadata._entries() if isinstance(metadata, Model) else metadata


def full_name(obj: Json) -> str:
    """NAMESPACE/NAME, for a message. An object under admission may have only a `generateName`."""
    metadata = obj.get("metadata", {})
    parts = metadata.get("namespace"), metadata.get("name") or metadata.get("generateName")
    return "/".join(part for part in parts if part)


Use: TypeAlias = Literal["reads", "owns", "writes", "status"]
"""What a kind is used for. All but the last are also keywords of a controller."""


class Kinds:
    """One handler's kinds. A class that it declares under another group means that group."""

    def __init__(self, declared: Iterable[Kind[Any]] = ()) -> None:
        self._by_model: dict[Any, Kind[Any]] = {}
        for kind in declared:
            if kind.model:
                self._by_model.setdefault(kind.model, kind)

    def resolve(self, kind: KindLike[T]) -> Kind[T]:
        return self._by_model.get(kind) or kind_of(kind)

    def note_use(self, kind: Kind[Any], use: Use) -> None:
        """Is told of each use of a kind."""

    def used(self, kind: KindLike[T], use: Use) -> Kind[T]:
        resolved = self.resolve(kind)
        self.note_use(resolved, use)
        return resolved

    def of(self, obj: Object) -> Kind[Any]:
        if not isinstance(obj, Resource):
            return Kind(obj.get("apiVersion", ""), obj.get("kind", ""))
        if "apiVersion" in obj._json or "api_version" in vars(obj) or "kind" in vars(obj):
            return Kind(obj.api_version, obj.kind, type(obj))
        return self.resolve(type(obj))

    def object(self, obj: Object) -> Mapping[str, Any]:
        if isinstance(obj, Resource):
            return obj._entries() | self.of(obj)._wire()
        return obj

    def of_target(self, target: Object | Ref) -> Kind[Any]:
        return self.resolve(target.kind) if isinstance(target, Ref) else self.of(target)

    def reference(self, target: Object | Ref) -> Json:
        if isinstance(target, Ref):
            kind, name, namespace = self.resolve(target.kind), target.name, target.namespace
        else:
            metadata = metadata_of(target)
            kind, name = self.of(target), metadata.get("name", "")
            namespace = metadata.get("namespace")
        reference = kind._wire()
        if namespace:
            reference["namespace"] = namespace
        reference["name"] = name
        return reference
