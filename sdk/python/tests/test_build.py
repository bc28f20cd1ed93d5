"""The build's messages. The code that makes them runs here in the machine's own Python."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import tholepin
from tholepin._build.project import Project
from tholepin._guest.imports import BuildError
from tholepin._guest.load import MARK

CONTROLLER = """
from tholepin import Crd, Kind, controller
reconcile = controller(Kind("v1", "Pod"))(lambda pod, snapshot, plan: None)
"""


def complaint(folder: Path, source: str, **others: str) -> str:
    for name, text in {"plugin": source + CONTROLLER, **others}.items():
        (folder / f"{name}.py").write_text(text, encoding="utf-8")
    script = (
        "from tholepin._guest import archive, load; archive.install = lambda folders: None;"
        f"load.load('plugin', {f'{folder}/'!r}, '', {{'fast._core': 'fast'}})"
    )
    path = f"{folder}:{folder}-packages:{Path(tholepin.__file__).parent.parent}"
    result = subprocess.run(
        [sys.executable, "-S", "-c", script],
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
        check=False,
    )
    return result.stderr.split(MARK)[1] if result.returncode else ""


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            "x = 1\ndef f(:\n",
            "plugin.py:2:7: SyntaxError: invalid syntax\n    def f(:\n",
        ),
        ("import requests", "plugin.py:1: requests cannot work in the sandbox: a plugin has no so"),
        ("from urllib import request", "plugin.py:1: urllib.request cannot work"),
        ("def f():\n import subprocess", "plugin.py:2: subprocess cannot work"),
        ("from kubernetes.client import V1Pod", "read the cluster with the snapshot"),
        ("import slugfy", "plugin.py:1: there is no module slugfy; if it is not a typo, add"),
        ("def f():\n import slugfy", "plugin.py:2: there is no module slugfy"),
        ("x = 1\nx / 0", "ZeroDivisionError: division by zero (at plugin.py:2)"),
        ("from tholepin import Crd\nCrd.read('a.yaml')", "plugin.py:2: there is no file a.yaml"),
        ("plugin = 3", "plugin must be a Plugin, or a function"),
    ],
)
def test_a_fault_names_its_line_and_the_fix(tmp_path: Path, source: str, message: str) -> None:
    assert message in complaint(tmp_path, source)


def test_a_fault_in_a_module_that_is_imported_late_fails_the_build(tmp_path: Path) -> None:
    message = complaint(tmp_path, "def f():\n import other", other="\nimport socket")

    assert message.startswith("other.py:2: socket cannot work")


@pytest.mark.parametrize("statement", ["import fast._core", "from . import _core"])
def test_a_package_that_needs_its_native_part_is_named(tmp_path: Path, statement: str) -> None:
    package = tmp_path / "app-packages/fast"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text(statement)
    (tmp_path / "app").mkdir()

    message = complaint(tmp_path / "app", "import fast")

    assert message.startswith("plugin.py:1: the package fast needs native code")


@pytest.mark.parametrize(
    "source",
    [
        "\ufeffimport urllib.parse\r\n",
        "try:\n import requests\nexcept ImportError:\n pass",
        "import typing\nif typing.TYPE_CHECKING:\n import requests",
    ],
)
def test_imports_that_need_not_work_are_let_through(tmp_path: Path, source: str) -> None:
    assert complaint(tmp_path, source) == ""


def test_the_sdk_is_never_fetched_from_an_index(tmp_path: Path) -> None:
    (tmp_path / "plugin.py").touch()
    listed = '["Tholepin>=0.1", "tholepin-extras", "six"]'
    (tmp_path / "pyproject.toml").write_text(f"\ufeff[project]\r\ndependencies = {listed}")

    assert Project.read(tmp_path).dependencies == ["tholepin-extras", "six"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("[project", r"cannot read .*pyproject.toml: .*at end of document"),
        ("", r"has no plugin.py; put the controllers there, or name their module"),
        ("[tool.tholepin]\nmodul = 'a'", "has no 'modul', only 'module'"),
    ],
)
def test_a_fault_in_the_project_file_is_named(tmp_path: Path, settings: str, message: str) -> None:
    (tmp_path / "pyproject.toml").write_text(settings)

    with pytest.raises(BuildError, match=message):
        Project.read(tmp_path)


def test_environments_and_tests_stay_out_of_the_module(tmp_path: Path) -> None:
    for file in ("src/a/b.py", "crd.yaml", "env/pyvenv.cfg", ".git/x", "test_a.py", "tests/b.py"):
        (tmp_path / "in" / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / file).touch()
    (tmp_path / "in/pyproject.toml").write_text("[tool.tholepin]\nmodule = 'a.b'")
    (tmp_path / "in/dangling").symlink_to("nowhere")

    Project.read(tmp_path / "in").copy_to(tmp_path / "out")

    copied = sorted(path.name for path in (tmp_path / "out").rglob("*") if path.is_file())
    assert copied == ["b.py", "crd.yaml", "pyproject.toml"]
