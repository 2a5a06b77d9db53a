"""The scale on which a numeric target is modelled, and the values that it can take."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._core.arrays import ceil_divide, group_means, group_starts

# Where a scale turns logarithmic, in typical distances from its anchor.
_UNITS = (3, 1.5, 0.75, 0.4, 0.15, 0.05, 0.015, 0.004)
# In log-likelihood a row. Slopes that differ by group look like heavy tails, but not like skew.
_COST_OF_A_SKEWED_WARP, _COST_OF_A_SYMMETRIC_WARP = 0.015, 0.2
_UNIT_OF_THE_LOGARITHM = 1e-4  # of the lowest target
_SHARE_OF_A_BOUND, _SHARE_OF_A_LATTICE = 0.02, 0.1  # of the rows, that have one value
_FEWEST_VALUES_TO_WARP, _MAX_ROWS, _ROWS_A_GROUP = 4, 20_000, 256
_MOST_VALUES = 1000  # of a discrete target
_FARTHEST = 1e12


@dataclass(frozen=True, kw_only=True)
class TargetScale:
    """Maps y to ``(warp((y - anchor) / unit) - centre) / deviation``; the warp is arsinh or none.

    Its fields are plain data, and are stored under these names.
    """

    anchor: float
    unit: float
    is_warped: bool = False
    centre: float = 0.0
    deviation: float = 1.0
    lowest: float = -np.inf
    highest: float = np.inf
    seen: tuple[float, float] = (-np.inf, np.inf)  # the range of the training targets, warped
    values: tuple[float, ...] = ()  # of a discrete target, as fit saw them
    step: float = 0.0  # between all possible values, if they are evenly spaced

    @classmethod
    def fit(cls, y: np.ndarray, groups: np.ndarray, features: np.ndarray, *, in_time: bool) -> Self:
        """Choose the scale on which the noise within groups is nearest to normal.

        `groups` must be sorted.
        """
        values, counts = np.unique(y, return_counts=True)
        (low, high), shares = values[[0, -1]].tolist(), counts / len(y)
        is_common = (shares >= _SHARE_OF_A_BOUND) & (counts > 1)
        some = _fair_sample(y, groups)
        best = cls._likeliest((y[some], groups[some], features[some]), low, high, in_time)
        is_positive = best.is_warped and best.anchor <= low
        warped = best.forward(y[some])
        scale = replace(
            best,
            centre=float(warped.mean()),
            deviation=float(warped.std() or 1.0),
            lowest=low if is_common[0] else best.anchor if is_positive else -np.inf,
            highest=high if is_common[-1] else np.inf,
            seen=tuple(best.forward(values[[0, -1]]).tolist()),
        )
        if not 1 < len(values) <= _MOST_VALUES or shares.max() < _SHARE_OF_A_LATTICE:
            return scale
        scale, gaps = replace(scale, values=tuple(values.tolist())), np.diff(values)
        steps = gaps / gaps.min()
        is_even = np.allclose(steps, steps.round(), rtol=0, atol=1e-3) and steps.sum() < 1e5
        all_recur = counts.min() >= 3  # then hardly any value is still to come
        if is_even and not (all_recur and steps.max() > 1.5):
            return replace(scale, step=float((high - low) / steps.round().sum()))
        return scale if all_recur else replace(scale, values=())

    @classmethod
    def _likeliest(
        cls, sample: tuple[np.ndarray, ...], low: float, high: float, in_time: bool
    ) -> Self:
        y = sample[0]
        middle = float(np.quantile(y, 0.5, method="lower"))
        best = cls(anchor=middle, unit=_typical_distance(y, middle))
        if len(np.unique(y)) < _FEWEST_VALUES_TO_WARP:
            return best
        best_fit = best._log_likelihood(*sample)
        costs = {middle: _COST_OF_A_SYMMETRIC_WARP}
        costs |= dict.fromkeys([low, high], _COST_OF_A_SKEWED_WARP)
        warps = []
        if in_time and low > 0:  # a series may yet fall below the lowest target, but not to 0
            costs |= {low: _COST_OF_A_SYMMETRIC_WARP, 0.0: _COST_OF_A_SKEWED_WARP}
            warps.append((0.0, _UNIT_OF_THE_LOGARITHM * low, _COST_OF_A_SKEWED_WARP))
        for anchor, cost in costs.items():
            warps += [(anchor, each * _typical_distance(y, anchor), cost) for each in _UNITS]
        for anchor, unit, cost in warps:
            scale = cls(anchor=anchor, unit=unit, is_warped=True)
            if (fit := scale._log_likelihood(*sample) - cost) > best_fit:
                best, best_fit = scale, fit
        return best

    def forward(self, y: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            shifted = (y - self.anchor) / self.unit
        warped = np.arcsinh(shifted) if self.is_warped else shifted
        return ((warped - self.centre) / self.deviation).clip(-_FARTHEST, _FARTHEST)

    def back(self, z: np.ndarray, median: np.ndarray) -> np.ndarray:
        """Undo `forward` for quantiles. A warp would blow up a stray tail, so that is cut."""
        warped, median = (self.centre + self.deviation * each for each in (z, median))
        if self.is_warped:
            low = np.minimum(self.seen[0] - 1, median - 3)
            high = np.maximum(self.seen[1] + 1, median + 3)
            warped = np.sinh(warped.clip(low, high).clip(-200, 200))
        return self.anchor + self.unit * warped

    def labels(self, y: np.ndarray) -> np.ndarray:
        """Return the (n, 3) labels that a network takes."""
        return np.c_[self.forward(y), y == self.lowest, y == self.highest]

    def breaks(self, y: np.ndarray) -> np.ndarray:
        """Return an (n, 3) mask of the targets that are too low, too high, and between steps."""
        is_new = np.abs(self.rounded(y) - y) > self._tolerance
        return np.c_[y < self.lowest - self._tolerance, y > self.highest + self._tolerance, is_new]

    def rounded(self, y: np.ndarray) -> np.ndarray:
        """Return the nearest possible values; those that fit saw are exact to the last digit."""
        if not self.values:
            return y
        values = np.array(self.values)
        nearest = values[np.searchsorted((values[1:] + values[:-1]) / 2, y)]
        return nearest + self.step * ((y - nearest) / self.step).round() if self.step else nearest

    @property
    def _tolerance(self) -> float:
        return 1e-3 * float(np.diff(self.values).min()) if self.values else 0.0

    def _log_likelihood(self, y: np.ndarray, groups: np.ndarray, features: np.ndarray) -> float:
        """Of a row, if all that differs between groups is an intercept."""
        groups = np.unique(groups, return_inverse=True)[1]
        sizes = np.bincount(groups)[:, None]
        columns = np.c_[self.forward(y), features[:, :100], features[:, :100].clip(-5, 5)]
        means = group_means(columns, groups)
        within = columns - means[groups]
        products = within.T @ within
        slopes = np.linalg.solve(products[1:, 1:] + np.eye(len(products) - 1), products[1:, 0])
        noise = (products[0, 0] - slopes @ products[1:, 0]) / max(1, len(y) - len(sizes))
        between = (means[:, 0] - means[:, 1:] @ slopes).var() * sizes.mean()
        share = len(sizes) / len(y)
        log_variance = (1 - share) * np.log(max(noise, 1e-12)) + share * np.log(max(between, 1e-12))
        return float(-log_variance / 2 + self._log_slope(y))

    def _log_slope(self, y: np.ndarray) -> float:
        """The mean log of the warp's slope.

        A heap on the anchor, as of zeros, would gain without limit as the warp grows. It gets the
        slope over a stretch that widens with its share of the rows instead.
        """
        if not self.is_warped:
            return -np.log(self.unit)
        slopes, heap = 1 / np.hypot(self.unit, y - self.anchor), y == self.anchor
        width = 2 * heap.mean() * _typical_distance(y, self.anchor)
        if width:
            slopes[heap] = np.arcsinh(width / self.unit) / width
        return float(np.log(slopes).mean())


def _fair_sample(y: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return sorted row numbers, in which no group dominates and the groups' names have no say."""
    order, groups = np.lexsort((y, groups)), np.unique(groups, return_inverse=True)[1]
    starts, sizes = group_starts(groups), np.bincount(groups)
    rank, size = np.arange(len(y)) - starts[groups], sizes[groups]
    is_kept = (rank * _ROWS_A_GROUP + size // 2) % size < _ROWS_A_GROUP  # evenly spread
    # If there are too many rows, groups are taken evenly along the order of their medians.
    by_level = np.lexsort((sizes, y[order[starts + sizes // 2]])).argsort()
    every = ceil_divide(int(is_kept.sum()), _MAX_ROWS)
    return np.sort(order[is_kept & (by_level[groups] % every == every // 2)])


def _typical_distance(y: np.ndarray, anchor: float) -> float:
    distances = np.abs(y - anchor)
    if not distances.any():  # a large unit would round away any later change
        return min(abs(anchor), 1.0) or 1.0
    return float(np.median(distances[distances > 0]))
