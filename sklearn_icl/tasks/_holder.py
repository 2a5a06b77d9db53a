"""Class probabilities of known smoothness, defined directly on the prompt."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from scipy.special import softmax

from .._core.arrays import one_hot
from .._core.parameters import check_number
from ..prompts._examples import real_examples
from ._base import Drawn, draw_classes
from ._simulated import SimulatedTasks, family

_N_OCTAVES, _N_WAVES = 20, 2


@family
@dataclass(frozen=True)
class HolderTasks(SimulatedTasks):
    """A p0 with Hölder smoothness `beta` and small-value exponent `alpha`, as the theorems assume.

    Each class's logit is its share of the context's labels plus a lacunary series
    ``sum_j 2^(-j beta) cos(2^j pi w_j . z + phase_j)`` in z, the p(N + 1) features of the prompt,
    with fixed random directions w_j. Its 20 octaves are rough down to a scale of 1e-6. At a whole
    number `beta` the series is in the Zygmund class: Hölder for every smaller exponent, and for
    `beta` itself up to a logarithm.

    Class 0's odds are multiplied by 2u, where u, the query's first feature, has
    ``P(u <= t) = t^alpha``. That sets the small-value exponent without touching the smoothness.
    All other features, and the context's labels, are uniform. The examples are not exchangeable.

    Parameters
    ----------
    alpha : float, default=1.0
        The small-value exponent. With 0, ``P(u <= t)`` falls only like ``1 / log(1 / t)``.
    amplitude : float, default=1.0
        The size of the series' first term.
    seed : int, default=0
        Decides the directions and phases, and so which function p0 is.

    Examples
    --------
    >>> from sklearn_icl.tasks import HolderTasks
    >>> X, y = HolderTasks(beta=0.5).sample(100, n_context=1, random_state=0)
    >>> X.shape
    (100, 6)
    """

    n_features: int = 1
    n_classes: int = 2
    _: KW_ONLY
    beta: float = 1.5
    alpha: float = 1.0
    amplitude: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("alpha", self.alpha, 0, ends="[)")

    def draw_tasks(self, n_tasks: int, rng: np.random.Generator) -> np.ndarray:
        """There is no hidden task: p0 is a function of the prompt."""
        return np.empty((n_tasks, 0))

    def draw_examples(self, tasks: np.ndarray, n_examples: int, rng: np.random.Generator) -> Drawn:
        features = rng.random((len(tasks), n_examples, self.n_features))
        uniform = 1 - features[:, -1, 0]
        features[:, -1, 0] = uniform ** (1 / self.alpha) if self.alpha else np.exp(1 - 1 / uniform)
        labels = rng.integers(self.n_classes, size=features.shape[:2])
        labels[:, -1] = draw_classes(self.posterior_predictive(features, labels[:, :-1]), rng)
        return features, labels

    def posterior_predictive(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        n_prompts, length, p = features.shape
        # Examples are counted back from the query, past any padding, whose features are zero.
        real = real_examples(labels >= 0)[:, ::-1]
        order = (~real).argsort(1, kind="stable")
        z = features[:, ::-1][np.arange(n_prompts)[:, None], order].reshape(n_prompts, -1)

        rng, shape = np.random.default_rng(self.seed), (self.n_classes, _N_WAVES, _N_OCTAVES)
        phases = rng.uniform(0, 2 * np.pi, shape)
        directions = rng.standard_normal((length * p, *shape))
        norms = np.sqrt((directions**2).cumsum(0))[real.sum(1) * p - 1]
        octaves = 2.0 ** np.arange(_N_OCTAVES)
        waves = np.cos(np.pi * octaves * np.tensordot(z, directions, 1) / norms + phases)

        logits = self.amplitude * waves.mean(2) @ octaves**-self.beta
        logits += one_hot(labels, self.n_classes).sum(1) / (real.sum(1, keepdims=True) - 1).clip(1)
        with np.errstate(divide="ignore"):
            logits[:, 0] += np.log(2 * features[:, -1, 0])
        return softmax(logits, axis=1)

    def _working_size(self, n_examples: int) -> int:
        return super()._working_size(n_examples) + self.n_classes * _N_WAVES * _N_OCTAVES
