"""The base scores of one view, for any query, with their leave-one-out statistics."""

import numpy as np

from ..examples import WeightedExamples
from ..geometry.distances import squared_lengths
from ..geometry.scaling import ScaledRows
from ..geometry.views import KINDS, View
from .centroids import Centroids
from .kernels import Kernels
from .leave_one_out import moments_of_wrong, statistics_of

N_SCORES = 12
_LARGEST_SCORE = 300.0
_MOST_LEFT_OUT, _MOST_LEFT_OUT_SCORES = 512, 2**17


class ViewScorer:
    """Scores each class in closed form, standardised by the scores that wrong classes get."""

    def __init__(
        self, view: View, rows: ScaledRows, examples: WeightedExamples, unlabelled: ScaledRows
    ) -> None:
        self.view, self.n_classes, points = view, len(examples.counts), view.of(rows)
        self.factor = _between_classes(points, examples) ** -0.5
        points *= self.factor
        extra = self.points(unlabelled) if len(unlabelled.centred) else points[:0]
        self.centroids = Centroids(points, examples, extra)
        self.kernels = Kernels(points, examples)

        n_left_out = min(_MOST_LEFT_OUT, max(64, _MOST_LEFT_OUT_SCORES // self.n_classes))
        left_out = examples.stratified(n_left_out, seed=1)
        tested, own = examples[left_out], points[left_out]
        scores = self._without(own, left_out, own)
        self.means, self.deviations = moments_of_wrong(scores, tested)
        self.statistics = statistics_of(scores, tested, examples.has_classmates[left_out])
        self.meta_features = {f"is_{kind}": float(view.kind == kind) for kind in KINDS} | {
            "neighbour_distance": np.log(self.kernels.gap) + 1,
            "within_class_variance": np.log(self.centroids.variance / 0.35),
            "squared_length": np.log(self.centroids.length + 0.01),
            "effective_dimension": np.log(_effective_dimension(own)) - 2,
        }

    def points(self, rows: ScaledRows) -> np.ndarray:
        """Return rows in this view, where examples of different classes are about 1 apart."""
        points = self.view.of(rows)
        points *= self.factor
        return points

    def score(self, queries: ScaledRows, out: np.ndarray) -> None:
        """Write the (S, K, Q) scores."""
        points = self.points(queries)
        self.centroids.score(points, out[:6])
        self.kernels.score(points, out[6:])
        self._standardise(out)

    def score_without(
        self, queries: ScaledRows, left_out: np.ndarray, rows: ScaledRows
    ) -> np.ndarray:
        """Return each query's scores as if one example, with its number and row, were not there."""
        return self._standardise(self._without(self.points(queries), left_out, self.points(rows)))

    def _without(self, queries: np.ndarray, left_out: np.ndarray, rows: np.ndarray) -> np.ndarray:
        out = np.empty((N_SCORES, self.n_classes, len(queries)))
        self.centroids.score_without(queries, left_out, rows, out[:6])
        self.kernels.score_without(queries, left_out, rows, out[6:])
        return out

    def _standardise(self, out: np.ndarray) -> np.ndarray:
        out -= self.means[:, None, None].astype(out.dtype)
        out /= self.deviations[:, None, None].astype(out.dtype)
        return np.clip(out, -_LARGEST_SCORE, _LARGEST_SCORE, out=out)


def _between_classes(points: np.ndarray, examples: WeightedExamples) -> float:
    """Return the mean squared distance between two examples of different classes."""
    members, counts = examples.members, examples.counts
    sums, squares = members @ points, members @ squared_lengths(points)
    total = squares @ (counts.sum() - counts) - (sums.sum(0) ** 2).sum() + (sums**2).sum()
    distance = 2 * total / (counts.sum() ** 2 - counts @ counts)
    # Stretching rows that hardly differ would only show their rounding.
    return float(max(distance, 2e-3 * squares.sum() / counts.sum())) or 1.0


def _effective_dimension(points: np.ndarray) -> float:
    centred = points - points.mean(0)
    gram = centred @ centred.T
    return float((np.trace(gram) ** 2 + 1e-9) / ((gram**2).sum() + 1e-9))
