"""Lengths, directions and distances of rows."""

import numpy as np


def squared_lengths(rows: np.ndarray) -> np.ndarray:
    return (rows[:, None] @ rows[..., None]).ravel()


def unit(rows: np.ndarray, slack: float = 1e-12, out: np.ndarray | None = None) -> np.ndarray:
    return np.multiply(rows, 1 / np.sqrt(squared_lengths(rows) + slack)[:, None], out=out)


def squared_distances(rows: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Return them as (n, Q), in the queries' type."""
    rows = rows.astype(queries.dtype, copy=False)
    result = (-2 * rows) @ queries.T
    result += squared_lengths(rows)[:, None]
    result += squared_lengths(queries)
    return result
