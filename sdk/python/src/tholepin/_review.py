"""What an admission webhook is asked, and what it answers."""

from typing import Literal, TypeAlias

from tholepin._host import HostReader, Surroundings
from tholepin._kind import Kinds
from tholepin._model import Json, Model, field
from tholepin._reader import Reader

Operation: TypeAlias = Literal["CREATE", "UPDATE", "DELETE"]


class User(Model):
    """Who sent a request to the API server."""

    username: str = ""
    groups: list[str] = field()
    uid: str | None = None
    extra: dict[str, list[str]] = field()


class AdmissionRequest(Reader):
    """One request to the API server. `get` and `list` see the kinds under `reads`."""

    def __init__(
        self, request: Json, host: HostReader, environment: Surroundings, kinds: Kinds
    ) -> None:
        super().__init__(host, environment, kinds)
        self.operation: Operation = request["operation"]
        self.subresource: str | None = request.get("subresource") or None
        """The subresource that is written, such as "status"."""
        self.dry_run: bool = request.get("dryRun", False)
        self.user = User._view(request.get("user", {}))


class Denial(Model):
    """One reason to refuse a request."""

    message: str
    field: str | None = None
    """The path of the field at fault, such as "spec.schedule"."""


class Verdict:
    """A webhook's answer. The request is allowed unless `deny` is called."""

    def __init__(self) -> None:
        self.denials: list[Denial] = []
        self.warnings: list[str] = []

    def deny(self, message: str, *, field: str | None = None) -> None:
        """Refuses the request. The handler goes on, so it can report every fault at once."""
        self.denials.append(Denial(message=message, field=field))

    def warn(self, message: str) -> None:
        """Sends the client a warning, whether or not the request is allowed."""
        self.warnings.append(message)
