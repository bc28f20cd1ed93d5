"""A plugin's folder: its pyproject.toml, and the files that go into the module."""

import os
import re
import shutil
import tomllib
from dataclasses import dataclass
from pathlib import Path

from tholepin._guest.imports import BuildError

_NOT_SOURCE = {"__pycache__", "dist", "node_modules", "target", "tests", "venv"}


@dataclass(frozen=True)
class Project:
    folder: Path
    module: str
    """The module that holds the controllers."""
    dependencies: list[str]
    """Requirements, without the SDK: the one that builds the plugin is the one in it."""

    @classmethod
    def read(cls, folder: Path) -> "Project":
        path = folder / "pyproject.toml"
        try:
            settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise BuildError(f"cannot read {path}: {error}") from None

        ours = settings.get("tool", {}).get("tholepin", {})
        if unknown := ours.keys() - {"module"}:
            raise BuildError(f"{path}: [tool.tholepin] has no {min(unknown)!r}, only 'module'")
        module = str(ours.get("module", "plugin"))
        file = module.replace(".", "/")
        candidates = (f"{root}{file}{end}" for root in ("", "src/") for end in (".py", "/__init__.py"))
        if not any((folder / candidate).is_file() for candidate in candidates):
            raise BuildError(
                f"{folder} has no {file}.py; put the controllers there, or name their module "
                'in pyproject.toml: [tool.tholepin] module = "NAME"'
            )

        listed = settings.get("project", {}).get("dependencies", [])
        if not (isinstance(listed, list) and all(isinstance(item, str) for item in listed)):
            raise BuildError(f"{path}: [project] dependencies must be a list of strings")
        sdk = re.compile(r"\s*tholepin(?![\w.-])", re.IGNORECASE)
        return cls(folder, module, [item for item in listed if not sdk.match(item)])

    def copy_to(self, destination: Path) -> None:
        """componentize-py takes every library that it finds, so it must not see a virtualenv."""

        def left_out(folder: str, names: list[str]) -> list[str]:
            return [
                name
                for name in names
                if name.startswith(".")
                or name in _NOT_SOURCE
                or name.endswith((".wasm", ".so"))
                or (name.startswith("test_") and name.endswith(".py"))
                or not (os.path.isfile(path := Path(folder, name)) or os.path.isdir(path))
                or os.path.exists(Path(folder, name, "pyvenv.cfg"))
            ]

        shutil.copytree(self.folder, destination, ignore=left_out, copy_function=shutil.copyfile)
