"""Turns Kubernetes schemas into `Model` classes, with datamodel-code-generator.

Its own output either needs native code (pydantic, msgspec) or loses unknown fields and JSON names
(dataclasses), so it renders through the template beside this file.
"""

import json
import keyword
import re
import subprocess
import sys
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from datamodel_code_generator import (
    DataModelType,
    DatetimeClassType,
    InputFileType,
    LiteralType,
    PythonVersion,
    generate,
)

Schema = dict[str, Any]

# A field of such a name would hide a method, or a name that the annotations beside it use.
_TAKEN = {"bool", "bytes", "datetime", "dict", "field", "float", "int", "list", "str"}
_TAKEN |= {"from_json", "to_json"}
_TAKEN_IN_RESOURCE = _TAKEN | {"name", "uid", "in_group", "api_version", "kind", "metadata"}
IMPORTED = {"Any", "Literal", "Model", "Resource", "None", "True", "False"}


def snake_case(key: str) -> str:
    """`podIPs` is `pod_ips`, and `HTTPProxy` is `http_proxy`."""
    key = re.sub(r"([A-Z]{2,})s(?![a-z])", r"\1S", key)
    key = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", key)
    name = re.sub(r"[^a-z0-9]+", "_", key.lower()).strip("_")
    return name if name[:1].isalpha() else f"x_{name}"


def _unused(name: str, taken: Callable[[str], bool]) -> str:
    while taken(name):
        name += "_"
    return name


class Module:
    """One Python file in the making. `resolve` gives the schema that stands for a `$ref`."""

    def __init__(self, resolve: Callable[[str], Schema] = lambda _: {}) -> None:
        self._resolve = resolve
        self._classes: dict[str, Schema] = {}
        self._attributes: dict[str, str] = {}
        self._kinds: dict[str, dict[str, str]] = {}

    def add_kind(self, name: str, schema: Schema, api_version: str, kind: str) -> None:
        properties = {
            key: value
            for key, value in schema.get("properties", {}).items()
            if key not in ("apiVersion", "kind", "metadata")
        }
        name = self.add_model(name, schema | {"properties": properties}, _TAKEN_IN_RESOURCE)
        keywords = f"api_version={api_version!r}" + (f", kind={kind!r}" if kind != name else "")
        self._kinds[name] = {"resource": keywords}

    def add_model(self, name: str, schema: Schema, reserved: set[str] = _TAKEN) -> str:
        """Adds a class, and one for each object below it. Returns the name that it got."""
        stem, count = name, 1
        while name in self._classes or name in IMPORTED:
            count += 1
            name = f"{stem}{count}"
        properties: Schema = {}
        required: list[str] = []
        self._classes[name] = _described(
            {"type": "object", "properties": properties, "required": required}, schema
        )
        attributes = set(reserved) | set(keyword.kwlist)
        for key, given in schema.get("properties", {}).items():
            attribute = _unused(snake_case(key), attributes.__contains__)
            attributes.add(attribute)
            self._attributes[f"{name}.{key}"] = attribute
            stem = name + "".join(word.capitalize() for word in attribute.split("_"))
            plain = properties[key] = _described(self._plain(stem, given), given)
            # An absent model, list or map reads as an empty one, so it is never `None`.
            if "$ref" in plain or plain.get("type") in ("object", "array"):
                required.append(key)
            elif type(given.get("default")) in (str, int, float, bool) and _is_literal(plain):
                plain["default"] = given["default"]
            elif key in schema.get("required", ()) and not given.get("nullable"):
                required.append(key)
        return name

    def _plain(self, name: str, schema: Schema) -> Schema:
        """The type alone, as plain JSON Schema: validation is the API server's job."""
        json_type = schema.get("type")
        if "$ref" in schema:
            return dict(self._resolve(schema["$ref"]))
        if schema.get("x-kubernetes-int-or-string") or schema.get("format") == "int-or-string":
            return {"anyOf": [{"type": "integer"}, {"type": "string"}]}
        if schema.get("properties"):
            return {"$ref": f"#/definitions/{self.add_model(name, schema)}"}
        if json_type == "array":
            return {"type": "array", "items": self._item(f"{name}Item", schema.get("items"))}
        if json_type == "object":
            values = self._item(f"{name}Value", schema.get("additionalProperties"))
            return {"type": "object", "additionalProperties": values or True}
        if json_type == "string" and schema.get("format") == "date-time":
            return {"type": "string", "format": "date-time"}
        if json_type == "string" and schema.get("format") == "byte":
            return {"type": "string", "format": "binary"}
        choices = [choice for choice in schema.get("enum", ()) if choice is not None]
        if json_type in ("string", "integer") and choices:
            return {"type": json_type, "enum": choices}
        return {"type": json_type} if json_type else {}

    def _item(self, name: str, schema: Any) -> Schema:
        if not isinstance(schema, dict):
            return {}
        plain = self._plain(name, schema)
        return {"anyOf": [plain, {"type": "null"}]} if plain and schema.get("nullable") else plain

    def render(self, header: str, imports: str) -> str:
        """Formatted source. `imports` must bring `Model`, `Resource` and `field`."""
        # It asks for the jinja2 extra even when that is installed.
        warnings.filterwarnings("ignore", "Jinja2 will become optional")
        source = generate(
            json.dumps({"title": "UnusedRoot", "definitions": self._classes}),
            input_file_type=InputFileType.JsonSchema,
            output_model_type=DataModelType.DataclassesDataclass,
            target_python_version=PythonVersion.PY_311,
            custom_template_dir=Path(__file__).parent / "templates",
            extra_template_data=defaultdict(dict, self._kinds),
            aliases=self._attributes,
            custom_file_header=header,
            enum_field_as_literal=LiteralType.All,
            output_datetime_class=DatetimeClassType.Datetime,
            skip_root_model=True,
            strict_nullable=True,
            use_field_description=True,
            use_schema_description=True,
            use_standard_primitive_types=True,
            formatters=[],
        )
        assert isinstance(source, str)
        future = "from __future__ import annotations\n"
        source = source.replace(future, future + imports + "\n", 1)
        return _tidied(re.sub(r"(?m)^from dataclasses import .*\n", "", source))


def _is_literal(plain: Schema) -> bool:
    """Whether a default reads as it is written, unlike a time or base64."""
    return "format" not in plain and "customTypePath" not in plain


def _described(plain: Schema, given: Schema) -> Schema:
    if description := given.get("description"):
        plain["description"] = description
    return plain


def _tidied(source: str) -> str:
    ruff = [sys.executable, "-m", "ruff"]
    common = ["--isolated", "--quiet", "--no-cache", "--line-length=100", "-"]
    with tempfile.TemporaryDirectory() as empty:
        for step in (["check", "--fix-only", "--select=F401,I"], ["format"]):
            source = subprocess.run(
                [*ruff, *step, *common],
                input=source,
                stdout=subprocess.PIPE,
                encoding="utf-8",
                cwd=empty,
                check=True,
            ).stdout
    return source
