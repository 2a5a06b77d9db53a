"""Reads that compare a query with the mean of each class."""

import numpy as np
from scipy.special import softmax

from ..._core.arrays import row_chunks
from .copies import squared_lengths
from .exemplars import Exemplars
from .views import unit

N_CLASS_FACTS = 5
_USUAL_SPREAD = 0.35  # a row's squared distance from its class's mean, before any is seen
_POOLED_EXAMPLES = 3  # how many examples the other classes' spread counts as
_SHARPNESSES = (2.0, 5.0)  # in deviations of the cosines
_WRONG_LABELS = 0.15
_ROUNDS = 3
_TINY = 1e-9


class Means:
    """Gives six reads: three distances, and the cosines with three kinds of mean.

    The first mean is the plain one. The others discount the examples that look mislabelled, and
    have been moved towards the unlabelled rows by soft k-means.
    """

    def __init__(self, rows: np.ndarray, examples: Exemplars, unlabelled: np.ndarray) -> None:
        self.examples, counts, members = examples, examples.counts, examples.members
        lengths = squared_lengths(rows)
        self.length = np.average(lengths, weights=examples.weights)
        self.sums = members @ rows
        self.squares, self.sum_lengths = members @ lengths, squared_lengths(self.sums)
        scatter = (self.squares - self.sum_lengths / counts).clip(0)
        self.spread = (scatter.sum() + _USUAL_SPREAD) / ((counts - 1).sum() + 1)
        centre = np.average(self.sums / counts[:, None], axis=0)
        remoteness = squared_lengths(self.sums / counts[:, None] - centre)

        trusted = self._trusted(rows)
        moved = [
            _moved(members @ (rows * trust[:, None]), unlabelled, sharpness)
            for trust, sharpness in zip(trusted, _SHARPNESSES, strict=True)
        ]
        self.shares = np.vstack([examples.weights, trusted * examples.weights])
        self.sums = np.vstack([self.sums, *(sums for sums, _ in moved)])
        self.sum_lengths = squared_lengths(self.sums).reshape(3, -1)
        self.class_facts = np.column_stack(
            [
                np.log(counts) - np.log(counts).mean(),
                2 / counts - 1,
                3 * np.log(self._spreads(scatter, counts) / self.spread),
                3 * np.log((remoteness + 0.01) / (remoteness.mean() + 0.01)),
                np.log((moved[-1][1] + 1) / (moved[-1][1].mean() + 1)),
            ]
        )

    def read(self, queries: np.ndarray, out: np.ndarray) -> None:
        """Write the (6, K, Q) reads."""
        inner = self.sums.astype(queries.dtype, copy=False) @ queries.T
        moments = (self.sum_lengths, self.squares, self.examples.counts)
        columns = (each[..., None].astype(queries.dtype) for each in moments)
        self._reads(out, inner.reshape(3, -1, len(queries)), squared_lengths(queries), *columns)

    def read_without(
        self, queries: np.ndarray, positions: np.ndarray, rows: np.ndarray, out: np.ndarray
    ) -> None:
        """Write each query's reads as if one example, at its position and row, were not there."""
        self.read(queries, out)
        labels, shares = self.examples.labels[positions], self.shares[:, positions]
        lengths, own = squared_lengths(queries), np.empty((len(out), len(rows)))
        sums = self.sums.reshape(3, -1, rows.shape[1])[:, labels] - shares[..., None] * rows
        inner, sum_lengths = (sums * queries).sum(2), (sums**2).sum(2)
        squares = self.squares[labels] - shares[0] * squared_lengths(rows)
        counts = (self.examples.counts[labels] - shares[0]).clip(0.01)
        self._reads(own, inner, lengths, sum_lengths, squares, counts)
        out[:, labels, np.arange(len(rows))] = own

    def _reads(self, out: np.ndarray, *moments: np.ndarray) -> None:
        inner, lengths, sum_lengths, squares, counts = moments
        distances = lengths - inner[0] * (2 / counts) + sum_lengths[0] / counts**2
        spreads = self._spreads((squares - sum_lengths[0] / counts).clip(0), counts)
        widths = spreads * (1 + 1 / counts) / float(self.spread)
        out[0] = -distances
        out[1] = spreads / counts - distances
        out[2] = -distances / widths - float(self.spread) * np.log(widths)
        np.multiply(inner, float(self.length) / np.sqrt(sum_lengths + _TINY), out=out[3:])
        out[3:] /= np.sqrt(lengths + _TINY)

    def _spreads(self, scatter: np.ndarray, counts: np.ndarray) -> np.ndarray:
        pooled = _POOLED_EXAMPLES * float(self.spread)
        return (scatter + pooled) / ((counts - 1).clip(0) + _POOLED_EXAMPLES)

    def _trusted(self, rows: np.ndarray) -> np.ndarray:
        """Return the chance that each example's label is right, at each sharpness."""
        examples, directions = self.examples, unit(self.sums)
        result, n_classes = np.empty((len(_SHARPNESSES), len(rows))), len(directions)
        sample = unit(rows[examples.spread(512, seed=0)]) @ directions.T
        deviation = _deviation(sample)
        for some in row_chunks(len(rows), max(n_classes, rows.shape[1])):
            labels, units = examples.labels[some], unit(rows[some])
            own = np.arange(len(labels)), labels
            logits = units @ directions.T
            others = self.sums[labels] - examples.weights[some, None] * rows[some]
            logits[own] = np.einsum("ij,ij->i", unit(others), units)
            for index, sharpness in enumerate(_SHARPNESSES):
                right = softmax(sharpness / deviation * logits, axis=1)[own]
                wrong = _WRONG_LABELS / (n_classes - 1) * (1 - right)
                result[index, some] = right / (right + wrong + _TINY)
        return np.where(examples.has_company, 0.05 + 0.95 * result, 1)


def _moved(sums: np.ndarray, unlabelled: np.ndarray, sharpness: float) -> tuple[np.ndarray, ...]:
    """Return the classes' sums with the unlabelled rows that they claim, and how many those are."""
    if not len(unlabelled):
        return sums, np.zeros(len(sums))
    units, moved = unit(unlabelled), sums
    for _ in range(_ROUNDS):
        cosines = units @ unit(moved).T
        logits = sharpness / _deviation(cosines) * cosines
        # A row that is far from every class may be of none.
        stranger = np.full((len(logits), 1), np.median(logits.max(1)) - sharpness)
        claims = softmax(np.hstack([logits, stranger]), axis=1)[:, :-1]
        moved = sums + claims.T @ unlabelled
    return moved, claims.sum(0)


def _deviation(cosines: np.ndarray) -> float:
    return float(np.sqrt(cosines.var(1).mean()) + _TINY)
