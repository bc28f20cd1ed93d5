"""A plugin: controllers and webhooks, with their CRDs, endpoints and metrics."""

import inspect
import os
import sys
import typing
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, Self, TypeAlias

from tholepin._admission import Webhook
from tholepin._controller import Controller
from tholepin._conversion import Conversion
from tholepin._host import listed
from tholepin._metrics import Metric
from tholepin._model import Json, Model

Part: TypeAlias = Controller[Any] | Webhook[Any] | Conversion[Any, Any]
_PARTS = (Controller, Webhook, Conversion)
_DECORATORS = "@controller, @mutating, @validating or @conversion"


class Crd:
    """CustomResourceDefinitions as YAML or JSON text, which the host installs."""

    def __init__(self, text: str, *, group: str | None = None) -> None:
        self.text = text
        self.group = group

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        """Reads a file, relative to the calling source file.

        Call it at the top level of a module, which runs in the build: a call has no files.
        """
        folder = os.path.dirname(sys._getframe(1).f_code.co_filename)
        with open(os.path.join(folder, path), encoding="utf-8-sig") as file:
            return cls(file.read())

    def in_group(self, group: str | None) -> Self:
        """The same CRDs under another API group. `None` keeps their own."""
        return type(self)(self.text, group=group) if group else self


class Plugin:
    """What a module's `plugin` is, or returns if it is a function of the operator's config."""

    def __init__(
        self,
        *parts: Part,
        crds: Sequence[Crd] = (),
        endpoints: Sequence[str] = (),
        metrics: Sequence[Metric] = (),
    ) -> None:
        if not all(isinstance(item, _PARTS) for item in parts):
            raise TypeError(f"Plugin takes functions that are decorated with {_DECORATORS}")
        if isinstance(crds, (Crd, str)) or not all(isinstance(item, Crd) for item in crds):
            raise TypeError('crds takes a list: crds=[Crd.read("crd.yaml")]')
        if isinstance(metrics, Metric) or not all(isinstance(item, Metric) for item in metrics):
            raise TypeError('metrics takes a list: metrics=[Counter("runs_total", "Runs.")]')
        self.controllers = tuple(item for item in parts if isinstance(item, Controller))
        self.admission = tuple(item for item in parts if isinstance(item, Webhook))
        self.conversions = tuple(item for item in parts if isinstance(item, Conversion))
        self.crds = tuple(crds)
        self.endpoints = tuple(listed("endpoints", endpoints))
        self.metrics = tuple(metrics)

    def _manifest(self) -> Json:
        manifest: Json = {}
        if self.crds:
            manifest["crds"] = [
                {"text": crd.text} | ({"group": crd.group} if crd.group else {})
                for crd in self.crds
            ]
        if self.endpoints:
            manifest["endpoints"] = [{"name": name} for name in self.endpoints]
        if self.metrics:
            manifest["metrics"] = [metric._manifest() for metric in self.metrics]
        manifest["controllers"] = [item._manifest() for item in self.controllers]
        if self.admission:
            manifest["admission"] = [item._manifest() for item in self.admission]
        if self.conversions:
            manifest["conversions"] = [item._manifest() for item in self.conversions]
        return manifest


PluginLike: TypeAlias = Plugin | Part | Callable[[Any], Plugin]


def configurable(source: PluginLike) -> Callable[[Json], Plugin]:
    """A function from the config's JSON to the plugin, however the author gave it."""
    if isinstance(source, (Plugin, *_PARTS)):
        fixed = source if isinstance(source, Plugin) else Plugin(source)
        return lambda _: fixed
    if not callable(source) or len(parameters := inspect.signature(source).parameters) != 1:
        raise TypeError("plugin must be a Plugin, or a function from the config to a Plugin")
    model = typing.get_type_hints(source).get(next(iter(parameters)))
    typed = model if isinstance(model, type) and issubclass(model, Model) else None

    def configure(config: Json) -> Plugin:
        plugin = source(typed._read(config, "the config", "InvalidConfig") if typed else config)
        if not isinstance(plugin, Plugin):
            raise TypeError(f"plugin(config) must return a Plugin, not {type(plugin).__name__}")
        return plugin

    return configure


def find(module: ModuleType) -> PluginLike:
    """A module's `plugin`, or else all its controllers, webhooks and metrics."""
    source: PluginLike | None = getattr(module, "plugin", None)
    if source is not None and not isinstance(source, ModuleType):
        return source
    found = dict.fromkeys(item for item in vars(module).values() if isinstance(item, _PARTS))
    if not found:
        raise TypeError(
            f"{module.__name__} has no controller or webhook; "
            "decorate a function with @controller(Kind), @mutating(Kind) or @validating(Kind)"
        )
    metrics = dict.fromkeys(item for item in vars(module).values() if isinstance(item, Metric))
    return Plugin(*found, metrics=list(metrics))
