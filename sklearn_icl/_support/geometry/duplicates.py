"""Find the rows that are the same but for rounding, as an encoder's outputs for one text are."""

from typing import Any

import numpy as np

from ..._core.arrays import row_chunks, stacked
from .columns import ColumnSelector

_ROUNDING = 1e-4
_COINCIDENCE = 1e-3  # the share of unrelated rows that may be so close, when columns are few


class DistinctRows:
    """The columns that vary in a support, and which of its labelled rows are copies."""

    def __init__(self, rows: Any, unlabelled: Any) -> None:
        self.columns = ColumnSelector(stacked(rows, unlabelled))
        self.duplicates = Duplicates(self.columns(rows))


class Duplicates:
    """Numbers the distinct rows, in an order that depends neither on theirs nor on their scale.

    Rows are sorted along a fixed direction, in which a row's copies are its neighbours.
    """

    def __init__(self, rows: np.ndarray) -> None:
        self.rows, self._ranges = rows, np.ptp(rows, axis=0)
        varying = np.flatnonzero(self._ranges)
        self._tolerance = min(_ROUNDING, (_COINCIDENCE / len(rows)) ** (1 / max(1, len(varying))))
        direction = np.random.default_rng(0).normal(size=len(varying)) / np.sqrt(len(varying))
        self._direction = np.zeros(rows.shape[1])
        self._direction[varying] = direction / self._ranges[varying]
        self._slack = 1e-14 * np.abs(rows[0]) @ np.abs(self._direction)  # the keys' own rounding
        keys = rows @ self._direction
        order = keys.argsort(kind="stable")
        is_first = np.ones(len(rows), dtype=bool)
        is_first[1:] = ~self._same(rows, order[1:], order[:-1], np.diff(keys[order]))
        self.firsts, self._sorted_keys = order[is_first], keys[order[is_first]]
        self.numbers = (is_first.cumsum() - 1)[order.argsort()]  # of each given row

    def find(self, queries: np.ndarray) -> np.ndarray:
        """Return the number of the distinct row that each query repeats, or -1."""
        keys, known = queries @ self._direction, self._sorted_keys
        nearest = np.searchsorted((known[1:] + known[:-1]) / 2, keys)
        gaps = np.abs(keys - known[nearest])
        same = self._same(queries, np.arange(len(queries)), self.firsts[nearest], gaps)
        return np.where(same, nearest, -1)

    def _same(
        self, rows: np.ndarray, chosen: np.ndarray, known: np.ndarray, gaps: np.ndarray
    ) -> np.ndarray:
        """Copies are close beside each column's range, and also beside their own entries.

        An outlier stretches the first measure, and a large offset the second.
        """
        same = gaps <= self._tolerance + self._slack
        close = np.flatnonzero(same)
        for some in row_chunks(len(close), rows.shape[1]):
            first, second = rows[chosen[close[some]]], self.rows[known[close[some]]]
            sizes = np.maximum(np.abs(first), _usual_entries(first))
            allowed = np.minimum(_ROUNDING * sizes, self._tolerance * self._ranges)
            same[close[some]] = (np.abs(first - second) <= allowed).all(1)
        return same


def _usual_entries(rows: np.ndarray) -> np.ndarray:
    """Return the median size of each row's entries that are not zero, as a column."""
    places = rows.shape[1] - 1 - np.count_nonzero(rows, axis=1, keepdims=True) // 2
    return np.take_along_axis(np.sort(np.abs(rows), axis=1), places, axis=1)
