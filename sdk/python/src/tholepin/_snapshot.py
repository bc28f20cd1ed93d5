"""The world as one reconcile sees it. Whatever is read here is watched."""

import builtins
import json as jsonlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, cast

from tholepin._answers import AccessDecision, Token
from tholepin._failure import Duration, whole_seconds
from tholepin._host import (
    Environment,
    HostSnapshot,
    Strategy,
    child_options,
    listed,
    options,
)
from tholepin._http import Pairs, Response, host_of, pairs
from tholepin._kind import Kind, KindLike, Kinds, Object
from tholepin._model import Json, Model, dumps
from tholepin._reader import Reader

if TYPE_CHECKING:
    # Only a plugin that uses these classes pays for them.
    from tholepin.k8s.authorization.v1 import SubjectAccessReviewSpec

T = TypeVar("T")

State: TypeAlias = Literal["live", "deleting", "unselected", "gone"]


class LastFailure(Model):
    """Why the last reconcile of this object failed."""

    reason: str = ""
    message: str = ""
    permanent: bool = False
    attempts: int = 1
    """Failures in a row."""
    code: int | None = None
    """The HTTP status, if the API server refused a write."""


class FailedWrite(Model):
    """A write of this object's last plan that failed."""

    action: str = ""
    """The name of the action, such as "child"."""
    api_version: str = ""
    kind: str = ""
    namespace: str | None = None
    name: str = ""
    reason: str = ""
    message: str = ""
    code: int | None = None
    """The HTTP status, if the API server refused it."""


class Snapshot(Reader):
    """What a handler can see. A read of an undeclared kind ends the call, and cannot be caught."""

    _host: HostSnapshot
    _environment: Environment

    def __init__(
        self, host: HostSnapshot, environment: Environment, kind: Kind[Any], kinds: Kinds
    ) -> None:
        super().__init__(host, environment, kinds)
        self._kind = kind
        self._namespace: str | None = None

    def _object(self, text: str) -> Any:
        data = jsonlib.loads(text)
        self._namespace = data.get("metadata", {}).get("namespace")
        return self._kind._read(data)

    @property
    def state(self) -> State:
        """Why the handler is called. `reconcile` only ever sees "live"."""
        return cast(State, self._host.state())

    @property
    def last_failure(self) -> LastFailure | None:
        """Why the last reconcile of this object failed, if it did."""
        text = self._host.last_failure()
        return None if text is None else LastFailure._view(jsonlib.loads(text))

    @property
    def failed_writes(self) -> builtins.list[FailedWrite]:
        """The writes of this object's last plan that failed."""
        return [FailedWrite._view(jsonlib.loads(text)) for text in self._host.failed_writes()]

    def children(self, kind: KindLike[T]) -> builtins.list[T]:
        """This object's children of a kind or pattern under `owns`, terminating ones included."""
        known = self._kinds.used(kind, "owns")
        return [known._parse(text) for text in self._host.children(dumps(known._wire()))]

    def child(self, kind: KindLike[T], name: str, *, namespace: str | None = None) -> T | None:
        """The child of this name, or `None`. Someone else's object of that name is not a child."""
        known = self._kinds.used(kind, "owns")
        data = self._children_by_name(known).get((namespace or self._namespace, name))
        return None if data is None else known._read(data)

    def _children_by_name(self, kind: Kind[Any]) -> dict[tuple[str | None, str], Json]:
        """A cluster-scoped child is filed under the parent's namespace, the default of a lookup."""
        found = {}
        for text in self._host.children(dumps(kind._wire())):
            data = jsonlib.loads(text)
            metadata = data["metadata"]
            found[metadata.get("namespace") or self._namespace, metadata["name"]] = data
        return found

    def outdated(
        self, wanted: Object, *, strategy: Strategy = "inPlace", adopt: bool = False
    ) -> bool:
        """Whether this child exists, and `plan.child(wanted)` would change or recreate it."""
        text = dumps(self._kinds.object(wanted))
        return self._host.outdated(text, child_options(strategy, adopt))

    def token(
        self,
        name: str,
        *,
        namespace: str | None = None,
        audiences: Sequence[str] = (),
        expiration: Duration | None = None,
    ) -> Token | None:
        """A new token for a ServiceAccount under `tokens`, or `None` if that does not exist.

        `expiration` is how long it should last: a timedelta, or seconds.
        """
        request = {
            "name": name,
            "namespace": namespace or None,
            "audiences": listed("audiences", audiences) or None,
            "expirationSeconds": whole_seconds(expiration),
        }
        text = self._host.token(options(request))
        return None if text is None else Token._view(jsonlib.loads(text))

    def review_access(self, spec: "SubjectAccessReviewSpec | Mapping[str, Any]") -> AccessDecision:
        """Asks whether someone may do something. Needs `access_reviews=True`."""
        status = jsonlib.loads(self._host.review_access(dumps(spec)))
        return AccessDecision(
            status["allowed"],
            denied=status.get("denied", False),
            reason=status.get("reason", ""),
            evaluation_error=status.get("evaluationError", ""),
        )

    def pod_log(
        self,
        name: str,
        *,
        namespace: str | None = None,
        container: str | None = None,
        tail_lines: int | None = None,
        previous: bool = False,
    ) -> str | None:
        """The end of a container's log, by default 100 lines. Needs `pod_logs=True`.

        It is `None` if the pod does not exist or the container has not run.
        """
        request = {
            "name": name,
            "namespace": namespace or None,
            "container": container,
            "tailLines": tail_lines,
            "previous": previous,
        }
        return self._host.pod_log(options(request))

    def fetch(
        self,
        endpoint: str,
        path: str | None = None,
        *,
        url: str | None = None,
        method: str = "GET",
        query: Pairs | None = None,
        headers: Pairs | None = None,
        body: bytes | str = b"",
        json: Any = None,
    ) -> Response:
        """Sends an HTTP request to one of the plugin's endpoints, at once and not with the plan.

        `path` is percent-encoded and starts with "/". In its place, `url` is a whole URL, which the
        operator must allow. `json` is a model or plain JSON to send as the body. Any status is a
        `Response`; `FetchError` says that no reply came.
        """
        if (path is None) == (url is None):
            raise TypeError("fetch takes either path or url")
        sent = pairs(headers)
        if json is not None:
            if body:
                raise TypeError("fetch takes body or json, not both")
            body = dumps(json)
            if all(name.lower() != "content-type" for name, _ in sent):
                sent.append(("content-type", "application/json"))
        method = method.upper()
        request = {
            "method": method,
            "path": path,
            "url": url,
            "query": pairs(query) or None,
            "headers": sent or None,
        }
        status, received, content = self._environment.fetch(
            endpoint,
            options(request, method="GET"),
            body.encode() if isinstance(body, str) else body,
        )
        response = Response(status, content, headers=received)
        response._request = f"{method} {path if url is None else host_of(url)} on {endpoint}"
        return response
