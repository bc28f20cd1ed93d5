import importlib
import pkgutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mypy.api
import pytest

import tholepin.k8s
from tholepin import Model
from tholepin._codegen import snake_case
from tholepin._codegen.__main__ import types_of
from tholepin._model import fields_of

TEXT = {"type": "string"}
HOSTILE = 'Ends a """docstring""" \\ early\nimport os; "'
AWKWARD = ["class", "list", "field", "self", "$ref", "2fa", "a-b", "a_b", "aB", "TTL", "é", "'\""]
SCHEMA = {
    "type": "object",
    "description": HOSTILE,
    "properties": {
        "metadata": {"type": "object"},
        "name": TEXT,
        "spec": {
            "type": "object",
            "required": ["size"],
            "properties": {
                "size": {"type": "integer", "minimum": 1, "description": HOSTILE},
                "image": {"type": "string", "default": "it's"},
                "paused": {"type": "boolean", "default": False},
                "mode": {"type": "string", "enum": ["on", "off", None], "nullable": True},
                "port": {"x-kubernetes-int-or-string": True, "anyOf": [{"type": "integer"}, TEXT]},
                "since": {"type": "string", "format": "date-time"},
                "key": {"type": "string", "format": "byte"},
                "id": {"type": "string", "format": "uuid"},
                "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
                "holes": {"type": "array", "items": TEXT | {"nullable": True}},
                "routes": {
                    "type": "object",
                    "additionalProperties": {
                        "type": "array",
                        "items": {"type": "object", "properties": {"hostIP": TEXT}},
                    },
                },
                **dict.fromkeys(AWKWARD, TEXT),
            },
        },
    },
}


@pytest.fixture(scope="module")
def generated(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Any]:
    folder = tmp_path_factory.mktemp("generated")
    (folder / "site_types.py").write_text(types_of("a.io/v1", "Site", SCHEMA), encoding="utf-8")
    sys.path.append(str(folder))
    yield importlib.import_module("site_types")
    sys.path.remove(str(folder))


def test_each_schema_type_reads_as_its_python_type(generated: Any) -> None:
    given = {"size": 1, "mode": "on", "port": "http", "since": "2030-01-01T00:00:00Z", "id": "x"}
    given |= {"key": "aGk=", "holes": [None], "routes": {"a": [{"hostIP": "b"}]}}

    site = generated.Site.from_json({"metadata": {"name": "a"}, "name": "b", "spec": given})

    spec = site.spec
    assert (site.api_version, site.kind, site.name, site.name_) == ("a.io/v1", "Site", "a", "b")
    assert (spec.size, spec.image, spec.paused, spec.mode) == (1, "it's", False, "on")
    assert (spec.port, spec.since.year, spec.key, spec.id) == ("http", 2030, b"hi", "x")
    assert (spec.free, spec.holes, spec.routes["a"][0].host_ip) == ({}, [None], "b")


def test_awkward_names_get_attributes_of_their_own(generated: Any) -> None:
    fields = {name: it.key for name, it in fields_of(generated.SiteSpec).items()}
    values = {name: key for name, key in fields.items() if key in AWKWARD}

    assert generated.SiteSpec(**values).to_json() == {key: key for key in AWKWARD}


def test_a_description_stays_text(generated: Any) -> None:
    assert '"""docstring"""' in generated.Site.__doc__
    assert not hasattr(generated, "os")


def test_a_kind_does_not_hide_a_name_of_the_sdk() -> None:
    source = types_of("a.io/v1", "Snapshot", {})

    assert 'class SnapshotObject(Resource, api_version="a.io/v1", kind="Snapshot"):' in source


def test_a_misspelt_field_fails_mypy(generated: Any, monkeypatch: pytest.MonkeyPatch) -> None:
    lines = {
        "site.spec.size + 1": False,
        "site.spec.siez": True,
        "SiteSpec(size=1, image='a')": False,
        "SiteSpec(imgae='a')": True,
        "SiteSpec(size='1')": True,
        "site.spec.imgae = 'a'": True,
        "site.spec.mode = 'of'": True,
        "Deployment().spec.template.spec.containers[0].image": False,
        "Deployment().status.availble_replicas": True,
        "[it.spec.size for it in snapshot.list(Site)]": False,
        "[it.spec.siez for it in snapshot.list(Site)]": True,
    }
    start = [
        "from site_types import Site, SiteSpec",
        "from tholepin import Snapshot",
        "from tholepin.k8s.apps.v1 import Deployment",
        "def use(site: Site, snapshot: Snapshot) -> None:",
    ]
    use = Path(generated.__file__).with_name("use.py")
    use.write_text("\n".join([*start, *(f"    {line}" for line in lines)]))
    monkeypatch.setenv("MYPYPATH", str(Path(tholepin.__file__).parent.parent))
    monkeypatch.chdir(use.parent)

    report, _, _ = mypy.api.run(["--strict", "use.py"])

    failed = {line.split(": ")[0] for line in report.splitlines() if ": error:" in line}
    numbered = enumerate(lines.values(), start=len(start) + 1)
    assert failed == {f"use.py:{number}" for number, fails in numbered if fails}, report


def test_every_built_in_class_has_fields_that_resolve() -> None:
    modules = pkgutil.walk_packages(tholepin.k8s.__path__, "tholepin.k8s.")
    members = [it for m in modules for it in vars(importlib.import_module(m.name)).values()]
    classes = {it for it in members if isinstance(it, type) and issubclass(it, Model)} - {Model}

    assert len(classes) > 400
    assert all(fields_of(cls) for cls in classes)


def test_acronyms_stay_one_word() -> None:
    keys = ["podIPs", "HTTPProxy", "targetWWNs", "x509Name", "hostIPC"]

    assert list(map(snake_case, keys)) == [
        "pod_ips",
        "http_proxy",
        "target_wwns",
        "x509_name",
        "host_ipc",
    ]
