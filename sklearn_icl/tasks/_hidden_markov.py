"""Labels that are emitted by one of a few hidden Markov models."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property

import numpy as np

from ._base import Drawn, draw_classes
from ._simulated import SimulatedTasks, family


@family
@dataclass(frozen=True)
class HiddenMarkovTasks(SimulatedTasks):
    """A hidden state moves by the task's transition matrix, and each state emits a label.

    The models are drawn once. The first state is uniform, the query comes one step after the last
    example, and the features are uniform noise. No fixed number of earlier labels tells the state,
    so a network needs a memory. The examples are not independent, so the paper's theorems do not
    cover this family.

    Parameters
    ----------
    n_classes : int, default=3
        The number of labels, K.
    n_states : int, default=4
        The number of hidden states.
    n_models : int, default=12
        The number of tasks.
    concentration : float, default=0.2
        The parameter of the symmetric Dirichlet prior of each state's moves and labels. Small
        values make a model nearly deterministic.
    seed : int, default=0
        Decides the models.

    Examples
    --------
    >>> from sklearn_icl.tasks import HiddenMarkovTasks
    >>> tasks = HiddenMarkovTasks()
    >>> X, y = tasks.sample(100, n_context=32, random_state=0)
    >>> tasks.bayes_proba(X).shape
    (100, 3)
    """

    n_features: int = 1
    n_classes: int = 3
    _: KW_ONLY
    n_states: int = 4
    n_models: int = 12
    concentration: float = 0.2
    seed: int = 0

    def draw_tasks(self, n_tasks: int, rng: np.random.Generator) -> np.ndarray:
        """Return (T, S, S + K): each state's distribution of the next state, and of its label."""
        return self._models[rng.integers(self.n_models, size=n_tasks)]

    def draw_examples(self, tasks: np.ndarray, n_examples: int, rng: np.random.Generator) -> Drawn:
        state, labels = rng.integers(self.n_states, size=len(tasks)), []
        for _ in range(n_examples):
            moves, emissions = np.hsplit(tasks[np.arange(len(tasks)), state], [self.n_states])
            labels.append(draw_classes(emissions, rng))
            state = draw_classes(moves, rng)
        return rng.random((len(tasks), n_examples, self.n_features)), np.column_stack(labels)

    def posterior_predictive(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Run the forward algorithm on pairs of a model and a state."""
        moves, emissions = np.dsplit(self._models, [self.n_states])
        n_pairs = self.n_models * self.n_states
        belief = np.full((len(labels), self.n_models, self.n_states), 1 / n_pairs)
        for label in labels.T:
            real = label >= 0
            seen = belief[real] * np.moveaxis(emissions, 2, 0)[label[real]]
            with np.errstate(invalid="ignore"):
                seen /= seen.sum((1, 2), keepdims=True)
            belief[real] = (seen.swapaxes(0, 1) @ moves).swapaxes(0, 1)
        return belief.reshape(-1, n_pairs) @ emissions.reshape(n_pairs, -1)

    @cached_property
    def _models(self) -> np.ndarray:
        rng, shape = np.random.default_rng(self.seed), (self.n_models, self.n_states)
        sizes = self.n_states, self.n_classes
        return np.dstack([rng.dirichlet(np.full(n, self.concentration), shape) for n in sizes])

    def _working_size(self, n_examples: int) -> int:
        return super()._working_size(n_examples) + 3 * self.n_models * self.n_states
