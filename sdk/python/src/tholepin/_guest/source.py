"""Runs a plugin from its source, in an interpreter that was built without it.

`tholepin dev` uses this, so that an edit needs no build. Each call imports the plugin afresh.
"""

import binascii
import builtins
import contextlib
import importlib
import io
import json
import os
import pkgutil
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import tholepin.k8s
from tholepin import _plugin
from tholepin._guest import archive, load
from tholepin._model import Json

_USUAL = "base64 dataclasses decimal hashlib ipaddress logging pathlib secrets urllib.parse uuid"


def prepare(packages: str) -> None:
    """Imports in the build what a plugin is likely to, since a call would have to compile it."""
    built_in = pkgutil.walk_packages(tholepin.k8s.__path__, "tholepin.k8s.")
    for name in (*_USUAL.split(), *(module.name for module in built_in)):
        importlib.import_module(name)
    for module in pkgutil.iter_modules([packages]):
        # If the plugin needs it, its own import fails and says why.
        with contextlib.suppress(Exception, SystemExit):
            importlib.import_module(module.name)
    load.prepare_models()
    archive.install([packages])


@contextlib.contextmanager
def _opening(files: Mapping[str, bytes]) -> Iterator[None]:
    """Lets `open` read these files, as top-level code can in a build."""

    def opened(file: Any, mode: str = "r", _: int = -1, *text: Any, **more: Any) -> Any:
        if (content := files.get(os.path.normpath(file))) is None:
            raise FileNotFoundError(2, "No such file or directory", os.fspath(file))
        stream = io.BytesIO(content)
        return stream if "b" in mode else io.TextIOWrapper(stream, *text, **more)

    real, modules = builtins.open, (vars(builtins), vars(io))
    try:
        for module in modules:
            module["open"] = opened
        yield
    finally:
        for module in modules:
            module["open"] = real


def import_plugin(
    source: str, project: str, native: Mapping[str, str]
) -> Callable[[Json], _plugin.Plugin]:
    """`source` has the name of the plugin's module, and its files in base64."""
    module, encoded = json.loads(source)
    files = {project + name: binascii.a2b_base64(text) for name, text in encoded.items()}
    own = archive.Archive()
    with _opening(files):
        for root in (f"{project}src/", project):
            for path in (path for path in files if path.startswith(root) and path.endswith(".py")):
                parts = path[len(root) : -3].removesuffix("/__init__").split("/")
                own.add(".".join(parts), path)
                for count in range(1, len(parts)):
                    own.add(".".join(parts[:count]), root + "/".join(parts[:count]))
        # As in a build, the standard library comes before the author's modules.
        sys.meta_path.append(own)
        return load.import_plugin(module, project, native, own.find_spec)
