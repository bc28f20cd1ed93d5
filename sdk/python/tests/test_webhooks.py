import json
from types import ModuleType
from typing import Any

import pytest

from tholepin import (
    Access,
    AdmissionRequest,
    Denial,
    Json,
    Kind,
    Model,
    Permanent,
    Plugin,
    Resource,
    User,
    Verdict,
    Webhook,
    controller,
    conversion,
    mutating,
    validating,
)
from tholepin._plugin import find
from tholepin.k8s.core.v1 import ConfigMap, Container, Namespace, Pod
from tholepin.k8s.meta.v1 import ObjectMeta
from tholepin.testing import admit, manifest

POD: Json = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"generateName": "web-", "namespace": "default", "labels": {"a": "1", "b": "2"}},
    "spec": {"fromTheFuture": 1, "containers": [{"name": "app", "alsoNew": [2**60]}]},
}


class OldSpec(Model):
    size: int


class Old(Resource, api_version="example.com/v1", kind="Box"):
    spec: OldSpec


class NewSpec(Model):
    sizes: list[int]


class New(Resource, api_version="example.com/v2", kind="Box"):
    spec: NewSpec


@conversion(Old, New)
def upgrade(old: Old) -> New:
    return New(spec=NewSpec(sizes=[old.spec.size]))


def idle(*_: Any) -> None:
    pass


def called(obj: Any, request: AdmissionRequest, verdict: Verdict) -> None:
    verdict.warn("called")


def answer(webhook: Webhook[Any], **request: Any) -> Any:
    """What the host gets from a webhook for `POD`."""
    host: Any = ModuleType("host")
    host.object = lambda: json.dumps(POD)
    sent = {"operation": "CREATE", "dryRun": False, "user": {"username": "jo"}} | request
    return json.loads(webhook._run(json.dumps(sent), host, host))


def test_a_plugin_without_webhooks_does_not_mention_them() -> None:
    assert list(manifest(controller(Pod)(idle))) == ["controllers"]


def test_webhooks_are_declared_in_order_and_need_no_controller() -> None:
    full = validating(
        Old,
        operations=["DELETE"],
        subresources=["status"],
        labels={"app": "web"},
        namespace_selector="team",
        reads=[ConfigMap, Access(Namespace, cache="metadata")],
    )(idle)

    declared = manifest(
        Plugin(full.in_group("a.io"), upgrade.in_group("a.io"), mutating(Pod)(idle))
    )

    assert declared == {
        "controllers": [],
        "admission": [
            {
                "type": "validating",
                "for": {
                    "apiVersion": "a.io/v1",
                    "kind": "Box",
                    "labels": {"matchLabels": {"app": "web"}},
                },
                "operations": ["DELETE"],
                "subresources": ["status"],
                "namespaceSelector": "team",
                "reads": [
                    {"apiVersion": "v1", "kind": "ConfigMap"},
                    {"apiVersion": "v1", "kind": "Namespace", "cache": "metadata"},
                ],
            },
            {"type": "mutating", "for": {"apiVersion": "v1", "kind": "Pod"}},
        ],
        "conversions": [{"kind": "Box", "from": "a.io/v1", "to": "a.io/v2"}],
    }


def test_a_module_without_a_plugin_offers_its_webhooks() -> None:
    module = ModuleType("mine")
    vars(module).update(check=validating(Pod)(idle))

    assert [entry["type"] for entry in manifest(find(module))["admission"]] == ["validating"]


def test_a_mutation_keeps_the_fields_that_the_types_lack() -> None:
    @mutating(Pod)
    def inject(pod: Pod, request: AdmissionRequest, verdict: Verdict) -> None:
        pod.spec.containers.insert(0, Container(name="sidecar"))

    containers = [{"name": "sidecar"}, {"name": "app", "alsoNew": [2**60]}]
    assert answer(inject) == {
        "after": POD | {"spec": {"fromTheFuture": 1, "containers": containers}}
    }


def test_reading_fields_and_setting_equal_values_is_no_change() -> None:
    @mutating(Pod)
    def look(pod: Pod, request: AdmissionRequest, verdict: Verdict) -> None:
        assert not (pod.spec.tolerations or pod.spec.containers[0].resources.limits or pod.status)
        pod.metadata.labels = {"b": "2", "a": "1"}

    assert answer(look) == {}


def test_a_change_of_type_alone_is_a_change() -> None:
    @mutating(Kind("v1", "Pod"))
    def retype(pod: Json, request: AdmissionRequest, verdict: Verdict) -> None:
        pod["spec"]["fromTheFuture"] = True

    assert answer(retype)["after"]["spec"]["fromTheFuture"] is True


def test_neither_a_validation_nor_a_denied_mutation_sends_its_changes() -> None:
    def relabel(pod: Pod, request: AdmissionRequest, verdict: Verdict) -> None:
        pod.metadata.labels["a"] = "changed"
        if request.dry_run:
            verdict.deny("is wrong", field="spec.x")
            verdict.deny("no")

    assert answer(validating(Pod)(relabel)) == {}
    assert answer(mutating(Pod)(relabel), dryRun=True) == {
        "denials": [{"message": "is wrong", "field": "spec.x"}, {"message": "no"}]
    }


