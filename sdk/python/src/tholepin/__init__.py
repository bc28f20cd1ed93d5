"""Kubernetes controllers as Tholepin plugins: a function from what it sees to what it wants.

The built-in kinds are in `tholepin.k8s`, and a fake snapshot for pytest is in `tholepin.testing`.
"""

from tholepin._answers import AccessDecision, Token
from tholepin._controller import Access, Controller, Declarations, SpecialVerb, controller
from tholepin._failure import Failure, Permanent, Transient
from tholepin._http import FetchError, Response
from tholepin._kind import Kind, Pattern, Ref, Resource, Singleton
from tholepin._metrics import Counter, Gauge, Histogram, Metric
from tholepin._model import Json, MicroTime, Model, field
from tholepin._plan import Plan
from tholepin._plugin import Crd, Plugin
from tholepin._snapshot import FailedWrite, LastFailure, Selector, Snapshot, State

__all__ = [
    "Access",
    "AccessDecision",
    "Controller",
    "Counter",
    "Crd",
    "Declarations",
    "FailedWrite",
    "Failure",
    "FetchError",
    "Gauge",
    "Histogram",
    "Json",
    "Kind",
    "LastFailure",
    "Metric",
    "MicroTime",
    "Model",
    "Pattern",
    "Permanent",
    "Plan",
    "Plugin",
    "Ref",
    "Resource",
    "Response",
    "Selector",
    "Singleton",
    "Snapshot",
    "SpecialVerb",
    "State",
    "Token",
    "Transient",
    "controller",
    "field",
]
