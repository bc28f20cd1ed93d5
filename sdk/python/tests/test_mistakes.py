from types import SimpleNamespace
from typing import Any

import pytest

from tholepin import Access, Kind, Plan, Snapshot, controller
from tholepin._kind import Kinds
from tholepin._mistakes import CheckedKinds
from tholepin.k8s.core.v1 import ConfigMap, Pod
from tholepin.testing import FakeSnapshot

POD = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "status": {"phase": "Pending"}}


def warnings_of(handler: Any, monkeypatch: pytest.MonkeyPatch) -> list[str]:
    lines: list[str] = []
    monkeypatch.setattr(
        "tholepin.testing._snapshot._World.log", lambda *line: lines.append(line[-1])
    )
    FakeSnapshot(POD).run(controller(Pod, owns=[ConfigMap])(handler))
    return lines


def test_a_returned_dict_says_what_to_call(monkeypatch: pytest.MonkeyPatch) -> None:
    [line] = warnings_of(lambda *_: {"phase": "Up"}, monkeypatch)
    assert "test_mistakes.py:" in line and "call plan.status(...)" in line


def test_a_change_in_place_says_what_to_call(monkeypatch: pytest.MonkeyPatch) -> None:
    def change(pod: Pod, snapshot: Snapshot, plan: Plan) -> None:
        pod.status.phase = "Running"
        pod.metadata.labels["a"] = "b"

    status, metadata = warnings_of(change, monkeypatch)
    assert "call plan.status(...)" in status and "call plan.apply(...)" in metadata


def test_a_change_that_is_planned_and_a_read_are_no_mistakes(
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    def change(pod: Pod, snapshot: Snapshot, plan: Plan) -> None:
        assert not pod.spec.containers and not pod.metadata.labels
        pod.status.phase = "Running"
        plan.status(pod.status)

    assert warnings_of(change, monkeypatch) == []


def test_an_undeclared_kind_is_named_in_the_authors_syntax() -> None:
    lines: list[str] = []
    environment: Any = SimpleNamespace(log=lambda _, line: lines.append(line))
    kinds = CheckedKinds(Kinds(), {"owns": [], "reads": [Access(ConfigMap)]}, environment)

    kinds.used(ConfigMap, "reads")
    kinds.used(ConfigMap, "owns")
    kinds.used(Kind("v1", "Secret"), "reads")

    assert len(lines) == 2
    assert "test_mistakes.py:" in lines[0] and "add owns=[ConfigMap] to @controller" in lines[0]
    assert "add reads=[Kind('v1', 'Secret')]" in lines[1]
