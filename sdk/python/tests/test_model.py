import copy
import random
from datetime import UTC, datetime, timedelta, timezone
from enum import Enum
from typing import Any, Literal

import pytest

from tholepin import Model, Permanent, Resource, field
from tholepin.k8s.apps.v1 import Deployment
from tholepin.k8s.coordination.v1 import LeaseSpec
from tholepin.k8s.core.v1 import Container, EmptyDirVolumeSource, Pod, Secret, Service, Volume
from tholepin.k8s.meta.v1 import ObjectMeta


class Tier(Enum):
    GOLD = "gold"


class Port(Model):
    number: int
    protocol: Literal["TCP", "UDP"] = "TCP"


class WidgetSpec(Model):
    ports: list[Port] = field()
    by_name: dict[str, Port] = field()
    target: int | str | None = None
    weight: float | None = None
    since: datetime | None = None
    tier: Tier | None = None
    cluster_ip: str | None = field("clusterIP", default=None)
    from_: str | None = None
    parts: "list[WidgetSpec]" = field()
    anything: Any = None


class Widget(Resource, api_version="example.com/v1"):
    spec: WidgetSpec = field()


def widget(**spec: Any) -> dict[str, Any]:
    return {"apiVersion": "example.com/v1", "kind": "Widget", "spec": spec}


def test_fields_read_as_their_types() -> None:
    spec = Widget.from_json(
        widget(ports=[{"number": 80}], since="2030-01-31T12:00:00Z", tier="gold", clusterIP="a")
    ).spec

    assert (spec.ports[0].number, spec.ports[0].protocol) == (80, "TCP")
    assert spec.since == datetime(2030, 1, 31, 12, tzinfo=UTC)
    assert (spec.tier, spec.cluster_ip, spec.target) == (Tier.GOLD, "a", None)


def test_only_what_is_set_is_written() -> None:
    made = Widget(spec=WidgetSpec(ports=[Port(number=0)], target=None, from_="", parts=[]))

    assert made.to_json() == widget(ports=[{"number": 0}], parts=[], **{"from": ""})


def test_reading_an_absent_field_writes_nothing() -> None:
    deployment = Deployment()

    assert deployment.spec.template.spec.containers == []
    assert deployment.metadata.labels.get("app") is None
    assert deployment.status.available_replicas is None
    assert deployment.to_json() == {"apiVersion": "apps/v1", "kind": "Deployment"}


def test_an_absent_field_can_be_filled_in() -> None:
    deployment = Deployment()

    deployment.spec.template.spec.containers.append(Container(name="app"))
    deployment.metadata.labels["app"] = "web"

    assert deployment.to_json()["metadata"] == {"labels": {"app": "web"}}
    assert deployment.to_json()["spec"] == {"template": {"spec": {"containers": [{"name": "app"}]}}}


def test_an_absent_field_stays_absent_when_passed_on() -> None:
    source = Container(name="a")

    assert Container(resources=source.resources, args=source.args).to_json() == {}


def test_an_empty_object_differs_from_an_absent_one() -> None:
    assert Volume.from_json({"name": "a", "emptyDir": {}}).empty_dir
    assert not Volume.from_json({"name": "a"}).empty_dir
    assert Volume(empty_dir=EmptyDirVolumeSource()).to_json() == {"emptyDir": {}}


def test_unknown_fields_survive_changes_around_them() -> None:
    spec = {"containers": [{"name": "a", "future": [1.0]}], "hostname": "h", "later": None}
    pod = Pod.from_json({"apiVersion": "v1", "kind": "Pod", "spec": spec, "extra": {"a": 1}})

    pod.spec.containers[0].image = "new"
    pod.spec.hostname = None

    changed = {"containers": [{"name": "a", "future": [1.0], "image": "new"}], "later": None}
    assert pod.to_json() == {"apiVersion": "v1", "kind": "Pod", "spec": changed, "extra": {"a": 1}}


def test_numbers_stay_exact_and_keep_their_type() -> None:
    spec = Widget.from_json(widget(target=2**53 + 1, weight=2**53 + 1, anything=1.0)).spec

    assert repr(spec.to_json()) == repr({"target": 2**53 + 1, "weight": 2**53 + 1, "anything": 1.0})
    assert type(spec.weight) is int


