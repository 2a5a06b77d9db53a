"""Labels that follow a Markov chain of the task's own."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from .._core.arrays import one_hot
from ._base import Drawn, draw_classes
from ._simulated import SimulatedTasks, family


@family
@dataclass(frozen=True)
class MarkovChainTasks(SimulatedTasks):
    """Each task draws a transition matrix, and a prompt's labels are a run of that chain.

    The first label is uniform, the query's follows the last example's, and the features are
    uniform noise. The examples are not independent, so the paper's theorems do not cover this
    family and :class:`FinitePoolTasks` cannot pool it.

    Parameters
    ----------
    n_classes : int, default=3
        The number of states, K.
    concentration : float, default=0.3
        The parameter of each row's symmetric Dirichlet prior. Small values make the chain nearly
        deterministic.

    Examples
    --------
    After class 0 came class 0 once, which is all that is known of what follows it:

    >>> from sklearn_icl.tasks import MarkovChainTasks
    >>> tasks = MarkovChainTasks(n_classes=2, concentration=0.5)
    >>> tasks.bayes_proba([[0.3, 1, 0, 0.9, 1, 0, 0.5, 0, 0]])
    array([[0.75, 0.25]])
    """

    n_features: int = 1
    n_classes: int = 3
    _: KW_ONLY
    concentration: float = 0.3

    def draw_tasks(self, n_tasks: int, rng: np.random.Generator) -> np.ndarray:
        """Return (T, K, K): the distribution of the next label, for each label."""
        return rng.dirichlet(np.full(self.n_classes, self.concentration), (n_tasks, self.n_classes))

    def draw_examples(self, tasks: np.ndarray, n_examples: int, rng: np.random.Generator) -> Drawn:
        labels = [rng.integers(self.n_classes, size=len(tasks))]
        for _ in range(n_examples - 1):
            labels.append(draw_classes(tasks[np.arange(len(tasks)), labels[-1]], rng))
        return rng.random((len(tasks), n_examples, self.n_features)), np.column_stack(labels)

    def posterior_predictive(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        padding_first = (labels >= 0).argsort(1, kind="stable")
        chain = np.take_along_axis(labels, padding_first, axis=1)
        followers = np.where(chain[:, :-1] == chain[:, -1:], chain[:, 1:], -1)
        counts = one_hot(followers, self.n_classes).sum(1) + self.concentration
        return counts / counts.sum(1, keepdims=True)
