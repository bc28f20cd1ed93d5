"""Typed views of JSON objects.

A model keeps the JSON that it was read from, and converts a field only when it is used. So a call
pays for the fields that it touches, and those that the class does not know are written back as
they came.
"""

import binascii
import copy
import json
import sys
import types
import typing
from collections.abc import Mapping
from datetime import UTC, datetime
from enum import Enum
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias, dataclass_transform

from tholepin import _shape
from tholepin._failure import Permanent
from tholepin._shape import AbsentDict, AbsentList, Misfit, Shape

Json: TypeAlias = dict[str, Any]
"""A plain JSON object."""

MicroTime: TypeAlias = Annotated[datetime, _shape.MICRO_TIME]
"""A time that Kubernetes accepts only with six decimals, as in a Lease."""

_NO_DEFAULT: Any = object()


def field(name: str | None = None, *, default: Any = _NO_DEFAULT) -> Any:
    """Declares a field that the constructor may leave out.

    `name` is its name in JSON, where that is not the attribute's name in camelCase.
    """
    return _Field(name, default)


class _Field:
    """Reads one field from the JSON. A value that was set hides it, in the instance's dict."""

    __slots__ = ("attribute", "default", "key", "required", "shape")
    attribute: str
    required: bool
    shape: Shape

    def __init__(self, key: str | None, default: Any) -> None:
        self.key = key or ""
        self.default = default

    def __get__(self, model: "Model | None", owner: type) -> Any:
        if model is None:
            return self if self.default is _NO_DEFAULT else self.default
        value = model._json.get(self.key)
        if value is None:
            value = self._absent(owner)
        elif self.shape.plain:
            return value
        else:
            value = self.shape.read(value)
        if isinstance(value, (Model, list, dict)):
            # Kept, so that a change made through it is a change of this model.
            model.__dict__[self.attribute] = value
        return value

    def _absent(self, owner: type) -> Any:
        default = self.default
        if self.shape.absent and (default is _NO_DEFAULT or default in ([], {})):
            return self.shape.absent()
        if self.required:
            raise AttributeError(f"{owner.__name__}.{self.attribute} is not set")
        if isinstance(default, (Model, list, dict)):
            return copy.deepcopy(default)
        return None if default is _NO_DEFAULT else default


@dataclass_transform(kw_only_default=True)
class Model:
    """A JSON object with typed fields, declared as in a dataclass.

    `replica_count` is `replicaCount` in JSON, unless the class has `camel_case=False`. With
    `strict=True`, JSON with a field that the class does not know is refused.

    An absent field reads as its default. Without one, an absent model, list or map reads as an
    empty one, which is false and can be filled in. Only what was read from JSON or set is written,
    and setting `None` removes a field.
    """

    __slots__ = ("__dict__", "_absent", "_json")

    _fields: ClassVar[dict[str, _Field] | None] = None
    _camel_case: ClassVar[bool] = True
    _strict: ClassVar[bool] = False
    _built_in: ClassVar[bool] = False

    def __init_subclass__(
        cls, *, camel_case: bool | None = None, strict: bool | None = None
    ) -> None:
        # Annotations may name classes that come later in the file, so they wait for the first use.
        cls._fields = None
        cls._built_in = cls.__module__.startswith("tholepin.k8s.")
        if camel_case is not None:
            cls._camel_case = camel_case
        if strict is not None:
            cls._strict = strict

    def __init__(self, /, **values: Any) -> None:
        fields = self._fields or fields_of(type(self))
        for name in values:
            if name not in fields:
                raise TypeError(_no_such_field(type(self), name))
        _set_json(self, {})
        _set_absent(self, False)
        self.__dict__.update(values)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """A model of a copy of `data`. Raises `Permanent`, naming the field, if it does not fit."""
        return cls._read(json.loads(dumps(data)), "the JSON")

    def to_json(self) -> Json:
        """A copy as plain JSON, unknown fields included."""
        data: Json = json.loads(dumps(self))
        return data

    @classmethod
    def _read(cls, data: Any, subject: str, reason: str = "InvalidObject") -> Self:
        try:
            _Nested(cls).check(data)
        except Misfit as misfit:
            message = f"{subject} does not fit {cls.__name__}: {misfit}"
            raise Permanent(message, reason=reason) from None
        return cls._view(data)

    @classmethod
    def _view(cls, data: Json, absent: bool = False) -> Self:
        if cls._fields is None:
            fields_of(cls)
        model = object.__new__(cls)
        _set_json(model, data)
        _set_absent(model, absent)
        return model

    def _entries(self) -> Json:
        """The top level of the JSON. The encoder comes back for the models below it."""
        entries = self._json.copy()
        fields = self._fields or {}
        for name, value in self.__dict__.items():
            declared = fields[name]
            if _left_out(value):
                entries.pop(declared.key, None)
            elif type(value) is datetime and _is_micro_time(declared.shape):
                entries[declared.key] = _time(value, "microseconds")
            else:
                entries[declared.key] = value
        return entries

    def __bool__(self) -> bool:
        """Whether it is there: an empty `emptyDir: {}` is true, and an absent one is false."""
        return not self._absent or not all(map(_left_out, self.__dict__.values()))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Model):
            return NotImplemented
        return type(self) is type(other) and self.to_json() == other.to_json()

    def __repr__(self) -> str:
        return f"{type(self).__name__}.from_json({self.to_json()!r})"

    if typing.TYPE_CHECKING:
        # As properties, so that a type checker does not take them for fields.
        @property
        def _json(self) -> Json: ...
        @property
        def _absent(self) -> bool: ...
    else:
        # Hidden, since a type checker lets any name be set on a class that has this method.
        def __setattr__(self, name: str, value: Any) -> None:
            if name not in fields_of(type(self)) and not hasattr(type(self), name):
                raise AttributeError(_no_such_field(type(self), name))
            object.__setattr__(self, name, value)


