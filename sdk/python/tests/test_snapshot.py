from collections.abc import Callable
from typing import Any

import pytest

from tholepin import (
    Access,
    FailedWrite,
    FetchError,
    Model,
    Plan,
    Plugin,
    Response,
    Snapshot,
    controller,
)
from tholepin.k8s.core.v1 import ConfigMap, Node, Pod, Secret, Service
from tholepin.k8s.meta.v1 import LabelSelector, LabelSelectorRequirement, ObjectMeta
from tholepin.testing import FakeSnapshot, Request

PARENT = Pod(metadata=ObjectMeta(name="parent", namespace="home"))


def seen(read: Callable[[Snapshot], Any], fake: FakeSnapshot) -> Any:
    results = []

    @controller(Pod, owns=[ConfigMap, Node], reads=[Access(Secret, cache="metadata")])
    def reconcile(pod: Pod, snapshot: Snapshot, plan: Plan) -> None:
        results.append(read(snapshot))

    fake.run(Plugin(reconcile, endpoints=["api"]))
    return results[0]


def config_map(name: str, namespace: str | None = None, **labels: str) -> ConfigMap:
    metadata = ObjectMeta(name=name, namespace=namespace, labels=labels)
    return ConfigMap(metadata=metadata, data={"key": name})


def test_a_child_is_found_by_namespace_and_name() -> None:
    children = [config_map("a", "away"), Node(metadata=ObjectMeta(name="n"))]
    fake = FakeSnapshot(PARENT, children=children, objects=[config_map("a")])

    assert seen(lambda it: it.child(ConfigMap, "a"), fake) is None
    assert seen(lambda it: it.child(ConfigMap, "a", namespace="away"), fake)
    assert seen(lambda it: it.child(Node, "n"), fake)
    assert seen(lambda it: it.get(ConfigMap, "a"), fake).metadata.namespace == "home"


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({}, "abc"),
        ({"all_namespaces": True}, "dabc"),
        ({"namespace": "away"}, "d"),
        ({"labels": "tier in (x, y),!old"}, "a"),
        ({"labels": "tier!=x"}, "bc"),
        ({"labels": "tier, tier notin (x)"}, "b"),
        ({"labels": {"tier": "y"}}, "b"),
        (
            {
                "labels": LabelSelector(
                    match_expressions=[LabelSelectorRequirement(key="old", operator="Exists")]
                )
            },
            "b",
        ),
        ({"fields": {"data.key": "c"}}, "c"),
    ],
)
def test_a_list_is_selected_and_ordered(options: dict[str, Any], names: str) -> None:
    objects = [config_map("c"), config_map("b", tier="y", old=""), config_map("a", tier="x")]
    fake = FakeSnapshot(PARENT, objects=[*objects, config_map("d", "away")])

    assert [it.name for it in seen(lambda it: it.list(ConfigMap, **options), fake)] == list(names)


def test_the_fake_shows_only_what_the_host_would() -> None:
    fake = FakeSnapshot(PARENT, objects=[Secret(metadata=ObjectMeta(name="s"), data={"a": b"b"})])

    assert seen(lambda it: it.get(Secret, "s"), fake).data == {}
    with pytest.raises(AssertionError, match='cannot read Service: add it to "reads"'):
        seen(lambda it: it.get(Service, "s"), fake)
    with pytest.raises(AssertionError, match='add it to "owns"'):
        seen(lambda it: it.children(Secret), fake)


def test_json_goes_out_and_comes_back_typed() -> None:
    class Network(Model, camel_case=False):
        admin_state_up: bool

    def echo(request: Request) -> Response:
        return Response(201, json=request.json())

    def create(snapshot: Snapshot) -> Network:
        sent = Network(admin_state_up=True)
        reply = snapshot.fetch("api", "/n", method="post", query={"a": "b c"}, json=sent)
        return reply.raise_for_status().json(Network)

    fake = FakeSnapshot(PARENT, endpoints={"api": echo})

    assert seen(create, fake).admin_state_up
    headers = [("content-type", "application/json")]
    body = b'{"admin_state_up":true}'
    assert fake.requests == [Request("api", "POST", "/n", [("a", "b c")], headers, body)]


def test_a_refusal_is_transient_and_keeps_the_body_out_of_events() -> None:
    busy = Response(429, b"token=hunter2", headers={"Retry-After": "7"})
    fake = FakeSnapshot(PARENT, endpoints={"api": lambda _: busy})

    with pytest.raises(FetchError) as raised:
        seen(lambda it: it.fetch("api", "/n").raise_for_status(), fake)

    assert raised.value.message == "GET /n on api was answered with status 429"
    assert raised.value.retry_after == 7
    with pytest.raises(FetchError, match="the reply to GET /n on api is not JSON"):
        seen(lambda it: it.fetch("api", "/n").json(), fake)


def test_a_url_is_sent_whole_and_only_its_host_reaches_events() -> None:
    url = "https://jo:hunter2@a.example.com:8443/hooks/secret?key=a@b"
    fake = FakeSnapshot(PARENT, endpoints={"api": lambda _: Response(500)})

    with pytest.raises(FetchError) as raised:
        seen(lambda it: it.fetch("api", url=url).raise_for_status(), fake)

    assert fake.requests == [Request("api", "GET", "", [], [], b"", url)]
    assert raised.value.message == "GET a.example.com:8443 on api was answered with status 500"
    with pytest.raises(TypeError, match="either path or url"):
        seen(lambda it: it.fetch("api", "/n", url=url), fake)
    with pytest.raises(TypeError, match="either path or url"):
        seen(lambda it: it.fetch("api"), fake)


def test_failed_writes_are_given() -> None:
    refused = FailedWrite(action="evict", api_version="v1", kind="Pod", name="a", code=429)
    fake = FakeSnapshot(PARENT, failed_writes=[refused])

    assert seen(lambda it: it.failed_writes, fake) == [refused]
    assert seen(lambda it: it.failed_writes, FakeSnapshot(PARENT)) == []
