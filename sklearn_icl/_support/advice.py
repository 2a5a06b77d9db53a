"""Which examples bear on a prediction, and which rows are worth labelling next."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.neighbors import NearestNeighbors

from .._core.arrays import dense, spread_rows, stacked
from .geometry.columns import ColumnSelector
from .geometry.distances import squared_distances, squared_lengths
from .geometry.duplicates import Duplicates
from .geometry.layout import Layout
from .geometry.views import Geometry
from .mixture import Mixture

OfRows = Callable[[Any], np.ndarray]

LEAST_DOUBT = 0.03  # far from all examples, even a confident answer may be wrong
_MORE_CANDIDATES = 7  # than the examples that are to be named
_CANDIDATES = 2000  # rows that a suggestion is chosen from
_MOST_SUGGESTIONS = 2000
_SKETCH_WIDTH = 128
_OWN_DISCOUNT = 0.999  # an outlier gains much from its own label, but stands for no other row
_MOST_REMOTE = 1.8  # times the usual distance; no row is more in doubt for being farther
_MOST_COPIES = 10  # that speak for a candidate


def influences(
    mixture: Mixture, queries: Any, log_proba: np.ndarray, n_rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """Leave out each of a query's nearest examples in turn, and keep those that matter most."""
    features, support = mixture.features, mixture.support
    n_tried = min(2 * n_rows + _MORE_CANDIDATES, len(support.positions))
    search = NearestNeighbors(n_neighbors=n_tried, algorithm="brute")
    search.fit(features.points(support.rows()))
    pieces = (features.points(queries[some]) for some in features.chunks(queries.shape[0]))
    nearest = np.vstack([search.kneighbors(each, return_distance=False) for each in pieces])
    asked, best = np.repeat(np.arange(len(nearest)), n_tried), log_proba.argmax(1)
    changes = mixture.proba(queries)[np.arange(len(best)), best][asked]
    for some in features.chunks(len(asked)):
        changed = mixture.proba(queries[asked[some]], nearest.ravel()[some])
        changes[some] -= changed[np.arange(len(changed)), best[asked[some]]]
    changes = changes.reshape(nearest.shape)
    order = (-np.abs(changes)).argsort(1, kind="stable")[:, :n_rows]
    positions = support.positions[np.take_along_axis(nearest, order, 1)]
    return positions, np.take_along_axis(changes, order, 1)


def new_rows(known: Any, rows: Any, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of some distinct rows that are not known, and how often each occurs."""
    if n > _MOST_SUGGESTIONS:
        raise ValueError(f"n={n} is beyond the limit of {_MOST_SUGGESTIONS:,}. Label in rounds.")
    positions = spread_rows(rows.shape[0], 10 * max(_CANDIDATES, 2 * n))
    numbers = Duplicates(np.vstack([_sketch(known), _sketch(rows[positions])])).numbers
    distinct, firsts, counts = np.unique(numbers[known.shape[0] :], True, return_counts=True)
    is_new = np.flatnonzero(~np.isin(distinct, numbers[: known.shape[0]]))
    chosen = is_new[spread_rows(len(is_new), max(_CANDIDATES, 2 * n))]
    return positions[firsts[chosen]], counts[chosen]


def suggestions(
    known: Any, rows: Any, counts: np.ndarray, n: int, points_of: OfRows, doubt_of: OfRows
) -> np.ndarray:
    """Choose rows one at a time, so as to bring a label close to the most doubtful rows."""
    doubt, points = doubt_of(rows), points_of(rows)
    between, lengths = squared_distances(points, points), squared_lengths(points)
    # Among many columns, a row of zeros is near all others only because it has no direction.
    between += (np.quantile(lengths, 0.1) - lengths).clip(0)[:, None] * ~np.eye(
        len(points), dtype=bool
    )
    distances = np.full(len(points), between.max())
    if known.shape[0]:
        distances = pairwise_distances_argmin_min(points, points_of(known))[1] ** 2
    masses = doubt * np.minimum(counts, _MOST_COPIES)
    result: list[int] = []
    for _ in range(n):
        gains = masses * (
            (distances - between).clip(0) @ masses - _OWN_DISCOUNT * doubt * distances
        )
        gains[result] = -1
        result.append(int(gains.argmax()))
        distances = np.minimum(distances, between[result[-1]])
    return np.array(result)


def remoteness(geometry: Geometry, known: Any, rows: Any) -> np.ndarray:
    """Return 1 for an ordinary row, and more for a far one, which a cosine would not tell."""
    view, factors = geometry.views["standardised"], np.sqrt(geometry.layout.priors)
    known = known[spread_rows(known.shape[0], _CANDIDATES)]
    points = (view.of(geometry.scaled(x, np.float32)) * factors[view.parts] for x in (rows, known))
    distances = pairwise_distances_argmin_min(*points)[1]
    return (distances / (np.median(distances) + 1e-12)).clip(1, _MOST_REMOTE) ** 4


def points_among(rows: Any, known: Any, layout: Layout) -> OfRows:
    """Where the examples are too few to give a scale, the rows on offer give it."""
    selector = ColumnSelector(rows, known, layout)
    geometry = Geometry(selector, selector(stacked(rows, known)), rows[:0])
    view = geometry.views.get("centred", geometry.views["standardised"])
    factors = np.sqrt(geometry.layout.priors[geometry.layout.parts])
    return lambda some: view.of(geometry.scaled(some, geometry.dtype)) * factors


def _sketch(rows: Any) -> np.ndarray:
    """Return a few random sums of the columns, which are equal only for equal rows."""
    columns = np.arange(rows.shape[1])
    factors = np.random.default_rng(0).uniform(1, 2, len(columns))
    rows = rows if issparse(rows) else np.nan_to_num(rows, nan=-np.pi)
    return dense(rows @ csr_array((factors, (columns, columns % _SKETCH_WIDTH))))
