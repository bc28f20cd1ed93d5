"""The two ways in which a handler says that it has no plan."""

import math
from datetime import timedelta
from typing import Any, TypeAlias

Duration: TypeAlias = timedelta | float
"""A `timedelta`, or a number of seconds."""


def milliseconds(duration: Duration) -> int:
    """Whole milliseconds. A deadline that has passed gives 0, which means "now"."""
    seconds = duration.total_seconds() if isinstance(duration, timedelta) else duration
    return max(0, round(seconds * 1000))


def whole_seconds(duration: Duration | None) -> int | None:
    """It rounds up, because a grace period of 0 means something else than a short one."""
    if duration is None:
        return None
    return math.ceil(duration.total_seconds() if isinstance(duration, timedelta) else duration)


class Failure(Exception):
    """The base of `Transient` and `Permanent`. Nothing of the plan is applied.

    `reason` is one word in CamelCase, for the Warning event and the failure condition.
    """

    def __init__(self, message: str, *, reason: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.reason = reason

    def _options(self) -> dict[str, Any]:
        return {"reason": self.reason} if self.reason else {}


class Transient(Failure):
    """Trying again may help. The host retries with backoff, or after `retry_after`."""

    def __init__(
        self, message: str, *, reason: str | None = None, retry_after: Duration | None = None
    ) -> None:
        super().__init__(message, reason=reason)
        self.retry_after = retry_after

    def _options(self) -> dict[str, Any]:
        options = super()._options()
        if self.retry_after is not None:
            options["retryAfterMs"] = milliseconds(self.retry_after)
        return options


class Permanent(Failure):
    """Trying again will not help. The host waits until something that the call read changes."""

    def _options(self) -> dict[str, Any]:
        return super()._options() | {"permanent": True}
