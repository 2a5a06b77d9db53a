"""Where the rows lie, and how far they spread."""

from typing import Any, NamedTuple

import numpy as np

from ..._core.arrays import spread_rows
from .distances import squared_lengths

TYPICAL_QUANTILE = 0.8  # of the distances from the median
OUTLYING = 6.0  # times the typical distance
_ROWS_MEASURED = 2000
_FARTHEST_ORIGIN = 4.0  # from farther away, a cosine is a plain distance with more rounding


class ScaledRows(NamedTuple):
    """The same rows after each step of their scaling."""

    given: Any
    columns: np.ndarray
    centred: np.ndarray  # of length about 1
    compressed: np.ndarray  # with outliers drawn in


class RobustScaler:
    """It is fitted on rows without outliers. Columns that are not `counted` become 0."""

    def __init__(self, rows: np.ndarray, counted: np.ndarray) -> None:
        rows = some_rows(rows)
        self.centre, medians = rows.mean(0), np.median(rows, axis=0)
        radius = np.sqrt(squared_lengths(rows - self.centre).mean()) or 1.0
        self.scale, self.medians = counted / radius, (medians - self.centre) / radius
        offset = np.linalg.norm(self.centre) / radius
        farthest = _FARTHEST_ORIGIN / (offset + 1e-12)
        # A row of zeros has no direction, unless it is seen from elsewhere.
        has_zero_row = not rows.any(1).all()
        self.origin = self.centre / radius * (farthest if has_zero_row else min(1, farthest))
        deviations = np.abs(rows - medians) / radius
        most = OUTLYING * np.quantile(deviations, TYPICAL_QUANTILE, axis=0, method="lower")
        deviations = np.minimum(deviations, np.where(most > 0, most, np.inf))
        deviations = np.sqrt(np.mean(deviations**2, axis=0))
        varies = deviations > 1e-20
        self.column_scales = 1 / (2 * np.where(varies, deviations, np.inf))
        self.n_varying = int(varies.sum())
        self.meta_features = _meta_features(rows[:, varies], deviations[varies], offset)

    def __call__(self, given: Any, columns: np.ndarray, dtype: type) -> ScaledRows:
        centred = columns - self.centre
        centred *= self.scale
        centred = compressed = centred.clip(-1e12, 1e12, out=centred).astype(dtype, copy=False)
        excess = np.maximum(np.sqrt(squared_lengths(centred)) / OUTLYING, 1)
        if (excess > 1).any():
            compressed = centred * ((1 + np.log(excess)) / excess)[:, None]
        return ScaledRows(given, columns, centred, compressed)


def some_rows(rows: np.ndarray) -> np.ndarray:
    return rows[spread_rows(len(rows), _ROWS_MEASURED)] if len(rows) > _ROWS_MEASURED else rows


def _meta_features(rows: np.ndarray, deviations: np.ndarray, offset: float) -> dict[str, float]:
    """Return what tells an encoder's output from pixels and tables."""
    if not rows.size:
        rows, deviations = np.ones((1, 1)), np.ones(1)
    lengths, logs = np.sqrt(squared_lengths(rows)), np.log(deviations)
    return {
        "n_columns": np.log(min(len(logs), 256)) - 4,
        "spread_of_scales": np.log(min(np.ptp(np.quantile(logs, [0.15, 0.85])) / 2, 3) + 0.1),
        "offset": np.log(np.clip(offset, 0.1, 10)),
        "spread_of_lengths": np.log(lengths.std() / (lengths.mean() or 1) + 0.02) + 3,
        "sparsity": 3 * np.mean(rows == 0),
    }
