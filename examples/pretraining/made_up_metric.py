"""A stand-in for a model that a user has trained on old classes.

It is PLDA with a fitted temperature. A trained network gets more out of the same rows than that,
so its logits also hold a noisy hint at the true class.
"""

import numpy as np
from scipy.linalg import eigh
from scipy.special import log_softmax

from sklearn_icl._support.geometry.distances import squared_distances, unit

N_EACH, N_HELD = 10, 10  # rows of each old class, and the classes that set the temperature
TEMPERATURES = np.geomspace(0.03, 2, 16)


class MadeUpMetric:
    """Fitted on (classes, N_EACH, p) rows, of which a share `shift` of the columns then move."""

    def __init__(self, old, rows, labels, shift, rng):
        held, old = np.split(old, [N_HELD])
        p, means = old.shape[2], old.mean(1)
        within, between = np.cov((old - means[:, None]).reshape(-1, p).T), np.cov(means.T)
        within, between = (
            (1 - share) * each + (share * np.trace(each) / p + 1e-12) * np.eye(p)
            for each, share in ((within, rng.uniform(0.1, 0.6)), (between, 0.7))
        )
        (self.spread, self.axes), self.centre = eigh(between, within), means.mean(0)
        self.temperatures = [self._temperature(held, shots) for shots in (1, 5)]
        moved = np.flatnonzero(rng.random(p) < shift)
        self.axes[moved] = self.axes[rng.permutation(moved)]
        size = rng.uniform(0.3, 1.5) * max(0.4, 1 - 2 * shift)
        hints = size * (labels[:, None] == np.arange(labels.max() + 1))
        self.rows, self.hints = rows, size * (hints + rng.normal(size=hints.shape))
        self.familiarity = 1 / (1 + np.exp((shift - 0.05) / 0.025 + rng.normal()))

    def embed(self, rows):
        return unit(self._z(rows.given) * np.sqrt(self.spread / (1 + self.spread)))

    def classifier(self, rows, examples):
        z, typical = self._z(rows), np.log(np.median(examples.counts))
        temperature = np.interp(typical, [0, np.log(5)], self.temperatures)

        def logits(queries, without):
            asked, sums = self._z(queries.given), examples.members @ z
            result = self._logits(asked, sums, examples.counts)
            if without is not None:
                gone, places = examples.of_rows(without)
                labels, weights = examples.labels[gone], examples.weights[gone]
                sums = sums[labels] - weights[:, None] * z[examples.rows[gone]]
                own = self._logits(asked[places], sums, examples.counts[labels] - weights)
                result[places, labels] = np.diag(own)
            nearest = squared_distances(self.rows, queries.given).argmin(0)
            return temperature * result + self.hints[nearest]

        return logits

    def _z(self, rows):
        return (rows - self.centre) @ self.axes

    def _logits(self, asked, sums, counts):
        shrunk = self.spread / (1 + counts[:, None] * self.spread)
        means, variances = sums * shrunk, 1 + shrunk
        constants = (means**2 / variances + np.log(variances)).sum(1)
        return asked @ (means / variances).T - (asked**2 @ (1 / variances).T + constants) / 2

    def _temperature(self, held, shots):
        z, labels = self._z(held), np.arange(N_HELD).repeat(N_EACH - shots)
        asked = z[:, shots:].reshape(len(labels), -1)
        logits = self._logits(asked, z[:, :shots].sum(1), np.full(N_HELD, shots))
        log_proba = log_softmax(TEMPERATURES[:, None, None] * logits, axis=2)
        return TEMPERATURES[log_proba[:, np.arange(len(labels)), labels].clip(-12).sum(1).argmax()]
