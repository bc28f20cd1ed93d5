"""Uses the parts of Python that a saved interpreter could get wrong; see cases/."""

import importlib
import json
import random
import secrets
import time
import uuid
from datetime import UTC, date, datetime
from typing import Any

import yaml
from slugify import slugify

from tholepin import Plan, Snapshot, controller
from tholepin.k8s.core.v1 import ConfigMap

MADE_IN_THE_BUILD = random.Random()
SEEDED = random.Random(1)


def dependencies() -> dict[str, Any]:
    return {"slug": slugify("Grüße, Welt"), "yaml": yaml.safe_load("a: [1, 2]")}


def late_imports() -> dict[str, Any]:
    import hashlib

    return {
        "codecs": ["é".encode(codec).hex() for codec in ("latin-1", "utf-16-be", "cp1252", "idna")],
        "hash": hashlib.sha256(b"").hexdigest()[:8],
        "byName": importlib.import_module("email.utils").parseaddr("A <a@b.c>")[1],
        "parsed": datetime.strptime("31 Jan 2030", "%d %b %Y").isoformat(),
    }


def clock() -> dict[str, Any]:
    return {"time": time.time(), "now": datetime.now(UTC), "today": date.today().isoformat()}


def chance() -> dict[str, Any]:
    return {
        "random": str(random.random()),
        "generator": str(MADE_IN_THE_BUILD.random()),
        "uuid": str(uuid.uuid4()),
        "secret": secrets.token_hex(),
        "seeded": str(SEEDED.random()),
    }


def recursion() -> dict[str, Any]:
    return recursion()


def crash() -> dict[str, Any]:
    return {"parsed": yaml.safe_load("[")}


@controller(ConfigMap)
def reconcile(config_map: ConfigMap, snapshot: Snapshot, plan: Plan) -> None:
    found = globals()[config_map.data["call"]]()
    if config_map.name.startswith("live"):
        plan.event("Found", json.dumps(found))
    else:
        plan.status(found)
