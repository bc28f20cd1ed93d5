"""Kubernetes controllers as Tholepin plugins: a function from what it sees to what it wants.

The built-in kinds are in `tholepin.k8s`, and a fake snapshot for pytest is in `tholepin.testing`.
"""

from tholepin._controller import Access, Controller, Declarations, controller
from tholepin._failure import Failure, Permanent, Transient
from tholepin._http import FetchError, Response
from tholepin._kind import Kind, Ref, Resource
from tholepin._model import Json, MicroTime, Model, field
from tholepin._plan import Plan
from tholepin._plugin import Crd, Plugin
from tholepin._snapshot import LastFailure, Selector, Snapshot, State

__all__ = [
    "Access",
    "Controller",
    "Crd",
    "Declarations",
    "Failure",
    "FetchError",
    "Json",
    "Kind",
    "LastFailure",
    "MicroTime",
    "Model",
    "Permanent",
    "Plan",
    "Plugin",
    "Ref",
    "Resource",
    "Response",
    "Selector",
    "Snapshot",
    "State",
    "Transient",
    "controller",
    "field",
]
