"""How the fake decides what a selector or a pattern matches, and whether a child is outdated."""

import re
from collections.abc import Mapping
from typing import Any

from tholepin._model import Json

_TERM = re.compile(
    r"""\s*(?: (?P<absent>!)\s*(?P<absent_key>[\w./-]+)
             | (?P<key>[\w./-]+)
               (?: \s*(?P<sign>!=|==?)\s*(?P<value>[\w.-]*)
                 | \s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\) )?
        )\s*(?:,|$)""",
    re.VERBOSE,
)
_SERVER_FIELDS = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields")
_NEVER_MATCHED = (("", "Event"), ("events.k8s.io", "Event"), ("coordination.k8s.io", "Lease"))


def _expressions(selector: str | Json) -> list[tuple[str, str, list[str]]]:
    if not isinstance(selector, str):
        equal = [(key, "In", [value]) for key, value in selector.get("matchLabels", {}).items()]
        others = selector.get("matchExpressions", [])
        return equal + [(e["key"], e["operator"], e.get("values", [])) for e in others]
    expressions: list[tuple[str, str, list[str]]] = []
    position, text = 0, selector.strip()
    while position < len(text):
        term = _TERM.match(text, position)
        if not term:
            raise AssertionError(f"{selector!r} is not a label selector")
        position = term.end()
        if term["absent"]:
            expressions.append((term["absent_key"], "DoesNotExist", []))
        elif term["sign"]:
            expressions.append(
                (term["key"], "NotIn" if term["sign"] == "!=" else "In", [term["value"]])
            )
        elif term["word"]:
            values = [value.strip() for value in term["values"].split(",")]
            expressions.append((term["key"], "In" if term["word"] == "in" else "NotIn", values))
        else:
            expressions.append((term["key"], "Exists", []))
    return expressions


def is_of(obj: Mapping[str, Any], kind: Json) -> bool:
    """Whether an object, a reference or a kind is of this kind, or matches this pattern."""
    if "group" not in kind or "apiVersion" not in obj:
        return kind.items() <= obj.items()
    group = obj["apiVersion"].rpartition("/")[0]
    wanted = kind["group"]
    return (
        (group.endswith(wanted[1:]) if wanted.startswith("*") else group == wanted)
        and kind["kind"] in ("*", obj["kind"])
        and (group, obj["kind"]) not in _NEVER_MATCHED
    )


def has_labels(obj: Json, selector: str | Json | None) -> bool:
    labels = obj["metadata"].get("labels") or {}
    for key, operator, values in _expressions(selector or ""):
        holds = labels.get(key) in values if operator in ("In", "NotIn") else key in labels
        if holds != (operator in ("In", "Exists")):
            return False
    return True


def has_fields(obj: Json, fields: Mapping[str, Any]) -> bool:
    for path, wanted in fields.items():
        value: Any = obj
        for step in path.split("."):
            value = value.get(step) if isinstance(value, dict) else None
        if _as_text(value) != _as_text(wanted):
            return False
    return True


def _as_text(value: Any) -> str:
    if value is None:
        return ""
    return str(value).lower() if isinstance(value, bool) else str(value)


def is_current(existing: Json, wanted: Json) -> bool:
    """Whether everything that a plan may set in `wanted` is so in `existing`."""
    metadata = {k: v for k, v in wanted.get("metadata", {}).items() if k not in _SERVER_FIELDS}
    return _contains(existing, wanted | {"metadata": metadata, "status": None})


def _contains(existing: Any, wanted: Any) -> bool:
    if isinstance(wanted, dict):
        found = {} if existing is None else existing
        return isinstance(found, dict) and all(
            value is None or _contains(found.get(key), value) for key, value in wanted.items()
        )
    if isinstance(wanted, list):
        found = [] if existing is None else existing
        return (
            isinstance(found, list)
            and len(found) == len(wanted)
            and all(map(_contains, found, wanted))
        )
    return bool(existing == wanted)
