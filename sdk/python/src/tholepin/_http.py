"""What `Snapshot.fetch` gives back."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, Self, TypeAlias, TypeVar, overload

from tholepin._failure import Permanent, Transient
from tholepin._model import Model, dumps

M = TypeVar("M", bound=Model)

Pairs: TypeAlias = Mapping[str, str] | Iterable[tuple[str, str]]
"""A dict, or a list of pairs where a name comes more than once."""


def pairs(given: Pairs | None) -> list[tuple[str, str]]:
    items = given.items() if isinstance(given, Mapping) else given or ()
    return [(str(name), str(value)) for name, value in items]


def host_of(url: str) -> str:
    """The part of a URL that a message may show. A webhook's path or query is often its secret."""
    return re.split(r"[/?#]", url.partition("//")[2])[0].rpartition("@")[2]


class FetchError(Transient):
    """No reply came, or it was not the reply that was wanted."""


class Response:
    """An HTTP reply, whatever its status. Tests make one with `Response(200, json={...})`."""

    def __init__(
        self, status: int, body: bytes = b"", *, headers: Pairs | None = None, json: Any = None
    ) -> None:
        self.status = status
        self.headers = [(name.lower(), value) for name, value in pairs(headers)]
        self.body = body if json is None else dumps(json).encode()
        self._request = "the request"

    def __repr__(self) -> str:
        return f"<Response {self.status}, {len(self.body)} bytes>"

    @property
    def ok(self) -> bool:
        """Whether the status is 2xx."""
        return 200 <= self.status < 300

    @property
    def text(self) -> str:
        """The body as UTF-8."""
        return self.body.decode(errors="replace")

    def header(self, name: str) -> str | None:
        """The first value of a header, whatever the case of its name."""
        return next((value for key, value in self.headers if key == name.lower()), None)

    def raise_for_status(self) -> Self:
        """Raises `FetchError` unless the status is 2xx, and honours `Retry-After` in seconds."""
        if self.ok:
            return self
        delay = self.header("retry-after") or ""
        # The body is left out: the message becomes an event, and a reply may hold a secret.
        raise FetchError(
            f"{self._request} was answered with status {self.status}",
            retry_after=int(delay) if delay.isdecimal() else None,
        )

    @overload
    def json(self) -> Any: ...
    @overload
    def json(self, model: type[M]) -> M: ...
    def json(self, model: type[Model] | None = None) -> Any:
        """The body as plain JSON, or as `model`."""
        subject = f"the reply to {self._request}"
        try:
            data = json.loads(self.body)
            return model._read(data, subject) if model else data
        except ValueError as error:
            raise FetchError(f"{subject} is not JSON: {error}") from None
        except Permanent as misfit:
            # Nothing watches an endpoint, so only a retry can find that it has been put right.
            raise FetchError(misfit.message) from None
