"""Several ways to measure how alike rows are. The network learns which of them suit a support."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from .distances import unit
from .duplicates import DistinctRows
from .scaling import RobustScaler, ScaledRows

KINDS = ("cosine", "centred", "standardised", "smoothed")
_FEW_COLUMNS = 30


class View(NamedTuple):
    kind: str
    of: Callable[[ScaledRows], np.ndarray]  # it returns a new array


class Geometry:
    """The views of a support, on the scale of its `inliers` and its unlabelled rows."""

    def __init__(self, distinct: DistinctRows, inliers: np.ndarray, unlabelled: Any) -> None:
        self.distinct, self.n_unlabelled = distinct, unlabelled.shape[0]
        rows, firsts = distinct.duplicates.rows, distinct.duplicates.firsts
        rows = rows[firsts[inliers] if inliers.sum() > 1 else firsts]
        rows = np.vstack([rows, distinct.columns(unlabelled)])
        self.scaler = scaler = RobustScaler(rows, distinct.columns.counted)
        ways: list[Any] = [partial(each, scaler) for each in (_cosine, _centred, _standardised)]
        if self.n_unlabelled > 1:
            ways.append(_Smoothing(unit(self.scaled(unlabelled).compressed)))
        self.views = [View(kind, way) for kind, way in zip(KINDS, ways, strict=False)]

    def scaled(self, rows: Any, dtype: type = np.float64) -> ScaledRows:
        return self.scaler(rows, self.distinct.columns(rows), dtype)


def _cosine(scaler: RobustScaler, rows: ScaledRows) -> np.ndarray:
    """With very few columns, a row may lie so near the origin that it has no direction."""
    shifted = rows.compressed + scaler.origin.astype(rows.compressed.dtype)
    return unit(shifted, (_FEW_COLUMNS / (1 + scaler.n_varying) / 3) ** 2, out=shifted)


def _centred(scaler: RobustScaler, rows: ScaledRows) -> np.ndarray:
    """With many columns, only the direction from the centre counts; with few, length too."""
    return unit(rows.compressed, _FEW_COLUMNS / (1 + scaler.n_varying))


def _standardised(scaler: RobustScaler, rows: ScaledRows) -> np.ndarray:
    scores = rows.centred - scaler.medians.astype(rows.centred.dtype)
    scores *= scaler.column_scales.astype(scores.dtype)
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

    def __call__(self, rows: ScaledRows) -> np.ndarray:
        directions = unit(rows.compressed)
        attention = softmax(self.sharpness * directions @ self.keys.T, axis=1)
        return unit(directions + attention @ self.values).astype(directions.dtype, copy=False)
