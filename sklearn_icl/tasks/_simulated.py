"""What the made-up families share: their usual parameters, each checked and described once."""

from dataclasses import fields
from functools import partial
from typing import Any

from .._core.docstrings import documented
from .._core.parameters import Check, check_integer, check_number, checked_parameters
from ._base import TaskFamily

_PARAMETERS = """
n_features : int
    The number of features, p.
n_classes : int
    The number of classes, K.
beta : float
    The smoothness.
flip : float
    The probability that a label breaks the rule, between 0 and 0.5.
"""
family = documented(_PARAMETERS, "TaskFamily, FinitePoolTasks, EpisodeTasks", "liu", "bayes")

_POSITIVE = "amplitude beta concentration noise separation steepness strength"
_COUNTS = """burstiness extra_freedom n_bins n_clusters n_features n_models n_networks n_relevant
n_rules n_states n_units"""
_CHECKS: dict[str, Check] = {
    **dict.fromkeys(_POSITIVE.split(), partial(check_number, low=0)),
    **dict.fromkeys(_COUNTS.split(), partial(check_integer, minimum=1)),
    "n_classes": partial(check_integer, minimum=2),
    "seed": partial(check_integer, minimum=0),
    "flip": partial(check_number, low=0, high=0.5),
}


class SimulatedTasks(TaskFamily):
    """A dataclass, whose `__post_init__` adds the checks that the table above lacks."""

    def __post_init__(self: Any) -> None:
        names = [each.name for each in fields(self) if each.name in _CHECKS]
        checked_parameters(self, {name: _CHECKS[name] for name in names})
