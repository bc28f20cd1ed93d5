"""What the API server answers to a snapshot's questions."""

from datetime import datetime

from tholepin._model import Model


class Token(Model):
    """A token of a ServiceAccount."""

    token: str
    expiration_timestamp: datetime


# It is no `Model`, because a model that is false counts as absent.
class AccessDecision:
    """The answer to an access review. It is true only if the access is allowed.

    `denied` says that an authorizer refused it, and not merely that none allowed it.
    """

    __slots__ = ("allowed", "denied", "evaluation_error", "reason")

    def __init__(
        self, allowed: bool, *, denied: bool = False, reason: str = "", evaluation_error: str = ""
    ) -> None:
        self.allowed = allowed
        self.denied = denied
        self.reason = reason
        self.evaluation_error = evaluation_error

    def __bool__(self) -> bool:
        return self.allowed

    def __repr__(self) -> str:
        return f"<AccessDecision allowed={self.allowed}, reason={self.reason!r}>"
