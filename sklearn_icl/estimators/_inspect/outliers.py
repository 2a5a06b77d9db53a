"""Find the rows of a pool that lie so far out that they would distort a learned metric."""

import numpy as np
from scipy.spatial.distance import cdist

from ..._core.arrays import spread_rows

_TYPICAL_QUANTILE = 0.8  # of the distances from the median
_OUTLYING = 6.0  # times the typical distance
_ROWS_MEASURED = 2000
_MOST_COLUMNS_WITH_ZERO_ROWS = 8  # with more, a row of zeros is an encoder's way to say nothing


def are_inliers(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Far rows are no outliers if two of them lie together and have the same label."""
    centred = rows - np.median(rows[spread_rows(len(rows), _ROWS_MEASURED)], axis=0)
    distances = np.linalg.norm(centred, axis=1)
    typical = np.quantile(distances, _TYPICAL_QUANTILE, method="lower") or distances.max() or 1.0
    far = np.flatnonzero(distances > _OUTLYING * typical / 2)
    far = far[spread_rows(len(far), _ROWS_MEASURED)]
    is_near = cdist(centred[far], centred[far]) < distances[far, None] / 2
    is_clustered = (is_near & (labels[far, None] == labels[far])).sum(1) > 1
    result = distances < max(_OUTLYING * typical, 2 * distances[far][is_clustered].max(initial=0))
    if np.count_nonzero(rows.any(0)) > _MOST_COLUMNS_WITH_ZERO_ROWS:
        result &= rows.any(1)
    return result
