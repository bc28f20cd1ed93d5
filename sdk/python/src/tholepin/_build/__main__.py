"""python -m tholepin._build FOLDER --wit DIR --work DIR --output FILE [--interpreters DIR]

With --interpreters, FILE gets the plugin's source, and DIR an interpreter whose name is printed.
"""

import argparse
import base64
import hashlib
import json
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
WitWorld.{call}
"""
_SDK = Path(__file__).parent.parent
_COMPONENTIZE = "import sys, componentize_py; sys.exit(componentize_py.script())"


def build(folder: Path, wit: Path, work: Path, output: Path, interpreters: Path | None) -> None:
    project = Project.read(folder)
    dependencies = work / "packages"
    native = packages.fetch(project, dependencies)
    if interpreters is None:
        call = f'prepare({project.module!r}, "/1/", "/2", {native!r})'
        _componentize(project, dependencies, call, (wit, "controller-with-webhooks"), output)
        return

    with tempfile.TemporaryDirectory() as name:
        project.copy_to(Path(name, "project"))
        files = _files(Path(name, "project"))
    encoded = {name: base64.b64encode(content).decode() for name, content in files.items()}
    output.write_text(json.dumps([project.module, encoded]), encoding="utf-8")
    inputs = repr([wit.read_bytes(), _files(_SDK), _files(dependencies)])
    interpreter = interpreters / f"python-{hashlib.sha256(inputs.encode()).hexdigest()[:32]}.wasm"
    if not interpreter.exists():
        call = f'prepare_interpreter("/1/", "/2", {native!r})'
        unfinished = interpreter.with_suffix(f".{os.getpid()}")
        _componentize(None, dependencies, call, (wit, "interpreter"), unfinished)
        unfinished.rename(interpreter)
    print(interpreter.name)


def _files(folder: Path) -> dict[str, bytes]:
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _componentize(
    project: Project | None, dependencies: Path, call: str, world: tuple[Path, str], output: Path
) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if project:
            project.copy_to(scratch / "project")
        (scratch / "project").mkdir(exist_ok=True)
        tools = shutil.ignore_patterns("__pycache__", "_build", "_codegen")
        shutil.copytree(_SDK, scratch / "sdk/tholepin", ignore=tools)
        entry = _ENTRY.format(call=call)
        (scratch / "sdk/_tholepin_entry.py").write_text(entry, encoding="utf-8")
        # Without a virtualenv of its own, it adds every package that the machine's Python has.
        (scratch / "empty/lib/site-packages").mkdir(parents=True)
        paths = [scratch / "sdk", scratch / "project", dependencies]
        result = subprocess.run(
            [
                *(sys.executable, "-I", "-c", _COMPONENTIZE),
                *("--quiet", "--wit-path", world[0], "--world", world[1], "componentize"),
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
    parser.add_argument("--interpreters", type=Path)
    paths = vars(parser.parse_args())
    try:
        build(**{name: path and path.absolute() for name, path in paths.items()})
    except (BuildError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