_set_json = vars(Model)["_json"].__set__
_set_absent = vars(Model)["_absent"].__set__


def _left_out(value: Any) -> bool:
    return value is None or (isinstance(value, (Model, AbsentList, AbsentDict)) and not value)


def _is_micro_time(shape: Shape) -> bool:
    return _shape.MICRO_TIME in getattr(shape, "members", (shape,))


def _no_such_field(cls: type[Model], name: str) -> str:
    return f"{cls.__name__} has no field {name!r}; it has {', '.join(fields_of(cls)) or 'none'}"


class _Nested(Shape):
    expected = "an object"
    plain = False

    def __init__(self, cls: type[Model]) -> None:
        self.cls = cls
        self.absent = self._empty

    def _empty(self) -> Model:
        return self.cls._view({}, absent=True)

    def check(self, value: Any) -> None:
        if type(value) is not dict:
            raise self.misfit(value)
        fields = fields_of(self.cls).values()
        for declared in fields:
            item = value.get(declared.key)
            try:
                if item is not None:
                    declared.shape.check(item)
                elif declared.required and not self.cls._built_in:
                    raise Misfit("missing")
            except Misfit as misfit:
                misfit.path.append(f".{declared.key}")
                raise
        if self.cls._strict:
            known = [declared.key for declared in fields]
            for key in value:
                if key not in known:
                    raise Misfit(f"unknown field, expected one of {', '.join(known)}", f".{key}")

    def read(self, value: Any) -> Any:
        return self.cls._view(value)


def camel_case(attribute: str) -> str:
    """The JSON name of an attribute. An underscore at the end, as in `from_`, is dropped."""
    first, *rest = attribute.split("_")
    return first + "".join(word[:1].upper() + word[1:] for word in rest)


def fields_of(cls: type[Model]) -> dict[str, _Field]:
    """A class's fields by attribute. The first call installs them on it."""
    if cls._fields is not None:
        return cls._fields
    fields: dict[str, _Field] = {}
    for base in reversed(cls.__bases__):
        if issubclass(base, Model) and base is not Model:
            fields |= fields_of(base)
    for attribute, annotation in cls.__annotations__.items():
        try:
            annotation = _resolve(annotation, cls)
            origin: Any = typing.get_origin(annotation)
            if attribute.startswith("_") or origin is ClassVar:
                continue
            fields[attribute] = _declare(cls, attribute, _shape_of(annotation, cls))
        except (NameError, TypeError) as error:
            raise TypeError(f"{cls.__module__}.{cls.__name__}.{attribute}: {error}") from None
    for attribute, inherited in list(fields.items()):
        if attribute in vars(cls) and attribute not in cls.__annotations__:
            fields[attribute] = _declare(cls, attribute, inherited.shape, inherited.key)
    for attribute, declared in fields.items():
        setattr(cls, attribute, declared)
    cls._fields = fields
    return fields


