"""Small operations on arrays that many packages need."""

from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import csr_array, issparse, vstack

Count = TypeVar("Count", int, np.ndarray)


def allows_float32(n_queries: int) -> bool:
    """Large calls predict in float32, which is quicker. In float64, no row depends on another."""
    return n_queries >= 10_000


def row_chunks(n_rows: int, row_size: int, budget: int = 2**20) -> Iterator[slice]:
    """Cut rows into slices of about `budget` numbers, so that temporaries stay small."""
    step = max(1, budget // max(1, row_size))
    for start in range(0, n_rows, step):
        yield slice(start, min(start + step, n_rows))


def spread_rows(n_rows: int, limit: int) -> np.ndarray:
    """Return at most `limit` row numbers, evenly spread."""
    return np.linspace(0, n_rows - 1, min(n_rows, limit)).round().astype(np.intp)


def ceil_divide(numerator: Count, denominator: int) -> Count:
    return (numerator + denominator - 1) // denominator


def group_starts(groups: np.ndarray) -> np.ndarray:
    """Return the first row of each group, given the rows' sorted group numbers."""
    return np.flatnonzero(np.diff(groups, prepend=-1))


def group_means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return each group's mean of (n, D) values, given the rows' sorted group numbers from 0."""
    return np.add.reduceat(values, group_starts(groups)) / np.bincount(groups)[:, None]


def one_hot(labels: np.ndarray, n_classes: int, dtype: type = np.float64) -> np.ndarray:
    """Padding, labelled -1, becomes a row of zeros."""
    return (labels[..., None] == np.arange(n_classes)).astype(dtype, copy=False)


def dense(values: Any) -> np.ndarray:
    return values.toarray() if issparse(values) else values


def stacked(first: Any, second: Any) -> Any:
    """Join the rows of two arrays, each of which may be sparse."""
    if not second.shape[0]:
        return first
    if issparse(first) or issparse(second):
        return csr_array(vstack([csr_array(first), csr_array(second)]))  # a matrix in SciPy 1.11
    return np.vstack([first, second])


def positions(values: list[Any], among: list[Any]) -> np.ndarray:
    """Return the index of each value in `among`, or -1."""
    index = {each: position for position, each in enumerate(among)}
    return np.array([index.get(each, -1) for each in values], dtype=np.int64)
