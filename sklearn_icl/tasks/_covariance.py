"""Gaussian classes that share a covariance of the task's own."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from scipy.special import softmax

from .._core.arrays import one_hot
from ._base import Drawn
from ._simulated import SimulatedTasks, family


@family
@dataclass(frozen=True)
class CovarianceTasks(SimulatedTasks):
    """Each task draws a covariance for all its classes, and then a mean for each class.

    The prior is normal-inverse-Wishart with an identity scale. Which directions separate the
    classes depends on the task's correlations, so plain distances mislead. The features have heavy
    tails, and are mapped to [0, 1] by ``1 / 2 + arctan(x) / pi``.

    Parameters
    ----------
    n_classes : int, default=2
        The number of classes, K, which are equally likely.
    separation : float, default=0.7
        The standard deviation of the class means, in units of the task's noise.
    extra_freedom : int, default=1
        The Wishart distribution has p plus this many degrees of freedom. The fewer there are, the
        more the covariances differ between tasks.

    Examples
    --------
    >>> from sklearn_icl.tasks import CovarianceTasks
    >>> tasks = CovarianceTasks(n_features=3, n_classes=2)
    >>> X, y = tasks.sample(100, n_context=20, random_state=0)
    >>> X.shape, tasks.bayes_proba(X).shape
    ((100, 105), (100, 2))
    """

    n_features: int = 3
    n_classes: int = 2
    _: KW_ONLY
    separation: float = 0.7
    extra_freedom: int = 1

    def draw_tasks(self, n_tasks: int, rng: np.random.Generator) -> np.ndarray:
        """Return (T, p + K, p): the matrix that whitens a row of features, then the white means."""
        p = self.n_features
        vectors = rng.standard_normal((n_tasks, p + self.extra_freedom, p))
        whitening = np.linalg.cholesky(vectors.swapaxes(1, 2) @ vectors)
        means = rng.normal(0, self.separation, (n_tasks, self.n_classes, p))
        return np.concatenate([whitening, means], axis=1)

    def draw_examples(self, tasks: np.ndarray, n_examples: int, rng: np.random.Generator) -> Drawn:
        whitening, means = np.split(tasks, [self.n_features], axis=1)
        labels = rng.integers(self.n_classes, size=(len(tasks), n_examples))
        white = rng.normal(means[np.arange(len(tasks))[:, None], labels])
        return 0.5 + np.arctan(white @ np.linalg.inv(whitening)) / np.pi, labels

    def posterior_predictive(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Each class predicts a multivariate Student's t."""
        points, members = _unsquash(features), one_hot(labels, self.n_classes)
        examples = points[:, :-1] * members.sum(2, keepdims=True)
        counts = members.sum(1) + self.separation**-2
        means = members.swapaxes(1, 2) @ examples / counts[..., None]
        residuals = examples - members @ means
        scatter = residuals.swapaxes(1, 2) @ residuals + np.eye(self.n_features)
        scatter += means.swapaxes(1, 2) @ means / self.separation**2
        offsets = (points[:, -1:] - means).swapaxes(1, 2)  # (T, p, K)
        distances = (offsets * np.linalg.solve(scatter, offsets)).sum(1)
        inflation = 1 + 1 / counts
        freedom = self.n_features + self.extra_freedom + members.sum((1, 2))[:, None]
        log_density = -(freedom + 1) / 2 * np.log1p(distances / inflation)
        return softmax(log_density - self.n_features / 2 * np.log(inflation), axis=1)

    def log_joint(self, tasks: np.ndarray, features: np.ndarray) -> np.ndarray:
        whitening, means = np.split(tasks, [self.n_features], axis=1)
        white = (_unsquash(features) @ whitening).swapaxes(0, 1)  # (n, S, p)
        log_volume = np.linalg.slogdet(whitening)[1][:, None]
        return log_volume - ((white[:, :, None] - means) ** 2).sum(3) / 2

    def _working_size(self, n_examples: int) -> int:
        return 4 * super()._working_size(n_examples)


def _unsquash(features: np.ndarray) -> np.ndarray:
    """0 and 1 arise from rounding, and stay small enough to square."""
    return np.tan(np.pi * (features.clip(1e-7, 1 - 1e-7) - 0.5))
