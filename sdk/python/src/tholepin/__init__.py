"""Kubernetes controllers as Tholepin plugins: a function from what it sees to what it wants.

The built-in kinds are in `tholepin.k8s`, and a fake snapshot for pytest is in `tholepin.testing`.
"""

from tholepin._admission import Webhook, WebhookDeclarations, mutating, validating
from tholepin._answers import AccessDecision, Token
from tholepin._controller import Controller, Declarations, SpecialVerb, controller
from tholepin._conversion import Conversion, conversion
from tholepin._declaration import Access
from tholepin._failure import Failure, Permanent, Transient
from tholepin._http import FetchError, Response
from tholepin._kind import Kind, Pattern, Ref, Resource, Singleton
from tholepin._metrics import Counter, Gauge, Histogram, Metric
from tholepin._model import Json, MicroTime, Model, field
from tholepin._plan import Plan
from tholepin._plugin import Crd, Plugin
from tholepin._reader import Reader, Selector
from tholepin._review import AdmissionRequest, Denial, Operation, User, Verdict
from tholepin._snapshot import FailedWrite, LastFailure, Snapshot, State

__all__ = [
    "Access",
    "AccessDecision",
    "AdmissionRequest",
    "Controller",
    "Conversion",
    "Counter",
    "Crd",
    "Declarations",
    "Denial",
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
    "Operation",
    "Pattern",
    "Permanent",
    "Plan",
    "Plugin",
    "Reader",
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
    "User",
    "Verdict",
    "Webhook",
    "WebhookDeclarations",
    "controller",
    "conversion",
    "field",
    "mutating",
    "validating",
]
