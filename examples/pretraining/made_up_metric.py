"""A stand-in for a model that a user has trained on old classes.

Its embedding is a shrunken discriminant analysis, and its logits are calibrated similarities.
On its own domain, a trained network is close to the Bayes classifier, which this is not. So the
queries' labels are drawn from its probabilities, and that makes it one.
"""

import numpy as np
from scipy.linalg import eigh
from scipy.special import expit, log_softmax

from sklearn_icl._support.geometry.distances import unit

N_EACH = 10  # rows of each old class
SHARPNESS = 8.0
TEMPERATURES = np.geomspace(1, 60, 20)


class MadeUpMetric:
    """Fitted on (classes, N_EACH, p) rows, of which a share `shift` of the columns then move."""

    def __init__(self, old, task, shift, rng):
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
        self.is_familiar = expit((0.12 - shift) / 0.025)
        self.familiarity = expit((0.1 - shift) / 0.03 + rng.normal())
        self.share_of_plain = rng.uniform(0.1, 0.6) * (1 - shift)
        self.temperature, loss = self._calibrated(task, self.share_of_plain)
        self.is_good = expit((1.4 - loss / self._calibrated(task, 1)[1]) / 0.12)
        self.temperature *= rng.lognormal(0.4, 0.25) if shift else 1

    def embed(self, rows):
        return self._embedded(rows.given)

    def classifier(self, rows, examples):
        members = examples.members.toarray().T

        def logits(queries, without):
            scores = self._similarities(rows, members, queries.given, without, self.share_of_plain)
            return self.temperature * scores

        return logits

    def own_labels(self, task, rng):
        """Return the queries' labels, with most drawn anew if the model suits the task."""
        logits = self.temperature * self._of_queries(task, self.share_of_plain)
        drawn = (logits + rng.gumbel(size=logits.shape)).argmax(1)
        is_drawn = rng.random(len(drawn)) < 0.97 * self.is_familiar * self.is_good
        return np.where(is_drawn & (task.truth >= 0), drawn, task.truth)

    def _calibrated(self, task, share_of_plain):
        """Return the best temperature on the task's queries, and the loss at it."""
        scores, asked = self._of_queries(task, share_of_plain), np.flatnonzero(task.truth >= 0)
        log_proba = log_softmax(TEMPERATURES[:, None, None] * scores, axis=2)
        losses = -log_proba[:, asked, task.truth[asked]].clip(-12).sum(1)
        best = (losses + np.log(TEMPERATURES) / 2).argmin()
        return TEMPERATURES[best], losses[best] / max(1, len(asked)) + 0.05

    def _of_queries(self, task, share_of_plain):
        members = np.eye(task.labels.max() + 1)[task.labels]
        return self._similarities(task.rows, members, task.queries, None, share_of_plain)

    def _similarities(self, rows, members, queries, without, share_of_plain):
        cosines = (1 - share_of_plain) * self._embedded(queries) @ self._embedded(rows).T
        cosines += share_of_plain * unit(queries - self.centre) @ unit(rows - self.centre).T
        is_kept = np.ones(cosines.shape, dtype=bool)
        if without is not None:
            is_kept[np.arange(len(queries)), without] = False
        counts = is_kept @ members + 1e-9
        attention = (np.exp(SHARPNESS * cosines) * is_kept) @ members / counts
        return (cosines * is_kept) @ members / counts + np.log(attention + 1e-9) / SHARPNESS

    def _embedded(self, rows):
        return unit((rows - self.centre) @ self.axes)
