"""What a field's annotation says about its JSON: whether a value fits, and how it is read.

A shape is worked out once for each field, while the plugin is built. A call only walks it.
"""

import binascii
import json
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any


class Misfit(Exception):
    """A JSON value is not what its annotation promises. The path grows as this is passed up."""

    def __init__(self, problem: str, *path: str) -> None:
        self.problem = problem
        self.path = list(path)

    def __str__(self) -> str:
        path = "".join(reversed(self.path)).removeprefix(".")
        return f"{path}: {self.problem}" if path else self.problem


class AbsentList(list[Any]):
    """What an absent list reads as. It is left out again unless something was put in it."""


class AbsentDict(dict[str, Any]):
    """What an absent map reads as. It is left out again unless something was put in it."""


# A message names the type of a wrong value and never the value, which may be a secret.
_JSON_TYPES: dict[type, str] = {
    str: "a string",
    int: "an integer",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
    type(None): "null",
}


class Shape:
    """Any JSON value, read as it is."""

    expected = "any value"
    plain = True
    """Whether `read` gives back its argument."""
    absent: Callable[[], Any] | None = None
    """Makes the empty value that an absent field reads as."""

    def check(self, value: Any) -> None:
        """Raises `Misfit` unless `read` can take this value."""

    def read(self, value: Any) -> Any:
        return value

    def misfit(self, value: Any) -> Misfit:
        return Misfit(f"expected {self.expected}, found {_JSON_TYPES[type(value)]}")


class Scalar(Shape):
    def __init__(self, python_type: type) -> None:
        # An integer in a `float` field stays an integer, so that a large one stays exact.
        self.types = (int, float) if python_type is float else (python_type,)
        self.expected = _JSON_TYPES[python_type]

    def check(self, value: Any) -> None:
        if type(value) not in self.types:
            raise self.misfit(value)


class Choice(Shape):
    """A `Literal`, or an `Enum` if there is a type to convert to."""

    def __init__(self, values: Sequence[Any], convert: Callable[[Any], Any] | None = None) -> None:
        self.values = values
        self.convert = convert
        self.plain = convert is None
        self.expected = "one of " + ", ".join(json.dumps(value) for value in values)

    def check(self, value: Any) -> None:
        if value not in self.values:
            raise Misfit(f"expected {self.expected}")

    def read(self, value: Any) -> Any:
        return self.convert(value) if self.convert else value


class Parsed(Shape):
    """A string that stands for another type."""

    plain = False

    def __init__(self, expected: str, parse: Callable[[str], Any]) -> None:
        self.expected = expected
        self.parse = parse

    def check(self, value: Any) -> None:
        if type(value) is not str:
            raise self.misfit(value)
        try:
            self.parse(value)
        except ValueError:
            raise Misfit(f"expected {self.expected}") from None

    def read(self, value: Any) -> Any:
        return self.parse(value)


TIME = Parsed("a time such as 2030-01-31T12:00:00Z", lambda s: datetime.fromisoformat(s.upper()))
MICRO_TIME = Parsed(TIME.expected, TIME.parse)


class Base64(Parsed):
    """The API server gives null for an empty value in a Secret."""

    def check(self, value: Any) -> None:
        super().check("" if value is None else value)

    def read(self, value: Any) -> Any:
        return self.parse(value or "")


BYTES = Base64("base64 text", binascii.a2b_base64)


class ListOf(Shape):
    expected = "a list"
    absent = AbsentList

    def __init__(self, item: Shape) -> None:
        self.item = item
        self.plain = item.plain

    def check(self, value: Any) -> None:
        if type(value) is not list:
            raise self.misfit(value)
        for index, item in enumerate(value):
            try:
                self.item.check(item)
            except Misfit as misfit:
                misfit.path.append(f"[{index}]")
                raise

    def read(self, value: Any) -> Any:
        return value if self.plain else [self.item.read(item) for item in value]


class MapOf(Shape):
    expected = "an object"
    absent = AbsentDict

    def __init__(self, item: Shape) -> None:
        self.item = item
        self.plain = item.plain

    def check(self, value: Any) -> None:
        if type(value) is not dict:
            raise self.misfit(value)
        for key, item in value.items():
            try:
                self.item.check(item)
            except Misfit as misfit:
                misfit.path.append(f".{key}")
                raise

    def read(self, value: Any) -> Any:
        return value if self.plain else {key: self.item.read(item) for key, item in value.items()}


class Either(Shape):
    """A union. A value is read as the first member that it fits."""

    def __init__(self, members: Sequence[Shape], optional: bool) -> None:
        self.members = members
        self.optional = optional
        self.plain = all(member.plain for member in members)
        self.expected = " or ".join(member.expected for member in members)

    def check(self, value: Any) -> None:
        if value is not None or not self.optional:
            self._member(value).check(value)

    def read(self, value: Any) -> Any:
        return value if value is None or self.plain else self._member(value).read(value)

    def _member(self, value: Any) -> Shape:
        if len(self.members) == 1:
            return self.members[0]
        for member in self.members:
            try:
                member.check(value)
            except Misfit:
                continue
            return member
        raise self.misfit(value)
