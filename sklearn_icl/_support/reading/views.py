"""Several ways to measure how alike rows are. The network judges which of them suit a support."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from ..._core.arrays import spread_rows
from .copies import squared_lengths

KINDS = ("cosine", "centred", "standardised", "smoothed")
_ROWS_MEASURED = 2000
_USUAL = 0.8  # the quantile of the rows' distances from their median that counts as usual
_WILD = 6.0  # times the usual distance
_FARTHEST_ORIGIN = 4.0  # from farther away, a cosine is a plain distance with more rounding
_MOST_COLUMNS_WITH_ZERO_ROWS = 8  # with more, a row of zeros is an encoder's way to say nothing
_FEW_COLUMNS = 30
_TINY, _HUGE = 1e-12, 1e12


class Stages(NamedTuple):
    """The same rows at each stage of their preparation."""

    given: Any
    columns: np.ndarray
    centred: np.ndarray  # of length about 1
    plain: np.ndarray  # and none very far


class View(NamedTuple):
    kind: str
    of: Callable[[Stages], np.ndarray]  # it returns a new array


def unit(rows: np.ndarray, slack: float = _TINY, out: np.ndarray | None = None) -> np.ndarray:
    return np.multiply(rows, 1 / np.sqrt(squared_lengths(rows) + slack)[:, None], out=out)


def tameness(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return about 1 for an ordinary one of these distinct rows, and 0 for a wild or empty one.

    Far rows are not wild if two of them lie together and have the same label, which -1 is not.
    """
    centred = rows - np.median(_sample(rows), axis=0)
    distances = np.sqrt(squared_lengths(centred))
    reach = _WILD * _usual(distances)
    far = _sample(np.flatnonzero((distances > reach / 2) & (labels >= 0)))
    is_near = cdist(centred[far], centred[far]) < distances[far, None] / 2
    has_company = (is_near & (labels[far, None] == labels[far])).sum(1) > 1
    reach = max(reach, 2 * distances[far][has_company].max(initial=0))
    result = 1 / (1 + np.minimum(distances / reach, _HUGE) ** 8)
    if np.count_nonzero(rows.any(0)) > _MOST_COLUMNS_WITH_ZERO_ROWS:
        result[~rows.any(1)] = _TINY
    return result


class Frame:
    """Where the rows lie and how far they spread, from a sample without wild ones."""

    def __init__(self, rows: np.ndarray, counted: np.ndarray) -> None:
        rows = _sample(rows)
        self.centre, medians = rows.mean(0), np.median(rows, axis=0)
        self.radius = np.sqrt(squared_lengths(rows - self.centre).mean()) or 1.0
        self.shrinking = counted / self.radius
        offset = np.linalg.norm(self.centre) / self.radius
        farthest = _FARTHEST_ORIGIN / (offset + _TINY)
        # A row of zeros has no direction, unless it is seen from elsewhere.
        is_occupied = not rows.any(1).all()
        self.origin = self.centre / self.radius * (farthest if is_occupied else min(1, farthest))
        deviations = np.abs(rows - medians) / self.radius
        most = _WILD * np.quantile(deviations, _USUAL, axis=0, method="lower")
        deviations = np.minimum(deviations, np.where(most > 0, most, np.inf))
        deviations = np.sqrt(np.mean(deviations**2, axis=0))
        varies = deviations > 1e-20
        self.medians = (medians - self.centre) / self.radius
        self.factors = 1 / (2 * np.where(varies, deviations, np.inf))
        self.slack = _FEW_COLUMNS / (1 + int(varies.sum()))
        self.facts = _facts(rows[:, varies], deviations[varies], offset)

    def stages(self, given: Any, columns: np.ndarray, dtype: type) -> Stages:
        centred = columns - self.centre
        centred *= self.shrinking
        centred = centred.clip(-_HUGE, _HUGE, out=centred).astype(dtype, copy=False)
        excess = np.maximum(np.sqrt(squared_lengths(centred)) / _WILD, 1)
        shrunk = (
            centred * ((1 + np.log(excess)) / excess)[:, None] if (excess > 1).any() else centred
        )
        return Stages(given, columns, centred, shrunk)

    def views(self, unlabelled: Stages) -> list[View]:
        ways = [self._cosine, self._centred, self._standardised]
        if len(unlabelled.plain) > 1:
            ways.append(_Smoothing(unit(unlabelled.plain)))
        return [View(kind, way) for kind, way in zip(KINDS, ways, strict=False)]

    def _cosine(self, rows: Stages) -> np.ndarray:
        """With very few columns, a row may lie so near the origin that it has no direction."""
        shifted = rows.plain + self.origin.astype(rows.plain.dtype)
        return unit(shifted, (self.slack / 3) ** 2, out=shifted)

    def _centred(self, rows: Stages) -> np.ndarray:
        """With many columns, only the direction from the centre counts; with few, length too."""
        return unit(rows.plain, self.slack)

    def _standardised(self, rows: Stages) -> np.ndarray:
        scores = rows.centred - self.medians.astype(rows.centred.dtype)
        scores *= self.factors.astype(scores.dtype)
        sizes = np.minimum(np.abs(scores), math.sinh(5))
        sizes += np.sqrt(sizes * sizes + 1)  # its log is arcsinh, which NumPy is slow to compute
        return np.copysign(np.log(sizes, out=sizes), scores, out=scores)


class _Smoothing:
    """Moves each row towards its neighbours among the unlabelled rows, and towards theirs."""

    def __init__(self, unlabelled: np.ndarray) -> None:
        cosines = unlabelled @ unlabelled.T
        np.fill_diagonal(cosines, -1)
        # The sharpness at which a row has a handful of neighbours.
        ranked = np.sort(cosines, axis=1)[:, ::-1]
        gap = np.mean(ranked[:, 0] - ranked[:, min(12, len(ranked) // 2)])
        self.sharpness, self.keys = 2 / max(float(gap), 1e-3), unlabelled
        self.values = unlabelled + softmax(self.sharpness * cosines, axis=1) @ unlabelled

    def __call__(self, rows: Stages) -> np.ndarray:
        directions = unit(rows.plain)
        attention = softmax(self.sharpness * directions @ self.keys.T, axis=1)
        return unit(directions + attention @ self.values).astype(directions.dtype, copy=False)


def _facts(rows: np.ndarray, deviations: np.ndarray, offset: float) -> list[float]:
    """Return what tells an encoder's output from pixels and tables."""
    if not rows.size:
        rows, deviations = np.ones((1, 1)), np.ones(1)
    lengths, logs = np.sqrt(squared_lengths(rows)), np.log(deviations)
    return [
        np.log(min(len(logs), 256)) - 4,
        np.log(min(np.ptp(np.quantile(logs, [0.15, 0.85])) / 2, 3) + 0.1),
        np.log(np.clip(offset, 0.1, 10)),
        np.log(lengths.std() / (lengths.mean() or 1) + 0.02) + 3,
        3 * np.mean(rows == 0),
    ]


def _sample(rows: np.ndarray) -> np.ndarray:
    return rows[spread_rows(len(rows), _ROWS_MEASURED)] if len(rows) > _ROWS_MEASURED else rows


def _usual(distances: np.ndarray) -> float:
    return np.quantile(distances, _USUAL, method="lower") or distances.max() or 1.0
