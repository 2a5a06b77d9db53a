"""Gaussian classes that differ only in the features which the task picks."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from scipy.special import ndtr, softmax

from .._core.arrays import one_hot
from .._core.parameters import check_number
from ._base import Drawn, unsquash
from ._simulated import SimulatedTasks, family


@family
@dataclass(frozen=True)
class RelevantFeatureTasks(SimulatedTasks):
    """Each task decides, feature by feature, whether it tells the classes apart or is pure noise.

    A relevant feature is its class's mean plus a little noise. Over all tasks, both kinds are
    standard normal, so only the labels in a context reveal which is which. Each feature is then
    mapped to [0, 1] by the normal distribution function.

    Parameters
    ----------
    n_classes : int, default=3
        The number of classes, K, which are equally likely.
    share : float, default=0.25
        The probability that a feature is relevant.
    noise : float, default=0.4
        The standard deviation of a relevant feature within a class, between 0 and 1.

    Examples
    --------
    >>> from sklearn_icl.tasks import RelevantFeatureTasks
    >>> tasks = RelevantFeatureTasks(n_features=8, n_classes=3)
    >>> X, y = tasks.sample(100, n_context=16, random_state=0)
    >>> X.shape, tasks.bayes_proba(X).shape
    ((100, 187), (100, 3))
    """

    n_features: int = 8
    n_classes: int = 3
    _: KW_ONLY
    share: float = 0.25
    noise: float = 0.4

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("share", self.share, 0, 1)
        check_number("noise", self.noise, 0, 1)

    def draw_tasks(self, n_tasks: int, rng: np.random.Generator) -> np.ndarray:
        """Return (T, K + 1, p): the classes' means, then each feature's deviation around them."""
        relevant = rng.random((n_tasks, 1, self.n_features)) < self.share
        shape = (n_tasks, self.n_classes, self.n_features)
        means = rng.normal(0, np.sqrt(1 - self.noise**2), shape) * relevant
        return np.concatenate([means, np.where(relevant, self.noise, 1.0)], axis=1)

    def draw_examples(self, tasks: np.ndarray, n_examples: int, rng: np.random.Generator) -> Drawn:
        labels = rng.integers(self.n_classes, size=(len(tasks), n_examples))
        means = tasks[np.arange(len(tasks))[:, None], labels]
        return ndtr(rng.normal(means, tasks[:, -1:])), labels

    def posterior_predictive(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        points, members = unsquash(features), one_hot(labels, self.n_classes).swapaxes(1, 2)
        examples, query = points[:, :-1], points[:, -1:]
        counts, sums, squares = members.sum(2)[..., None], members @ examples, members @ examples**2
        before = self._log_ratio(counts, sums, squares)  # (T, K, p)
        with_query = self._log_ratio(counts + 1, sums + query, squares + query**2)
        log_ratio = before.sum(1, keepdims=True) - before + with_query
        either = np.logaddexp(np.log(self.share) + log_ratio, np.log1p(-self.share))
        return softmax(either.sum(2), axis=1)

    def log_joint(self, tasks: np.ndarray, features: np.ndarray) -> np.ndarray:
        means, deviations = tasks[:, :-1], tasks[:, -1:]
        errors = (unsquash(features)[:, None, None] - means) / deviations
        return -(errors**2 / 2 + np.log(deviations)).sum(3)

    def _log_ratio(self, counts: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """How much likelier one class's values of a feature are if it is relevant."""
        variance = self.noise**2
        prior_count = variance / (1 - variance)
        scatter = squares - sums**2 / (counts + prior_count)
        volume = counts * np.log(variance) + np.log1p(counts / prior_count)
        return (squares - scatter / variance - volume) / 2
