"""The pretrained classifier's answers, from a support that is read at one scale or at several.

Among near copies, leaving one example out proves only that its twin is easy to find. That is
the right evidence for a query which is such a twin too. Any other query goes to the coarser
support, in which each group of near copies is one example.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, softmax

from .advice import LEAST_DOUBT, influences, points_among, remoteness, suggestions
from .base_scores.descriptions import DescribedBlock, DescriptionScores
from .distinct import DistinctSupport
from .features import SupportFeatures
from .gating.network import EPSILON
from .gating.weights import pretrained_network
from .geometry.layout import Layout
from .interfaces import TrainedMetric
from .mixture import Mixture
from .priors import ClassPriors
from .review import LeftOut

_ROUNDS_OF_MERGING = 3
_MOST_CROSS_FITTED, _N_FOLDS = 400, 10
_ODDS_OF_NEW_CLASS = np.log(0.1)


class PretrainedPredictor:
    """`priors_of` gives the priors from the counts of the classes, which differ between scales."""

    def __init__(
        self,
        support: DistinctSupport,
        priors_of: Callable[[np.ndarray], ClassPriors],
        metric: TrainedMetric | None,
        blocks: list[DescribedBlock],
    ) -> None:
        self.support, self.priors_of, self.metric, self.blocks = support, priors_of, metric, blocks
        self.priors, self.step = priors_of(support.labels.counts), support.coarser()
        self.coarser = self.step and self._of(self.step.support)

    def _of(self, support: DistinctSupport) -> "PretrainedPredictor":
        return PretrainedPredictor(support, self.priors_of, self.metric, self.blocks)

    @cached_property
    def mixture(self) -> Mixture:
        """It is made on demand, since a scale may never get a query."""
        return self._mixture_maker()()

    def _mixture_maker(self) -> Callable[..., Mixture]:
        support, priors = self.support, self.priors
        if not self.blocks:
            features = SupportFeatures(support, self.metric)
            return partial(Mixture, features, pretrained_network(), priors, None)
        scores = _description_scores(self.blocks, support.rows(), support.examples.members, priors)
        features = SupportFeatures(support, self.metric, lambda x: scores(x)[:, priors.columns])
        return partial(Mixture, features, pretrained_network(), priors, scores)

    def _proba_of_examples(self) -> np.ndarray:
        """In a small support, an example would flatter the mixture that it has helped to choose."""
        examples = self.support.examples
        if len(examples) > _MOST_CROSS_FITTED:
            return self.mixture.proba_of_examples(examples.rows, examples.labels)
        make, folds = self._mixture_maker(), examples.rows % _N_FOLDS
        proba = np.empty((len(examples), len(self.priors.classes)))
        for fold in np.unique(folds):
            held = examples[folds == fold]
            proba[folds == fold] = make(held.rows).proba_of_examples(held.rows, held.labels)
        return proba

    @property
    def trust(self) -> float | None:
        return self.main.mixture.descriptions.trust if self.blocks else None  # type: ignore[union-attr]

    @property
    def main(self) -> "PretrainedPredictor":
        """The coarsest scale at which the classes still have several examples."""
        if self.coarser and self.coarser.support.can_be_tested:
            return self.coarser.main
        return self

    def relevance(self) -> tuple[np.ndarray, np.ndarray]:
        features = self.main.mixture.features
        layout, fitted = features.geometry.layout, features.relevance
        return layout.sources, fitted.weights if fitted else layout.priors

    def log_proba(self, queries: Any, shared: Any = None) -> np.ndarray:
        if self.coarser is None:
            return _floored(self.mixture.proba(queries, shared=shared))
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

    @cached_property
    def left_out(self) -> LeftOut:
        """Even a few near copies are merged first, since each would vouch for its twin."""
        scale, numbers, codes = self, self.support.duplicates.numbers, self.support.codes
        while scale is not self.main and scale.step and scale.coarser:
            numbers, scale = scale.step.numbers[numbers], scale.coarser
        support = scale.support
        for _ in range(_ROUNDS_OF_MERGING):
            if not (step := support.coarser(least_share=0)) or not step.support.can_be_tested:
                break
            support, numbers = step.support, step.numbers[numbers]
        scale = scale if support is scale.support else self._of(support)
        examples, proba = support.examples, scale._proba_of_examples()
        # The only example of a class cannot be tested, and must not look wrong for that.
        is_tested = examples.has_classmates | (support.labels.n_observed > 1)
        if (alone := np.flatnonzero(~is_tested)).size:
            rows, priors = support.rows(examples.rows[alone]), scale.priors
            own = np.arange(len(alone)), priors.columns[examples.labels[alone]]
            shares = _by_priors(rows, priors, self.main.mixture.descriptions)[own]
            proba[alone] *= 1 - shares[:, None]
            proba[alone, own[1]] += shares
        pairs = examples.find(numbers, codes)
        weights = (examples.weights * is_tested)[pairs] / np.bincount(pairs)[pairs]
        return LeftOut(np.exp(_floored(proba))[pairs], weights)

    def suggestions(self, rows: Any, counts: np.ndarray, n: int) -> np.ndarray:
        def doubt(candidates: Any) -> np.ndarray:
            known = expit(-self.main.mixture.unknown_odds(candidates) - _ODDS_OF_NEW_CLASS)
            least = LEAST_DOUBT * remoteness(features.geometry, examples, candidates)
            return least + 1 - known * np.exp(self.log_proba(candidates).max(1))

        features, examples = self.main.mixture.features, self.support.rows()
        return suggestions(examples, rows, counts, n, features.points, doubt)


class PriorPredictor:
    """With examples of one class or of none, the priors and any descriptions answer."""

    def __init__(
        self, rows: Any, layout: Layout, priors: ClassPriors, blocks: list, weights: np.ndarray
    ) -> None:
        self.rows, self.layout, self.priors = rows, layout, priors
        members = csr_array(np.tile(weights, (len(priors.columns), 1)))
        self.descriptions = _description_scores(blocks, rows, members, priors) if blocks else None
        self.trust = self.descriptions.trust if self.descriptions else None

    @property
    def left_out(self) -> LeftOut:
        return LeftOut(np.exp(self.log_proba(self.rows)), np.zeros(self.rows.shape[0]))

    def relevance(self) -> tuple[np.ndarray, np.ndarray]:
        return self.layout.sources, self.layout.priors

    def log_proba(self, queries: Any, shared: Any = None) -> np.ndarray:
        return _floored(_by_priors(queries, self.priors, self.descriptions))

    def influences(self, queries: Any, log_proba: Any, n_rows: int) -> tuple[Any, Any]:
        return np.empty((len(log_proba), 0), dtype=np.intp), np.empty((len(log_proba), 0))

    def suggestions(self, rows: Any, counts: np.ndarray, n: int) -> np.ndarray:
        points = points_among(rows, self.rows, self.layout)
        return suggestions(self.rows, rows, counts, n, points, lambda x: np.ones(x.shape[0]))


def predictor_of(support: DistinctSupport, priors_of: Any, metric: Any, blocks: list) -> Any:
    if len(support.examples.counts) == 1:
        numbers, priors = support.duplicates.numbers, priors_of(support.labels.counts)
        weights = (support.examples.row_weights / np.bincount(numbers))[numbers]
        return PriorPredictor(support.given, support.layout, priors, blocks, weights)
    predictor = PretrainedPredictor(support, priors_of, metric, blocks)
    _ = predictor.main.mixture  # so that the fit does the work, and not the first query
    return predictor


def _by_priors(rows: Any, priors: ClassPriors, scores: DescriptionScores | None) -> np.ndarray:
    odds = scores.log_odds(rows) if scores else np.zeros((rows.shape[0], 1))
    return softmax(np.log(priors.shares.clip(1e-300)) + odds, axis=1)


def _description_scores(
    blocks: list[DescribedBlock], rows: Any, members: csr_array, priors: ClassPriors
) -> DescriptionScores:
    """`members` has a row for each of the support's labels, which are some of the classes."""
    n, shape = len(priors.columns), (len(priors.classes), len(priors.columns))
    places = csr_array((np.ones(n), (priors.columns, np.arange(n))), shape=shape)
    return DescriptionScores(blocks, rows, places @ members)


def _floored(proba: np.ndarray) -> np.ndarray:
    proba += EPSILON
    proba /= 1 + proba.shape[1] * EPSILON
    return np.log(proba, out=proba)
