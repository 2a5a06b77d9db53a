"""The base scores of one view, for any query, with their leave-one-out statistics."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import log_softmax

from ..distinct import DistinctSupport
from ..examples import WeightedExamples
from ..geometry.distances import chunks, squared_lengths
from ..geometry.memo import once
from ..geometry.views import ScaledRows, View
from .centroids import Centroids
from .kernels import Kernels
from .leave_one_out import LeaveOneOut, rows_to_leave_out

N_SCORES = 12
_LARGEST_SCORE = 300.0
_MOST_REFITTED = 400  # with more examples, one hardly flatters the weights that it has helped fit
_LEAST_LOG_PROBA, _LOGITS_A_SCORE, _SCORES_A_COSINE = -30.0, 3.0, 2.0


class ViewScorer:
    """Scores each class in closed form, standardised by the scores that wrong classes get.

    `points` and `unlabelled` are in the view, and are overwritten. `weights` are those of its
    columns. If they were fitted, `folds` pairs some rows with weights fitted without them. The
    scorers of several tags keep what they have in common in `shared`.
    """

    def __init__(
        self,
        view: View,
        points: np.ndarray,
        unlabelled: np.ndarray,
        examples: WeightedExamples,
        weights: Any = 1.0,
        folds: list[tuple[np.ndarray, np.ndarray]] | None = None,
        shared: dict[Any, Any] | None = None,
    ) -> None:
        self.view, self.is_shared, left_out = view, shared is not None, rows_to_leave_out(examples)
        is_refitted = bool(folds) and len(points) <= _MOST_REFITTED
        scores = np.empty((N_SCORES, len(examples.counts), len(left_out)))
        nearest = np.empty(len(left_out))
        for rows, own in folds if folds and is_refitted else []:
            if (chosen := np.isin(left_out, rows)).any():
                fold = _Classifiers(points.copy(), unlabelled.copy(), examples, own)
                scores[..., chosen], nearest[chosen] = fold.test(left_out[chosen])
        self.classifiers = fitted = _Classifiers(points, unlabelled, examples, weights, shared)
        if not is_refitted:
            scores = fitted.test(left_out)[0]
        del fitted.points
        self.tests = tests = LeaveOneOut(scores, left_out, examples, on_all=False)
        self.means, self.deviations = tests.means, tests.deviations
        self.held_out = None  # the examples' scores and remoteness, by weights fitted without them
        if is_refitted and len(left_out) == len(points):
            self.held_out = scores, self._standardise(scores, nearest)
        self.class_features = fitted.centroids.class_features
        self.meta_features = {
            "neighbour_distance": np.log(fitted.kernels.gap) + 1,
            "within_class_variance": np.log(fitted.centroids.variance / 0.35),
            "squared_length": np.log(fitted.centroids.length + 0.01),
            "effective_dimension": np.log(fitted.kernels.dimension) - 2,
        }

    @property
    def space(self) -> "ViewScorer":
        """The scorer whose points serve to find neighbours."""
        return self

    def points(self, rows: ScaledRows) -> np.ndarray:
        """Return rows in this view, where examples of different classes are about 1 apart."""
        factors = self.classifiers.factors

        def scaled() -> np.ndarray:
            points = self.view.of(rows)
            return np.multiply(points, factors.astype(points.dtype), out=points)

        return once(rows.of_tags if self.is_shared else None, self.view.kind, scaled)

    def score(self, queries: ScaledRows, out: np.ndarray) -> np.ndarray:
        """Write the (S, K, Q) scores, and return how far each query is from its nearest example."""
        points = self.points(queries)
        self.classifiers.centroids.score(points, out[:6])
        nearest = self.classifiers.kernels.score(points, out[6:], queries.of_tags)
        return self._standardise(out, nearest)

    def score_without(
        self, queries: ScaledRows, left_out: np.ndarray, rows: ScaledRows, out: np.ndarray
    ) -> np.ndarray:
        """The same, as if one example for each query, with its number and row, were not there."""
        nearest = self.classifiers.without(self.points(queries), left_out, self.points(rows), out)
        return self._standardise(out, nearest)

    def _standardise(self, out: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        out -= self.means[:, None, None].astype(out.dtype)
        out /= self.deviations[:, None, None].astype(out.dtype)
        np.clip(out, -_LARGEST_SCORE, _LARGEST_SCORE, out=out)
        return np.log(np.clip(nearest / self.classifiers.kernels.gap + 0.05, 0.05, 50))


class ModelScorer:
    """A trained model's own log-probabilities, which stand in for every score of one more view.

    `logits` maps queries, and any row to leave out for each, to (Q, K) logits. `embedded` is the
    scorer of the model's embedding.
    """

    def __init__(
        self,
        logits: Callable[..., np.ndarray],
        embedded: ViewScorer,
        examples: WeightedExamples,
        left_out: np.ndarray,
        rows: ScaledRows,
    ) -> None:
        self.logits, self.examples = logits, examples
        self.space, self.view = embedded, embedded.view._replace(kind="model")
        self.meta_features, self.class_features = embedded.meta_features, embedded.class_features
        scores = np.empty((1, len(examples.counts), len(left_out)))
        self.score_without(rows, left_out, rows, scores)
        self.tests = LeaveOneOut(scores, left_out, examples, on_all=False)

    def score(self, queries: ScaledRows, out: np.ndarray) -> np.ndarray:
        return self._write(self.logits(queries, None), out)

    def score_without(
        self, queries: ScaledRows, left_out: np.ndarray, rows: ScaledRows, out: np.ndarray
    ) -> np.ndarray:
        logits, (gone, places) = self.logits(queries, left_out), self.examples.of_rows(left_out)
        alone = ~self.examples.has_classmates[gone]
        logits[places[alone], self.examples.labels[gone[alone]]] = logits.min(1)[places[alone]]
        return self._write(logits, out)

    def _write(self, logits: np.ndarray, out: np.ndarray) -> np.ndarray:
        log_proba = log_softmax(logits.T.astype(out.dtype, order="C"), axis=0)
        out[:] = 2 + log_proba.clip(_LEAST_LOG_PROBA) / _LOGITS_A_SCORE
        return np.zeros(len(logits), out.dtype)


class DescriptionScorer:
    """The (Q, K) `cosines` of rows with the descriptions, standardised, as one more view."""

    def __init__(
        self, cosines: Callable[[Any], np.ndarray], space: ViewScorer, support: DistinctSupport
    ) -> None:
        self.cosines, self.space, self.view = cosines, space, space.view._replace(kind="described")
        self.meta_features, self.class_features = space.meta_features, space.class_features
        rows = rows_to_leave_out(support.examples)
        scores = _SCORES_A_COSINE * cosines(support.rows(rows)).T[None]
        self.tests = LeaveOneOut(scores, rows, support.examples, on_all=True)

    def score(self, queries: ScaledRows, out: np.ndarray) -> np.ndarray:
        scores = _SCORES_A_COSINE * self.cosines(queries.given).T
        out[:] = (scores - self.tests.means) / self.tests.deviations
        return np.zeros(out.shape[2], out.dtype)

    def score_without(self, queries: ScaledRows, left_out: Any, rows: Any, out: Any) -> np.ndarray:
        return self.score(queries, out)


class _Classifiers:
    def __init__(
        self,
        points: np.ndarray,
        unlabelled: np.ndarray,
        examples: WeightedExamples,
        weights: Any,
        shared: dict[Any, Any] | None = None,
    ) -> None:
        def scale() -> tuple[np.ndarray, ...]:
            """Tags need one scale for all, so it cannot heed their labels."""
            own = (points, unlabelled) if shared is None else (points.copy(), unlabelled.copy())
            np.multiply(own[0], np.sqrt(weights, dtype=points.dtype), out=own[0])
            apart = examples if shared is None else _each_alone(len(points))
            factor = _between_classes(own[0], apart) ** -0.5
            factors = np.asarray(factor * np.sqrt(weights))
            np.multiply(own[0], factor, out=own[0])
            np.multiply(own[1], factors.astype(points.dtype), out=own[1])
            return factors, *own

        self.factors, self.points, unlabelled = once(shared, "points", scale)
        self.centroids = Centroids(self.points, examples, unlabelled)
        self.kernels = Kernels(self.points, examples, shared)

    def test(self, left_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        out = np.empty((N_SCORES, len(self.centroids.squares), len(left_out)))
        nearest = np.empty(len(left_out))
        for some in chunks(len(left_out), self.points.shape[1] // 2):
            rows = self.points[left_out[some]]
            nearest[some] = self.without(rows, left_out[some], rows, out[..., some])
        return out, nearest

    def without(self, queries: Any, left_out: Any, rows: Any, out: np.ndarray) -> np.ndarray:
        self.centroids.score_without(queries, left_out, rows, out[:6])
        return self.kernels.score_without(queries, left_out, rows, out[6:])


def _each_alone(n: int) -> WeightedExamples:
    return WeightedExamples(np.arange(n), np.arange(n), np.ones(n))


def _between_classes(points: np.ndarray, examples: WeightedExamples) -> float:
    """Return the mean squared distance between two examples of different classes."""
    members, counts = examples.members, examples.counts
    sums = (members.astype(points.dtype) @ points).astype(np.float64)
    squares = members @ squared_lengths(points)
    total = squares @ (counts.sum() - counts) - (sums.sum(0) ** 2).sum() + (sums**2).sum()
    distance = 2 * total / (counts.sum() ** 2 - counts @ counts or 1)
    # Stretching rows that hardly differ would only show their rounding.
    return float(max(distance, 2e-3 * squares.sum() / counts.sum())) or 1.0
