from typing import Any

import pytest

from tholepin import Access, Model, controller, field
from tholepin.k8s.core.v1 import Affinity, Pod
from tholepin.testing import manifest


class Spec(Model):
    node_name: str | None = None
    affinity: Affinity | None = None
    again: "Spec | None" = None


class Placement(Model):
    spec: Spec
    dotted: str = field("a.b", default="")


def declared(projection: Any) -> Any:
    reconcile = controller(Pod, reads=[Access(Pod, projection=projection)])(lambda *_: None)
    return manifest(reconcile)["controllers"][0]["reads"][0]["projection"]


def test_a_model_gives_the_fields_that_it_has() -> None:
    assert declared(Placement) == ["spec.nodeName", "spec.affinity", "spec.again", r"a\.b"]


def test_one_path_is_not_taken_for_its_letters() -> None:
    with pytest.raises(TypeError, match="takes a list"):
        declared("spec")
