"""Task families: made-up ones with exact Bayes probabilities, and episodes of real data."""

from ._base import TaskFamily
from ._bursty import BurstyClusterTasks
from ._covariance import CovarianceTasks
from ._embeddings import EmbeddingTasks
from ._episodes import EpisodeTasks
from ._gaussian import GaussianMixtureTasks
from ._hidden_markov import HiddenMarkovTasks
from ._histogram import DirichletHistogramTasks
from ._holder import HolderTasks
from ._holder_mixture import HolderMixtureTasks
from ._markov import MarkovChainTasks
from ._modular import ModularTasks
from ._networks import RandomNetworkTasks
from ._pool import FinitePoolTasks
from ._relevance import RelevantFeatureTasks
from ._rules import ParityTasks, ThresholdTasks

__all__ = [
    "BurstyClusterTasks",
    "CovarianceTasks",
    "DirichletHistogramTasks",
    "EmbeddingTasks",
    "EpisodeTasks",
    "FinitePoolTasks",
    "GaussianMixtureTasks",
    "HiddenMarkovTasks",
    "HolderMixtureTasks",
    "HolderTasks",
    "MarkovChainTasks",
    "ModularTasks",
    "ParityTasks",
    "RandomNetworkTasks",
    "RelevantFeatureTasks",
    "TaskFamily",
    "ThresholdTasks",
]
