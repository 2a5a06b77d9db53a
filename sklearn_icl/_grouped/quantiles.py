"""From the members' quantiles to predictions in the target's units."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri, softmax

from .._core.arrays import row_chunks
from .._tables.known_rows import KnownRows
from .model.heads import KNOTS
from .predict import HistoryEnsemble
from .queries import Queries
from .target_scale import TargetScale

_GRID = np.linspace(-4.16, 4.16, 65)  # the normal scores over which a mean is taken
_GRID_WEIGHTS = softmax(-(_GRID**2) / 2)


class NumberEnsemble:
    """Its predictions have one column, the mean. Members' quantiles are averaged level by level.

    Each of the training targets' bounds and steps holds for a query until a row breaks that one.
    """

    def __init__(self, networks: HistoryEnsemble, scale: TargetScale) -> None:
        self.networks, self.scale, self.looks_ahead = networks, scale, networks.looks_ahead

    def predict(self, rows: KnownRows, queries: Queries) -> np.ndarray:
        return self._means(self.networks.predict(rows, queries), self._n_broken(rows, queries))

    def predict_without_each(self, rows: KnownRows, query: Queries) -> np.ndarray:
        own = rows.labels[query.starts[0] :][: query.n_known[0]]
        n_broken = self._n_broken(rows, query) - self.scale.breaks(own)
        return self._means(self.networks.predict_without_each(rows, query), n_broken)

    def quantiles(self, rows: KnownRows, queries: Queries, levels: np.ndarray) -> np.ndarray:
        at_knots, n_broken = self.networks.predict(rows, queries), self._n_broken(rows, queries)
        result = self._reduced(at_knots, n_broken, ndtri(levels), lambda values: values.mean(0))
        return np.where(n_broken[:, 2:] > 0, result, self.scale.rounded(result))

    def _means(self, at_knots: np.ndarray, n_broken: np.ndarray) -> np.ndarray:
        def mean(values: np.ndarray) -> np.ndarray:  # from the middle, a constant stays exact
            middle = values[..., len(_GRID) // 2, None]
            return middle + (values - middle) @ _GRID_WEIGHTS[:, None]

        return self._reduced(at_knots, n_broken, _GRID, mean)

    def _reduced(
        self,
        at_knots: np.ndarray,
        n_broken: np.ndarray,
        scores: np.ndarray,
        reduce: Callable[[np.ndarray], np.ndarray],
    ) -> np.ndarray:
        """Reduce the (M, Q, L) quantiles at these normal scores, a chunk of queries at a time."""
        knots, parts = np.array(KNOTS), []
        # Between the knots and beyond them, the tails are those of a normal distribution.
        left = np.searchsorted(knots[1:-1], scores)
        share = (scores - knots[left]) / (knots[left + 1] - knots[left])
        for some in row_chunks(len(n_broken), len(at_knots) * len(scores)):
            low, high = at_knots[:, some][..., left], at_knots[:, some][..., left + 1]
            median = at_knots[:, some, len(knots) // 2, None]
            values = self.scale.back(low + share * (high - low), median)
            fitted = [self.scale.lowest, self.scale.highest]
            bounds = np.where(n_broken[some, :2] > 0, [-np.inf, np.inf], fitted)
            parts.append(reduce(values.clip(bounds[:, :1], bounds[:, 1:])))
        return np.concatenate(parts, axis=-2)

    def _n_broken(self, rows: KnownRows, queries: Queries) -> np.ndarray:
        so_far = np.vstack([[0, 0, 0], self.scale.breaks(rows.labels).cumsum(0)])
        return so_far[queries.starts + queries.n_known] - so_far[queries.starts]
