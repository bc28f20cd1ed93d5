"""A plugin's dependencies, fetched once for each list of requirements."""

import csv
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tholepin._build.project import Project
from tholepin._guest.imports import BuildError

SANDBOX_PYTHON = "3.14"
_NATIVE_LIST = "native.json"


def fetch(project: Project, cache: Path) -> tuple[Path, dict[str, str]]:
    """The folder of the packages, and the native modules taken out of it with their packages.

    Many packages, PyYAML for one, fall back to Python when their native part is missing.
    """
    requirements = sorted(project.dependencies)
    key = hashlib.sha256(json.dumps([SANDBOX_PYTHON, requirements]).encode()).hexdigest()[:16]
    folder = cache / key
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            unfinished = Path(scratch, "packages")
            unfinished.mkdir()
            if requirements:
                _install(requirements, unfinished, project.folder)
            (unfinished / _NATIVE_LIST).write_text(json.dumps(_remove_native(unfinished)))
            try:
                unfinished.rename(folder)
            except OSError:
                # Another build may have fetched the same list meanwhile.
                if not folder.exists():
                    raise
    return folder, json.loads((folder / _NATIVE_LIST).read_text())


def _install(requirements: list[str], target: Path, project: Path) -> None:
    print(f"fetching {', '.join(requirements)}", file=sys.stderr)
    options = ["--quiet", "--no-compile", "--disable-pip-version-check", "--target", str(target)]
    result = subprocess.run(
        [sys.executable, "-m", "pip", "install", *options, "--", *requirements],
        cwd=project,
        env=os.environ | {"PIP_ROOT_USER_ACTION": "ignore", "PIP_USER": "0"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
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
