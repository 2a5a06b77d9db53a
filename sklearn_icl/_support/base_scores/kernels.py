"""Scores from single examples: soft nearest neighbours, and kernel ridge regressions."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack

from ..._core.arrays import row_chunks
from ..examples import WeightedExamples
from ..geometry.distances import squared_distances
from ..geometry.memo import once

MOST_EXACT, N_LANDMARKS = 1536, 1024  # with more examples, the regressions are Nyström's
MOST_NEIGHBOURS = 16_384
_RIDGES = ((0.004, 0.05), (0.03, 0.7))  # for the wide and for the narrow kernel
_FEW_CLASSES = 20  # for which a dense product is the quicker
_LEAST_EXPONENT = -60.0  # far from subnormal numbers, which are slow


class _Similarities(NamedTuple):
    """Between the examples and some queries. None depends on a label."""

    kernels: list[np.ndarray]  # of each regression
    decays: list[np.ndarray]  # at each sharpness, and relative to the nearest example
    nearest: np.ndarray  # the squared distance


class Kernels:
    """Gives six scores: neighbours at two sharpnesses, and two ridges for each of two kernels."""

    def __init__(self, rows: np.ndarray, examples: WeightedExamples, shared: Any = None) -> None:
        self.examples, self.is_exact = examples, len(rows) <= MOST_EXACT
        landmarks = np.arange(len(rows)) if self.is_exact else _landmarks(rows, examples)
        self.kept = np.union1d(landmarks, examples.stratified(MOST_NEIGHBOURS, seed=0))
        is_whole = len(self.kept) == len(rows)
        self.rows = rows if is_whole else rows[self.kept]
        self.members = examples.members if is_whole else examples.members[:, self.kept]
        self.counts = self.members.sum(1).clip(1e-9)
        if len(examples.counts) <= _FEW_CLASSES:
            self.members = self.members.toarray()
        self.landmarks = slice(None) if self.is_exact else np.searchsorted(self.kept, landmarks)
        self.shared = shared if self.is_exact else None  # landmarks depend on the labels
        between = once(self.shared, "distances", self._between_landmarks)
        self.gap, self.dimension = once(self.shared, "gap", lambda: _gap_and_dimension(between))
        self.rates, self.sharpnesses = (0.4, 2 / self.gap**0.5), (6.0, 20 / self.gap**0.5)
        if self.is_exact:
            key, weights = examples.row_weights.tobytes(), examples.row_weights
            targets = [(examples.members.toarray() / weights).T] * 4
            factors, self.inverses = once(self.shared, key, lambda: self._exact(between))
        else:
            factors, self.inverses, targets = self._by_landmarks(rows, between)
        solved = map(partial(cho_solve, check_finite=False), factors, targets)
        self.coefficients = [each.T for each in solved]

    def score(self, queries: np.ndarray, out: np.ndarray, shared: Any = None) -> np.ndarray:
        """Write the (6, K, Q) scores, and return the squared distances to the nearest examples."""
        shared = None if self.shared is None else shared
        similarities = once(shared, id(self.shared), lambda: self._similarities(queries))
        for kernel, weights, scores in zip(
            similarities.kernels, self.coefficients, out[2:], strict=True
        ):
            np.matmul(weights.astype(kernel.dtype, copy=False), kernel, out=scores)
        return self._score_neighbours(similarities, self.counts[:, None], out)

    def score_without(
        self, queries: np.ndarray, left_out: np.ndarray, rows: np.ndarray, out: np.ndarray
    ) -> np.ndarray:
        """The same, as if one example for each query, with its number and row, were not there."""
        shared, key = self.shared if queries is rows else None, ("test", left_out.tobytes())
        similarities = once(shared, key, lambda: self._similarities(queries, left_out))
        gone, places = self.examples.of_rows(left_out)
        lost, row_weights = np.zeros(out.shape[1:]), self.examples.row_weights[left_out]
        lost[self.examples.labels[gone], places] = self.examples.weights[gone]
        of_gone = None if self.is_exact else self._kernels(squared_distances(self.rows, rows))
        for index, kernel in enumerate(similarities.kernels):
            weights, inverse = self.coefficients[index], self.inverses[index]
            # Removing an example is a change of rank one (Sherman and Morrison).
            if of_gone is None:
                influence = inverse[:, left_out]
                residuals = weights[:, left_out] / inverse[left_out, left_out]
            else:
                kernel = self._without_landmarks(kernel, inverse, left_out)
                own = self._without_landmarks(of_gone[index], inverse, left_out)
                influence = inverse @ own * row_weights
                leverages = np.minimum((influence * own).sum(0), 1 - 1e-6)
                residuals = (lost / row_weights - weights @ own) / (1 - leverages)
            out[2 + index] = weights @ kernel - residuals * (influence * kernel).sum(0)
        counts = self.counts[:, None] - lost * np.isin(left_out, self.kept)
        return self._score_neighbours(similarities, counts.clip(0.01), out)

    def _without_landmarks(
        self, kernel: np.ndarray, inverse: np.ndarray, left_out: np.ndarray
    ) -> np.ndarray:
        """Return the kernel on which a regression answers as if it lacked each column's landmark.

        A landmark must go with its example. Left behind, it has almost no data to settle its
        coefficient, and the score would look far noisier than it is for a new query.
        """
        gone, at = np.nonzero(self.kept[self.landmarks, None] == left_out)
        kernel = kernel.copy()
        kernel[gone, at] -= (inverse[:, gone] * kernel[:, at]).sum(0) / inverse[gone, gone]
        return kernel

    def _between_landmarks(self) -> np.ndarray:
        return squared_distances(*[self.rows[self.landmarks]] * 2).astype(np.float64)

    def _exact(self, between: np.ndarray) -> tuple[list, list]:
        noise = np.diag(1 / self.examples.row_weights)
        return _factorised([_kernel(between, rate) for rate in self.rates], [noise, noise])

    def _by_landmarks(self, rows: np.ndarray, between: np.ndarray) -> tuple[list, list, list]:
        """Also return each regression's right-hand side."""
        examples, size = self.examples, len(between)
        grams, sums = np.zeros((2, size, size)), np.zeros((2, len(examples.counts), size))
        landmarks = self.rows[self.landmarks]
        for some in row_chunks(len(rows), size):
            distances = squared_distances(rows[some], landmarks).astype(np.float64)
            for rate, gram, total in zip(self.rates, grams, sums, strict=True):
                block = _kernel(distances, rate)
                total += examples.members[:, some] @ block
                block *= np.sqrt(examples.row_weights[some, None])
                gram += block.T @ block
        for gram in grams:
            gram += 1e-12 * np.trace(gram) * np.eye(size)  # or rounding would make it singular
        penalties = [_kernel(between, rate) for rate in self.rates]
        return *_factorised(grams, penalties), [sums[0].T] * 2 + [sums[1].T] * 2

    def _kernels(self, distances: np.ndarray) -> list[np.ndarray]:
        """Return each regression's kernel between the landmarks and some rows."""
        wide, narrow = (_kernel(distances[self.landmarks], rate) for rate in self.rates)
        return [wide, wide, narrow, narrow]

    def _similarities(self, queries: np.ndarray, left_out: Any = None) -> _Similarities:
        distances = squared_distances(self.rows, queries)
        distances = distances if left_out is None else distances.astype(np.float64)
        kernels = self._kernels(distances)
        if left_out is not None:
            distances[self.kept[:, None] == left_out] = np.inf
        nearest = distances.min(0).clip(0, 1e6)
        distances -= nearest
        return _Similarities(kernels, [_decay(distances, x) for x in self.sharpnesses], nearest)

    def _score_neighbours(self, found: _Similarities, counts: Any, out: np.ndarray) -> np.ndarray:
        members = self.members.astype(found.nearest.dtype, copy=False)
        for index, sharpness in enumerate(self.sharpnesses):
            means = members @ found.decays[index] / counts.astype(members.dtype)
            out[index] = np.log(means + 1e-30) / sharpness - found.nearest
        return found.nearest