def test_any_json_survives_being_read_all_over() -> None:
    chance = random.Random(1)

    def junk(depth: int) -> Any:
        nested = [{"k": junk(depth - 1)}, [junk(depth - 1)]] if depth else []
        return chance.choice([None, True, chance.getrandbits(63), chance.random(), "é\0", *nested])

    def spec(depth: int) -> dict[str, Any]:
        fields = {
            "ports": [{"number": 1, "x": junk(2)}],
            "byName": {"a": {"number": 2}},
            "since": "2030-01-31T12:00:00.000+01:00",
            "anything": junk(2),
            "unknown": junk(2),
            "parts": [spec(depth - 1) for _ in range(depth)],
        }
        return {key: value for key, value in fields.items() if chance.random() < 0.6}

    def read(model: WidgetSpec) -> list[Any]:
        return [model.ports, model.by_name, model.since, model.anything, *map(read, model.parts)]

    for _ in range(200):
        data = spec(2)
        model = WidgetSpec.from_json(data)
        read(model)
        assert model.to_json() == data


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"ports": [{"number": 1}, {"number": "hunter2"}]}, "spec.ports[1].number: expected an"),
        ({"ports": [{"number": True}]}, "expected an integer, found true or false"),
        ({"ports": [{"number": 1.5}]}, "expected an integer, found a number"),
        ({"byName": {"web": {}}}, "spec.byName.web.number: missing"),
        ({"ports": [{"number": 1, "protocol": "hunter2"}]}, 'expected one of "TCP", "UDP"'),
        ({"target": []}, "spec.target: expected an integer or a string, found a list"),
        ({"since": "hunter2"}, "spec.since: expected a time"),
        ({"parts": [{"ports": {}}]}, "spec.parts[0].ports: expected a list, found an object"),
    ],
)
def test_a_misfit_names_the_field_and_not_its_value(spec: dict[str, Any], message: str) -> None:
    with pytest.raises(Permanent) as raised:
        Widget.from_json(widget(**spec))

    assert message in raised.value.message
    assert "hunter2" not in raised.value.message


def test_a_strict_model_refuses_an_unknown_field() -> None:
    class Config(Model, strict=True):
        name_prefix: str = ""

    with pytest.raises(Permanent, match="namePrefx: unknown field, expected one of namePrefix"):
        Config.from_json({"namePrefx": "a"})


def test_names_can_stay_in_snake_case() -> None:
    class Network(Model, camel_case=False):
        admin_state_up: bool

    assert Network(admin_state_up=False).to_json() == {"admin_state_up": False}


def test_a_misspelt_field_is_refused_without_a_type_checker_too() -> None:
    with pytest.raises(TypeError, match="Port has no field 'numbr'; it has number, protocol"):
        Port(numbr=1)  # type: ignore[call-arg]
    with pytest.raises(AttributeError, match="has no field 'replica'"):
        Deployment().spec.replica = 1  # type: ignore[attr-defined]
    with pytest.raises(AttributeError, match="replica"):
        _ = Deployment().spec.replica  # type: ignore[attr-defined]


def test_an_annotation_with_no_json_form_names_its_field() -> None:
    class Odd(Model):
        members: set[str]

    with pytest.raises(TypeError, match=r"Odd.members: set\[str\] has no JSON form"):
        Odd.from_json({})


def test_secret_data_is_bytes() -> None:
    secret = Secret.from_json({"data": {"a": "aGk=", "empty": None}})

    assert secret.data == {"a": b"hi", "empty": b""}
    secret.data["b"] = b"\xff"
    assert secret.to_json()["data"] == {"a": "aGk=", "empty": "", "b": "/w=="}


def test_times_are_written_as_kubernetes_takes_them() -> None:
    noon = datetime(2030, 1, 31, 13, tzinfo=timezone(timedelta(hours=1)))

    assert WidgetSpec(since=noon).to_json() == {"since": "2030-01-31T12:00:00Z"}
    assert LeaseSpec(renew_time=noon).to_json() == {"renewTime": "2030-01-31T12:00:00.000000Z"}


def test_acronyms_keep_their_json_names() -> None:
    service = Service.from_json({"spec": {"clusterIP": "a", "externalIPs": ["b"]}})

    assert (service.spec.cluster_ip, service.spec.external_ips) == ("a", ["b"])


def test_a_deep_copy_shares_nothing() -> None:
    original = Pod.from_json({"metadata": {"labels": {"a": "1"}}})
    assert not original.spec

    copied = copy.deepcopy(original)
    assert copied == original
    copied.metadata.labels["a"] = "2"

    assert original.metadata.labels == {"a": "1"}


def test_a_subclass_has_its_base_s_kind_and_fields() -> None:
    class Gadget(Widget):
        extra: int = 0

    made = Gadget(metadata=ObjectMeta(name="a"), extra=1)

    assert (made.kind, made.name, made.to_json()["extra"]) == ("Widget", "a", 1)
