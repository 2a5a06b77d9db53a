"""Pooled logistic regression, with care for columns that are constant within groups."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy.stats import norm, t
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from ..._core.arrays import group_means, group_starts

WITHIN_SHARE = 0.1  # a column with less of its variance within groups describes the group
_SIGNIFICANCE, _SIGNIFICANCE_OF_A_CURVE = 0.02, 0.1
_INVERSE_RIDGE = 0.1


def column_scales(
    scores: np.ndarray,
    residuals_from: Callable[[np.ndarray], np.ndarray],
    groups: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Return 1 for each column that varies within groups, and less or 0 for the others.

    A column that is constant within groups has one observation a group, however many rows there
    are. It is kept only if a test across groups finds its effect, and is then shrunk accordingly.
    `residuals_from` fits a pooled model to the columns that it is given.
    """
    sizes = np.bincount(groups)[:, None]
    means = group_means(scores, groups)
    within = ((scores - means[groups]) ** 2).sum(0) / max(1, len(groups) - len(sizes))
    varies = within > WITHIN_SHARE * scores.var(0)
    if varies.all():
        return np.ones(len(varies))
    residuals = weights[:, None] * residuals_from(scores * varies)
    residuals = group_means(residuals, groups)
    statistics = largest_z_scores(means - means.mean(0), residuals - residuals.mean(0))
    n_tests = max(1, residuals.shape[1] - 1)
    matters = statistics > norm.isf(_SIGNIFICANCE / 2 / n_tests)
    return np.where(varies, 1, matters / np.sqrt(sizes.mean()))


def largest_z_scores(columns: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """The largest of each column, with standard errors that allow for uneven noise."""
    return np.abs(columns.T @ residuals / np.sqrt(columns.T**2 @ residuals**2 + 1e-12)).max(1)


def have_effects(scores: np.ndarray, residuals: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Say for each column whether a test across groups finds a slope or a bend in the residuals."""
    starts, statistics = group_starts(groups), []
    for column in np.hstack([scores, scores**2]).T:
        by_group = np.add.reduceat((column - column.mean())[:, None] * residuals, starts)
        statistics.append(np.abs(by_group.mean(0)) / (by_group.std(0) + 1e-12))
    level = _SIGNIFICANCE / 4 / max(1, residuals.shape[1] - 1)
    critical = t.isf(level, max(1, len(starts) - 1)) / np.sqrt(max(1, len(starts) - 1))
    return np.reshape(statistics, (2, scores.shape[1], -1)).max((0, 2)) > critical


def are_curved(columns: np.ndarray, residuals: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Say for each feature whether a test across groups finds its effect not to be a line.

    `columns` is (n, 2 + J, p): the feature's two linear forms, and then its spline basis.
    """
    starts, curved = group_starts(groups), []
    n_tests = (columns.shape[1] - 2) * max(1, residuals.shape[1] - 1)
    for own in np.moveaxis(columns, 2, 0):
        lines, splines = np.c_[own[:, :2], np.ones(len(own))], own[:, 2:]
        splines = splines - lines @ np.linalg.lstsq(lines, splines, rcond=1e-5)[0]
        if splines.std() < 1e-3:  # as for a feature with two values
            curved.append(False)
            continue
        by_group = np.add.reduceat(splines[:, :, None] * residuals[:, None], starts)
        statistics = by_group.sum(0) / np.sqrt((by_group**2).sum(0) + 1e-6)
        curved.append(np.abs(statistics).max() > norm.isf(_SIGNIFICANCE_OF_A_CURVE / 2 / n_tests))
    return np.array(curved, dtype=bool)


def logistic(
    columns: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return (K, p) slopes and K intercepts."""
    n_classes = labels.shape[1]
    if n_classes == 1:
        return np.zeros((1, columns.shape[1])), np.zeros(1)
    # Half a row of each class keeps one that the sample lacks.
    columns = np.vstack([columns, np.zeros((n_classes, columns.shape[1]))])
    slots = np.r_[labels.argmax(1), np.arange(n_classes)]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # training goes on
        model = LogisticRegression(C=_INVERSE_RIDGE, tol=1e-3)
        model.fit(columns, slots, np.r_[weights, np.full(n_classes, 0.5)])
    both_sides = np.array([-0.5, 0.5]) if n_classes == 2 else np.ones(n_classes)
    return both_sides[:, None] * model.coef_, both_sides * model.intercept_
