"""What a fit trains on. Arrays and streams of prompts both become a `TrainingData`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..._core.arrays import ceil_divide
from ...prompts._examples import Examples, Slots
from ...tasks._episodes import EpisodeTasks

_MIN_KEPT_PROMPTS, _MAX_KEPT_NUMBERS = 256, 2**23  # in any set that a fit keeps in memory

# From a step and a size to that step's prompts; the same ones whenever asked again.
Draw = Callable[[int, int], Examples]


@dataclass(frozen=True)
class StoredPrompts:
    """Passes over some rows of X, each in a new order. Rows are read only when needed."""

    X: np.ndarray
    query_slots: np.ndarray
    weights: np.ndarray
    slots: Slots
    rows: np.ndarray
    seed: int = 0

    def __call__(self, step: int, size: int) -> Examples:
        n_batches = ceil_divide(len(self.rows), size)
        n_pass, index = divmod(step, n_batches)
        # Batches of nearly equal size: a small last one would give its rows too much weight.
        chosen = _permutation(len(self.rows), self.seed, n_pass)[index::n_batches]
        return self.take(self.rows[np.sort(chosen)])

    def some(self, limit: int, rng: np.random.Generator) -> Examples:
        size = min(len(self.rows), affordable(limit, self.X.shape[1]))
        return self.take(rng.choice(self.rows, size, replace=False))

    def take(self, chosen: np.ndarray) -> Examples:
        return self.slots.examples(self.X[chosen], self.query_slots[chosen], self.weights[chosen])


@lru_cache(maxsize=4)
def _permutation(n_rows: int, seed: int, n_pass: int) -> np.ndarray:
    return np.random.default_rng([seed, n_pass]).permutation(n_rows)


@dataclass(frozen=True)
class FreshPrompts:
    """Fresh prompts at every step."""

    draw: Callable[[int, int], Examples]  # from a size and a seed
    seed: int

    def __call__(self, step: int, size: int) -> Examples:
        return self.draw(size, int(np.random.SeedSequence([self.seed, step]).generate_state(1)[0]))


@dataclass(frozen=True)
class TrainingData:
    slots: Slots
    draw: Draw
    sample: Examples  # of training prompts, for the feature scaler and the symmetry tests
    n_prompts: int | None  # None for a stream
    held_out: Examples | None = None  # to choose the parts and the use of the order on
    validates: bool = False  # whether they also stop the fit
    draw_all: Draw | None = None  # if not, they come back through this, once they have served
    l1_penalty: float = 0.0  # fresh prompts need none
    examples_in_sequence: bool = True  # whether each example may read all those before it
    pool: StoredPrompts | EpisodeTasks | None = None  # in which episodes may be looked for
    feature_names: list[str] | None = None

    @property
    def examples(self) -> np.ndarray:
        """The (n, p) features in the sample."""
        return self.sample.features[self.sample.real]


def n_held_out(n_items: int, fraction: float, least: int = 1) -> int:
    """Each side of the split gets at least `least` items."""
    return min(max(least, round(fraction * n_items)), n_items - least)


def affordable(n_prompts: int, n_columns: int) -> int:
    return max(_MIN_KEPT_PROMPTS, min(n_prompts, _MAX_KEPT_NUMBERS // n_columns))
