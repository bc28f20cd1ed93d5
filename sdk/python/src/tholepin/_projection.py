"""The fields of a kind that a controller reads."""

import re
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from tholepin._host import listed
from tholepin._model import Json, Model, fields_of, nested_model

Projection: TypeAlias = Sequence[str] | type[Model]
"""Dotted paths such as `status.phase`, or a model whose fields are those that are read."""


def projected(projection: Projection | None) -> Json:
    """The field `projection` of a manifest's entry, if it has one."""
    if projection is None:
        return {}
    if isinstance(projection, type):
        return {"projection": list(_paths(projection, ()))}
    return {"projection": listed("projection", projection)}


def _paths(model: type[Model], outer: tuple[type[Model], ...]) -> Iterator[str]:
    within = (*outer, model)
    for attribute, declared in fields_of(model).items():
        name = re.sub(r"[\\.\[*]", r"\\\g<0>", declared.key)
        inner = nested_model(model, attribute)
        members = getattr(declared.shape, "members", ())
        # A built-in type has all of its fields, and another member of a union may have others.
        if inner and fields_of(inner) and not (inner._built_in or inner in within or members[1:]):
            yield from (f"{name}.{path}" for path in _paths(inner, within))
        else:
            yield name
