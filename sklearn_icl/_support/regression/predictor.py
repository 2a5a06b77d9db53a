"""From a support with a numeric target to the quantiles of any query."""

from typing import Any

import numpy as np
from scipy.stats import rankdata, skew

from ..advice import points_among, suggestions
from ..distinct import Coarser, DistinctSupport
from ..examples import BY_CHANCE, relative_weights
from ..geometry.layout import Layout
from .experts import Experts
from .processes import Normal

_N_BINS = 4  # of the target, which stand in for classes in the shared stages
_MOST_VARIANCE_OF_COPIES = 0.25  # of a column's
_WIDTH = 0.86  # the mean of the experts errs less than each, and Student's t is wider than a normal
_TIES_OF_A_BOUND = 0.05  # the share of the targets


class RegressionPredictor:
    """The weighted mean of the experts' quantiles, which therefore never cross."""

    def __init__(self, rows: Any, y: Any, weights: Any, unlabelled: Any, layout: Layout) -> None:
        self.rows, self.layout = rows, layout
        *found, self.numbers = observations(rows, y, weights, unlabelled, layout)
        self.y, self.weights = found[2:]
        self.bounds, self.experts = _bounds(self.y), Experts(*found) if np.ptp(self.y) else None
        self.shares = self.experts.shares() if self.experts else np.empty(0)

    def relevance(self) -> tuple[np.ndarray, np.ndarray]:
        layout = self.experts.geometry.layout if self.experts else self.layout
        fitted = self.experts and self.experts.relevance
        return layout.sources, fitted.weights if fitted else layout.priors

    def quantiles(self, queries: Any, levels: np.ndarray) -> np.ndarray:
        if self.experts is None:
            return np.full((queries.shape[0], len(levels)), self.y[0])
        normals = (self.experts.predict(queries[x]) for x in self.experts.chunks(queries.shape[0]))
        return np.vstack([self._mixed(self.experts, each, levels) for each in normals])

    def left_out(self, levels: np.ndarray) -> np.ndarray:
        """Return the quantiles of each observation, as the others predict it."""
        if self.experts is None:
            return np.full((len(self.y), len(levels)), self.y[0])
        return self._mixed(self.experts, self.experts.left_out, levels)

    def suggestions(self, rows: Any, counts: np.ndarray, n: int) -> np.ndarray:
        def doubt(some: Any) -> np.ndarray:
            widths = np.ptp(self.quantiles(some, np.array([0.1, 0.9])), axis=1)
            return (widths / (widths.max() or 1)) ** 2 + 0.01

        points = self.experts.points if self.experts else points_among(rows, self.rows, self.layout)
        return suggestions(self.rows, rows, counts, n, points, doubt)

    def _mixed(self, experts: Experts, normal: Normal, levels: np.ndarray) -> np.ndarray:
        result = np.zeros((normal.means.shape[1], len(levels)))
        normal = normal._replace(deviations=_WIDTH * normal.deviations)
        for expert in np.flatnonzero(self.shares).tolist():
            result += self.shares[expert] * experts.quantiles(normal, expert, levels)
        return result.clip(*self.bounds)


def observations(rows: Any, y: np.ndarray, weights: np.ndarray, *others: Any) -> tuple[Any, ...]:
    """Copies and near copies are one observation, but a discrete row is a new one each time.

    Return the coarsest support; each observation's row in it, target and weight; and each
    example's observation.
    """
    ranks = rankdata(y, "dense") - 1
    bins = ranks * min(_N_BINS, ranks.max() + 1) // (ranks.max() + 1)
    support = DistinctSupport(rows, bins, weights, *others)
    numbers, weights = support.duplicates.numbers, (weights / weights.max()).clip(1e-100)
    is_repeat = support.coincidences[numbers] > BY_CHANCE
    while not is_repeat.any() and (step := support.coarser()) and _are_copies(support, step):
        support, numbers = step.support, step.numbers[numbers]
    keys = np.c_[numbers, np.where(is_repeat, rankdata(y, "ordinal"), 0)]
    _, firsts, codes = np.unique(keys, return_index=True, return_inverse=True, axis=0)
    codes, totals = codes.ravel(), np.bincount(codes.ravel(), weights)
    means = y[firsts] + np.bincount(codes, weights * (y - y[firsts][codes])) / totals
    return support, numbers[firsts], means, relative_weights(codes, weights), codes


def _are_copies(support: DistinctSupport, step: Coarser) -> bool:
    """Rows of one category are close too, but differ as much as any in some other column."""
    rows, parts = support.columns(), support.selector.layout.parts
    means = support.selector(step.support.rows())[step.numbers]
    within, total = (np.bincount(parts, x.var(0)) for x in (rows - means, rows))
    shares = within / (total + 1e-300)
    return step.support.can_be_tested and np.quantile(shares, 0.98) < _MOST_VARIANCE_OF_COPIES


def _bounds(y: np.ndarray) -> tuple[float, float]:
    """Ties at either end show a bound, as with grades. Skewed amounts are not negative."""
    least = max(3, _TIES_OF_A_BOUND * len(y))
    low, high = (np.count_nonzero(y == each) >= least for each in (y.min(), y.max()))
    is_amount = y.min() >= 0 and np.ptp(y) > 0 and skew((y - y.min()) / np.ptp(y)) > 0.8
    return y.min() if low else 0 if is_amount else -np.inf, y.max() if high else np.inf
