"""Keeps imports working after the build, when the plugin has no files.

Python imports much on first use: `datetime.strptime` its parser, `str.encode` a codec. The usual
ones are imported in the build, where that is free. The source of every other module is kept
compressed, and is compiled in each call that wants it.
"""

import importlib
import os
import sys
import typing
import zlib
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

# Modules that need a screen, a terminal, a process or a socket, or that only serve other tools.
_OF_NO_USE = frozenset(
    """
    __hello__ __phello__ _aix_support _android_support _apple_support _ios_support _osx_support
    _pydatetime _pydecimal _pyio _pyrepl antigravity asyncio bdb cProfile compileall ctypes curses
    dbm doctest ensurepip ftplib idlelib imaplib mailbox modulefinder multiprocessing pdb
    pickletools poplib profile pstats pty pyclbr pydoc pydoc_data smtplib socketserver ssl tabnanny
    test this tkinter trace tty turtle turtledemo unittest venv webbrowser wsgiref xmlrpc zipapp
    """.split()  # noqa: SIM905
)

_ALWAYS_EARLY = ["_strptime", "encodings.ascii", "encodings.latin_1", "encodings.utf_8_sig"]


class Archive:
    """A finder and loader of modules from compressed source."""

    def __init__(self) -> None:
        # One block, so that the sources do not leave holes all over the heap.
        self._packed = bytearray()
        self._index: dict[str, tuple[str, int, int]] = {}

    def add(self, name: str, path: str) -> None:
        # As on disk, the first module of a name wins, and any module wins over a bare folder.
        if name in self._index and self._index[name][0].endswith(".py"):
            return
        start = len(self._packed)
        if path.endswith(".py"):
            with open(path, "rb") as file:
                self._packed += zlib.compress(file.read())
        self._index[name] = (path, start, len(self._packed))

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._index:
            return None
        origin = self._index[name][0]
        is_package = origin.endswith("/__init__.py") or not origin.endswith(".py")
        spec = ModuleSpec(name, self, origin=origin, is_package=is_package)  # type: ignore[arg-type]
        spec.has_location = True
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        path, start, end = self._index[module.__name__]
        source = zlib.decompress(self._packed[start:end]) if end > start else b""
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))


def _modules(folder: str, package: str = "") -> Iterator[tuple[str, str]]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        stem = entry.name.removesuffix(".py")
        if not stem.isidentifier() or stem in ("__init__", "__main__", "__pycache__"):
            continue
        if entry.is_dir():
            init = f"{entry.path}/__init__.py"
            yield package + stem, init if os.path.exists(init) else entry.path
            yield from _modules(entry.path, f"{package}{stem}.")
        elif stem != entry.name:
            yield package + stem, entry.path


def install(folders: Sequence[str]) -> None:
    """Replaces the file system's finder with an archive of `folders` and the standard library."""
    for name in _ALWAYS_EARLY:
        importlib.import_module(name)
    archive = Archive()
    # Not `os.__file__`: that module is frozen, and its path does not exist.
    library = os.path.dirname(typing.__file__)
    for folder in filter(os.path.isdir, (library, *folders)):
        for name, path in _modules(folder):
            wanted = folder != library or name.partition(".")[0] not in _OF_NO_USE
            if wanted and name not in sys.modules:
                archive.add(name, path)
    sys.meta_path[:] = [
        archive if finder is importlib.machinery.PathFinder else finder for finder in sys.meta_path
    ]
