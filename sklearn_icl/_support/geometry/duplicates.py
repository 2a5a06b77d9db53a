"""Find the rows that are the same but for rounding, as an encoder's outputs for one text are."""

import numpy as np

from .distances import chunks
from .scaling import medians_and_spreads

_ROUNDING = 1e-4  # of a column's spread
_COINCIDENCE = 1e-3  # the share of unrelated rows that may be so close, when columns are few
_NO_CHANCE = 1e-4


class Duplicates:
    """Numbers the distinct rows, in an order that depends neither on theirs nor on their scale.

    Rows are sorted along a fixed direction, in which a row's copies are its neighbours.
    """

    def __init__(self, rows: np.ndarray) -> None:
        self.rows, (self._medians, spreads) = rows, medians_and_spreads(rows)
        varying = np.flatnonzero(spreads)
        self._tolerance = min(_ROUNDING, (_COINCIDENCE / len(rows)) ** (1 / max(1, len(varying))))
        self._allowed, self._direction = self._tolerance * spreads, np.zeros(rows.shape[1])
        direction = np.random.default_rng(0).normal(size=len(varying)) / np.sqrt(len(varying))
        self._direction[varying] = direction / spreads[varying]
        keys = self._keys(rows)
        order = keys.argsort(kind="stable")
        is_first = np.ones(len(rows), dtype=bool)
        is_first[1:] = ~self._same(rows, order[1:], order[:-1], keys[order[1:]], keys[order[:-1]])
        firsts, self._sorted_keys = order[is_first], keys[order[is_first]]
        # Unlike the keys, remoteness depends neither on the copies nor on the columns' order.
        by_remoteness = _remoteness(rows, firsts).round(8).argsort(kind="stable")
        self.firsts, self._numbers = firsts[by_remoteness], by_remoteness.argsort()
        self.numbers = self._numbers[(is_first.cumsum() - 1)[order.argsort()]]  # of each given row

    def find(self, queries: np.ndarray) -> np.ndarray:
        """Return the number of the distinct row that each query repeats, or -1."""
        keys, known = self._keys(queries), self._sorted_keys
        nearest = np.searchsorted((known[1:] + known[:-1]) / 2, keys)
        numbers, every = self._numbers[nearest], np.arange(len(queries))
        same = self._same(queries, every, self.firsts[numbers], keys, known[nearest])
        return np.where(same, numbers, -1)

    def coincidences(self) -> np.ndarray:
        """Return about how often each distinct row would recur if its columns were independent.

        That is near 1 for a few discrete columns, and near 0 for measurements and embeddings.
        """
        n = len(self.firsts)
        result, rarest = np.ones(n), np.full(n, float(n))
        for column in self.rows.T:
            _, codes, counts = np.unique(column[self.firsts], False, True, True)
            # Given the row's rarest value, the others must match those of some other row.
            result *= np.maximum(counts[codes] - 0.9, rarest - 0.9) / (n - 0.9)
            rarest = np.minimum(rarest, counts[codes])
            if (result * rarest).max() < _NO_CHANCE:
                return np.zeros(n)
        return result * rarest

    def _keys(self, rows: np.ndarray) -> np.ndarray:
        pieces = chunks(*rows.shape)
        return np.hstack([(rows[some] - self._medians) @ self._direction for some in pieces])

    def _same(
        self, rows: np.ndarray, chosen: np.ndarray, known: np.ndarray, *keys: np.ndarray
    ) -> np.ndarray:
        same = np.abs(keys[0] - keys[1]) <= 4 * self._tolerance + 1e-12 * np.abs(keys[0])
        close = np.flatnonzero(same)
        for some in chunks(len(close), rows.shape[1]):
            gaps = np.abs(rows[chosen[close[some]]] - self.rows[known[close[some]]])
            same[close[some]] = (gaps <= self._allowed).all(1)
        return same


def _remoteness(rows: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Return the squared lengths of the chosen rows, once their columns are standardised."""
    result = np.zeros(len(chosen))
    for some in chunks(rows.shape[1], len(chosen)):
        values = rows[chosen, some].astype(np.float64)
        squares = (values - values.mean(0)) ** 2
        result += squares @ (1 / (squares.mean(0) + 1e-300))
    return result
