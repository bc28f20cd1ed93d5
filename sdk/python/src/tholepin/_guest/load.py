"""Imports the plugin during the build, and leaves the interpreter ready to be saved."""

import importlib
import random
import sys
from collections.abc import Callable, Mapping
from importlib.machinery import PathFinder
from typing import Any

from tholepin import _plugin
from tholepin._guest import archive, report
from tholepin._guest.imports import BuildError, FindSpec, Sources, explain
from tholepin._model import Json, Model, fields_of

MARK = "tholepin-build-error:"
"""Starts a message for the author, among the build tool's own output."""

unseeded: list[random.Random] = []
"""Generators that were made without a seed during the build. Each call seeds them anew."""


def load(
    module: str, project: str, packages: str, native: Mapping[str, str]
) -> Callable[[Json], _plugin.Plugin]:
    """`project` and `packages` are the folders of the author's files and of the dependencies."""
    sys.dont_write_bytecode = True
    try:
        configure = import_plugin(module, project, native, PathFinder.find_spec)
    except BaseException as error:
        # The build tool takes only so much output.
        print(MARK + message(error, project, native)[:2000] + MARK, file=sys.stderr)
        raise SystemExit(1) from None
    archive.install([f"{project}src", project.rstrip("/"), packages])
    return configure


def import_plugin(
    module: str, project: str, native: Mapping[str, str], find: FindSpec
) -> Callable[[Json], _plugin.Plugin]:
    sources: Any = Sources(project, native, find)
    seed = random.Random.seed

    def noting_seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        if a is None:
            unseeded.append(self)
        elif self in unseeded:
            unseeded.remove(self)
        seed(self, a, version)

    sys.meta_path.insert(0, sources)
    random.Random.seed = noting_seed  # type: ignore[method-assign]
    configure = _plugin.configurable(_plugin.find(importlib.import_module(module)))
    sources.import_the_rest()
    random.Random.seed = seed  # type: ignore[method-assign]
    sys.meta_path.remove(sources)
    prepare_models()
    return configure


def prepare_models() -> None:
    models = Model.__subclasses__()
    for model in models:
        fields_of(model)
        models += model.__subclasses__()


def message(error: BaseException, project: str, native: Mapping[str, str]) -> str:
    if isinstance(error, BuildError):
        return str(error)
    if isinstance(error, SyntaxError) and error.filename and error.text:
        place = f"{error.filename.removeprefix(project)}:{error.lineno}:{error.offset}"
        caret = "^".rjust(error.offset or 1)
        text = error.text.rstrip()
        return f"{place}: {type(error).__name__}: {error.msg}\n    {text}\n    {caret}"
    places = report.author_frames(error.__traceback__, project)
    if isinstance(error, ImportError) and (why := explain(error, native)):
        return f"{places[0]}: {why}" if places else why
    if isinstance(error, FileNotFoundError) and error.filename and places:
        name = str(error.filename).removeprefix(project)
        return f"{places[0]}: there is no file {name}; a build sees only the plugin's folder"
    return report.describe(error, project)
