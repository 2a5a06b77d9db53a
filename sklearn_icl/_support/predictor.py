"""The pretrained classifier's answers, from a support that is read at one scale or at several.

Among near copies, leaving one example out proves only that its twin is easy to find. That is
the right evidence for a query which is such a twin too. Any other query goes to the coarser
support, in which each group of near copies is one example.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from .advice import influences, suggestions
from .distinct import DistinctSupport
from .features import SupportFeatures
from .gating.network import EPSILON
from .gating.weights import pretrained_network
from .geometry.views import Geometry
from .interfaces import TrainedMetric
from .mixture import Mixture
from .priors import ClassPriors

_LEAST_DOUBT = 0.03  # far from all examples, even a confident answer may be wrong
_ODDS_OF_NEW_CLASS = np.log(0.1)


class PretrainedPredictor:
    """`priors_of` gives the priors from the counts of the classes, which differ between scales."""

    def __init__(
        self,
        support: DistinctSupport,
        priors_of: Callable[[np.ndarray], ClassPriors],
        metric: TrainedMetric | None,
    ) -> None:
        self.support, self.metric, self.priors = support, metric, priors_of(support.labels.counts)
        self.step = support.coarser()
        self.coarser = self.step and PretrainedPredictor(self.step.support, priors_of, metric)

    @cached_property
    def mixture(self) -> Mixture:
        """It is made on demand, since a scale may never get a query."""
        features = SupportFeatures(self.support, self.metric)
        return Mixture(features, pretrained_network(), self.priors)

    @property
    def main(self) -> "PretrainedPredictor":
        """The coarsest scale at which the classes still have several examples."""
        if self.coarser and self.coarser.support.examples.has_classmates.mean() > 0.5:
            return self.coarser.main
        return self

    def relevance(self) -> tuple[np.ndarray, np.ndarray]:
        features = self.main.mixture.features
        layout, fitted = features.geometry.layout, features.relevance
        return layout.sources, fitted.weights if fitted else layout.priors

    def log_proba(self, queries: Any) -> np.ndarray:
        if self.coarser is None:
            return _floored(self.mixture.proba(queries))
        proba = np.zeros((queries.shape[0], len(self.priors.classes)))
        for scale, shares in self.scales(queries):
            if (chosen := np.flatnonzero(shares)).size:
                proba[chosen] += shares[chosen, None] * scale.mixture.proba(queries[chosen])
        return _floored(proba)

    def scales(self, queries: Any) -> Iterator[tuple["PretrainedPredictor", np.ndarray]]:
        """Yield each scale, from the finest, with its share of each query."""
        fresh = self.support.freshness(self.step, queries)
        yield self, 1 - fresh
        for scale, shares in self.coarser.scales(queries) if self.coarser else ():
            yield scale, fresh * shares

    def influences(self, queries: Any, log_proba: Any, n_rows: int) -> tuple[list, list]:
        """Each query is explained at the scale that has the largest share of it."""
        scales, shares = zip(*self.scales(queries), strict=True)
        positions, changes = ([None] * queries.shape[0] for _ in range(2))
        for index, scale in enumerate(scales):
            if (chosen := np.flatnonzero(np.argmax(shares, axis=0) == index)).size:
                found = influences(scale.mixture, queries[chosen], log_proba[chosen], n_rows)
                for query, rows, effects in zip(chosen, *found, strict=True):
                    positions[query], changes[query] = rows, effects * shares[index][query]
        return positions, changes

    def suggestions(self, rows: Any, counts: np.ndarray, n: int) -> np.ndarray:
        def doubt(candidates: Any) -> np.ndarray:
            known = expit(-self.main.mixture.unknown_odds(candidates) - _ODDS_OF_NEW_CLASS)
            return _LEAST_DOUBT + 1 - known * np.exp(self.log_proba(candidates).max(1))

        points = self.main.mixture.features.points
        return suggestions(self.support.rows(), rows, counts, n, points, doubt)


class OneClassPredictor:
    """With examples of a single class, nothing tells classes apart yet, and the priors answer."""

    def __init__(self, support: DistinctSupport, priors: ClassPriors) -> None:
        self.support, self.priors = support, priors

    def relevance(self) -> tuple[np.ndarray, np.ndarray]:
        return self.support.layout.sources, self.support.layout.priors

    def log_proba(self, queries: Any) -> np.ndarray:
        nothing = np.zeros((queries.shape[0], 1))
        return _floored(softmax(self.priors.joint(nothing, nothing[:, 0]), axis=1))

    def influences(self, queries: Any, log_proba: Any, n_rows: int) -> tuple[Any, Any]:
        return np.empty((len(log_proba), 0), dtype=np.intp), np.empty((len(log_proba), 0))

    def suggestions(self, rows: Any, counts: np.ndarray, n: int) -> np.ndarray:
        """The rows on offer give the scale, since a single example has none."""
        support, known = self.support, self.support.rows()
        labels, weights = np.zeros(known.shape[0], dtype=np.intp), support.examples.row_weights
        both = DistinctSupport(known, labels, weights, rows, support.layout)
        geometry = Geometry(both.selector, both.columns(), both.unlabelled)
        view = geometry.views.get("centred", geometry.views["standardised"])

        def points(some: Any) -> np.ndarray:
            return view.of(geometry.scaled(some, geometry.dtype))

        return suggestions(known, rows, counts, n, points, lambda some: np.ones(some.shape[0]))


def _floored(proba: np.ndarray) -> np.ndarray:
    proba += EPSILON
    proba /= 1 + proba.shape[1] * EPSILON
    return np.log(proba, out=proba)
