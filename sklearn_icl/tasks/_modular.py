"""Labels that are a weighted sum of digits, modulo the number of classes."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from .._core.arrays import one_hot
from ._base import Drawn
from ._pool import FinitePoolTasks
from ._simulated import SimulatedTasks, family

_MAX_TASKS = 2**16
_ROUNDING = 1e-5  # of a feature that was stored as float32


@family
@dataclass(frozen=True)
class ModularTasks(SimulatedTasks):
    """Each task picks a coefficient for every feature, and the label is their sum modulo K.

    The features are digits from 0 to K - 1, divided by K - 1. Nearby examples say nothing about
    each other, so the rule can only be learned across tasks.

    Parameters
    ----------
    n_features : int, default=2
        The number of digits, p. There are K to the power p tasks, which may be 65,536 at most.
    n_classes : int, default=5
        The modulus, K.
    flip : float, default=0.05
        The probability that a label is one of the wrong ones, between 0 and 0.5.

    Examples
    --------
    The digit 1 has the label 2, so the coefficient is likely to be 2, and 2 * 2 is 1 modulo 3:

    >>> from sklearn_icl.tasks import ModularTasks
    >>> tasks = ModularTasks(n_features=1, n_classes=3, flip=0.2)
    >>> tasks.bayes_proba([[0.5, 0, 0, 1, 1.0, 0, 0, 0]])
    array([[0.17, 0.66, 0.17]])
    """

    n_features: int = 2
    n_classes: int = 5
    _: KW_ONLY
    flip: float = 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
        p, k = self.n_features, self.n_classes
        if p * np.log2(k) > np.log2(_MAX_TASKS):
            raise ValueError(
                f"n_classes={k} and n_features={p} make more than {_MAX_TASKS:,} tasks. Lower one "
                "of them."
            )

    def draw_tasks(self, n_tasks: int, rng: np.random.Generator) -> np.ndarray:
        """Return (T, p): the coefficients."""
        return rng.integers(self.n_classes, size=(n_tasks, self.n_features))

    def draw_examples(self, tasks: np.ndarray, n_examples: int, rng: np.random.Generator) -> Drawn:
        k, shape = self.n_classes, (len(tasks), n_examples)
        digits = rng.integers(k, size=(*shape, self.n_features))
        errors = (rng.random(shape) < self.flip) * rng.integers(1, k, size=shape)
        return digits / (k - 1), ((digits * tasks[:, None]).sum(2) + errors) % k

    def log_joint(self, tasks: np.ndarray, features: np.ndarray) -> np.ndarray:
        k = self.n_classes
        digits = (features * (k - 1)).round()
        right = one_hot(digits @ tasks.T % k, k)
        log_proba = np.log((1 - self.flip) * right + self.flip / (k - 1) * (1 - right))
        log_proba[(np.abs(features - digits / (k - 1)) > _ROUNDING).any(1)] = -np.inf
        return log_proba

    def posterior_predictive(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        every_task = np.indices([self.n_classes] * self.n_features).reshape(self.n_features, -1).T
        return FinitePoolTasks(self, every_task).posterior_predictive(features, labels)

    def _impossible(self) -> str:
        return f"its features must be multiples of 1 / {self.n_classes - 1}."
