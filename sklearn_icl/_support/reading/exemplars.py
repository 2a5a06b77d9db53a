"""The distinct examples of a support, each with its class and weight."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from ..._core.arrays import group_starts

_LEAST_WEIGHT = 0.02  # of a class's heaviest example; lighter ones are left out
_LEAST_COMPANY = 0.25


@dataclass(frozen=True)
class Exemplars:
    """They are sorted by class, and every class has at least one."""

    rows: np.ndarray  # (n,) numbers of distinct rows
    labels: np.ndarray  # from 0 to K - 1
    weights: np.ndarray  # the heaviest of each class has 1

    @classmethod
    def of(cls, rows: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Self:
        weights = weights / np.maximum.reduceat(weights, group_starts(labels))[labels]
        kept = weights >= _LEAST_WEIGHT
        return cls(rows[kept], labels[kept], weights[kept])

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: np.ndarray) -> "Exemplars":
        return Exemplars(self.rows[chosen], self.labels[chosen], self.weights[chosen])

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.labels, self.weights)

    @cached_property
    def has_company(self) -> np.ndarray:
        """Whether an example's class is still there when the example is left out."""
        return self.counts[self.labels] - self.weights >= _LEAST_COMPANY

    @cached_property
    def members(self) -> csr_array:
        """A (K, n) matrix, whose product adds up the weighted examples of each class."""
        ends = np.append(group_starts(self.labels), len(self))
        return csr_array((self.weights, np.arange(len(self)), ends))

    def spread(self, limit: int, seed: int, most_a_class: float = np.inf) -> np.ndarray:
        """Return the sorted positions of at most `limit` examples, from all classes in turn."""
        if len(self) <= min(limit, most_a_class):
            return np.arange(len(self))
        luck = np.random.default_rng(seed).random(self.rows.max() + 1)[self.rows]
        turns = np.empty(len(self), dtype=np.intp)
        ranks = np.arange(len(self)) - group_starts(self.labels)[self.labels]
        turns[np.lexsort((luck, self.labels))] = ranks
        chosen = np.lexsort((luck, turns))[:limit]
        return np.sort(chosen[turns[chosen] < most_a_class])
