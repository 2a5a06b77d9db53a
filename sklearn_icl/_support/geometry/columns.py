"""The columns that vary in a support, as a dense matrix."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from ..._core.arrays import dense

_MOST_DENSE_NUMBERS = 2**25  # that a sparse support is spread over
_LEAST_BUCKETS = 1024
_MOST_FILLED = 0.7
_MOST_NUMBERS = 2**27


class ColumnSelector:
    """Keeps the varying columns. If they are often zero, one more stands for those that always are.

    That last column is the length of what a query has there, such as words that no example uses.
    """

    def __init__(self, rows: Any) -> None:
        low, high = (dense(each).ravel() for each in (rows.min(axis=0), rows.max(axis=0)))
        self.kept, zero = np.flatnonzero(low < high), np.flatnonzero((low == 0) & (high == 0))
        n_filled = (rows != 0).sum() - rows.shape[0] * np.count_nonzero((low == high) & (low != 0))
        is_sparse = n_filled < _MOST_FILLED * rows.shape[0] * len(self.kept)
        self.unused = zero if is_sparse else zero[:0]
        if not is_sparse and len(zero) < len(self.kept) / 8:  # quicker ignored than cut out
            self.kept = np.union1d(self.kept, zero)
        self.width, self.hashing = len(self.kept), None  # without that last column
        n_buckets = max(_LEAST_BUCKETS, _MOST_DENSE_NUMBERS // rows.shape[0])
        if issparse(rows) and len(self.kept) > n_buckets:
            self.width, self.hashing = n_buckets, _hashing(len(self.kept), n_buckets)
        self.counted = np.ones(max(1, self.width + bool(len(self.unused))), dtype=bool)
        if not is_sparse and self.hashing is None and self.width:
            self.counted = ~np.isin(self.kept, zero)
        if rows.shape[0] * self.width > _MOST_NUMBERS:
            raise ValueError(
                f"{rows.shape[0]:,} rows of {self.width:,} features are beyond the limit of "
                f"{_MOST_NUMBERS:,} numbers. Use fewer, or train an ordinary classifier on them."
            )

    def __call__(self, rows: Any) -> np.ndarray:
        columns = rows if len(self.kept) == rows.shape[1] else rows[:, self.kept]
        columns = dense(columns if self.hashing is None else columns @ self.hashing)
        if self.width and not len(self.unused):
            return np.ascontiguousarray(columns, np.float64)
        rest = np.sqrt((rows[:, self.unused].astype(np.float64) ** 2).sum(axis=1))
        return np.column_stack([columns, rest])


def _hashing(n_columns: int, n_buckets: int) -> csr_array:
    """Adding up columns with random signs keeps inner products, up to a small noise."""
    rng = np.random.default_rng(0)
    signs, buckets = rng.choice([-1.0, 1.0], n_columns), rng.permutation(n_columns) % n_buckets
    return csr_array((signs, (np.arange(n_columns), buckets)))
