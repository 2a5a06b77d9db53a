"""Lengths, directions and distances of rows."""

from collections.abc import Iterator

import numpy as np

from ..._core.arrays import row_chunks


def squared_lengths(rows: np.ndarray) -> np.ndarray:
    return (rows[:, None] @ rows[..., None]).ravel()


def unit(rows: np.ndarray, slack: float = 1e-12, out: np.ndarray | None = None) -> np.ndarray:
    return np.multiply(rows, 1 / np.sqrt(squared_lengths(rows) + slack)[:, None], out=out)


def squared_distances(rows: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Return them as (n, Q), in the queries' type."""
    rows = rows.astype(queries.dtype, copy=False)
    result = rows @ queries.T
    result *= -2
    result += squared_lengths(rows)[:, None]
    result += squared_lengths(queries)
    return result


def chunks(n: int, size: int) -> Iterator[slice]:
    """Cut rows or columns into pieces that are small beside any support worth saving memory on."""
    return row_chunks(n, size, 2**17)
