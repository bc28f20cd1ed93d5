"""Notices the mistakes that would otherwise pass in silence, or be named only in the host's words.

Each gets a line in the log, with the place in the author's code. None changes the call's result.
"""

import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tholepin._declaration import Access
from tholepin._host import Surroundings
from tholepin._kind import Kind, Kinds, Pattern, Use
from tholepin._model import dumps

_SDK = os.path.dirname(__file__)
_ALLOWED_BY = {"owns": ["owns"], "writes": ["for", "owns", "writes"]}
_STATUS = "plan.status(...) or plan.condition(...)"


class CheckedKinds(Kinds):
    """The kinds of one call, which notes what they are used for."""

    def __init__(
        self, kinds: Kinds, declared: Mapping[str, Sequence[Access]], environment: Surroundings
    ) -> None:
        self._by_model = kinds._by_model
        self._declared = declared
        self._environment = environment
        self._uses: set[Use] = set()

    def _warn(self, file: str, line: int, text: str) -> None:
        self._environment.log(
            "warn", f"probable mistake at {os.path.basename(file)}:{line}: {text}"
        )

    def note_use(self, kind: Kind[Any], use: Use) -> None:
        self._uses.add(use)
        roles = _ALLOWED_BY.get(use, self._declared)
        for entry in (entry.kind for role in roles for entry in self._declared[role]):
            is_same = (entry.api_version, entry.kind) == (kind.api_version, kind.kind)
            if is_same or isinstance(entry, Pattern) or isinstance(kind, Pattern):
                return
        frame: Any = sys._getframe()
        while frame.f_back and frame.f_code.co_filename.startswith(_SDK):
            frame = frame.f_back
        name = kind.model.__name__ if kind.model else repr(kind)
        advice = f"{kind.kind} is not declared for this: add {use}=[{name}] to @controller"
        self._warn(frame.f_code.co_filename, frame.f_lineno, advice)

    def check_effects(
        self, handler: Callable[..., Any], returned: object, given: str, obj: Any
    ) -> None:
        """`obj` is what the handler has left of the object whose JSON is `given`."""
        code = getattr(handler, "__code__", None)
        place: tuple[str, int] = (
            (code.co_filename, code.co_firstlineno) if code else ("the handler", 1)
        )
        if isinstance(returned, (Mapping, list)) or hasattr(returned, "to_json"):
            advice = f"call {_STATUS} for the status, and plan.child(...) for a child"
            self._warn(*place, f"the host does not see what a handler returns: {advice}")
        if "writes" in self._uses:
            return
        try:
            left = dumps(obj)
        except (TypeError, ValueError):
            return
        if left == given:
            return
        before, after = json.loads(given), json.loads(left)
        changed = {name for name in before | after if before.get(name) != after.get(name)}
        lost = "a change to the object itself is not saved: call"
        if "status" in changed and "status" not in self._uses:
            self._warn(*place, f"{lost} {_STATUS}")
        # A handler that plans children may have filled in the spec's defaults for its own use.
        if "metadata" in changed or (changed - {"status"} and not self._uses - {"reads"}):
            self._warn(*place, f"{lost} plan.apply(...) with the fields to set")
