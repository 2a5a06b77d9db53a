"""Several ways to measure how alike rows are. The network learns which of them suit a support."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from ..._core.arrays import spread_rows
from .columns import ColumnSelector
from .distances import unit
from .layout import BLOCK, INDICATORS, NUMBER
from .scaling import RobustScaler, Scaled

_OF_ROWS = ("cosine", "centred", "standardised", "piecewise", "smoothed")
KINDS = (*_OF_ROWS, "embedded", "model", "described")
PART_VARIANCE = 0.2  # that of a standardised normal column, which the other parts are given too
_INDICATOR_SCALE = 0.6
_FEW_COLUMNS = 30
_N_PIECES, _MOST_PIECEWISE = 8, 64
_ROWS_MEASURED = 2000
_WIDE, _LARGE = 1024, 2**20  # columns and numbers from which the views are held in float32


@dataclass
class ScaledRows:
    given: Any
    columns: np.ndarray
    sections: list[Scaled]  # the ordinary columns, if there are any, and then each block
    shared: dict[str, Any] = field(default_factory=dict)  # what several views work out alike
    of_tags: dict[Any, Any] | None = None  # and what several tags do


class View(NamedTuple):
    kind: str
    of: Callable[[ScaledRows], np.ndarray]  # it returns a new array
    parts: np.ndarray | None = None  # of each of its columns, if parts can be weighted in it


class Geometry:
    """The views of a support, on the scale of its examples and its unlabelled rows together."""

    def __init__(self, selector: ColumnSelector, rows: np.ndarray, unlabelled: Any) -> None:
        """`rows` are distinct, and have been through the `selector`."""
        self.selector, self.layout, self.n_unlabelled = (
            selector,
            selector.layout,
            unlabelled.shape[0],
        )
        layout, n_ordinary = self.layout, self.layout.n_ordinary
        if self.n_unlabelled:
            rows = np.vstack([rows, selector(unlabelled)])
        is_large = rows.shape[1] >= _WIDE and rows.size >= _LARGE
        self.dtype: type = np.float32 if is_large else np.float64
        if len(rows) > _ROWS_MEASURED:
            rows = rows[spread_rows(len(rows), _ROWS_MEASURED)]
        blocks = layout.slices(np.flatnonzero(layout.kinds == BLOCK))
        self.sections = [slice(n_ordinary)] * bool(n_ordinary) + blocks
        self.scalers = [RobustScaler(rows[:, each]) for each in self.sections]
        kinds = layout.kinds[layout.parts[:n_ordinary]]
        if n_ordinary:  # standardising would blow up the indicator of a rare category
            first = self.scalers[0]
            first.column_scales[kinds == INDICATORS] = _INDICATOR_SCALE * first.radius

        self.views: dict[str, View] = {}
        if layout.is_plain or not blocks:
            for kind in KINDS[:3] if layout.is_plain else KINDS[2:3]:
                way = partial(_of_sections, [partial(_WAYS[kind], self.scalers[0])], [1])
                self.views[kind] = View(kind, way, layout.parts)
        else:
            sample = self.of_columns(rows[spread_rows(len(rows), 128)])
            self.views = {kind: self._of_blocks(kind, sample) for kind in KINDS[:3]}
        numbers = np.flatnonzero(kinds == NUMBER)
        if 0 < len(numbers) <= _MOST_PIECEWISE and not blocks:
            standardised = self.views["standardised"].of
            ramps = _Piecewise(standardised, standardised(self.of_columns(rows)), numbers)
            self.views["piecewise"] = View("piecewise", ramps, layout.parts[ramps.sources])
        if self.n_unlabelled > 1 and layout.is_plain:
            directions = unit(self.scaled(unlabelled, self.dtype).sections[0].compressed)
            self.views["smoothed"] = View("smoothed", _Smoothing(directions))

    def scaled(self, rows: Any, dtype: type = np.float64) -> ScaledRows:
        return self.of_columns(self.selector(rows), dtype, rows)

    def of_columns(self, columns: Any, dtype: type = np.float64, given: Any = None) -> ScaledRows:
        pairs = zip(self.scalers, self.sections, strict=True)
        return ScaledRows(given, columns, [scale(columns[:, each], dtype) for scale, each in pairs])

    def deviations(self, rows: Any) -> np.ndarray:
        """Return how far rows are from the constant columns, in units that a frame may not have."""
        return self.selector.deviations(rows, self.scalers[0].radius if self.layout.is_plain else 1)

    def meta_features(self) -> dict[str, float]:
        """The last scaler is that of a block, if there is one."""
        kinds = self.layout.kinds
        return self.scalers[-1].meta_features | {
            "is_plain": float(self.layout.is_plain),
            "n_blocks": np.log1p(min(np.sum(kinds == BLOCK), 12)),
            "n_ordinary": np.log1p(min(np.sum(kinds != BLOCK), 64)) - 2,
            "share_of_categories": 2 * np.mean(kinds == INDICATORS),
        }

    def _of_blocks(self, kind: str, sample: ScaledRows) -> View:
        """Ordinary columns have their own units, so every view standardises them."""
        ways = [partial(_WAYS[kind], scaler) for scaler in self.scalers]
        variances = [way(x).var(0).sum() for way, x in zip(ways, sample.sections, strict=True)]
        factors = [math.sqrt(PART_VARIANCE / (each + 1e-4)) for each in variances]
        if self.layout.n_ordinary:
            ways[0], factors[0] = partial(_standardised, self.scalers[0]), 1
        return View(kind, partial(_of_sections, ways, factors), self.layout.parts)


def _of_sections(ways: list[Any], factors: list[float], rows: ScaledRows) -> np.ndarray:
    if len(ways) == 1:
        return ways[0](rows.sections[0])
    triples = zip(ways, factors, rows.sections, strict=True)
    return np.hstack([factor * way(section) for way, factor, section in triples])


def _cosine(scaler: RobustScaler, rows: Scaled) -> np.ndarray:
    """With very few columns, a row may lie so near the origin that it has no direction."""
    shifted = rows.compressed + scaler.origin.astype(rows.compressed.dtype)
    return unit(shifted, (_FEW_COLUMNS / (1 + scaler.n_varying) / 3) ** 2, out=shifted)


def _centred(scaler: RobustScaler, rows: Scaled) -> np.ndarray:
    """With many columns, only the direction from the centre counts; with few, length too."""
    return unit(rows.compressed, _FEW_COLUMNS / (1 + scaler.n_varying))


def _standardised(scaler: RobustScaler, rows: Scaled) -> np.ndarray:
    with np.errstate(over="ignore"):
        scores = rows.deviations * scaler.column_scales.astype(rows.deviations.dtype)
    sizes = np.minimum(np.abs(scores), math.sinh(3))
    sizes += np.sqrt(sizes * sizes + 1)  # its log is arcsinh, which NumPy is slow to compute
    return np.copysign(np.log(sizes, out=sizes), scores, out=scores)


_WAYS = {"cosine": _cosine, "centred": _centred, "standardised": _standardised}


class _Piecewise:
    """Encodes each number by ramps between its quantiles, which lets a kernel cut as trees do."""

    def __init__(self, standardised: Any, rows: np.ndarray, numbers: np.ndarray) -> None:
        self.standardised, levels = standardised, np.linspace(0, 1, _N_PIECES + 1)
        self.numbers, self.others = numbers, np.setdiff1d(np.arange(rows.shape[1]), numbers)
        # Those of the distinct values keep the knots apart where most rows are tied.
        knots = [np.quantile(np.unique(column.round(4)), levels) for column in rows.T[numbers]]
        knots = (np.array(knots) + np.quantile(rows[:, numbers], levels, axis=0).T) / 2
        self.starts, self.widths = knots[:, :-1], np.diff(knots) + 1e-4
        variances = self._ramps(rows).var(0).sum(1) + 1e-12
        self.factors = np.sqrt(rows[:, numbers].var(0) / variances)[:, None]
        self.sources = np.r_[numbers.repeat(_N_PIECES), self.others]

    def __call__(self, rows: ScaledRows) -> np.ndarray:
        scores = self.standardised(rows)
        ramps = ((self._ramps(scores) - 0.5) * self.factors).reshape(len(scores), -1)
        return np.hstack([ramps, scores[:, self.others]], dtype=scores.dtype)

    def _ramps(self, scores: np.ndarray) -> np.ndarray:
        return ((scores[:, self.numbers, None] - self.starts) / self.widths).clip(0, 1)


class _Smoothing:
    """Moves each row towards its neighbours among the unlabelled rows, and towards theirs."""

    def __init__(self, unlabelled: np.ndarray) -> None:
        cosines = unlabelled @ unlabelled.T
        np.fill_diagonal(cosines, -1)
        # The sharpness at which a row has a handful of neighbours.
        ranked = np.sort(cosines, axis=1)[:, ::-1]
        gap = np.mean(ranked[:, 0] - ranked[:, min(12, len(ranked) // 2)])
        self.sharpness, self.keys = 2 / max(float(gap), 1e-3), unlabelled
        self.values = unlabelled + self._attention(cosines) @ unlabelled

    def __call__(self, rows: ScaledRows) -> np.ndarray:
        directions = unit(rows.sections[0].compressed)
        attention = self._attention(directions @ self.keys.T)
        return unit(directions + attention @ self.values).astype(directions.dtype, copy=False)

    def _attention(self, cosines: np.ndarray) -> np.ndarray:
        logits = self.sharpness * (cosines - cosines.max(1, keepdims=True))
        return softmax(logits.clip(-40), axis=1)  # far from subnormal numbers, which are slow
