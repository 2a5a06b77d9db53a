"""A target that is far out, and that its row does not explain, would spoil a Gaussian process."""

import numpy as np
from scipy.special import stdtrit

from .processes import GaussianProcess
from .scales import POWERS, TargetScales

_FENCE = 1.0  # beyond the middle 80% of the targets, in its ranges
_LEAST_EXAMPLES = 10
_MOST_MISTAKES = (5, 0.02)  # as a count and as a share; more are a real tail
_LEAST_MISS = 7.0  # in robust deviations


def without_outliers(points: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Replace each target that no scale can explain by what the other examples predict."""
    low, high = np.quantile(y, [0.1, 0.9], method="nearest")
    fenced = y.clip(low - _FENCE * (high - low), high + _FENCE * (high - low))
    if len(y) < _LEAST_EXAMPLES or low == high or (fenced == y).all():
        return y
    scales = TargetScales(fenced)
    means, deviations = GaussianProcess("smooth", points, scales.targets, weights).left_out
    misses = np.abs(scales.targets - means) / deviations
    reach = _LEAST_MISS * deviations * np.quantile(misses, 0.8, axis=0) / stdtrit(30, 0.9)
    ends = [
        scales.restored((means + side * reach)[:, x], x)
        for x in range(len(POWERS))
        for side in (-1, 1)
    ]
    is_outlier = (fenced != y) & ((y < np.min(ends, 0)) | (y > np.max(ends, 0)))
    if is_outlier.sum() > max(_MOST_MISTAKES[0], _MOST_MISTAKES[1] * len(y)):
        return y
    return np.where(is_outlier, scales.restored(means[:, 0], 0), y)
