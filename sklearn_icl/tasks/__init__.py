"""Task families whose Bayes probabilities are known exactly."""

from ._base import TaskFamily
from ._bursty import BurstyClusterTasks
from ._gaussian import GaussianMixtureTasks
from ._histogram import DirichletHistogramTasks
from ._holder import HolderTasks
from ._pool import FinitePoolTasks

__all__ = [
    "BurstyClusterTasks",
    "DirichletHistogramTasks",
    "FinitePoolTasks",
    "GaussianMixtureTasks",
    "HolderTasks",
    "TaskFamily",
]