def _factorised(matrices: Any, penalties: list[np.ndarray]) -> tuple[list, list]:
    """Return the Cholesky factor and the inverse of each kernel's matrix, at each of its ridges."""
    factors, inverses = [], []
    for matrix, penalty, ridges in zip(matrices, penalties, _RIDGES, strict=True):
        for ridge in ridges:
            factor = cholesky(matrix + ridge * penalty, lower=True, check_finite=False)
            lower = lapack.dpotri(factor, lower=True)[0]
            factors.append((factor, True))
            inverses.append(lower + np.tril(lower, -1).T)
    return factors, inverses


def _landmarks(rows: np.ndarray, examples: WeightedExamples) -> np.ndarray:
    """Spread some over the classes, then add the rows farthest from those of their class."""
    labels, n_wanted = examples.row_labels, min(N_LANDMARKS, len(rows))
    n_first = min(n_wanted, max(n_wanted // 4, len(examples.counts)))
    chosen = latest = examples.stratified(n_first, seed=0)
    gaps = np.full(len(rows), np.inf)
    while len(chosen) < n_wanted:
        for some in row_chunks(len(rows), len(latest)):
            distances = squared_distances(rows[some], rows[latest])
            distances[labels[some, None] != labels[latest]] = np.inf
            gaps[some] = np.minimum(gaps[some], distances.min(1))
        gaps[chosen] = -np.inf
        latest = np.argsort(-gaps, kind="stable")[: min(1 + n_wanted // 16, n_wanted - len(chosen))]
        chosen = np.append(chosen, latest)
    return np.sort(chosen)


def _gap_and_dimension(distances: np.ndarray) -> tuple[float, float]:
    """Return the usual squared distance between neighbours, and the effective dimension."""
    nearest = (distances + np.diag(np.full(len(distances), np.inf))).min(1)
    gram = distances - distances.mean(0)
    gram -= gram.mean(1, keepdims=True)
    dimension = (np.trace(gram) ** 2 + 1e-9) / (np.vdot(gram, gram) + 1e-9)
    return float(np.clip(np.median(nearest), 1e-3, 1)), float(dimension)


def _decay(distances: np.ndarray, rate: float) -> np.ndarray:
    exponents = distances * -rate
    return np.exp(np.maximum(exponents, _LEAST_EXPONENT, out=exponents), out=exponents)


def _kernel(distances: np.ndarray, rate: float) -> np.ndarray:
    result = _decay(distances, rate)
    result += 1  # an intercept
    return result
