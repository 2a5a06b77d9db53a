"""All that can be worked out from a support without the network: the stages that lead up to it."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._core.arrays import row_chunks
from .base_scores.leave_one_out import MOST_RIVALS, rows_to_leave_out
from .base_scores.scorer import N_SCORES, DescriptionScorer, ModelScorer, ViewScorer
from .distinct import DistinctSupport
from .geometry.distances import chunks
from .geometry.layout import BLOCK
from .geometry.memo import once
from .geometry.scaling import inlier_weights
from .geometry.views import KINDS, Geometry, ScaledRows, View
from .interfaces import TrainedMetric
from .relevance import N_FOLDS, Relevance, relevance

_LARGEST_INPUT = 8.0
_NUMBERS_AT_ONCE, _MOST_QUERIES = 2**22, 1024
_MOST_CLASSES_OF_MODEL = 1024
_OF_RELEVANCE = ("change_of_weights", "instability_of_weights", "largest_weight")
# The view on which the relevance is fitted, and those that it then weights.
_OF_BLOCKS = "centred", ("cosine", "centred", "standardised")
_OF_COLUMNS = "standardised", ("standardised", "piecewise")
_INLIERS = View("inliers", lambda rows: inlier_weights(rows.sections)[:, None])


class SupportFeatures:
    """A trained `metric` adds two views, its embedding and its own scores.

    `descriptions` add one. They map rows to a score for each of the support's classes.
    """

    def __init__(
        self,
        support: DistinctSupport,
        metric: TrainedMetric | None = None,
        descriptions: Callable[[Any], np.ndarray] | None = None,
    ) -> None:
        self.support, self.familiarity = support, metric.familiarity if metric else 0.0
        self.geometry, *viewed = once(support.shared, "views", lambda: self._viewed(metric))
        views, points, others = map(dict, viewed)
        layout, inliers = self.geometry.layout, points.pop("inliers")[support.examples.rows, 0]
        self.examples = examples = replace(support.examples, inliers=inliers)

        fitted_on, weighted = _OF_BLOCKS if BLOCK in layout.kinds else _OF_COLUMNS
        self.relevance = relevance(points[fitted_on], examples, layout)
        self.scorers: list[Any] = []
        if self.relevance:
            for kind in filter(views.get, weighted):
                scorer = self._weighted(self.relevance, views[kind], points[kind], others[kind])
                self.scorers.append(scorer)
            views.pop("piecewise", None)  # it is of little use without the weights
        self.n_weighted = len(self.scorers)
        for kind, view in views.items():
            weights = 1.0 if view.parts is None else layout.priors[view.parts]
            shared = None if support.shared is None else support.shared.setdefault(kind, {})
            own = points[kind], others[kind]
            self.scorers.append(ViewScorer(view, *own, examples, weights, shared=shared))
        if metric is not None and len(examples.counts) <= _MOST_CLASSES_OF_MODEL:
            self.scorers.append(self._of_model(metric))
        self.first = self.scorers[0]  # the view in which neighbours are found
        if descriptions is not None:
            self.scorers.append(DescriptionScorer(descriptions, self.first, support))

    def of_views(self, chosen: np.ndarray) -> "SupportFeatures":
        """Keep some views, the most trusted first."""
        result = copy.copy(self)
        result.scorers = [self.scorers[view] for view in chosen]
        result.first = result.scorers[0].space
        return result

    @property
    def least_gap(self) -> float:
        """The smallest of the views' usual squared distances between neighbouring examples."""
        return min(each.space.classifiers.kernels.gap for each in self.scorers)

    def network_inputs(self, ignored: Any = ()) -> dict[str, np.ndarray]:
        """Return what the network is told of the support, with the views along the first axis.

        How the `ignored` rows fared is kept from it.
        """
        statistics = [each.tests.statistics(ignored) for each in self.scorers]
        shared, meta_features = self._meta_features() | self.geometry.meta_features(), []
        for index, scorer in enumerate(self.scorers):
            own = {f"is_{kind}": float(scorer.view.kind == kind) for kind in KINDS}
            own["is_weighted"] = float(index < self.n_weighted)
            meta_features.append([*(own | scorer.meta_features | shared).values()])
        inputs: dict[str, Any] = {
            "statistics": [each.repeat(N_SCORES // len(each), 0) for each in statistics],
            "meta_features": meta_features,
            "class_features": [each.class_features for each in self.scorers],
        }
        return {name: np.clip(x, -_LARGEST_INPUT, _LARGEST_INPUT) for name, x in inputs.items()}

    def base_scores(
        self, queries: ScaledRows, left_out: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return them as (V, S, K, Q), and as (V, Q) how remote each query is from the examples.

        `left_out` names a distinct row for each query, which is then scored as if that were gone.
        """
        size = (len(self.scorers), N_SCORES, len(self.support.examples.counts))
        scores = np.empty((*size, len(queries.columns)), queries.sections[0].compressed.dtype)
        pairs = zip(self.scorers, scores, strict=True)
        if left_out is None:
            return scores, np.array([scorer.score(queries, out) for scorer, out in pairs])
        rows = self.geometry.scaled(self.support.rows(left_out))
        remoteness = [scorer.score_without(queries, left_out, rows, out) for scorer, out in pairs]
        return scores, np.array(remoteness)

    def scores_of_examples(
        self, rows: ScaledRows, numbers: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same for some distinct rows, by a relevance that was also fitted without them."""
        scores, remoteness = self.base_scores(rows, numbers)
        for view, scorer in enumerate(self.scorers):
            if held_out := getattr(scorer, "held_out", None):
                scores[view], remoteness[view] = (each[..., numbers] for each in held_out)
        return scores, remoteness

    def points(self, rows: Any) -> np.ndarray:
        pieces = self.chunks(rows.shape[0])
        scaled = (self.geometry.scaled(rows[some], self.geometry.dtype) for some in pieces)
        return np.vstack([self.first.points(each) for each in scaled])

    def chunks(self, n_queries: int) -> list[slice]:
        n_neighbours, width = self.first.classifiers.kernels.rows.shape
        held = max(3 * N_SCORES * len(self.support.examples.counts), n_neighbours, 4 * width)
        return list(row_chunks(n_queries, 1, np.clip(_NUMBERS_AT_ONCE // held, 16, _MOST_QUERIES)))

    def _viewed(self, metric: TrainedMetric | None) -> tuple[Geometry, Any, Any, Any]:
        """Return the geometry, its views, and in each of them the rows and the unlabelled rows."""
        support, unlabelled = self.support, self.support.distinct_unlabelled()
        self.geometry = Geometry(support.selector, support.columns(), unlabelled)
        views = dict(self.geometry.views)
        if metric is not None:
            views["embedded"] = View("embedded", metric.embed)
        firsts = support.duplicates.firsts
        points = self._points(views | {"inliers": _INLIERS}, support.given, firsts)
        others = self._points(views, unlabelled, np.arange(unlabelled.shape[0]))
        return self.geometry, views, points, others or {k: x[:0] for k, x in points.items()}

    def _points(self, views: dict[str, View], rows: Any, chosen: np.ndarray) -> dict[str, Any]:
        """Return the chosen rows in each view, with only a few at a time in any other form."""
        points: dict[str, np.ndarray] = {}
        for some in chunks(len(chosen), min(len(self.geometry.layout.parts), 4096)):
            scaled = self.geometry.scaled(rows[chosen[some]], self.geometry.dtype)
            for kind, view in views.items():
                values = view.of(scaled)
                if kind not in points:
                    points[kind] = np.empty((len(chosen), values.shape[1]), values.dtype)
                points[kind][some] = values
        return points

    def _weighted(self, fitted: Relevance, view: View, points: Any, others: Any) -> ViewScorer:
        weights, of_folds, folds = fitted
        pairs = [(np.flatnonzero(folds == x), of_folds[x, view.parts]) for x in range(N_FOLDS)]
        points, others = points.copy(), others.copy()
        return ViewScorer(view, points, others, self.examples, weights[view.parts], pairs)

    def _of_model(self, metric: TrainedMetric) -> ModelScorer:
        logits = metric.classifier(self.support.rows(), self.examples)
        left_out = rows_to_leave_out(self.examples)
        rows = self.geometry.scaled(self.support.rows(left_out))
        return ModelScorer(logits, self.scorers[-1], self.examples, left_out, rows)

    def _meta_features(self) -> dict[str, float]:
        """Each is capped at about the largest value that pretraining shows."""
        examples, n_unlabelled = self.examples, self.geometry.n_unlabelled
        counts, n_rows = examples.counts, len(examples.row_weights)
        of_relevance = dict.fromkeys(_OF_RELEVANCE, 0.0)
        if self.relevance:
            of_relevance = self.relevance.meta_features(self.geometry.layout.priors)
        return of_relevance | {
            "n_classes": np.log(min(len(counts), MOST_RIVALS + 1)) - 1.5,
            "inverse_n_classes": 4 / min(len(counts), MOST_RIVALS + 1) - 1,
            "n_examples": np.log(min(counts.sum(), 800)) - 3.5,
            "mean_class_size": np.log(min(counts.mean(), 300)) - 1.5,
            "inverse_class_size": 2 * np.mean(1 / counts) - 1,
            "imbalance": min(np.log(counts).std(), 2),
            "mean_weight": np.clip(np.log(counts.sum() / n_rows), -3, 4),
            "outliers": 3 * np.sqrt(1 - np.mean(examples.inliers)),
            "unlabelled_per_class": np.log1p(min(n_unlabelled / len(counts), 100)) / 2,
            "familiarity": self.familiarity,
        }
