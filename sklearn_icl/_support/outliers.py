"""Find the rows that lie so far out that they would distort the scale of the others."""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from .._core.arrays import spread_rows
from .geometry.distances import squared_lengths
from .geometry.duplicates import DistinctRows, Duplicates
from .geometry.scaling import OUTLYING, TYPICAL_QUANTILE, some_rows

INLIER = 0.5  # the least weight of one
_MOST_UNLABELLED = 3000
_MOST_COLUMNS_WITH_ZERO_ROWS = 8  # with more, a row of zeros is an encoder's way to say nothing


def inlier_weights(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return about 1 for an ordinary one of these distinct rows, and 0 for an outlier or zeros.

    Far rows are no outliers if two of them lie together and have the same label, which -1 is not.
    """
    centred = rows - np.median(some_rows(rows), axis=0)
    distances = np.sqrt(squared_lengths(centred))
    typical = np.quantile(distances, TYPICAL_QUANTILE, method="lower") or distances.max() or 1.0
    far = some_rows(np.flatnonzero((distances > OUTLYING * typical / 2) & (labels >= 0)))
    is_near = cdist(centred[far], centred[far]) < distances[far, None] / 2
    is_clustered = (is_near & (labels[far, None] == labels[far])).sum(1) > 1
    radius = max(OUTLYING * typical, 2 * distances[far][is_clustered].max(initial=0))
    result = 1 / (1 + np.minimum(distances / radius, 1e12) ** 8)
    if np.count_nonzero(rows.any(0)) > _MOST_COLUMNS_WITH_ZERO_ROWS:
        result[~rows.any(1)] = 1e-12
    return result


def unlabelled_inliers(distinct: DistinctRows, labels: np.ndarray, unlabelled: Any) -> np.ndarray:
    """Return the positions of some distinct unlabelled rows that are no outliers."""
    if not unlabelled.shape[0]:
        return np.arange(0)
    known, new = distinct.duplicates, Duplicates(distinct.columns(unlabelled))
    rows = np.vstack([known.rows[known.firsts], new.rows[new.firsts]])
    weights = inlier_weights(rows, np.r_[labels, [-1] * len(new.firsts)])
    inliers = new.firsts[weights[len(labels) :] > INLIER]
    return inliers[spread_rows(len(inliers), _MOST_UNLABELLED)]