def nested_model(cls: type[Model], attribute: str) -> type[Model] | None:
    """The class of a field, if that is a model or an optional one."""
    declared = fields_of(cls).get(attribute)
    shape = declared and getattr(declared.shape, "members", [declared.shape])[0]
    return shape.cls if isinstance(shape, _Nested) else None


def _declare(cls: type[Model], attribute: str, shape: Shape, key: str = "") -> _Field:
    given = vars(cls).get(attribute, _NO_DEFAULT)
    declared = given if isinstance(given, _Field) else _Field(key, given)
    if not declared.key:
        declared.key = camel_case(attribute) if cls._camel_case else attribute.rstrip("_")
    declared.attribute = attribute
    declared.shape = shape
    optional = shape.absent or getattr(shape, "optional", type(shape) is Shape)
    declared.required = declared.default is _NO_DEFAULT and not optional
    return declared


def _resolve(annotation: Any, cls: type) -> Any:
    if isinstance(annotation, typing.ForwardRef):
        annotation = annotation.__forward_arg__
    if isinstance(annotation, str):
        return eval(annotation, vars(sys.modules[cls.__module__]), {cls.__name__: cls})
    # A `type X = ...` statement.
    return getattr(annotation, "__value__", annotation)


# It grows: the built-in kinds have thousands of fields and few distinct annotations.
_SHAPES: dict[Any, Shape] = {
    **{scalar: _shape.Scalar(scalar) for scalar in (str, int, float, bool)},
    Any: Shape(),
    object: Shape(),
    datetime: _shape.TIME,
    bytes: _shape.BYTES,
}


def _shape_of(annotation: Any, owner: type) -> Shape:
    annotation = _resolve(annotation, owner)
    shape: Shape | None = _SHAPES.get(annotation)
    if shape is None:
        shape = _new_shape(annotation, owner)
        # A quoted name means something else in another module.
        if "'" not in repr(annotation):
            _SHAPES[annotation] = shape
    return shape


def _new_shape(annotation: Any, owner: type) -> Shape:
    origin, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin is Annotated:
        marks: list[Shape] = [mark for mark in arguments if isinstance(mark, Shape)]
        return marks[0] if marks else _shape_of(arguments[0], owner)
    if origin is Literal:
        return _shape.Choice(arguments)
    if origin in (typing.Union, types.UnionType):
        members = [_shape_of(item, owner) for item in arguments if item is not type(None)]
        return _shape.Either(members, optional=len(members) < len(arguments))
    if origin in (list, dict):
        item = _shape_of(arguments[-1] if arguments else Any, owner)
        return _shape.ListOf(item) if origin is list else _shape.MapOf(item)
    if isinstance(origin, type) and issubclass(origin, Model):
        return _Nested(origin)
    if isinstance(origin, type) and issubclass(origin, Enum):
        return _shape.Choice([member.value for member in origin], origin)
    raise TypeError(
        f"{annotation!r} has no JSON form; use str, int, float, bool, bytes, datetime, Any, "
        "a Literal, an Enum, a Model, or a list, dict or union of these"
    )


def _time(value: datetime, timespec: str = "auto") -> str:
    # The sandbox's local time is UTC, so that is what a naive time means, in a native test too.
    utc = value.astimezone(UTC) if value.tzinfo else value
    return utc.replace(tzinfo=None).isoformat(timespec=timespec) + "Z"


def _encode(value: Any) -> Any:
    if isinstance(value, Model):
        return value._entries()
    if isinstance(value, datetime):
        return _time(value)
    if isinstance(value, (bytes, bytearray)):
        return binascii.b2a_base64(value, newline=False).decode()
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a value of type {type(value).__name__} cannot be written as JSON")


dumps = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=_encode).encode
"""JSON text of plain values and models, mixed freely."""
