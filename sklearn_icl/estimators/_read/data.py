"""What a fit trains on. Arrays and streams of prompts both become a `TrainingData`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..._core.arrays import ceil_divide
from ...prompts._examples import Examples, Slots
from ...tasks._episodes import EpisodeTasks

TRIAL_FRACTION = 0.1  # of the prompts, where none are held out for validation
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
        return self.read(np.sort(self.rows[chosen]))

    def some(self, limit: int, rng: np.random.Generator) -> Examples:
        size = min(len(self.rows), affordable(limit, self.X.shape[1]))
        return self.read(rng.choice(self.rows, size, replace=False))

    def read(self, chosen: np.ndarray) -> Examples:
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


class Trial(NamedTuple):
    """What a fit tries its options on. Even one without validation holds these out for a while."""

    draw: Draw
    held_out: Examples


@dataclass(frozen=True)
class TrainingData:
    slots: Slots
    draw: Draw
    sample: Examples  # of training prompts, for the feature scaler and the symmetry tests
    validation: Examples | None
    n_prompts: int | None  # None for a stream
    trial: Trial | None = None
    l1_penalty: float = 0.0  # fresh prompts need none
    examples_in_sequence: bool = True  # whether each example may read all those before it
    pool: StoredPrompts | EpisodeTasks | None = None  # in which episodes may be looked for
    feature_names: list[str] | None = None


def n_held_out(n_items: int, fraction: float, least: int = 1) -> int:
    """Each side of the split gets at least `least` items."""
    return min(max(least, round(fraction * n_items)), n_items - least)


def affordable(n_prompts: int, n_columns: int) -> int:
    return max(_MIN_KEPT_PROMPTS, min(n_prompts, _MAX_KEPT_NUMBERS // n_columns))
