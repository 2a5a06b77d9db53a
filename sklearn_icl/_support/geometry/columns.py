"""The columns that vary in a support, as a dense matrix."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from ..._core.arrays import dense, stacked
from .layout import Layout

_MOST_DENSE_NUMBERS = 2**25  # that a sparse support is spread over
_LEAST_BUCKETS = 1024
_MOST_FILLED = 0.7
MOST_NUMBERS = 2**27


class ColumnSelector:
    """Keeps the varying columns. If they are often zero, one more stands for those that always are.

    That last column is the length of what a query has there, such as words that no example uses.
    """

    def __init__(self, rows: Any, unlabelled: Any, layout: Layout) -> None:
        every = stacked(rows, unlabelled)
        low, high = (dense(each).ravel() for each in (every.min(axis=0), every.max(axis=0)))
        varies, n_filled = low < high, dense((every != 0).sum(axis=0)).ravel()
        is_sparse = layout.is_plain and (
            n_filled[varies].sum() < _MOST_FILLED * every.shape[0] * varies.sum()
        )
        self.kept, self.hashing = np.flatnonzero(varies), None
        n_buckets = max(_LEAST_BUCKETS, _MOST_DENSE_NUMBERS // every.shape[0])
        if issparse(every) and len(self.kept) > n_buckets:
            # The examples' own columns matter most, and hashing blurs them.
            is_own = dense((rows != 0).sum(axis=0)).ravel()[self.kept] > 0
            order = np.lexsort((-n_filled[self.kept], ~is_own))
            self.kept = np.sort(self.kept[order[: max(n_buckets, is_own.sum())]])
            if len(self.kept) > n_buckets:
                self.hashing = _hashing(len(self.kept), n_buckets)
        is_unused = varies | ((low == 0) & is_sparse)
        is_unused[self.kept] = False
        self.unused, self.constant = np.flatnonzero(is_unused), np.flatnonzero(~varies & ~is_unused)
        self.values = low[self.constant].astype(np.float64)

        width = len(self.kept) if self.hashing is None else n_buckets
        check_size(every.shape[0], width)
        self.has_rest = bool(len(self.unused)) or not width
        self.layout = layout[self.kept]
        if self.has_rest or self.hashing is not None:
            sources = self.layout.sources if self.hashing is None else np.full(width, -1)
            sources = np.append(sources, np.full(int(self.has_rest), -1))
            self.layout = replace(Layout.plain(len(sources)), sources=sources)

    def __call__(self, rows: Any) -> np.ndarray:
        columns = rows if len(self.kept) == rows.shape[1] else rows[:, self.kept]
        columns = dense(columns if self.hashing is None else columns @ self.hashing)
        if not self.has_rest:
            return np.ascontiguousarray(columns)
        rest = np.sqrt((rows[:, self.unused].astype(np.float64) ** 2).sum(axis=1))
        return np.column_stack([columns, rest.astype(columns.dtype)])

    def deviations(self, rows: Any, unit: float) -> np.ndarray:
        """Return each row's squared distance from the constant columns, relative to their size."""
        scales = 1 / np.maximum(np.abs(self.values), unit)
        found, usual = rows[:, self.constant] * scales, self.values * scales
        return ((found**2).sum(axis=1) - 2 * (found @ usual) + usual @ usual).clip(0)


def check_size(n_rows: int, width: int) -> None:
    if n_rows * width > MOST_NUMBERS:
        raise ValueError(
            f"{n_rows:,} rows of {width:,} features are beyond the limit of {MOST_NUMBERS:,} "
            "numbers. Use fewer, or train an ordinary classifier on them."
        )


def _hashing(n_columns: int, n_buckets: int) -> csr_array:
    """Adding up columns with random signs keeps inner products, up to a small noise."""
    rng = np.random.default_rng(0)
    signs, buckets = rng.choice([-1.0, 1.0], n_columns), rng.permutation(n_columns) % n_buckets
    return csr_array((signs, (np.arange(n_columns), buckets)))
