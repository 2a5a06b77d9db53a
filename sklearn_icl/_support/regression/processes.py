"""Gaussian processes in closed form, each for several targets at once."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.special import softmax

from ..._core.arrays import row_chunks, spread_rows
from ..geometry.distances import squared_lengths

KERNELS = ("linear", "smooth", "rough")
_MOST_LANDMARKS = 768  # with more rows, the process is Nyström's
_LOG_RIDGES = np.linspace(-9, 5, 29)  # the noise's variance over the signal's
_LOG_PRIOR = -(((_LOG_RIDGES + 1.5) / 2.5) ** 2) / 2


class Normal(NamedTuple):
    """Each is (Q, targets)."""

    means: np.ndarray
    deviations: np.ndarray


class GaussianProcess:
    """The points have a total variance of 1. Each target's noise follows from its likelihood."""

    def __init__(self, kernel: str, points: np.ndarray, targets: np.ndarray, weights: np.ndarray):
        self.kernel, n = kernel, len(points)
        self.landmarks = points[spread_rows(n, _MOST_LANDMARKS)]
        self.is_exact, jitter = n <= _MOST_LANDMARKS, 1e-7 * np.eye(len(self.landmarks))
        between = self._between(self.landmarks)
        factor = cholesky(between + jitter * between.diagonal(), lower=True, check_finite=False)
        features = factor if self.is_exact else self._whitened(points, factor)
        weighted = features * weights[:, None]
        variances, axes = np.linalg.eigh(features.T @ weighted)
        self.axes = solve_triangular(factor.T, axes, check_finite=False)  # from kernels to axes
        variances, moments = variances.clip(0)[:, None], axes.T @ (weighted.T @ targets)

        totals, ridges = weights @ targets**2, np.exp(_LOG_RIDGES)
        n_seen, floor = weights.sum(), 1e-9 * totals
        squares = (totals - (1 / (variances + ridges)).T @ moments**2).clip(floor)
        volumes = np.log1p(variances / ridges).sum(0) / 2 - _LOG_PRIOR
        evidence = -n_seen / 2 * np.log(squares / n_seen) - volumes[:, None]
        self.log_ridges = _LOG_RIDGES @ softmax(evidence, 0)
        self.inverses = 1 / (variances + np.exp(self.log_ridges))
        self.coefficients = moments * self.inverses
        self.noises = (totals - (moments * self.coefficients).sum(0)).clip(floor) / n_seen

        along = features @ axes
        free = (1 - weights[:, None] * (along**2 @ self.inverses)).clip(1e-9)
        errors = (targets - along @ self.coefficients) / free
        doubt = 1 + (1 / free - 1) / weights[:, None]
        self.left_out = Normal(targets - errors, np.sqrt(self.noises * doubt))

    def predict(self, points: np.ndarray) -> Normal:
        along, lengths = self._between(points) @ self.axes, squared_lengths(points)
        unseen = (self._of(lengths, 0 * lengths) - squared_lengths(along)).clip(0) * self.is_exact
        doubt = 1 + along**2 @ self.inverses + unseen[:, None] / np.exp(self.log_ridges)
        return Normal(along @ self.coefficients, np.sqrt(self.noises * doubt))

    def _whitened(self, points: np.ndarray, factor: np.ndarray) -> np.ndarray:
        pieces = (self._between(points[x]) for x in row_chunks(len(points), len(factor)))
        return np.vstack([solve_triangular(factor, each.T, lower=True).T for each in pieces])

    def _between(self, points: np.ndarray) -> np.ndarray:
        inner = points @ self.landmarks.T
        distances = squared_lengths(points)[:, None] - 2 * inner + squared_lengths(self.landmarks)
        return self._of(inner, distances.clip(0))

    def _of(self, inner: np.ndarray, squared_distances: np.ndarray) -> np.ndarray:
        if self.kernel == "linear":
            return 1 + inner
        if self.kernel == "smooth":
            return 1 + 0.5 * inner + np.exp(-0.3 * squared_distances)
        return 1 + 0.1 * inner + np.exp(-0.7 * np.sqrt(squared_distances + 1e-8))
