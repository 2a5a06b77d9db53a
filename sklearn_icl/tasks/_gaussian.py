"""Gaussian mixtures with a conjugate prior on the class means."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
from scipy.special import ndtr, softmax

from .._core.arrays import one_hot
from .._core.parameters import check_integer, check_number
from ._base import Drawn, draw_classes, unsquash
from ._simulated import SimulatedTasks, family


@family
@dataclass(frozen=True)
class GaussianMixtureTasks(SimulatedTasks):
    """Each task draws a mean for every class; examples are that mean plus unit Gaussian noise.

    Each feature is then mapped to [0, 1] by its own distribution function, which loses nothing.

    Parameters
    ----------
    separation : float, default=1.0
        The standard deviation of the class means in each informative direction.
    class_prior : sequence of K floats, default=None
        The probability of each class; equal by default.
    prior_concentration : float, default=None
        Give each task a class prior of its own, drawn from
        ``Dirichlet(prior_concentration * K * class_prior)``.
    n_informative : int, default=None
        Confine the means to a subspace of this dimension, the same for all tasks and oblique to
        the features. Every other direction is pure noise.

    Examples
    --------
    >>> from sklearn_icl.tasks import GaussianMixtureTasks
    >>> tasks = GaussianMixtureTasks(n_features=4, n_classes=3)
    >>> X, y = tasks.sample(100, n_context=12, random_state=0)
    >>> X.shape, tasks.bayes_proba(X).shape
    ((100, 91), (100, 3))
    """

    n_features: int = 4
    n_classes: int = 3
    _: KW_ONLY
    separation: float = 1.0
    class_prior: Sequence[float] | None = None
    prior_concentration: float | None = None
    n_informative: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.prior_concentration is not None:
            check_number("prior_concentration", self.prior_concentration, 0)
        if self.n_informative is not None:
            check_integer("n_informative", self.n_informative, 1)
            check_number("n_informative", self.n_informative, 1, self.n_features, "[]")
        prior = self._prior()
        if prior.shape != (self.n_classes,) or not (prior > 0).all() or abs(prior.sum() - 1) > 1e-6:
            raise ValueError(
                f"class_prior must be {self.n_classes} positive probabilities that sum to 1; got "
                f"{self.class_prior!r}."
            )
        if self.class_prior is not None:
            object.__setattr__(self, "class_prior", tuple(prior.tolist()))

    def draw_tasks(self, n_tasks: int, rng: np.random.Generator) -> np.ndarray:
        """Return (T, K, r + 1): each class's mean in the r informative directions, its prior."""
        rank = self.n_informative or self.n_features
        tasks = self.separation * rng.standard_normal((n_tasks, self.n_classes, rank + 1))
        tasks[..., -1] = self._prior()
        if self.prior_concentration is not None:
            tasks[..., -1] = rng.dirichlet(self._pseudo_counts(), n_tasks)
        return tasks

    def draw_examples(self, tasks: np.ndarray, n_examples: int, rng: np.random.Generator) -> Drawn:
        labels = draw_classes(np.repeat(tasks[:, None, :, -1], n_examples, axis=1), rng)
        basis, spread = self._geometry()
        points = (tasks[..., :-1] @ basis.T)[np.arange(len(tasks))[:, None], labels]
        points += rng.standard_normal(points.shape)
        return ndtr(points / spread), labels

    def posterior_predictive(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        points, members = self._signal(features), one_hot(labels, self.n_classes)
        counts = members.sum(1)
        precision = counts + self.separation**-2  # of each class's mean, given the context
        means = members.swapaxes(1, 2) @ points[:, :-1] / precision[..., None]
        variance = 1 + 1 / precision
        distance = ((points[:, -1:] - means) ** 2).sum(2)
        log_density = -distance / (2 * variance) - points.shape[2] / 2 * np.log(variance)
        prior = self._pseudo_counts() + counts if self.prior_concentration else self._prior()
        return softmax(log_density + np.log(prior), axis=1)

    def log_joint(self, tasks: np.ndarray, features: np.ndarray) -> np.ndarray:
        means = tasks[..., :-1]
        with np.errstate(divide="ignore"):
            offset = np.log(tasks[..., -1]) - (means**2).sum(2) / 2
        return np.tensordot(self._signal(features), means, axes=(1, 2)) + offset

    def _prior(self) -> np.ndarray:
        if self.class_prior is None:
            return np.full(self.n_classes, 1 / self.n_classes)
        return np.asarray(self.class_prior, dtype=np.float64)

    def _pseudo_counts(self) -> np.ndarray:
        return (self.prior_concentration or 0) * self.n_classes * self._prior()

    def _geometry(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the informative directions (p, r) and each feature's standard deviation."""
        p, rank = self.n_features, self.n_informative or self.n_features
        basis = np.eye(p)
        if rank < p:  # cosine waves: orthonormal, and spread over all features
            waves = np.cos(np.pi / p * np.outer(np.arange(p) + 0.5, np.arange(1, rank + 1)))
            basis = waves * np.sqrt(2 / p)
        return basis, np.sqrt(1 + self.separation**2 * (basis**2).sum(1))

    def _signal(self, features: np.ndarray) -> np.ndarray:
        basis, spread = self._geometry()
        return (unsquash(features) * spread) @ basis
