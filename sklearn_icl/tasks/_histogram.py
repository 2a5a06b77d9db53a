"""Piecewise-constant label distributions with a Dirichlet prior."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from .._core.arrays import one_hot
from ._base import Drawn, draw_classes
from ._simulated import SimulatedTasks, family

_MAX_CELLS = 2**16


@family
@dataclass(frozen=True)
class DirichletHistogramTasks(SimulatedTasks):
    """Features are uniform, and each task draws a label distribution for every cell of a grid.

    The Bayes probabilities jump at the cells' edges, so the paper's theorems do not cover them.

    Parameters
    ----------
    n_bins : int, default=2
        Cells along each feature; the grid may have 65,536 cells in all.
    concentration : float, default=0.5
        The symmetric Dirichlet's parameter. Small values make each cell nearly pure.

    Examples
    --------
    >>> from sklearn_icl.tasks import DirichletHistogramTasks
    >>> tasks = DirichletHistogramTasks(n_features=1, n_classes=2, concentration=1)
    >>> tasks.bayes_proba([[0.1, 1, 0, 0.2, 1, 0, 0.3, 0, 0]])
    array([[0.75, 0.25]])
    """

    n_features: int = 2
    n_classes: int = 3
    _: KW_ONLY
    n_bins: int = 2
    concentration: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        p = int(self.n_features)
        if int(self.n_bins) ** p > _MAX_CELLS:
            raise ValueError(
                f"n_bins={self.n_bins} in n_features={p} makes more than {_MAX_CELLS:,} cells. "
                "Lower one of them."
            )

    def draw_tasks(self, n_tasks: int, rng: np.random.Generator) -> np.ndarray:
        """Return (T, cells, K): the label distribution of each cell."""
        shape = (n_tasks, self.n_bins**self.n_features)
        return rng.dirichlet(np.full(self.n_classes, self.concentration), shape)

    def draw_examples(self, tasks: np.ndarray, n_examples: int, rng: np.random.Generator) -> Drawn:
        features = rng.random((len(tasks), n_examples, self.n_features))
        proba = tasks[np.arange(len(tasks))[:, None], self._cells(features)]
        return features, draw_classes(proba, rng)

    def posterior_predictive(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        cells = self._cells(features)
        neighbours = np.where(cells[:, :-1] == cells[:, -1:], labels, -1)
        counts = one_hot(neighbours, self.n_classes).sum(1) + self.concentration
        return counts / counts.sum(1, keepdims=True)

    def log_joint(self, tasks: np.ndarray, features: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(tasks).swapaxes(0, 1)[self._cells(features)]

    def _cells(self, features: np.ndarray) -> np.ndarray:
        bins = np.minimum((features * self.n_bins).astype(np.int64), self.n_bins - 1)
        return bins @ self.n_bins ** np.arange(self.n_features)
