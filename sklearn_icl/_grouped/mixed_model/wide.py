"""Shrink the columns of a table that has many of them for its rows."""

from collections.abc import Callable

import numpy as np
from scipy.stats import false_discovery_control, norm

from ..._core.arrays import group_means
from .pooled import WITHIN_SHARE, largest_z_scores

_ROWS_A_COLUMN, _FEW_COLUMNS = 50, 24  # with more rows, or fewer columns, a table is not wide
_FALSE_DISCOVERIES = 0.05
_N_ROUNDS = 2  # a weak effect shows once the strong ones are taken off
_N_FOLDS = 4
_RIDGES = [np.inf, *np.logspace(6, 0, 13)]


def is_wide(scores: np.ndarray) -> bool:
    return scores.shape[1] > max(_FEW_COLUMNS, len(scores) / _ROWS_A_COLUMN)


def sort_out(
    scores: np.ndarray, residuals_from: Callable[[np.ndarray], np.ndarray], groups: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return which few columns have an effect of their own, and the ridge that the others share.

    A column has to stand out from what all of them say together, as those of an embedding do not.
    """
    chosen = np.zeros(scores.shape[1], dtype=bool)
    for rounds_left in reversed(range(_N_ROUNDS + 1)):
        residuals = residuals_from(np.c_[scores[:, chosen], np.zeros(len(scores))])
        ridge, residuals = _shared_ridge(scores[:, ~chosen], residuals, groups)
        found = _standing_out(scores[:, ~chosen], residuals, groups)[: _FEW_COLUMNS - chosen.sum()]
        if not rounds_left or not len(found):
            break
        chosen[np.flatnonzero(~chosen)[found]] = True
    return chosen, ridge


def _standing_out(scores: np.ndarray, residuals: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the numbers of the columns that go with the residuals, the clearest first."""

    def parts(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means = group_means(values, groups)
        return values - means[groups], means - means.mean(0)

    columns = parts(scores)
    within, between = map(largest_z_scores, columns, parts(residuals))
    within *= np.sqrt(1 - (groups[-1] + 1) / len(scores))  # a group costs a degree of freedom
    z_scores = np.where(columns[0].var(0) > WITHIN_SHARE * scores.var(0), within, between)
    p_values = (2 * norm.sf(z_scores) * max(1, residuals.shape[1] - 1)).clip(max=1)
    n_found = (false_discovery_control(p_values) < _FALSE_DISCOVERIES).sum()
    return np.argsort(-z_scores, kind="stable")[:n_found]


def _shared_ridge(
    scores: np.ndarray, residuals: np.ndarray, groups: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the ridge that best predicts other groups, and what it leaves of their residuals."""
    centred = residuals - residuals.mean(0)
    errors = np.repeat(centred[None].astype(np.float32), len(_RIDGES), axis=0)
    for fold in range(min(_N_FOLDS, groups[-1] + 1) if groups[-1] else 0):
        held = groups % _N_FOLDS == fold
        left, values, right = np.linalg.svd(scores[~held], full_matrices=False)
        asked, told = scores[held] @ right.T, left.T @ centred[~held]
        for error, ridge in zip(errors, _RIDGES, strict=True):
            error[held] -= asked @ ((values / (values**2 + ridge))[:, None] * told)
    best = int(np.square(errors).sum((1, 2), dtype=np.float64).argmin())
    return float(_RIDGES[best]), errors[best]
