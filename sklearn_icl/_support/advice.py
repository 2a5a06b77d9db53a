"""Which examples bear on a prediction, and which rows are worth labelling next."""

from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors

from .._core.arrays import spread_rows
from .reading.columns import Columns
from .reading.copies import Copies
from .reading.kernels import squared_distances
from .reading.reader import Reader
from .reading.views import tameness

_MORE_CANDIDATES = 7  # than the examples that are to be named
_CANDIDATES = 2000  # rows that a suggestion is chosen from
_MOST_SUGGESTIONS = 2000


def effects(
    reader: Reader, queries: Any, log_proba: np.ndarray, n_rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (Q, n_rows) examples that move each query's best class most, and by how much.

    Each of a query's nearest examples is left out in turn.
    """
    n_tried = min(2 * n_rows + _MORE_CANDIDATES, len(reader.study.examples))
    nearest = _nearest_examples(reader, queries, n_tried)[1]
    asked, best = np.repeat(np.arange(len(nearest)), n_tried), log_proba.argmax(1)
    changes = np.exp(log_proba.max(1))[asked]
    for some in reader.chunks(len(asked)):
        without = reader.log_proba_without(queries[asked[some]], nearest.ravel()[some])
        changes[some] -= np.exp(without[np.arange(len(without)), best[asked[some]]])
    changes = changes.reshape(nearest.shape)
    order = (-np.abs(changes)).argsort(1, kind="stable")[:, :n_rows]
    return np.take_along_axis(nearest, order, 1), np.take_along_axis(changes, order, 1)


def suggestions(reader: Reader, rows: Any, n: int) -> np.ndarray:
    """Choose rows one at a time, so as to bring a label close to the most doubtful rows."""
    if n > _MOST_SUGGESTIONS:
        raise ValueError(f"n={n} is beyond the limit of {_MOST_SUGGESTIONS:,}. Label in rounds.")
    positions = spread_rows(rows.shape[0], 10 * max(_CANDIDATES, 2 * n))
    pool = rows[positions]
    columns = Columns(pool)(pool)
    firsts = np.unique(Copies(columns).numbers, return_index=True)[1]
    tame = tameness(columns[firsts], np.zeros(len(firsts)))
    is_new = np.flatnonzero(reader.study.copies.find(reader.study.columns(pool[firsts])) < 0)
    if n > len(is_new):
        raise ValueError(f"n={n}, but X has only {len(is_new)} distinct rows without a label.")
    chosen = is_new[spread_rows(len(is_new), max(_CANDIDATES, 2 * n))]
    candidates = pool[firsts[chosen]]
    doubts = tame[chosen] * (1 - np.exp(reader.log_proba(candidates).max(1)))
    points = reader.points(candidates)
    between = squared_distances(points, points)
    distances = _nearest_examples(reader, candidates, 1)[0][:, 0] ** 2
    result: list[int] = []
    for _ in range(n):
        gains = doubts * ((distances - between).clip(0) @ doubts)
        gains[result] = -1
        result.append(int(gains.argmax()))
        distances = np.minimum(distances, between[result[-1]])
    return positions[firsts[chosen[result]]]


def _nearest_examples(reader: Reader, rows: Any, n: int) -> tuple[np.ndarray, np.ndarray]:
    search = NearestNeighbors(n_neighbors=n, algorithm="brute")
    search.fit(reader.points(reader.study.rows))
    found = [search.kneighbors(reader.points(rows[some])) for some in reader.chunks(rows.shape[0])]
    distances, positions = zip(*found, strict=True)
    return np.vstack(distances), np.vstack(positions)
