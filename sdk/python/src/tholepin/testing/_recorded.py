"""A plan that a test can look at."""

import json
from datetime import timedelta
from typing import Any, TypeVar

from tholepin._kind import KindLike, Kinds
from tholepin._model import Json

T = TypeVar("T")


class RecordedPlan:
    """What a handler wanted."""

    def __init__(self, kinds: Kinds) -> None:
        self._kinds = kinds
        self.actions: list[tuple[str, Json]] = []
        """Every action in order: its name, and its arguments and options as plain JSON."""

    def _all(self, *names: str) -> list[Json]:
        return [arguments for name, arguments in self.actions if name in names]

    def _of_kind(self, kind: KindLike[Any], argument: str, *names: str) -> list[Json]:
        wire = self._kinds.resolve(kind)._wire().items()
        return [a[argument] for a in self._all(*names) if wire <= a[argument].items()]

    def _objects(self, kind: KindLike[T], *names: str) -> list[T]:
        # Not checked against the class: an applied object may lack a required field.
        model = self._kinds.resolve(kind).model
        found: list[Any] = self._of_kind(kind, "object", *names)
        return [model._view(data) for data in found] if model else found  # type: ignore[misc]

    def children(self, kind: KindLike[T]) -> list[T]:
        """The objects of this kind given to `child` and `create`."""
        return self._objects(kind, "child", "create")

    def applied(self, kind: KindLike[T]) -> list[T]:
        """The objects of this kind given to `apply`."""
        return self._objects(kind, "apply")

    def kept(self, kind: KindLike[Any]) -> list[str]:
        """The names of this kind given to `keep`."""
        return [target["name"] for target in self._of_kind(kind, "reference", "keep")]

    def deleted(self, kind: KindLike[Any]) -> list[str]:
        """The names of this kind given to `delete`."""
        return [target["name"] for target in self._of_kind(kind, "reference", "delete")]

    def prunes(self, kind: KindLike[Any]) -> bool:
        """Whether it prunes this kind."""
        return bool(self._of_kind(kind, "kind", "prune"))

    @property
    def status(self) -> Json | None:
        """The last status that it set."""
        statuses = self._all("status")
        return statuses[-1] if statuses else None

    @property
    def conditions(self) -> dict[str, Json]:
        """The conditions that it leaves set, by type."""
        conditions = {}
        for name, arguments in self.actions:
            if name == "condition":
                conditions[arguments["type"]] = arguments
            elif name == "status":
                conditions |= {entry["type"]: entry for entry in arguments.get("conditions", ())}
            elif name == "remove_condition":
                conditions.pop(arguments["type"], None)
        return conditions

    @property
    def events(self) -> list[Json]:
        """Its events and warnings."""
        return self._all("event")

    @property
    def requeue_after(self) -> timedelta | None:
        """The shortest delay that it asked for."""
        delays = [arguments["milliseconds"] for arguments in self._all("requeue_after")]
        return timedelta(milliseconds=min(delays)) if delays else None

    @property
    def retries(self) -> bool:
        """Whether it called `retry`."""
        return bool(self._all("retry"))

    @property
    def released(self) -> bool:
        """Whether it called `release`."""
        return bool(self._all("release"))


class Recorder:
    """The host's side of a plan."""

    def __init__(self, plan: RecordedPlan, parent: str) -> None:
        self._actions = plan.actions
        self._parent = parent

    def _add(self, name: str, options: str = "{}", **arguments: str) -> None:
        parsed = {key: json.loads(text) for key, text in arguments.items()}
        self._actions.append((name, parsed | json.loads(options)))

    def child(self, object: str, options: str) -> None:
        self._add("child", options, object=object)

    def create(self, object: str, options: str) -> str:
        self._add("create", options, object=object)
        metadata = self._actions[-1][1]["object"].setdefault("metadata", {})
        count = sum(name == "create" for name, _ in self._actions)
        name = f"{metadata.pop('generateName', f'{self._parent}-')}{count:05}"
        metadata["name"] = name
        return name

    def keep(self, reference: str) -> None:
        self._add("keep", reference=reference)

    def prune(self, kind: str, options: str) -> None:
        self._add("prune", options, kind=kind)

    def orphan(self, reference: str) -> None:
        self._add("orphan", reference=reference)

    def apply(self, object: str, options: str) -> None:
        self._add("apply", options, object=object)

    def unapply(self, reference: str, options: str) -> None:
        self._add("unapply", options, reference=reference)

    def patch(self, reference: str, patch: str, options: str) -> None:
        self._add("patch", options, reference=reference, patch=patch)

    def delete(self, reference: str, options: str) -> None:
        self._add("delete", options, reference=reference)

    def status(self, value: str) -> None:
        self._add("status", value)

    def condition(self, condition: str) -> None:
        self._add("condition", condition)

    def remove_condition(self, type: str) -> None:
        self._actions.append(("remove_condition", {"type": type}))

    def event(self, event: str) -> None:
        self._add("event", event)

    def requeue_after(self, milliseconds: int) -> None:
        self._actions.append(("requeue_after", {"milliseconds": milliseconds}))

    def retry(self, reason: str) -> None:
        self._actions.append(("retry", {"reason": reason}))

    def release(self) -> None:
        self._add("release")
