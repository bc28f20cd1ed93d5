"""The contract's exports, and its imports as the SDK's `Environment`."""

import json
import sys
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from componentize_py_types import Err
from wit_world.imports import environment, reconciling

from tholepin._failure import Failure, Permanent
from tholepin._guest import heap, load, report
from tholepin._host import Level
from tholepin._http import FetchError
from tholepin._kind import full_name
from tholepin._model import Json, dumps
from tholepin._plugin import Plugin

T = TypeVar("T")

_LEVELS = {level.name.lower(): level for level in environment.Level}

# The host lends the snapshot, and a call traps if Python's clean-up of it runs before the return.
_borrowed: list[Any] = []


class _Environment:
    now = staticmethod(environment.now)
    random = staticmethod(environment.random)

    def __init__(self, snapshot: Any) -> None:
        self._snapshot = snapshot

    def log(self, level: Level, message: str) -> None:
        environment.log(_LEVELS[level], _text(message))

    def fetch(
        self, endpoint: str, request: str, body: bytes
    ) -> tuple[int, Sequence[tuple[str, str]], bytes]:
        try:
            response = self._snapshot.fetch(endpoint, request, bytes(body))
        except Err as error:
            raise FetchError(error.value) from None
        return response.status, response.headers, response.body


def _text(value: object) -> str:
    """The bindings trap on a value that is not a string, and on a lone surrogate."""
    return str(value).encode(errors="backslashreplace").decode()


def _forward_logging() -> None:
    """Only a plugin that uses `logging` pays for it."""
    if "logging" not in sys.modules:
        return
    import logging

    class Forward(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            rank = min(max(record.levelno // 10 - 1, 0), 3)
            environment.log(environment.Level(rank), _text(self.format(record)))

    root = logging.getLogger()
    # The operator's log level decides, unless the author has configured logging.
    if not root.handlers:
        root.setLevel(logging.DEBUG)
    root.handlers[:] = [Forward()]


class Exports:
    """componentize-py makes one of these, and calls its methods."""

    _configure: Callable[[Json], Plugin]
    _project: str

    @classmethod
    def prepare(cls, module: str, project: str, packages: str, native: Mapping[str, str]) -> None:
        cls._project = project
        cls._configure = staticmethod(load.load(module, project, packages, native))
        _forward_logging()
        cls._settle()

    @classmethod
    def prepare_interpreter(cls, project: str, packages: str, native: Mapping[str, str]) -> None:
        """Each call then imports the plugin, from the source that is attached to the module."""
        from wit_world.imports.source import read

        from tholepin._guest import source

        def configure(config: Json) -> Plugin:
            try:
                loaded = source.import_plugin(read(), project, native)
            except BaseException as error:
                raise Permanent(load.message(error, project, native)) from None
            _forward_logging()
            return loaded(config)

        cls._project, cls._configure = project, staticmethod(configure)
        source.prepare(packages)
        cls._settle()

    @classmethod
    def _settle(cls) -> None:
        # The bindings make a finalizer for each resource, and the first one imports a module.
        weakref.finalize(cls, int).detach()
        heap.settle()

    @classmethod
    def _plugin(cls, config: str) -> Plugin:
        for generator in load.unseeded:
            generator.seed()
        return cls._configure(json.loads(config))

    @classmethod
    def _explain(cls, error: BaseException) -> str:
        text = report.describe(error, cls._project)
        if isinstance(error, FileNotFoundError):
            return f"{text}; a call has no files, so read it at the top level of a module"
        return text

    def describe(self, config: str) -> str:
        try:
            return dumps(self._plugin(config)._manifest())
        except Failure as failure:
            message = failure.message
        except BaseException as error:
            message = self._explain(error)
        raise Err(_text(message))

    def reconcile(self, snapshot: Any) -> Any:
        def run(plugin: Plugin) -> Any:
            plan = reconciling.Plan()
            plugin.controllers[snapshot.controller()]._run(snapshot, _Environment(snapshot), plan)
            return plan

        return _with_snapshot(snapshot, run)


class Admission:
    """The interface `admission`. componentize-py finds it by the name of the class."""

    def admit(self, request: str, snapshot: Any) -> str:
        def run(plugin: Plugin) -> str:
            index: int = snapshot.controller()
            return plugin.admission[index]._run(request, snapshot, _Environment(snapshot))

        return _with_snapshot(snapshot, run)


class Conversion:
    """The interface `conversion`."""

    def convert(self, entry: int, config: str, objects: Sequence[str]) -> list[str]:
        converted: list[str] = []
        current: str | None = None

        def naming(problem: str) -> str:
            return _text(f"{full_name(json.loads(current))}: {problem}" if current else problem)

        try:
            conversion = Exports._plugin(config).conversions[entry]
            for current in objects:
                converted.append(conversion._run(current))
            return converted
        except Failure as failure:
            message = naming(failure.message)
        except BaseException as error:
            environment.crash(naming(Exports._explain(error)))
            raise
        raise Err(message)


def _with_snapshot(snapshot: Any, run: Callable[[Plugin], T]) -> T:
    """A `Failure` becomes the contract's failure, and any other exception a crash."""
    _borrowed.append(snapshot)
    try:
        try:
            return run(Exports._plugin(snapshot.config()))
        except Failure as failure:
            refusal = reconciling.Failure(_text(failure.message), dumps(failure._options()))
    except BaseException as error:
        environment.crash(_text(Exports._explain(error)))
        raise
    raise Err(refusal)
