"""Experiments that measure exact risks, each with a Display.

Every function returns a plain table: a dict of equally long arrays, which ``pandas.DataFrame`` and
``polars.DataFrame`` accept.
"""

from ._ahead import ForecastDisplay
from ._curve_displays import ContextLengthDisplay, PoolSizeDisplay, TaskScalingDisplay
from ._curves import risk_vs_context, risk_vs_pool_size, risk_vs_tasks
from ._decomposition import ErrorDecompositionDisplay, error_decomposition
from ._group_history import GroupHistoryDisplay
from ._known_rows import KnownRowsDisplay, crps_vs_known_rows, log_loss_vs_known_rows
from ._per_prompt import PerPromptClassifier
from ._probability_map import ProbabilityMapDisplay, probability_map
from ._reliability import ReliabilityDisplay, reliability
from ._slopes import fit_slopes, worst_case
from ._steps import TrainingCurveDisplay, risk_vs_steps
from ._transfer import TransferDisplay, transfer_risk

__all__ = [
    "ContextLengthDisplay",
    "ErrorDecompositionDisplay",
    "ForecastDisplay",
    "GroupHistoryDisplay",
    "KnownRowsDisplay",
    "PerPromptClassifier",
    "PoolSizeDisplay",
    "ProbabilityMapDisplay",
    "ReliabilityDisplay",
    "TaskScalingDisplay",
    "TrainingCurveDisplay",
    "TransferDisplay",
    "crps_vs_known_rows",
    "error_decomposition",
    "fit_slopes",
    "log_loss_vs_known_rows",
    "probability_map",
    "reliability",
    "risk_vs_context",
    "risk_vs_pool_size",
    "risk_vs_steps",
    "risk_vs_tasks",
    "transfer_risk",
    "worst_case",
]
