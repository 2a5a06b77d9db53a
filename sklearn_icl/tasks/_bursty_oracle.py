"""The exact probabilities of the bursty family.

Each method returns (T, K) log-densities of a prompt together with each label of its query, up to a
factor that all kinds of prompt share. -inf marks what is impossible.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, logsumexp
from scipy.stats import chi2

from .._core.arrays import ceil_divide
from ._distinct import log_totals

_NEVER = 1e-15  # a point this unlikely did not come from the cluster


@dataclass(frozen=True, kw_only=True)
class BurstyOracle:
    points: np.ndarray  # (T, N + 1, p), before the map to [0, 1]
    members: np.ndarray  # (T, N, K), one-hot
    centres: np.ndarray  # (C, p)
    log_weights: np.ndarray  # (C,), how often each cluster is drawn
    burstiness: int
    noise: float

    def bursts(self, mode: str) -> np.ndarray:
        """The query joins one of the bursts; with an empty context it is a burst of its own."""
        counts = self.members.sum(1)
        chance = np.where(counts.any(1, keepdims=True), counts, np.exp(self._label_weights()))
        rows, labels = np.nonzero(chance)
        n, query = counts[rows, labels], self.points[rows, -1]
        context = self.points[:, :-1]
        total = (self.members.swapaxes(1, 2) @ context)[rows, labels]
        squares = np.einsum("tnk,tn->tk", self.members, (context**2).sum(2))[rows, labels]
        if mode == "new_clusters":
            evidence, log_density, misfit = self._fresh_cluster(n, total, query)
        else:
            evidence, log_density, misfit = self._fixed_clusters(n, total, query, labels, mode)
        evidence[self._too_far(squares + misfit, n.clip(1))] = -np.inf

        result = np.full(counts.shape, -np.inf)
        result[rows, labels] = log_density + np.log(chance[rows, labels] / chance.sum(1)[rows])
        norms = np.bincount(rows, squares) + (self.points[:, -1] ** 2).sum(1)
        of_features = np.bincount(rows, evidence) - norms / (2 * self.noise**2)
        return result + (of_features + self._pattern(counts))[:, None]

    def independent(self) -> np.ndarray:
        """Every example, and the query, has a cluster of its own choice."""
        context, query = self._weighted_densities()
        of_context = self._over_examples(logsumexp(context, axis=2))
        return of_context[:, None] + self._by_label(query)

    def without_query_cluster(self) -> np.ndarray:
        """The examples are drawn independently from all clusters but the query's."""
        context, query = self._weighted_densities()
        n_examples = self.members.sum((1, 2))[:, None]
        of_context = self._over_examples(_all_but_each(context))
        return self._by_label(query + of_context - n_examples * _all_but_each(self.log_weights))

    def _label_weights(self) -> np.ndarray:
        return self._by_label(self.log_weights[None])[0]

    def _by_label(self, of_clusters: np.ndarray) -> np.ndarray:
        return logsumexp(of_clusters.reshape(len(of_clusters), -1, self.members.shape[2]), axis=1)

    def _over_examples(self, values: np.ndarray) -> np.ndarray:
        values[~self.members.any(2)] = 0  # padding
        return values.sum(1)

    def _too_far(self, squares: np.ndarray, n_points: np.ndarray | int) -> np.ndarray:
        return squares / self.noise**2 > chi2.isf(_NEVER, n_points * self.points.shape[2])

    def _weighted_densities(self) -> tuple[np.ndarray, np.ndarray]:
        """Return log P(cluster, point, label): (T, N, C) of the context, (T, C) of the query."""
        norms = (self.points**2).sum(2, keepdims=True) + (self.centres**2).sum(1)
        squares = norms - 2 * self.points @ self.centres.T
        densities = self.log_weights - squares / (2 * self.noise**2)
        fits = np.tile(self.members > 0, len(self.centres) // self.members.shape[2])
        fits &= ~self._too_far(squares[:, :-1], 1)
        return np.where(fits, densities[:, :-1], -np.inf), densities[:, -1]

    def _pattern(self, counts: np.ndarray) -> np.ndarray:
        """Return the log-probability that bursts give the context its sequence of labels."""
        n_context, weights = counts.sum(1).astype(int), self._label_weights()
        n_bursts = (counts > 0).sum(1)
        of_set = (counts > 0) @ weights - log_totals(weights, len(weights))[0, n_bursts]
        which_is_short = gammaln(n_context // self.burstiness + 1) - gammaln(n_bursts + 1)
        of_order = gammaln(counts + 1).sum(1) - gammaln(n_context + 1)
        valid = (counts <= self.burstiness).all(1)
        valid &= (counts == self.burstiness).sum(1) == n_context // self.burstiness
        valid &= n_bursts == ceil_divide(n_context, self.burstiness)
        return np.where(valid, of_set + which_is_short + of_order, -np.inf)

    def _fresh_cluster(
        self, n: np.ndarray, total: np.ndarray, query: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `_fixed_clusters`. This mode is never mixed with another, so needs no evidence."""
        shrunken = n + self.noise**2
        variance = self.noise**2 * (1 + 1 / shrunken)
        distance = ((query - total / shrunken[:, None]) ** 2).sum(1)
        log_density = -distance / (2 * variance) - query.shape[1] / 2 * np.log(variance)
        return np.zeros(len(n)), log_density, -(total**2).sum(1) / n.clip(1)

    def _fixed_clusters(
        self, n: np.ndarray, total: np.ndarray, query: np.ndarray, labels: np.ndarray, mode: str
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each burst's evidence, the query's density in it, and its least sum of squares.

        All three leave out the points' own squared norms.
        """
        evidence, log_density, least = np.empty((3, len(n)))
        label_of = np.arange(len(self.centres)) % self.members.shape[2]
        for label in np.unique(labels):
            allowed, chosen = (label_of == label) == (mode == "train"), labels == label
            centres, prior = self.centres[allowed], self.log_weights[allowed]
            prior, norms, scale = prior - logsumexp(prior), (centres**2).sum(1), 0.5 / self.noise**2
            misfit = n[chosen, None] * norms - 2 * total[chosen] @ centres.T
            with_query = misfit + norms - 2 * query[chosen] @ centres.T
            evidence[chosen] = logsumexp(prior - scale * misfit, 1)
            log_density[chosen] = logsumexp(prior - scale * with_query, 1) - evidence[chosen]
            least[chosen] = misfit.min(1)
        return evidence, log_density, least


def _all_but_each(log_values: np.ndarray) -> np.ndarray:
    """Sum over the last axis but for each entry in turn. Subtracting would lose the small ones."""
    nothing = np.full((*log_values.shape[:-1], 1), -np.inf)
    before = np.logaddexp.accumulate(np.concatenate([nothing, log_values[..., :-1]], -1), -1)
    after = np.logaddexp.accumulate(np.concatenate([nothing, log_values[..., :0:-1]], -1), -1)
    return np.logaddexp(before, after[..., ::-1])
