"""A plan that a test can look at."""

import json
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, TypeVar

from tholepin._kind import KindLike, Kinds
from tholepin._metrics import Metric
from tholepin._model import Json
from tholepin.testing._matching import is_of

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
        wire = self._kinds.resolve(kind)._wire()
        return [a[argument] for a in self._all(*names) if is_of(a[argument], wire)]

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

    @property
    def evicted(self) -> list[str]:
        """The names of the pods given to `evict`."""
        return [arguments["reference"]["name"] for arguments in self._all("evict")]

    def prunes(self, kind: KindLike[Any]) -> bool:
        """Whether it prunes this kind, by name or through a pattern, or this very pattern."""
        wire = self._kinds.resolve(kind)._wire()
        return any(is_of(wire, arguments["kind"]) for arguments in self._all("prune"))

    def samples(self, metric: Metric, *, labels: Mapping[str, str] | None = None) -> list[float]:
        """The values that it gave this metric, in the series that have these labels."""
        return [
            sample["value"]
            for sample in self._all("count", "set_gauge", "observe")
            if sample["name"] == metric.name and (labels or {}).items() <= sample["labels"].items()
        ]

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

    def __init__(self, plan: RecordedPlan, parent: str, metrics: Sequence[Metric] | None) -> None:
        self._metrics = metrics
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

    def evict(self, reference: str, options: str) -> None:
        self._add("evict", options, reference=reference)

    def _sample(self, action: str, name: str, labels: str, value: float) -> None:
        given = json.loads(labels)
        if self._metrics is not None:
            metric = next((metric for metric in self._metrics if metric.name == name), None)
            if metric is None:
                raise AssertionError(f'cannot use "{name}": add it to the plugin\'s metrics')
            if given.keys() != set(metric.labels):
                raise AssertionError(f'"{name}" has the labels {metric.labels}, not {list(given)}')
        self._actions.append((action, {"name": name, "labels": given, "value": value}))

    def count(self, name: str, labels: str, value: float) -> None:
        self._sample("count", name, labels, value)

    def set_gauge(self, name: str, labels: str, value: float) -> None:
        self._sample("set_gauge", name, labels, value)

    def observe(self, name: str, labels: str, value: float) -> None:
        self._sample("observe", name, labels, value)
