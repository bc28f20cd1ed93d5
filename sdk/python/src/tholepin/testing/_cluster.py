"""The fake's objects, and what `get` and `list` find among them."""

import builtins
import json
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

from tholepin._declaration import Access
from tholepin._kind import Kinds, Object, Pattern
from tholepin._model import Json, dumps
from tholepin.testing._matching import has_fields, has_labels, is_of

# The stable built-in kinds that have no namespace. For any other, see `cluster_scoped`.
_CLUSTER_SCOPED = frozenset(
    """
    APIService CSIDriver CSINode CertificateSigningRequest ClusterRole ClusterRoleBinding
    CustomResourceDefinition DeviceClass FlowSchema IPAddress IngressClass
    MutatingWebhookConfiguration Namespace Node PersistentVolume PriorityClass
    PriorityLevelConfiguration ResourceSlice RuntimeClass ServiceCIDR StorageClass
    ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration
    VolumeAttachment VolumeAttributesClass
    """.split()  # noqa: SIM905
)


def plain(value: Any) -> Any:
    return json.loads(dumps(value))


def visible(
    objects: Sequence[Json], kind: Json, entries: Sequence[Access], role: str
) -> list[Json]:
    """The objects of `kind` as `entries` let a handler see them. `role` is where it is missing."""
    wire = {"apiVersion": kind.get("apiVersion", ""), "kind": kind.get("kind")}
    entries = sorted(entries, key=lambda entry: isinstance(entry.kind, Pattern))
    declared = [plain(e._manifest()) for e in entries if is_of(wire, e.kind._wire())]
    if not declared:
        raise AssertionError(f'cannot read {wire["kind"]}: add it to "{role}"')
    found = [
        obj
        for obj in objects
        if wire.items() <= obj.items() and has_labels(obj, declared[0].get("selector"))
    ]
    if declared[0].get("cache") == "metadata":
        found = [wire | {"metadata": obj["metadata"]} for obj in found]
    return sorted(found, key=lambda o: (o["metadata"].get("namespace", ""), o["metadata"]["name"]))


class Cluster(ABC):
    def __init__(self, kinds: Kinds, cluster_scoped: Iterable[str]) -> None:
        self._kinds = kinds
        self._cluster_scoped = _CLUSTER_SCOPED.union(cluster_scoped)
        self._namespace: str | None = None

    @abstractmethod
    def _readable(self, kind: Json) -> builtins.list[Json]:
        """The objects of one kind. It fails the test if the handler may not read that kind."""

    def _of_kind(self, kind: Json) -> builtins.list[Json]:
        if "group" in kind:
            raise AssertionError("get and list take one kind, not a pattern")
        return self._readable(kind)

    def _stored(self, obj: Object) -> Json:
        """With what the API server would add."""
        data: Json = plain(self._kinds.object(obj))
        metadata = data.setdefault("metadata", {})
        if not metadata.get("name"):
            raise AssertionError(f"a {data.get('kind')} in the snapshot has no metadata.name")
        if namespace := self._place(data["kind"], metadata.get("namespace")):
            metadata["namespace"] = namespace
        identity = f"{data['kind']}/{namespace}/{metadata['name']}"
        metadata.setdefault("uid", str(uuid.uuid5(uuid.NAMESPACE_URL, identity)))
        metadata.setdefault("resourceVersion", "1")
        return data

    def _place(self, kind: str, namespace: str | None) -> str | None:
        if kind in self._cluster_scoped:
            return None
        return namespace or self._namespace or "default"

    def _named(self, objects: Sequence[Json], name: Json) -> Json | None:
        for obj in objects:
            place = self._place(obj["kind"], name.get("namespace"))
            if (obj["metadata"].get("namespace"), obj["metadata"]["name"]) == (
                place,
                name.get("name"),
            ):
                return obj
        return None

    def get(self, reference: str, options: str) -> str | None:
        target = json.loads(reference)
        found = self._named(self._of_kind(target), target)
        return None if found is None else dumps(found)

    def list(self, kind: str, options: str) -> Sequence[str]:
        how = json.loads(options)
        namespace = None if how.get("allNamespaces") else how.get("namespace", self._namespace)
        return [
            dumps(obj)
            for obj in self._of_kind(json.loads(kind))
            if (namespace is None or obj["metadata"].get("namespace", namespace) == namespace)
            and has_labels(obj, how.get("labels"))
            and has_fields(obj, how.get("fields", {}))
        ]
