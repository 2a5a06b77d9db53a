"""Recognise examples and prompts that occur more than once, even after rounding."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..._core.arrays import row_chunks, spread_rows
from .training_data import StoredPrompts

_N_DIRECTIONS, _CELL = 4, 2e-3  # in units of the features' reach
_LEAST_CELLS = 1e9  # so that few features leave room for distinct rows
_SAMPLE_NUMBERS = 2**18
_MOST_DISAGREEMENT = 0.05  # between the labels of copies


class ExampleKeys:
    """Gives an example a number: that of its cell in a fine grid along a few random directions."""

    def __init__(self, stored: StoredPrompts) -> None:
        rows, rng = stored.rows, np.random.default_rng(0)
        sample = stored.take(rows[spread_rows(len(rows), 1 + _SAMPLE_NUMBERS // stored.X.shape[1])])
        examples = sample.features[sample.real].astype(np.float64)
        self.centre = np.median(examples, axis=0)
        reach = np.quantile(np.abs(examples - self.centre), 0.99, axis=0)
        # A column that holds nothing but rounding noise must not count as much as the others.
        least = np.quantile(reach, 0.9, method="lower") or reach.max() or 1.0
        cell = min(_CELL, _LEAST_CELLS ** (-1 / len(reach)))
        steps = cell * np.sqrt(len(reach)) * reach.clip(min=0.1 * least)
        self.directions = rng.normal(size=(len(reach), _N_DIRECTIONS)) / steps[:, None]
        self.offsets = rng.random(_N_DIRECTIONS)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """Map (..., p) features to (...) keys."""
        places = (features - self.centre).reshape(-1, len(self.centre)) @ self.directions
        cells = np.floor(places + self.offsets).clip(-(2.0**62), 2.0**62).astype(np.int64)
        return _hashed(cells).reshape(features.shape[:-1])


def numbered(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct keys in their order; return each key's number and each first place."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return first.argsort().argsort()[inverse], np.sort(first)


def tally(first: np.ndarray, second: np.ndarray, shape: Any = None) -> Any:
    """Count each pair of numbers, in a sparse matrix."""
    ends = np.array([first, second], dtype=np.int32)  # SciPy 1.11 misreads wider indices
    return coo_array((np.ones(len(first), dtype=np.float32), tuple(ends)), shape=shape).tocsr()


def without_repeats(
    stored: StoredPrompts, groups: np.ndarray | None
) -> tuple[StoredPrompts, np.ndarray | None]:
    """Merge the copies of each prompt into one with their weight, and join their groups.

    Copies would count as new evidence in the tests, and lengthen the fit and leak into validation.
    """
    keys_of, keys = ExampleKeys(stored), []
    for some in row_chunks(len(stored.rows), stored.X.shape[1], 2**18):
        features, labels, _ = stored.take(stored.rows[some])
        slots = labels[:, :-1] @ np.arange(1, labels.shape[2] + 1)
        keys.append(_hashed(np.hstack([keys_of(features), slots])))
    copy_of, first = numbered(np.concatenate(keys))
    y, n_repeats = stored.query_slots[stored.rows], len(copy_of) - len(first)
    # Prompts of few possible values recur by chance. Their labels are then drawn afresh.
    if not n_repeats or (y != y[first[copy_of]]).sum() > _MOST_DISAGREEMENT * n_repeats:
        return stored, groups
    merged, kept = numbered(copy_of * stored.slots.layout.n_classes + y)
    totals, weights = np.bincount(merged, stored.weights[stored.rows]), np.zeros(len(stored.X))
    weights[stored.rows[kept]] = totals / totals.mean()
    if groups is not None and not np.ptp(groups):
        groups = groups[kept]
    elif groups is not None:
        links = tally(groups, groups[first[copy_of]], (groups.max() + 1,) * 2)
        joined = connected_components(links, directed=False)[1][groups]
        # Where the copies tie all the groups together, the split has to cut some ties.
        options = [each[kept] for each in (joined, groups, copy_of)]
        groups = next(filter(np.ptp, options), options[-1])
    elif len(kept) > len(first):  # copies with different labels are held out together
        groups = copy_of[kept]
    return replace(stored, rows=stored.rows[kept], weights=weights), groups


def _hashed(values: np.ndarray) -> np.ndarray:
    """Map (n, m) integers to (n,). They add up exactly, in whatever order."""
    factors = np.random.default_rng(values.shape[1]).integers(2**62, size=values.shape[1])
    return values @ (2 * factors + 1)
