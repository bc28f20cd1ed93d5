"""The metrics that a plugin declares, and that its plans give values."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from tholepin._host import listed
from tholepin._model import Json, dumps


class Metric:
    """The base of `Counter`, `Gauge` and `Histogram`. The host serves it at /metrics."""

    _type: ClassVar[str]

    def __init__(self, name: str, help: str, *, labels: Sequence[str] = ()) -> None:
        self.name = name
        self.help = help
        self.labels = listed("labels", labels)

    def _manifest(self) -> Json:
        entry: Json = {"name": self.name, "type": self._type, "help": self.help}
        return entry | ({"labels": self.labels} if self.labels else {})

    def _sample(self, labels: Mapping[str, str] | None, value: float) -> tuple[str, str, float]:
        # The bindings trap on a value that is not a number, and a trap names no line.
        return self.name, dumps(labels or {}), float(value)


class Counter(Metric):
    """A total that `plan.count` adds to. Its name ends in `_total`."""

    _type = "counter"


class Gauge(Metric):
    """The sum of the values that `plan.set_gauge` last gave for each object."""

    _type = "gauge"


class Histogram(Metric):
    """A distribution that `plan.observe` adds to. The default buckets are Prometheus'."""

    _type = "histogram"

    def __init__(
        self, name: str, help: str, *, labels: Sequence[str] = (), buckets: Sequence[float] = ()
    ) -> None:
        super().__init__(name, help, labels=labels)
        self.buckets = list(buckets)

    def _manifest(self) -> Json:
        return super()._manifest() | ({"buckets": self.buckets} if self.buckets else {})
