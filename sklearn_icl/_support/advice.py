"""Which examples bear on a prediction, and which rows are worth labelling next."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors

from .._core.arrays import spread_rows
from .features import SupportFeatures
from .geometry.distances import squared_distances
from .geometry.duplicates import DistinctRows
from .outliers import inlier_weights

LogProba = Callable[..., np.ndarray]

_MORE_CANDIDATES = 7  # than the examples that are to be named
_CANDIDATES = 2000  # rows that a suggestion is chosen from
_MOST_SUGGESTIONS = 2000


def influences(
    features: SupportFeatures, without: LogProba, queries: Any, log_proba: np.ndarray, n_rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """Leave out each of a query's nearest examples in turn, and keep those that matter most."""
    n_tried = min(2 * n_rows + _MORE_CANDIDATES, features.rows.shape[0])
    nearest = _nearest_examples(features, queries, n_tried)[1]
    asked, best = np.repeat(np.arange(len(nearest)), n_tried), log_proba.argmax(1)
    changes = np.exp(log_proba.max(1))[asked]
    for some in features.chunks(len(asked)):
        changed = without(queries[asked[some]], nearest.ravel()[some])
        changes[some] -= np.exp(changed[np.arange(len(changed)), best[asked[some]]])
    changes = changes.reshape(nearest.shape)
    order = (-np.abs(changes)).argsort(1, kind="stable")[:, :n_rows]
    positions = features.labels.positions[np.take_along_axis(nearest, order, 1)]
    return positions, np.take_along_axis(changes, order, 1)


def suggestions(features: SupportFeatures, log_proba: LogProba, rows: Any, n: int) -> np.ndarray:
    """Choose rows one at a time, so as to bring a label close to the most uncertain rows."""
    if n > _MOST_SUGGESTIONS:
        raise ValueError(f"n={n} is beyond the limit of {_MOST_SUGGESTIONS:,}. Label in rounds.")
    positions = spread_rows(rows.shape[0], 10 * max(_CANDIDATES, 2 * n))
    pool, known = rows[positions], features.geometry.distinct
    duplicates = DistinctRows(pool, pool[:0]).duplicates
    firsts = np.unique(duplicates.numbers, return_index=True)[1]
    weights = inlier_weights(duplicates.rows[firsts], np.zeros(len(firsts)))
    is_new = np.flatnonzero(known.duplicates.find(known.columns(pool[firsts])) < 0)
    if n > len(is_new):
        raise ValueError(f"n={n}, but X has only {len(is_new)} distinct rows without a label.")
    chosen = is_new[spread_rows(len(is_new), max(_CANDIDATES, 2 * n))]
    candidates = pool[firsts[chosen]]
    uncertainty = weights[chosen] * (1 - np.exp(log_proba(candidates).max(1)))
    points = features.points(candidates)
    between = squared_distances(points, points)
    distances = _nearest_examples(features, candidates, 1)[0][:, 0] ** 2
    result: list[int] = []
    for _ in range(n):
        gains = uncertainty * ((distances - between).clip(0) @ uncertainty)
        gains[result] = -1
        result.append(int(gains.argmax()))
        distances = np.minimum(distances, between[result[-1]])
    return positions[firsts[chosen[result]]]


def _nearest_examples(features: SupportFeatures, rows: Any, n: int) -> tuple[np.ndarray, ...]:
    search = NearestNeighbors(n_neighbors=n, algorithm="brute").fit(features.points(features.rows))
    chunks = features.chunks(rows.shape[0])
    found = [search.kneighbors(features.points(rows[some])) for some in chunks]
    return tuple(map(np.vstack, zip(*found, strict=True)))
