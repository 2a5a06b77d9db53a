"""Hidden tasks of known smoothness, which is the setting of the paper's theorems."""

import math
from dataclasses import KW_ONLY, dataclass

import numpy as np
from scipy.special import log_softmax, softmax

from .._core.parameters import check_integer, check_number, check_option
from ._base import Drawn, draw_classes
from ._pool import FinitePoolTasks
from ._simulated import SimulatedTasks, family

_N_OCTAVES, _N_TURNS = 16, 2
_MAX_DIMENSION = 6  # beyond it, a bump is nearly zero in nearly all of its cell


@family
@dataclass(frozen=True)
class HolderMixtureTasks(SimulatedTasks):
    """Each task is one of a few hidden rules of smoothness `beta`, which the context reveals.

    A prompt's examples and its query are drawn independently from one task, as section 3.1 of the
    paper requires. p0 is then a smooth function of the rules' probabilities, and so has their
    smoothness. It stays away from zero, so the small-value bound holds with alpha = 1.

    A rule's logits are sums over 16 octaves. Octave j cuts space into cells of side ``2^-j`` and
    puts a bump of height ``2^(-j beta)`` in each, with a random sign. Such functions are rough at
    every scale and place, like those from which minimax lower bounds are built. At a whole number
    `beta`, the smoothness holds up to a logarithm.

    Parameters
    ----------
    intrinsic_dimension : int, default=None
        Put the features on a curved surface of this dimension, oblique to the axes, and let the
        rules depend on the position on it. By default the features fill [0, 1]^p. The rules can
        have at most 6 dimensions.
    coiled : bool, default=False
        By default the surface is a graph, so one linear map recovers the position on it. Coiled,
        each of its dimensions is a spiral of two turns, and none does. This takes two features for
        each `intrinsic_dimension`. A single spiral spans at most four directions, whatever p is.
    n_rules : int, default=4
        The number of hidden rules, which are equally likely.
    amplitude : float, default=1.5
        The root mean square of the first octave.
    seed : int, default=0
        Decides the rules and the surface, and so which function p0 is.

    Examples
    --------
    >>> from sklearn_icl.tasks import HolderMixtureTasks
    >>> tasks = HolderMixtureTasks(n_features=5, intrinsic_dimension=1, beta=0.75)
    >>> X, y = tasks.sample(100, n_context=2, random_state=0)
    >>> X.shape, tasks.bayes_proba(X).shape
    ((100, 21), (100, 2))
    """

    n_features: int = 1
    n_classes: int = 2
    _: KW_ONLY
    beta: float = 1.5
    intrinsic_dimension: int | None = None
    coiled: bool = False
    n_rules: int = 4
    amplitude: float = 1.5
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.intrinsic_dimension is not None:
            check_integer("intrinsic_dimension", self.intrinsic_dimension, 1)
            check_number("intrinsic_dimension", self.intrinsic_dimension, 1, self.n_features, "[]")
        check_option("coiled", self.coiled, (True, False))
        if self.coiled and 2 * self._dimension > self.n_features:
            raise ValueError(
                "A coiled surface needs an intrinsic_dimension of at most n_features / 2."
            )
        if self._dimension > _MAX_DIMENSION:
            raise ValueError(
                f"The rules would have {self._dimension} dimensions; the limit is "
                f"{_MAX_DIMENSION}. Lower n_features, or set intrinsic_dimension."
            )

    @property
    def _dimension(self) -> int:
        return self.intrinsic_dimension or self.n_features

    def draw_tasks(self, n_tasks: int, rng: np.random.Generator) -> np.ndarray:
        """Return the number of each task's rule."""
        return rng.integers(self.n_rules, size=n_tasks)

    def draw_examples(self, tasks: np.ndarray, n_examples: int, rng: np.random.Generator) -> Drawn:
        positions = rng.random((len(tasks), n_examples, self._dimension))
        proba = softmax(self._logits(tasks[:, None], positions), axis=2)
        return self._features(positions), draw_classes(proba, rng)

    def log_joint(self, tasks: np.ndarray, features: np.ndarray) -> np.ndarray:
        return log_softmax(self._logits(tasks[None], self._positions(features)[:, None]), axis=2)

    def posterior_predictive(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return FinitePoolTasks(self, np.arange(self.n_rules)).posterior_predictive(features, labels)

    def _logits(self, rules: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Map rules (...) and positions (..., r), which broadcast, to (..., K)."""
        rng = np.random.default_rng([self.seed, 0])
        shape = (_N_OCTAVES, self.n_rules, self.n_classes)
        offsets, keys = rng.random((*shape, self._dimension)), rng.integers(2**62, size=shape)
        power = math.floor(self.beta) + 1  # a bump must be smoother than the sum
        mean_square = (math.comb(2 * power, power) / 4**power) ** self._dimension
        logits = np.zeros(())
        for octave in range(_N_OCTAVES):
            stretched = 2**octave * positions[..., None, :] + offsets[octave, rules]
            cells, within = np.divmod(stretched, 1)
            bumps = np.sin(np.pi * within).prod(-1) ** power
            signs = _signs(cells, keys[octave, rules])
            logits = logits + 2 ** (-octave * self.beta) * signs * bumps
        return self.amplitude / math.sqrt(mean_square) * logits

    def _features(self, positions: np.ndarray) -> np.ndarray:
        if self._dimension == self.n_features:
            return positions
        waves, phases, rotation = self._surface()
        bent = np.concatenate([positions - 0.5, np.cos(positions @ waves + phases) / 2], axis=-1)
        if self.coiled:  # the further waves repeat with every turn, so they cannot tell turns apart
            angles, r = 2 * np.pi * _N_TURNS * positions, self._dimension
            further = np.cos(angles @ np.sign(waves[:, r:]) + phases[r:]) / 2
            radii = (1 + 2 * positions) / 6
            spirals = [radii * np.cos(angles), radii * np.sin(angles)]
            bent = np.concatenate([*spirals, further], axis=-1)
        return 0.5 + bent @ rotation

    def _positions(self, features: np.ndarray) -> np.ndarray:
        if self._dimension == self.n_features:
            return features
        inverse = np.linalg.inv(self._surface()[2])
        if self.coiled:
            spirals = (features - 0.5) @ inverse[:, : 2 * self._dimension]
            return 3 * np.hypot(*np.split(spirals, 2, axis=-1)) - 0.5
        return 0.5 + (features - 0.5) @ inverse[:, : self._dimension]

    def _surface(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the waves that bend the surface, and a rotation shrunk to keep it in [0, 1]^p."""
        rng, p, r = np.random.default_rng([self.seed, 1]), self.n_features, self._dimension
        waves = np.pi * rng.standard_normal((r, p - r)) / math.sqrt(r)
        rotation, _ = np.linalg.qr(rng.standard_normal((p, p)))
        return waves, rng.uniform(0, 2 * np.pi, p - r), rotation / np.abs(rotation).sum(0).max()

    def _working_size(self, n_examples: int) -> int:
        return n_examples * (self.n_features + self.n_classes * self._dimension)


def _signs(cells: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Hash each cell to 1 or -1: the fine octaves have far too many cells to store."""
    state = keys.astype(np.uint64)
    for index in np.moveaxis(cells.astype(np.int64).astype(np.uint64), -1, 0):
        state = state + index
        for _ in range(3):
            state = state * np.uint64(0x9E3779B97F4A7C15)
            state ^= state >> np.uint64(29)
    return 1.0 - 2.0 * (state >> np.uint64(63))