def test_a_request_may_have_fields_that_the_sdk_does_not_know() -> None:
    sent = {"user": {"username": "jo", "later": 1}, "later": 2}

    assert answer(validating(Pod)(called), **sent) == {"warnings": ["called"]}


def test_a_webhook_sees_the_request_the_stored_object_and_its_reads() -> None:
    @validating(Old, subresources=["status"], reads=[ConfigMap])
    def report(box: Old, request: AdmissionRequest, verdict: Verdict) -> None:
        previous = request.previous(Old)
        assert previous
        verdict.warn(f"{request.operation} {request.subresource} {request.user.groups}")
        verdict.warn(f"{previous.spec.size} {box.spec.size} {request.config()}")
        verdict.warn(",".join(each.name for each in request.list(ConfigMap)))

    old, new = (Old(metadata=ObjectMeta(name="b"), spec=OldSpec(size=size)) for size in (1, 2))
    maps = [ConfigMap(metadata=ObjectMeta(name=name, namespace=name)) for name in ("default", "x")]

    outcome = admit(
        report,
        new,
        previous=old,
        subresource="status",
        user=User(groups=["dev"]),
        objects=maps,
        config={"a": 1},
    )

    assert outcome.warnings == ["UPDATE status ['dev']", "1 2 {'a': 1}", "default"]


def test_the_fake_validates_what_the_mutation_made() -> None:
    @validating(Pod)
    def check(pod: Pod, request: AdmissionRequest, verdict: Verdict) -> None:
        verdict.deny(pod.metadata.labels["a"])

    @mutating(Pod)
    def relabel(pod: Pod, request: AdmissionRequest, verdict: Verdict) -> None:
        pod.metadata.labels["a"] = "changed"

    given = Pod.from_json(POD)

    outcome = admit(Plugin(check, relabel), given)

    assert outcome.denials == [Denial(message="changed")] and not outcome.allowed
    assert outcome.changed and outcome.object.metadata.labels["a"] == "changed"
    assert given.to_json() == POD


@pytest.mark.parametrize(
    ("declared", "request_", "reached"),
    [
        ({}, {}, True),
        ({}, {"operation": "DELETE"}, False),
        ({"operations": ["DELETE"]}, {"operation": "DELETE"}, True),
        ({}, {"subresource": "status"}, False),
        ({"labels": "a=1"}, {}, True),
        ({"labels": "c"}, {}, False),
        ({"labels": "c"}, {"previous": Pod(metadata=ObjectMeta(name="p", labels={"c": ""}))}, True),
        ({"namespace_selector": "team=blue"}, {}, True),
        ({"namespace_selector": "team=red"}, {}, False),
    ],
)
def test_the_fake_calls_only_a_webhook_that_selects_the_request(
    declared: Any, request_: Any, reached: bool
) -> None:
    namespace = Namespace(metadata=ObjectMeta(name="default", labels={"team": "blue"}))

    outcome = admit(validating(Pod, **declared)(called), POD, objects=[namespace], **request_)

    assert bool(outcome.warnings) is reached


def test_the_fake_refuses_what_would_pass_unnoticed() -> None:
    @validating(Pod)
    def peek(pod: Pod, request: AdmissionRequest, verdict: Verdict) -> None:
        request.list(Pod)

    with pytest.raises(AssertionError, match='cannot read Pod: add it to "reads"'):
        admit(peek, POD)
    with pytest.raises(AssertionError, match="add the Namespace default"):
        admit(peek.replace(namespace_selector="team"), POD)
    with pytest.raises(AssertionError, match="not of a kind that has a webhook"):
        admit(peek, ConfigMap())


def test_an_unnamed_object_that_does_not_fit_is_named_by_its_prefix() -> None:
    box = POD | {"apiVersion": "example.com/v1", "kind": "Box", "spec": {"size": "large"}}

    with pytest.raises(Permanent, match=r"Box default/web- does not fit Old: spec\.size"):
        admit(validating(Old)(idle), box)


def test_a_conversion_without_metadata_leaves_it_to_the_host() -> None:
    old = {"metadata": {"name": "b", "labels": {"a": "1"}}, "spec": {"size": 3}}

    converted = json.loads(upgrade._run(json.dumps(old)))

    assert converted == {"apiVersion": "example.com/v2", "kind": "Box", "spec": {"sizes": [3]}}
    assert upgrade(Old.from_json(old)).spec.sizes == [3]


def test_mistakes_get_advice() -> None:
    loose: Any = mutating
    convert: Any = conversion
    with pytest.raises(TypeError, match="object, request and verdict"):
        loose(Pod)(lambda pod: None)
    with pytest.raises(TypeError, match="no option 'owns'; it has operations"):
        loose(Pod, owns=[ConfigMap])(idle)
    with pytest.raises(TypeError, match="operations takes a list"):
        manifest(loose(Pod, operations="CREATE")(idle))
    with pytest.raises(TypeError, match="changes its object in place"):
        admit(loose(Pod)(lambda pod, *_: Pod()), POD)
    with pytest.raises(TypeError, match="Box is not Pod"):
        convert(Old, Pod)(idle)
    with pytest.raises(TypeError, match="must return an object, not NoneType"):
        convert(Old, New)(idle)._run('{"spec": {"size": 1}}')
