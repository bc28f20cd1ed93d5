"""python -m tholepin._build FOLDER --wit DIR --work DIR --output FILE"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tholepin._build import packages
from tholepin._build.project import Project
from tholepin._guest.imports import BuildError
from tholepin._guest.load import MARK

# componentize-py shows the folders on its path to the interpreter as /0, /1 and so on.
_ENTRY = """\
import sys

sys.dont_write_bytecode = True
from tholepin._guest.exports import Admission, Conversion, Exports as WitWorld

sys.path.insert(sys.path.index("/1"), "/1/src")
WitWorld.prepare({module!r}, "/1/", "/2", {native!r})
"""
_WORLD = "controller-with-webhooks"
_COMPONENTIZE = "import sys, componentize_py; sys.exit(componentize_py.script())"


def build(folder: Path, wit: Path, work: Path, output: Path) -> None:
    project = Project.read(folder)
    dependencies = work / "packages"
    native = packages.fetch(project, dependencies)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        project.copy_to(scratch / "project")
        tools = shutil.ignore_patterns("__pycache__", "_build", "_codegen")
        shutil.copytree(Path(__file__).parent.parent, scratch / "sdk/tholepin", ignore=tools)
        entry = _ENTRY.format(module=project.module, native=native)
        (scratch / "sdk/_tholepin_entry.py").write_text(entry, encoding="utf-8")
        # Without a virtualenv of its own, it adds every package that the machine's Python has.
        (scratch / "empty/lib/site-packages").mkdir(parents=True)
        paths = [scratch / "sdk", scratch / "project", dependencies]
        result = subprocess.run(
            [
                *(sys.executable, "-I", "-c", _COMPONENTIZE),
                *("--quiet", "--wit-path", wit, "--world", _WORLD, "componentize"),
                *(f"--python-path={path}" for path in paths),
                *("--output", output, "_tholepin_entry"),
            ],
            env=os.environ | {"VIRTUAL_ENV": str(scratch / "empty"), "RUST_BACKTRACE": "0"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
    if result.returncode:
        raise BuildError(_explanation(result.stdout, result.returncode))


def _explanation(output: str, status: int) -> str:
    if output.count(MARK) >= 2:
        return output.split(MARK)[1]
    return f"componentize-py ended with status {status}:\n{output.strip()}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for option in ("--wit", "--work", "--output"):
        parser.add_argument(option, type=Path, required=True)
    try:
        build(**{name: path.absolute() for name, path in vars(parser.parse_args()).items()})
    except (BuildError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
