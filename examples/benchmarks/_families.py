"""The task families that the benchmarks of generality use, each with its context length."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit

from sklearn_icl.tasks import (
    CovarianceTasks,
    DirichletHistogramTasks,
    FinitePoolTasks,
    GaussianMixtureTasks,
    HiddenMarkovTasks,
    MarkovChainTasks,
    ModularTasks,
    ParityTasks,
    RandomNetworkTasks,
    RelevantFeatureTasks,
    TaskFamily,
    ThresholdTasks,
)


@dataclass(frozen=True)
class SparseLogisticTasks(TaskFamily):
    """Logistic regression on two features that the task picks."""

    n_features, n_classes = 8, 2

    def draw_tasks(self, n_tasks, rng):
        pairs = np.array([*itertools.combinations(range(8), 2)])
        chosen = np.eye(8)[pairs[rng.integers(len(pairs), size=n_tasks)]].sum(1)
        return chosen * rng.normal(0, 12, (n_tasks, 8))

    def draw_examples(self, tasks, n_examples, rng):
        features = rng.random((len(tasks), n_examples, 8))
        logits = np.einsum("tnp,tp->tn", features - 0.5, tasks)
        return features, (rng.random(logits.shape) < expit(logits)).astype(int)

    def log_joint(self, tasks, features):
        logits = (features - 0.5) @ tasks.T
        return log_expit(np.stack([-logits, logits], axis=2))


FAMILIES = {
    "Gaussian": (GaussianMixtureTasks(), 12),
    "histogram": (DirichletHistogramTasks(), 16),
    "relevant features": (RelevantFeatureTasks(), 16),
    "covariance": (CovarianceTasks(), 20),
    "threshold": (ThresholdTasks(), 16),
    "exclusive or": (ParityTasks(), 16),
    "sparse logistic": (FinitePoolTasks(SparseLogisticTasks(), 2048), 20),
    "Markov chain": (MarkovChainTasks(), 24),
    "modular": (ModularTasks(), 8),
    "random networks": (RandomNetworkTasks(), 24),
    "hidden Markov": (HiddenMarkovTasks(), 32),
}
