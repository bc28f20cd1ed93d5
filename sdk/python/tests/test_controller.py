from datetime import timedelta
from types import ModuleType
from typing import Any

import pytest

from tholepin import (
    Access,
    Controller,
    Crd,
    Kind,
    Model,
    Permanent,
    Plan,
    Plugin,
    Ref,
    Resource,
    Singleton,
    Snapshot,
    SpecialVerb,
    State,
    controller,
)
from tholepin._plugin import find
from tholepin.k8s.core.v1 import ConfigMap, Pod
from tholepin.k8s.meta.v1 import ObjectMeta
from tholepin.testing import FakeSnapshot, manifest


class Widget(Resource, api_version="example.com/v1"):
    size: int = 0


class Config(Model, strict=True):
    group: str | None = None


WIDGET = Widget(metadata=ObjectMeta(name="w"))
POD = {"apiVersion": "v1", "kind": "Pod"}


def idle(obj: Any, snapshot: Snapshot, plan: Plan) -> None:
    pass


def announcing(*handlers: str) -> Controller[Widget]:
    made = controller(Widget)(lambda _, snapshot, plan: plan.event("reconcile", snapshot.state))
    if "cleanup" in handlers:
        made.cleanup(lambda _, snapshot, plan: plan.event("cleanup", snapshot.state))
    if "tombstone" in handlers:
        made.tombstone(lambda _, snapshot, plan: plan.event("tombstone", snapshot.state))
    return made


def test_defaults_are_left_out_of_the_manifest() -> None:
    assert manifest(controller(Pod, reads=[], previous=False)(idle)) == {
        "controllers": [{"for": POD}]
    }


def test_declarations_reach_the_manifest() -> None:
    made = controller(
        Pod,
        labels={"app": "web"},
        writes=[Access(Kind("v1", "Pod"), verbs=["delete"], cache="none", optional=True)],
        resync=timedelta(seconds=90),
    )(idle)
    made.cleanup(idle)

    assert manifest(made)["controllers"] == [
        {
            "for": POD | {"labels": {"matchLabels": {"app": "web"}}},
            "writes": [POD | {"verbs": ["delete"], "cache": "none", "optional": True}],
            "finalizer": True,
            "resync": "90s",
        }
    ]


def test_special_verbs_reach_the_manifest() -> None:
    verbs = [SpecialVerb("bind", "clusterroles", names=["view"]), SpecialVerb("escalate", "roles")]

    assert manifest(controller(Pod, special_verbs=verbs)(idle))["controllers"][0][
        "specialVerbs"
    ] == [
        {"verb": "bind", "resource": "clusterroles", "names": ["view"]},
        {"verb": "escalate", "resource": "roles"},
    ]
    with pytest.raises(TypeError, match="names takes a list"):
        SpecialVerb("bind", "clusterroles", names="view")


def test_a_controller_of_singleton_has_no_for() -> None:
    assert manifest(controller(Singleton, owns=[Pod])(idle)) == {"controllers": [{"owns": [POD]}]}
    with pytest.raises(TypeError, match="has no objects, and so no labels"):
        manifest(controller(Singleton, labels="app=web")(idle))


def test_a_controller_of_singleton_has_no_namespace() -> None:
    def reader(namespace: str | None) -> Controller[Singleton]:
        @controller(Singleton, reads=[Widget])
        def reconcile(_: Singleton, snapshot: Snapshot, plan: Plan) -> None:
            if widget := snapshot.get(Widget, "w", namespace=namespace):
                snapshot.log(widget.name)

        return reconcile

    fake = FakeSnapshot(Singleton(), objects=[WIDGET])
    fake.run(Plugin(announcing(), reader("default")))

    assert fake.log == [("info", "w")]
    with pytest.raises(AssertionError, match="must name a Widget's namespace"):
        fake.run(reader(None))


@pytest.mark.parametrize(
    ("handlers", "state", "called"),
    [
        (["cleanup", "tombstone"], "live", "reconcile"),
        (["cleanup", "tombstone"], "deleting", "cleanup"),
        (["cleanup", "tombstone"], "unselected", "cleanup"),
        (["cleanup", "tombstone"], "gone", "tombstone"),
        (["tombstone"], "unselected", "tombstone"),
    ],
)
def test_each_state_has_its_handler(handlers: list[str], state: State, called: str) -> None:
    plan = FakeSnapshot(WIDGET, state=state).run(announcing(*handlers))

    assert plan.events == [{"reason": called, "message": state}]


def test_a_class_follows_its_kind_into_the_group_of_the_config() -> None:
    @controller(Widget)
    def reconcile(widget: Widget, snapshot: Snapshot, plan: Plan) -> None:
        assert widget.api_version == "other.io/v1"
        assert snapshot.get(Widget, "w") == widget
        plan.apply(Widget(metadata=ObjectMeta(name="w"), size=1))
        plan.delete(Ref(Widget, "w"))

    def plugin(config: Config) -> Plugin:
        return Plugin(reconcile.in_group(config.group), crds=[Crd("text").in_group(config.group)])

    config = Config(group="other.io")
    (_, applied), (_, deleted) = FakeSnapshot(WIDGET, config=config).run(plugin).actions

    assert applied["object"]["apiVersion"] == deleted["reference"]["apiVersion"] == "other.io/v1"
    assert manifest(plugin, config)["crds"] == [{"text": "text", "group": "other.io"}]
    assert manifest(plugin)["controllers"][0]["for"]["apiVersion"] == "example.com/v1"
    with pytest.raises(Permanent, match="the config does not fit Config: grup: unknown field"):
        manifest(plugin, {"grup": "other.io"})


def test_an_object_that_does_not_fit_fails_for_good() -> None:
    with pytest.raises(Permanent, match="Widget default/w does not fit Widget: size: expected"):
        FakeSnapshot(WIDGET.to_json() | {"size": "large"}).run(announcing())


def test_a_module_without_a_plugin_offers_its_controllers() -> None:
    module = ModuleType("mine")
    with pytest.raises(TypeError, match="mine has no controller"):
        find(module)

    pods = controller(Pod)(idle)
    vars(module).update(pods=pods, again=pods, maps=controller(ConfigMap)(idle))

    kinds = [entry["for"]["kind"] for entry in manifest(find(module))["controllers"]]
    assert kinds == ["Pod", "ConfigMap"]


def test_a_crd_is_read_from_beside_the_caller_or_from_a_full_path(tmp_path: Any) -> None:
    (tmp_path / "crd.yaml").write_bytes(b"\xef\xbb\xbfa: 1\r\n")

    assert Crd.read(tmp_path / "crd.yaml").text == "a: 1\n"
    assert "def test_a_crd_is_read" in Crd.read("test_controller.py").text


def test_habits_from_other_frameworks_get_advice() -> None:
    async def awaiting(obj: Any, snapshot: Snapshot, plan: Plan) -> None:
        pass

    loose: Any = controller
    with pytest.raises(TypeError, match="without async"):
        loose(Pod)(awaiting)
    with pytest.raises(TypeError, match="object, snapshot and plan"):
        loose(Pod)(lambda spec, **_: None)
    with pytest.raises(TypeError, match="'pods' is not a kind"):
        loose("pods")(idle)
    with pytest.raises(TypeError, match="owns takes a list"):
        loose(Pod, owns=ConfigMap)(idle)
    with pytest.raises(TypeError, match="no option 'own'; it has owns"):
        loose(Pod, own=[ConfigMap])(idle)
