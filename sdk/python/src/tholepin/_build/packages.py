"""A plugin's dependencies, fetched again only when their list changes."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tholepin._build.project import Project
from tholepin._guest.imports import BuildError


def fetch(project: Project, folder: Path) -> dict[str, str]:
    """Fills `folder`. Returns the native modules that were taken out of it, with their packages.

    They are no error yet: many packages, PyYAML for one, fall back to Python without them.
    """
    requirements = sorted(project.dependencies)
    # Written last, so that a fetch that was interrupted is not taken for done.
    stamp = folder / "fetched.json"
    # A package in a local folder changes while its requirement stays the same.
    if stamp.exists() and not any("file:" in requirement for requirement in requirements):
        fetched, native = json.loads(stamp.read_text())
        if fetched == requirements:
            return dict(native)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if requirements:
        _install(requirements, folder, project.folder)
    native = _remove_native(folder)
    stamp.with_suffix(".new").write_text(json.dumps([requirements, native]))
    stamp.with_suffix(".new").rename(stamp)
    return native


def _install(requirements: list[str], target: Path, project: Path) -> None:
    options = ["--quiet", "--no-compile", "--disable-pip-version-check", "--target", str(target)]
    result = subprocess.run(
        [sys.executable, "-P", "-m", "pip", "install", *options, "--", *requirements],
        cwd=project,
        env=os.environ | {"PIP_ROOT_USER_ACTION": "ignore", "PIP_USER": "0"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if result.returncode:
        raise BuildError(
            f"cannot install the dependencies in {project / 'pyproject.toml'}; check their names "
            f"and versions, and that pip reaches its index:\n{result.stdout.strip()}"
        )
    shutil.rmtree(target / "bin", ignore_errors=True)


def _remove_native(folder: Path) -> dict[str, str]:
    native = {}
    for record in folder.glob("*.dist-info/RECORD"):
        package = record.parent.name.partition("-")[0]
        for file, *_ in filter(None, csv.reader(record.read_text(encoding="utf-8").splitlines())):
            if file.endswith((".so", ".pyd", ".dylib")) and not file.startswith(("..", "/")):
                (folder / file).unlink(missing_ok=True)
                native[file.partition(".")[0].replace("/", ".")] = package
    return native
