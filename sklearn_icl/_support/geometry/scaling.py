"""Where the rows lie, and how far they spread. An outlier has a bounded say in both."""

from typing import NamedTuple

import numpy as np

from ..._core.arrays import spread_rows
from .distances import chunks, squared_lengths

_TYPICAL_QUANTILE = 0.8  # of the distances from the median
_OUTLYING_ENTRY, _OUTLYING_ROW = 6.0, 3.0  # times the typical distance
_COMPRESSED_FROM = 6.0
_FARTHEST_ORIGIN = 4.0  # from farther away, a cosine is a plain distance with more rounding


class Scaled(NamedTuple):
    """Rows of length about 1."""

    deviations: np.ndarray  # from the medians
    compressed: np.ndarray  # from the centre, with outliers drawn in


class RobustScaler:
    def __init__(self, rows: np.ndarray) -> None:
        self.medians, spreads = medians_and_spreads(rows)
        pieces = list(chunks(*rows.shape))
        distances = np.sqrt(np.hstack([squared_lengths(rows[x] - self.medians) for x in pieces]))
        typical = np.quantile(distances, _TYPICAL_QUANTILE, method="lower") or distances.max()
        limit = _OUTLYING_ROW * (typical or 1.0)
        weights = (limit / np.maximum(distances, limit)) ** 2
        shift = sum(weights[x] @ (rows[x] - self.medians) for x in pieces) / weights.sum()
        self.radius = np.sqrt(max(np.mean(weights * distances**2) - shift @ shift, 0)) or limit
        self.shift, centre = shift / self.radius, (self.medians + shift) / self.radius
        offset = float(np.linalg.norm(centre))
        self.origin = centre * min(1, _FARTHEST_ORIGIN / (offset + 1e-12))
        varies = spreads > 0
        self.column_scales = (self.radius / (2 * np.where(varies, spreads, np.inf))).clip(0, 1e30)
        self.n_varying = int(varies.sum())
        self.meta_features = _meta_features(rows, spreads[varies] / self.radius, offset)

    def __call__(self, rows: np.ndarray, dtype: type) -> Scaled:
        deviations = rows - self.medians
        deviations *= 1 / self.radius
        deviations = deviations.clip(-1e12, 1e12, out=deviations).astype(dtype, copy=False)
        compressed = deviations - self.shift.astype(dtype)
        excess = np.maximum(np.sqrt(squared_lengths(compressed)) / _COMPRESSED_FROM, 1)
        if (excess > 1).any():
            compressed *= ((1 + np.log(excess)) / excess)[:, None]
        return Scaled(deviations, compressed)


def inlier_weights(sections: list[Scaled]) -> np.ndarray:
    """Return 1 for an ordinary row, and less for one that is an outlier in any of its sections."""
    lengths = np.max([squared_lengths(each.deviations) for each in sections], axis=0)
    return (_OUTLYING_ROW**2 / lengths.clip(_OUTLYING_ROW**2, 1e4)).astype(np.float64)


def medians_and_spreads(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's median, and its root mean square around that, with outliers clipped."""
    medians, spreads = np.empty((2, rows.shape[1]))
    for some in chunks(*rows.shape[::-1]):
        values = np.array(rows[:, some].T, np.float64, order="C")
        values.sort(axis=1)
        medians[some] = values[:, [(len(rows) - 1) // 2, len(rows) // 2]].mean(1)
        sizes = np.sort(np.abs(values - medians[some, None]), axis=1)
        most = _OUTLYING_ENTRY * sizes[:, [int(_TYPICAL_QUANTILE * (len(rows) - 1))]]
        sizes = np.minimum(sizes, np.where(most > 0, most, np.inf))
        spreads[some] = np.sqrt(squared_lengths(sizes) / len(rows))
    return medians, spreads


def _meta_features(rows: np.ndarray, spreads: np.ndarray, offset: float) -> dict[str, float]:
    """Return what tells an encoder's output from pixels and tables."""
    rows, spreads = rows[spread_rows(len(rows), 64)], spreads if len(spreads) else np.ones(1)
    lengths, logs = np.sqrt(squared_lengths(rows.astype(np.float64))), np.log(spreads)
    return {
        "n_columns": np.log(min(len(logs), 256)) - 4,
        "spread_of_scales": np.log(min(np.ptp(np.quantile(logs, [0.15, 0.85])) / 2, 3) + 0.1),
        "largest_column": np.log(spreads.max() ** 2 / (spreads @ spreads) + 0.01) + 2,
        "offset": np.log(np.clip(offset, 0.1, 10)),
        "spread_of_lengths": np.log(min(lengths.std() / (lengths.mean() or 1), 1) + 0.02) + 3,
        "sparsity": 3 * np.mean(rows == 0),
    }
