"""Scores that compare a query with the mean of each class."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from ..examples import WeightedExamples
from ..geometry.distances import chunks, squared_lengths, unit

_PRIOR_VARIANCE = 0.35  # a row's squared distance from its class's mean, before any is seen
_POOLED_EXAMPLES = 3  # how many examples the other classes' variance counts as
_SHARPNESSES = (2.0, 5.0)  # in deviations of the cosines
_WRONG_LABELS = 0.15
_ROUNDS = 3
_TINY = 1e-9


class Centroids:
    """Gives six scores: three distances, and the cosines with three kinds of mean.

    The first mean is the plain one. The others discount the examples that look mislabelled or lie
    far out, and have been moved towards the unlabelled rows by soft k-means.
    """

    def __init__(
        self, rows: np.ndarray, examples: WeightedExamples, unlabelled: np.ndarray
    ) -> None:
        self.examples, counts, members = examples, examples.counts, examples.members
        lengths = squared_lengths(rows)
        self.length = np.average(lengths, weights=examples.row_weights)
        self.sums = _sums(members, rows)
        self.squares, self.sum_lengths = members @ lengths, squared_lengths(self.sums)
        scatter = (self.squares - self.sum_lengths / counts).clip(0)
        self.variance = (scatter.sum() + _PRIOR_VARIANCE) / ((counts - 1).sum() + 1)
        centre = np.average(self.sums / counts[:, None], axis=0)
        remoteness = squared_lengths(self.sums / counts[:, None] - centre)

        reliabilities = self._label_reliabilities(rows, lengths) * examples.inliers
        self.shares = np.vstack([examples.weights, reliabilities * examples.weights])
        moved = [
            _soft_k_means(_sums(examples.adding(shares), rows), unlabelled, sharpness)
            for shares, sharpness in zip(self.shares[1:], _SHARPNESSES, strict=True)
        ]
        self.sums = np.vstack([self.sums, *(sums for sums, _ in moved)])
        self.sum_lengths = squared_lengths(self.sums).reshape(3, -1)
        n_assigned = moved[-1][1]
        features = {
            "relative_size": np.log(counts) - np.log(counts).mean(),
            "inverse_size": 2 / counts - 1,
            "relative_variance": 3 * np.log(self._variances(scatter, counts) / self.variance),
            "remoteness": 3 * np.log((remoteness + 0.01) / (remoteness.mean() + 0.01)),
            "unlabelled_share": np.log((n_assigned + 1) / (n_assigned.mean() + 1)),
        }
        self.class_features = np.column_stack([*features.values()])

    def score(self, queries: np.ndarray, out: np.ndarray) -> None:
        """Write the (6, K, Q) scores."""
        moments = (self.sum_lengths, self.squares, self.examples.counts)
        columns = (each[..., None].astype(queries.dtype) for each in moments)
        self._scores(out, self._inner(queries), squared_lengths(queries), *columns)

    def score_without(
        self, queries: np.ndarray, left_out: np.ndarray, rows: np.ndarray, out: np.ndarray
    ) -> None:
        """Write each query's scores as if one example, with its number and row, were not there."""
        self.score(queries, out)
        gone, places = self.examples.of_rows(left_out)
        labels, shares = self.examples.labels[gone], self.shares[:, gone]
        of_rows, lengths = squared_lengths(rows)[places], squared_lengths(queries)[places]
        inner = self._inner(queries)[:, labels, places] - shares * (rows * queries).sum(1)[places]
        lost = shares * (2 * self._inner(rows)[:, labels, places] - shares * of_rows)
        sum_lengths = (self.sum_lengths[:, labels] - lost).clip(0)
        squares = self.squares[labels] - shares[0] * of_rows
        counts = (self.examples.counts[labels] - shares[0]).clip(0.25)
        own = np.empty((len(out), len(gone)))
        self._scores(own, inner, lengths, sum_lengths, squares, counts)
        out[:, labels, places] = own

    def _inner(self, queries: np.ndarray) -> np.ndarray:
        inner = self.sums.astype(queries.dtype, copy=False) @ queries.T
        return inner.reshape(3, -1, len(queries))

    def _scores(self, out: np.ndarray, *moments: np.ndarray) -> None:
        inner, lengths, sum_lengths, squares, counts = moments
        distances = lengths - inner[0] * (2 / counts) + sum_lengths[0] / counts**2
        variances = self._variances((squares - sum_lengths[0] / counts).clip(0), counts)
        widths = variances * (1 + 1 / counts) / float(self.variance)
        out[0] = -distances
        out[1] = variances / counts - distances
        out[2] = -distances / widths - float(self.variance) * np.log(widths)
        np.multiply(inner, float(self.length) / np.sqrt(sum_lengths + _TINY), out=out[3:])
        out[3:] /= np.sqrt(lengths + _TINY)

    def _variances(self, scatter: np.ndarray, counts: np.ndarray) -> np.ndarray:
        pooled = _POOLED_EXAMPLES * float(self.variance)
        return (scatter + pooled) / ((counts - 1).clip(0) + _POOLED_EXAMPLES)

    def _label_reliabilities(self, rows: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Return the chance that each example's label is right, at each sharpness."""
        examples, sums, n_classes = self.examples, self.sums.astype(rows.dtype), len(self.sums)
        result = np.empty((len(_SHARPNESSES), len(examples)))
        norms, sum_norms = np.sqrt(lengths + _TINY), np.sqrt(self.sum_lengths + _TINY)
        sample = examples.stratified(512, seed=0)
        inner = [rows[sample[some]] @ sums.T for some in chunks(len(sample), rows.shape[1])]
        deviation = _deviation(np.vstack(inner) / norms[sample, None] / sum_norms)
        for some in chunks(len(examples), max(n_classes, rows.shape[1])):
            at, labels, weights = examples.rows[some], examples.labels[some], examples.weights[some]
            inner, own = rows[at] @ sums.T, (np.arange(len(labels)), labels)
            logits = inner / norms[at, None] / sum_norms
            others = self.sum_lengths[labels] - weights * (2 * inner[own] - weights * lengths[at])
            logits[own] = (inner[own] - weights * lengths[at]) / np.sqrt(others.clip(0) + 1e-4)
            logits[own] /= norms[at]
            for index, sharpness in enumerate(_SHARPNESSES):
                right = softmax(sharpness / deviation * logits, axis=1)[own]
                wrong = _WRONG_LABELS / (n_classes - 1) * (1 - right)
                result[index, some] = right / (right + wrong + _TINY)
        return np.where(examples.has_classmates, 0.05 + 0.95 * result, 1)


def _sums(members: csr_array, rows: np.ndarray) -> np.ndarray:
    return (members.astype(rows.dtype, copy=False) @ rows).astype(np.float64)


def _soft_k_means(sums: np.ndarray, unlabelled: np.ndarray, sharpness: float) -> tuple:
    """Return the classes' sums with their shares of the unlabelled rows, and those shares."""
    if not len(unlabelled):
        return sums, np.zeros(len(sums))
    units, moved = unit(unlabelled), sums
    for _ in range(_ROUNDS):
        cosines = units @ unit(moved).T.astype(units.dtype)
        logits = sharpness / _deviation(cosines) * cosines
        # A row that is far from every class may be of none.
        of_no_class = np.full((len(logits), 1), np.median(logits.max(1)) - sharpness)
        responsibilities = softmax(np.hstack([logits, of_no_class]), axis=1)[:, :-1]
        moved = sums + responsibilities.T.astype(units.dtype) @ unlabelled
    return moved, responsibilities.sum(0)


def _deviation(cosines: np.ndarray) -> float:
    return float(np.sqrt(cosines.var(1).mean()) + _TINY)
