"""Labels from one of many random neural networks, as in prior-fitted networks."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_softmax, softmax

from ._base import Drawn, draw_classes
from ._pool import FinitePoolTasks
from ._simulated import SimulatedTasks, family


@family
@dataclass(frozen=True)
class RandomNetworkTasks(SimulatedTasks):
    """A task's logits are the output of a random network with one layer of tanh units.

    The features are uniform on [0, 1]. The networks are drawn once, with normal weights, and
    the oracle goes through all of them.

    Parameters
    ----------
    n_units : int, default=8
        The number of hidden units.
    n_networks : int, default=2048
        The number of tasks.
    steepness : float, default=2
        The standard deviation of a unit's input. The larger it is, the less linear is a task.
    strength : float, default=3
        The standard deviation of a logit if every unit is saturated.
    seed : int, default=0
        Decides the networks.

    Examples
    --------
    >>> from sklearn_icl.tasks import RandomNetworkTasks
    >>> tasks = RandomNetworkTasks(n_networks=64)
    >>> X, y = tasks.sample(100, n_context=24, random_state=0)
    >>> tasks.bayes_proba(X).shape
    (100, 2)
    """

    n_features: int = 3
    n_classes: int = 2
    _: KW_ONLY
    n_units: int = 8
    n_networks: int = 2048
    steepness: float = 2.0
    strength: float = 3.0
    seed: int = 0

    def draw_tasks(self, n_tasks: int, rng: np.random.Generator) -> np.ndarray:
        """Return (T, n_units, p + 1 + K): a unit's weights of x - 1/2, its bias and its outputs."""
        return self._networks[rng.integers(self.n_networks, size=n_tasks)]

    def draw_examples(self, tasks: np.ndarray, n_examples: int, rng: np.random.Generator) -> Drawn:
        features = rng.random((len(tasks), n_examples, self.n_features))
        return features, draw_classes(softmax(self._logits(tasks, features), axis=2), rng)

    def log_joint(self, tasks: np.ndarray, features: np.ndarray) -> np.ndarray:
        return log_softmax(self._logits(tasks, features), axis=2).swapaxes(0, 1)

    def posterior_predictive(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return FinitePoolTasks(self, self._networks).posterior_predictive(features, labels)

    @cached_property
    def _networks(self) -> np.ndarray:
        p = self.n_features
        weight = self.steepness * np.sqrt(12 / p)  # a feature's variance is 1 / 12
        output = self.strength / np.sqrt(self.n_units)
        scales = np.repeat([weight, self.steepness / 2, output], [p, 1, self.n_classes])
        shape = (self.n_networks, self.n_units, len(scales))
        return scales * np.random.default_rng(self.seed).normal(size=shape)

    def _logits(self, tasks: np.ndarray, features: np.ndarray) -> np.ndarray:
        p = self.n_features
        weights, biases, outputs = tasks[..., :p], tasks[:, None, :, p], tasks[..., p + 1 :]
        return np.tanh((features - 0.5) @ weights.swapaxes(1, 2) + biases) @ outputs
