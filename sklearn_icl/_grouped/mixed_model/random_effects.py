"""Estimate by moments in which directions groups differ, so that training starts near them."""

from functools import partial

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from ..._core.arrays import group_starts

_RIDGE = 0.05  # as a share of the mean variance


def principal_slopes(
    columns: np.ndarray, residuals: np.ndarray, groups: np.ndarray, rank: int
) -> np.ndarray:
    """Return (K, rank, p) slopes: what one standard deviation of each random effect adds.

    A row's residuals times its columns are its evidence about its group's slopes. Where the
    evidence of different rows of one group agrees, groups differ. The leading eigenvectors of that
    agreement are found without forming its (K p, K p) matrix.
    """
    shape = (residuals.shape[1], columns.shape[1])
    starts, sizes = group_starts(groups), np.bincount(groups)
    weights = (1 / sizes)[groups, None]
    n_pairs = max(1, (sizes - 1).sum())
    whiten_residuals, whiten_columns = _inverse_root(residuals), _inverse_root(columns)
    residuals, columns = residuals @ whiten_residuals, columns @ whiten_columns

    def agreement(direction: np.ndarray) -> np.ndarray:
        own = (columns @ direction.reshape(shape).T * residuals).sum(1, keepdims=True)
        others = np.add.reduceat(own, starts)[groups] - own
        return ((residuals * others * weights).T @ columns).ravel() / n_pairs + direction.ravel()

    size = shape[0] * shape[1]
    slopes = np.zeros((shape[0], rank, shape[1]))
    if n_found := min(rank, size - 1):
        # The added identity keeps the operator from being zero, which the solver cannot take.
        operator = LinearOperator((size, size), agreement, dtype=np.float64)
        solve = partial(eigsh, operator, v0=np.random.default_rng(0).normal(size=size), tol=1e-3)
        values, vectors = solve(n_found, which="LA")
        variances = values - 1
        # Only noise makes a variance negative, so the lowest shows how large noise can be.
        noise = max(0, 1 - solve(1, which="SA")[0][0])
        found = (vectors * np.sqrt(variances * (variances > noise))).T.reshape(n_found, *shape)
        slopes[:, :n_found] = (whiten_residuals @ found @ whiten_columns).transpose(1, 0, 2)
    return slopes


def _inverse_root(values: np.ndarray) -> np.ndarray:
    variances, axes = np.linalg.eigh(values.T.astype(np.float64) @ values / len(values))
    return axes / np.sqrt(variances.clip(0) + _RIDGE * variances.mean() + 1e-12) @ axes.T
