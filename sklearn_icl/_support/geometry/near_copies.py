"""Find groups of rows that are far closer to each other than to the rest, by single linkage."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from .distances import chunks, squared_distances
from .layout import Layout
from .scaling import medians_and_spreads

LEAST_SHARE = 0.15  # of the rows; the network copes with fewer near copies than that
_LEAST_GAP = np.log(3.5)  # between the squared distances within groups and those between them
_MARGIN = 0.15  # the share of the distances on each side that may lie in the gap
_MOST_LINKED = 1024  # rows at once, since the work is their number squared
_FRESH = (0.3, 0.6)  # where in the gap a query begins to be a fresh row, and is wholly one


class NearCopies(NamedTuple):
    groups: np.ndarray  # of each row, from 0
    gap: tuple[float, float]  # its ends, as logs of squared distances


class Linkage:
    """Measures plain distances, since any compression would hide the gap that is sought."""

    def __init__(self, rows: np.ndarray, chosen: np.ndarray, layout: Layout) -> None:
        self.rows, self.chosen = rows, chosen
        self.medians, spreads = medians_and_spreads(rows)
        if layout.is_plain:  # a quiet column may hold nothing but the noise of the copies
            self.scales = 1 / (np.maximum(spreads, np.median(spreads)) + 1e-150)
        else:
            variances = np.bincount(layout.parts, spreads**2) + 1e-300
            self.scales = np.sqrt(layout.priors / variances)[layout.parts]

    def near_copies(self, least_share: float = LEAST_SHARE) -> NearCopies | None:
        """Cut the dendrogram at its lowest wide gap, if it has one."""
        if len(self.chosen) < 3:
            return None
        buckets = self._buckets(np.arange(len(self.chosen)))
        trees = [linkage(squareform(self._between(x), checks=False), "single") for x in buckets]
        edges = np.log(np.sort(np.concatenate([tree[:, 2] for tree in trees])))
        n_below = np.arange(max(1, int(np.ceil(least_share * len(edges)))), len(edges))

        def above(quantile: float) -> np.ndarray:
            return edges[n_below + (quantile * (len(edges) - 1 - n_below)).astype(int)]

        low, high = edges[np.ceil((1 - _MARGIN) * (n_below - 1)).astype(int)], above(_MARGIN)
        # With few columns, distances to neighbours vary widely by chance.
        is_wide = high - low > np.maximum(_LEAST_GAP, above(0.85) - above(0.25))
        if not is_wide.any():
            return None
        is_lowest = is_wide & (np.cumsum(np.diff(is_wide, prepend=False)) == 1)
        best = np.argmax((edges[n_below] - edges[n_below - 1]) * is_lowest)
        height, groups = np.exp(edges[n_below[best] - 1]) * (1 + 1e-9), np.zeros_like(self.chosen)
        for bucket, tree in zip(buckets, trees, strict=True):
            groups[bucket] = groups.max() + fcluster(tree, height, "distance")
        return NearCopies(groups - 1, (low[best], high[best]))

    def freshness(self, queries: np.ndarray, gap: tuple[float, float]) -> np.ndarray:
        """Return 0 for a query that is a near copy of a row, and 1 for one that is far from all."""
        nearest, queries = np.full(len(queries), np.inf), self._scaled(queries)
        for some in chunks(len(self.chosen), max(queries.shape) // 8):
            distances = squared_distances(self._scaled(self.rows[self.chosen[some]]), queries)
            nearest = np.minimum(nearest, distances.min(0))
        ends = gap[0] + (gap[1] - gap[0]) * np.array(_FRESH)
        return np.interp(np.log(nearest.clip(1e-300)), ends, [0, 1])

    def _scaled(self, rows: np.ndarray, columns: slice = slice(None)) -> np.ndarray:
        return ((rows - self.medians[columns]) * self.scales[columns]).clip(-1e100, 1e100)

    def _buckets(self, members: np.ndarray) -> list[np.ndarray]:
        """Halve the rows along random directions, which seldom part near copies."""
        if len(members) <= _MOST_LINKED:
            return [members]
        direction = np.random.default_rng(len(members)).normal(size=len(self.scales))
        pieces = (self.chosen[members[x]] for x in chunks(len(members), len(self.scales)))
        keys = np.hstack([self._scaled(self.rows[piece]) @ direction for piece in pieces])
        halves = np.array_split(members[keys.argsort(kind="stable")], 2)
        return [bucket for half in halves for bucket in self._buckets(half)]

    def _between(self, members: np.ndarray) -> np.ndarray:
        gram = np.zeros((len(members), len(members)))
        for some in chunks(self.rows.shape[1], len(members)):
            rows = self._scaled(self.rows[self.chosen[members], some], some)
            gram += rows @ rows.T
        lengths = np.diag(gram) + np.diag(gram)[:, None]
        return np.maximum(lengths - 2 * gram, 1e-13 * (lengths + 1))  # below that, it is rounding
