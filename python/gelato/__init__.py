"""Offline reinforcement learning with a geometric penalty, run like a build system.

`fit` goes from logs to a judged policy, and `Pipeline` runs a pipeline file. Both share their cache with the
`gelato` command.
"""

from importlib.metadata import version

from gelato import stage
from gelato.errors import Error, FailedError, InvalidError
from gelato.events import Event
from gelato.fitting import fit
from gelato.history import Runs
from gelato.model import Geodesics, Model, Prediction
from gelato.pipeline import Pipeline
from gelato.policy import save_policy
from gelato.result import Report, Result
from gelato.saved import SavedResult, load
from gelato.status import Stage, Status

__version__ = version("gelato-rl")
__all__ = [
    "Error",
    "Event",
    "FailedError",
    "Geodesics",
    "InvalidError",
    "Model",
    "Pipeline",
    "Prediction",
    "Report",
    "Result",
    "Runs",
    "SavedResult",
    "Stage",
    "Status",
    "fit",
    "load",
    "save_policy",
    "stage",
]
