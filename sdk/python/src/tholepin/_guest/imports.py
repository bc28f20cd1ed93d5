"""Reads the author's imports during the build.

One that cannot work in the sandbox fails the build, and not the first reconcile that needs it. One
inside a function is made now, so that no call pays for it.
"""

import ast
import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable, Iterator, Mapping

FindSpec = Callable[[str, list[str] | None], importlib.machinery.ModuleSpec | None]

_FETCH = "a plugin has no sockets; call HTTP APIs with snapshot.fetch"
_CLUSTER = "a plugin has no sockets; read the cluster with the snapshot and change it with the plan"
_PROCESS = "a plugin cannot start processes; do the work in Python, or plan a Job"
_THREAD = "a plugin has no threads or event loop; the host runs many calls at once for it"
_CANNOT_WORK = {
    **dict.fromkeys(("socket", "socketserver", "ssl", "http.client", "http.server"), _FETCH),
    **dict.fromkeys(("urllib.request", "urllib3", "requests", "httpx", "aiohttp"), _FETCH),
    **dict.fromkeys(("smtplib", "ftplib"), _FETCH),
    **dict.fromkeys(("kubernetes", "kubernetes_asyncio", "kopf", "kr8s", "pykube"), _CLUSTER),
    **dict.fromkeys(("subprocess", "multiprocessing"), _PROCESS),
    **dict.fromkeys(("asyncio", "concurrent.futures"), _THREAD),
    "ctypes": "a plugin cannot load native code; use a pure-Python package",
}


class BuildError(Exception):
    """A fault in the author's project, with a message that says what to do."""


def explain(error: ImportError, native: Mapping[str, str]) -> str | None:
    """Why an import failed, if the sandbox is the cause. `native` maps modules to packages."""
    missing = error.name or ""
    # `from . import _speedups` fails under the name of the package.
    wanted = missing + "." + str(error).removeprefix("cannot import name '").partition("'")[0]
    if package := native.get(missing) or native.get(wanted):
        return (
            f"the package {package} needs native code, which a plugin cannot load; "
            "use a pure-Python package instead"
        )
    if not isinstance(error, ModuleNotFoundError):
        return None
    if missing.partition(".")[0] in sys.stdlib_module_names:
        return f"the sandbox's Python has no module {missing}; use a pure-Python package instead"
    return (
        f"there is no module {missing}; if it is not a typo, add its package to "
        "[project] dependencies in pyproject.toml"
    )


def _certain_imports(node: ast.AST) -> Iterator[ast.Import | ast.ImportFrom]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, (ast.Import, ast.ImportFrom)):
            yield child
        elif not isinstance(child, ast.expr) and not _is_guarded(child):
            yield from _certain_imports(child)


def _is_guarded(node: ast.AST) -> bool:
    """Whether its imports are for the type checker or a script, or may fail."""
    if isinstance(node, ast.If):
        return _mentions(node.test, "TYPE_CHECKING", "__name__")
    handlers = node.handlers if isinstance(node, ast.Try) else []
    return any(_mentions(each.type, "ImportError", "ModuleNotFoundError") for each in handlers)


def _mentions(expression: ast.expr | None, *names: str) -> bool:
    nodes = ast.walk(expression) if expression else ()
    return any(getattr(node, "id", getattr(node, "attr", None)) in names for node in nodes)


class Sources:
    """The author's modules, each checked just before it is first run."""

    def __init__(self, project: str, native: Mapping[str, str], find: FindSpec) -> None:
        self._find = find
        self._project = project
        self._native = native
        self._pending: list[tuple[str, str, list[str]]] = []

    def find_spec(self, name: str, path: list[str] | None, target: None = None) -> None:
        spec = self._find(name, path)
        if spec and spec.origin and spec.origin.startswith(self._project):
            self._check(spec.origin, spec.parent or "")

    def _check(self, path: str, package: str) -> None:
        with open(path, "rb") as file:
            tree = ast.parse(file.read(), path)
        for statement in _certain_imports(tree):
            place = f"{path.removeprefix(self._project)}:{statement.lineno}"
            names = [alias.name for alias in statement.names]
            if isinstance(statement, ast.Import):
                wanted: list[tuple[str, list[str]]] = [(name, []) for name in names]
            else:
                relative = "." * statement.level + (statement.module or "")
                wanted = [(importlib.util.resolve_name(relative, package), names)]
            for module, members in wanted:
                for name in (module, *(f"{module}.{member}" for member in members)):
                    _refuse_if_unusable(place, name)
                self._pending.append((place, module, members))

    def import_the_rest(self) -> None:
        """Makes the imports that stand inside functions."""
        while self._pending:
            place, module, members = self._pending.pop()
            try:
                __import__(module, fromlist=members)
            except ImportError as error:
                raise BuildError(f"{place}: {explain(error, self._native) or error}") from None


def _refuse_if_unusable(place: str, name: str) -> None:
    for module, why in _CANNOT_WORK.items():
        if name == module or name.startswith(f"{module}."):
            raise BuildError(f"{place}: {module} cannot work in the sandbox: {why}")
