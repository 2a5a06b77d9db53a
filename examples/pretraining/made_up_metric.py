"""A stand-in for a model that a user has trained on old classes.

Its embedding is a shrunken discriminant analysis, and its logits are calibrated similarities there.
A trained network gets more out of the same rows, so they also hold a noisy hint at the true class.
"""

import numpy as np
from scipy.linalg import eigh
from scipy.special import log_softmax

from sklearn_icl._support.geometry.distances import squared_distances, unit

N_EACH = 10  # rows of each old class
SHARPNESS = 8.0
TEMPERATURES = np.geomspace(1, 60, 20)


class MadeUpMetric:
    """Fitted on (classes, N_EACH, p) rows, of which a share `shift` of the columns then move."""

    def __init__(self, old, rows, labels, shift, rng):
        p, means = old.shape[2], old.mean(1)
        within, between = np.cov((old - means[:, None]).reshape(-1, p).T), np.cov(means.T)
        within, between = (
            (1 - share) * each + (share * np.trace(each) / p + 1e-12) * np.eye(p)
            for each, share in ((within, rng.uniform(0.3, 0.8)), (between, 0.85))
        )
        spread, axes = eigh(between, within)
        self.axes, self.centre = axes * np.sqrt(spread / (1 + spread)), means.mean(0)
        moved = np.flatnonzero(rng.random(p) < shift)
        self.axes[moved] = self.axes[rng.permutation(moved)]
        size = rng.uniform(0.3, 2.3) * max(0.4, 1 - 2.5 * shift)
        hints = size * (labels[:, None] == np.arange(labels.max() + 1))
        self.rows, self.labels = rows, labels
        self.hints = size * (hints + rng.normal(size=hints.shape))
        self.boldness = rng.lognormal(0.4 * (shift > 0), 0.12 + 0.15 * (shift > 0))
        self.familiarity = 1 / (1 + np.exp((shift - 0.1) / 0.03 + rng.normal()))

    def embed(self, rows):
        return self._embedded(rows.given)

    def classifier(self, rows, examples):
        points, members = self._embedded(rows), examples.members.toarray().T

        def similarities(queries, without):
            cosines = self._embedded(queries) @ points.T
            is_kept = np.arange(len(points)) != without[:, None]
            counts = is_kept @ members + 1e-9
            attention = (np.exp(SHARPNESS * cosines) * is_kept) @ members / counts
            return (cosines * is_kept) @ members / counts + np.log(attention + 1e-9) / SHARPNESS

        # The task's last rows are its queries, on which a trained model is calibrated.
        asked = np.flatnonzero(self.labels >= 0)[-40:]
        scores = similarities(self.rows[asked], self._equal(rows, self.rows[asked]))
        log_proba = log_softmax(TEMPERATURES[:, None, None] * scores, axis=2)
        fits = log_proba[:, np.arange(len(asked)), self.labels[asked]].clip(-12).sum(1)
        temperature = self.boldness * TEMPERATURES[(fits - np.log(TEMPERATURES) / 2).argmax()]

        def logits(queries, without):
            without = np.full(len(queries.given), -1) if without is None else without
            hints = self.hints[squared_distances(self.rows, queries.given).argmin(0)]
            return temperature * similarities(queries.given, without) + hints

        return logits

    def _embedded(self, rows):
        return unit((rows - self.centre) @ self.axes)

    @staticmethod
    def _equal(rows, queries):
        """Return the row that each query repeats, or -1."""
        is_equal = (queries[:, None] == rows).all(2)
        return np.where(is_equal.any(1), is_equal.argmax(1), -1)
