"""Runs a controller or a webhook natively, with no cluster and no sandbox.

    plan = FakeSnapshot(app, children=[deployment]).run(reconcile)
    assert plan.conditions["Ready"]["status"] == "True"
    assert admit(validate, app).allowed

A failure or an exception is raised as it is, for `pytest.raises`.
"""

from tholepin.testing._admission import Admitted, admit
from tholepin.testing._recorded import RecordedPlan
from tholepin.testing._snapshot import FakeSnapshot, Request, manifest

__all__ = ["Admitted", "FakeSnapshot", "RecordedPlan", "Request", "admit", "manifest"]
