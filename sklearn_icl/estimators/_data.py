"""What a fit trains on. Arrays and streams of prompts both become a `TrainingData`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from .._utils import ceil_divide, check_weights
from ..prompts import Examples, Slots, encode_labels, group_numbers

_MIN_ROWS_TO_HOLD_OUT = 50
_MAX_L1_PENALTY = 1e-3  # a stronger one removes learned features before they can pay off
_MAX_HELD_OUT, _MAX_SAMPLE = 10_000, 8192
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
        return self._read(np.sort(self.rows[chosen]))

    def some(self, limit: int, rng: np.random.Generator) -> Examples:
        size = min(len(self.rows), affordable(limit, self.X.shape[1]))
        return self._read(rng.choice(self.rows, size, replace=False))

    def _read(self, chosen: np.ndarray) -> Examples:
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
    validation: Examples | None
    n_prompts: int | None  # None for a stream
    l1_penalty: float = 0.0  # fresh prompts need none
    examples_in_sequence: bool = True  # whether each example may read all those before it


def from_arrays(
    X: np.ndarray,
    y: np.ndarray,
    slots: Slots,
    *,
    sample_weight: Any,
    groups: Any,
    validation_fraction: float | None,
    rng: np.random.Generator,
    order_seed: int | None = None,
) -> TrainingData:
    """Prepare the rows of X without copying it, so that it may be a memory map."""
    y_slots, weights = encode_labels(y, slots.labels), check_weights(sample_weight, len(X))
    group_ids = None if groups is None else group_numbers(groups, len(X))
    rows = np.flatnonzero(weights)
    if len(rows) < _MIN_ROWS_TO_HOLD_OUT:
        # With none held out, repeats can be merged, which makes them exactly equal to weights.
        table, inverse = np.unique(np.c_[X[rows], y_slots[rows]], axis=0, return_inverse=True)
        X, y_slots = table[:, :-1], table[:, -1].astype(np.int64)
        weights, rows = np.bincount(inverse.ravel(), weights[rows]), np.arange(len(table))
        validation_fraction = None
    stored = partial(StoredPrompts, X, y_slots, weights / weights[rows].mean(), slots)
    training, validation = rows, None
    if validation_fraction is not None:
        if group_ids is None:
            size = min(validation_fraction * len(rows), affordable(_MAX_HELD_OUT, X.shape[1]))
            held = rng.permutation(len(rows)) < np.clip(round(size), 1, len(rows) - 1)
        else:
            distinct, group_of = np.unique(group_ids[rows], return_inverse=True)
            choose: Any = partial(rng.choice, len(distinct), replace=False)
            held = hold_out(len(distinct), validation_fraction, choose)[group_of]
        training, validation = rows[~held], stored(rows[held]).some(_MAX_HELD_OUT, rng)
    draw = stored(training, int(rng.integers(2**31)) if order_seed is None else order_seed)
    n_tasks = len(rows) if group_ids is None else group_ids.max() + 1
    penalty = min(1 / int(n_tasks), _MAX_L1_PENALTY)
    return TrainingData(slots, draw, draw.some(_MAX_SAMPLE, rng), validation, len(rows), penalty)


def hold_out(n_groups: int, fraction: float, choose: Callable[[int], np.ndarray]) -> np.ndarray:
    """Return a mask of the held-out groups; `choose` picks as many as it is asked for."""
    if n_groups < 2:
        raise ValueError(
            "groups has a single value, so no whole group can be held out. Leave groups out, or "
            "pass validation_fraction=None."
        )
    held = np.zeros(n_groups, dtype=bool)
    held[choose(min(max(1, round(fraction * n_groups)), n_groups - 1))] = True
    return held


def affordable(n_prompts: int, n_columns: int) -> int:
    return max(_MIN_KEPT_PROMPTS, min(n_prompts, _MAX_KEPT_NUMBERS // n_columns))
