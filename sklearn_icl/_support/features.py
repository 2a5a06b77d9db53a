"""All that can be worked out from a support without the network: the stages that lead up to it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._core.arrays import row_chunks
from .base_scores.scorer import N_SCORES, ViewScorer
from .examples import MergedLabels
from .geometry.duplicates import DistinctRows
from .geometry.scaling import ScaledRows
from .geometry.views import Geometry, View
from .outliers import INLIER, inlier_weights, unlabelled_inliers

_LARGEST_INPUT = 8.0
_NUMBERS_AT_ONCE, _MOST_QUERIES = 2**22, 1024


@dataclass(frozen=True)
class SupportFeatures:
    geometry: Geometry
    labels: MergedLabels
    rows: Any  # of `labels.examples`, as they were given
    scorers: list[ViewScorer]

    @classmethod
    def of(cls, rows: Any, labels: Any, weights: Any, unlabelled: Any, embed: Any = None) -> Self:
        """Each label from 0 to K - 1 occurs, and weights are positive. `embed` is one more view."""
        distinct = DistinctRows(rows, unlabelled)
        duplicates, firsts = distinct.duplicates, distinct.duplicates.firsts
        inliers = inlier_weights(duplicates.rows[firsts], labels[firsts])
        unlabelled = unlabelled[unlabelled_inliers(distinct, labels[firsts], unlabelled)]
        geometry = Geometry(distinct, inliers > INLIER, unlabelled)
        merged = MergedLabels(duplicates.numbers, labels, weights, inliers)

        rows = rows[firsts[merged.examples.rows]]
        scaled, others = geometry.scaled(rows), geometry.scaled(unlabelled)
        views = geometry.views + ([View("cosine", embed)] if embed else [])
        scorers = [ViewScorer(view, scaled, merged.examples, others) for view in views]
        return cls(geometry, merged, rows, scorers)

    def network_inputs(self) -> dict[str, np.ndarray]:
        """Return what the network is told of the support, with the views along the first axis."""
        shared = self._meta_features() | self.geometry.scaler.meta_features
        inputs: dict[str, Any] = {
            "statistics": [np.column_stack([*each.statistics.values()]) for each in self.scorers],
            "meta_features": [[*(each.meta_features | shared).values()] for each in self.scorers],
            "class_features": [
                np.column_stack([*each.centroids.class_features.values()]) for each in self.scorers
            ],
        }
        return {name: np.clip(x, -_LARGEST_INPUT, _LARGEST_INPUT) for name, x in inputs.items()}

    def base_scores(self, queries: ScaledRows) -> np.ndarray:
        """Return them as (V, S, K, Q)."""
        size = (len(self.scorers), N_SCORES, len(self.labels.counts), len(queries.centred))
        result = np.empty(size, queries.centred.dtype)
        for scorer, out in zip(self.scorers, result, strict=True):
            scorer.score(queries, out)
        return result

    def base_scores_without(self, queries: ScaledRows, left_out: np.ndarray) -> np.ndarray:
        rows = self.geometry.scaled(self.rows[left_out])
        return np.stack([each.score_without(queries, left_out, rows) for each in self.scorers])

    def points(self, rows: Any) -> np.ndarray:
        """Return rows in the first view."""
        return self.scorers[0].points(self.geometry.scaled(rows))

    def chunks(self, n_queries: int) -> list[slice]:
        n_neighbours = len(self.scorers[0].kernels.rows)
        width = self.geometry.distinct.columns.width
        held = max(3 * N_SCORES * len(self.labels.counts), n_neighbours, 4 * width)
        return list(row_chunks(n_queries, 1, np.clip(_NUMBERS_AT_ONCE // held, 16, _MOST_QUERIES)))

    def _meta_features(self) -> dict[str, float]:
        """Each is capped at about the largest value that pretraining shows."""
        counts, n_unlabelled = self.labels.examples.counts, self.geometry.n_unlabelled
        return {
            "n_classes": np.log(min(len(counts), 150)) - 1.5,
            "inverse_n_classes": 4 / len(counts) - 1,
            "n_examples": np.log(min(counts.sum(), 2000)) - 3.5,
            "mean_class_size": np.log(min(counts.mean(), 300)) - 1.5,
            "inverse_class_size": 2 * np.mean(1 / counts) - 1,
            "imbalance": min(np.log(counts).std(), 2),
            "unlabelled_per_class": np.log1p(min(n_unlabelled / len(counts), 100)) / 2,
        }
