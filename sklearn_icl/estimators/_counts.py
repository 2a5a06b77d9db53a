"""What the counts of a prompt's classes say of its query, and so what a network learns of them."""

from typing import NamedTuple, Self

import numpy as np

from ..prompts._examples import Examples

_CONCENTRATIONS = np.array([1e9, 32, 16, 8, 4, 2, 1, 0.5, 0.25])  # for each class
_CLEAR = 4.0  # a gain in log-likelihood
_EARLIER_PROMPTS = 200  # the most that a warm start's network still reflects


class CountModel(NamedTuple):
    """A Dirichlet-multinomial: a class's chance is its count plus a multiple of its frequency."""

    queries: np.ndarray  # (K,) how many were of each slot
    log_likelihoods: np.ndarray  # of each concentration. The first ignores the counts

    @classmethod
    def empty(cls, n_classes: int) -> Self:
        return cls(np.zeros(n_classes), np.zeros(len(_CONCENTRATIONS)))

    def updated(self, prompts: Examples) -> "CountModel":
        """Only classes with an example take part, since a support has no others."""
        answers, counts = prompts.labels[:, -1], prompts.labels[:, :-1].sum(1)
        weights = prompts.weights.reshape(len(answers), -1)[:, -1]
        model = self._replace(queries=self.queries + weights @ answers)
        kept, gains = counts[answers] > 0, np.zeros(len(_CONCENTRATIONS))
        answers, counts, weights = answers[kept], counts[kept], weights[kept]
        is_shown, shares = counts > 0, model.shares()
        for index, concentration in enumerate(_CONCENTRATIONS):
            chances = is_shown * (counts + concentration * shares)
            gains[index] = np.log(chances[answers] / chances.sum(1)) @ weights
        return model._replace(log_likelihoods=self.log_likelihoods + gains)

    def discounted(self) -> "CountModel":
        """Return what counts towards a warm start: enough to outweigh only a short one."""
        share = _EARLIER_PROMPTS / max(self.queries.sum(), _EARLIER_PROMPTS)
        return CountModel(share * self.queries, share * self.log_likelihoods)

    def shares(self, *, symmetric: bool = False) -> np.ndarray:
        """Return the frequencies of the slots, times their number."""
        counts = np.ones(len(self.queries)) if symmetric else self.queries + 1
        return counts / counts.mean()

    @property
    def follows_counts(self) -> bool:
        return bool(self.log_likelihoods.max() > self.log_likelihoods[0] + _CLEAR)

    def log_priors(self, counts: np.ndarray, *, symmetric: bool) -> np.ndarray:
        """Return the priors that a network applies to slots with these counts, up to a factor."""
        is_uneven = self.queries @ np.log(self.shares()) > _CLEAR + len(self.queries)
        shares = self.shares() if is_uneven and not symmetric else np.ones(len(counts))
        if not self.follows_counts:
            return np.log(shares)
        return np.log(counts + _CONCENTRATIONS[self.log_likelihoods.argmax()] * shares)
