"""The distinct examples of a support, each with its class and weight."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from .._core.arrays import group_starts
from .outliers import INLIER

_LEAST_WEIGHT = 0.02  # of a class's heaviest example; lighter ones are left out
_LEAST_CLASSMATES = 0.25


@dataclass(frozen=True)
class WeightedExamples:
    """They are sorted by class, and every class has at least one."""

    rows: np.ndarray  # (n,) numbers of distinct rows
    labels: np.ndarray  # from 0 to K - 1
    weights: np.ndarray  # the heaviest of each class has 1

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: np.ndarray) -> "WeightedExamples":
        return WeightedExamples(self.rows[chosen], self.labels[chosen], self.weights[chosen])

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.labels, self.weights)

    @cached_property
    def has_classmates(self) -> np.ndarray:
        """Whether an example's class is still there when the example is left out."""
        return self.counts[self.labels] - self.weights >= _LEAST_CLASSMATES

    @cached_property
    def members(self) -> csr_array:
        """A (K, n) matrix, whose product adds up the weighted examples of each class."""
        ends = np.append(group_starts(self.labels), len(self))
        return csr_array((self.weights, np.arange(len(self)), ends))

    def stratified(self, limit: int, seed: int, most_a_class: float = np.inf) -> np.ndarray:
        """Return the sorted positions of at most `limit` examples, from all classes in turn."""
        if len(self) <= min(limit, most_a_class):
            return np.arange(len(self))
        keys = np.random.default_rng(seed).random(self.rows.max() + 1)[self.rows]
        turns = np.empty(len(self), dtype=np.intp)
        ranks = np.arange(len(self)) - group_starts(self.labels)[self.labels]
        turns[np.lexsort((keys, self.labels))] = ranks
        chosen = np.lexsort((keys, turns))[:limit]
        return np.sort(chosen[turns[chosen] < most_a_class])


class MergedLabels:
    """What the labels and weights of a support come to, once its copies are merged.

    `numbers` is the distinct row of each given one, and `inliers` a weight for each distinct row.
    """

    def __init__(
        self, numbers: np.ndarray, labels: np.ndarray, weights: np.ndarray, inliers: np.ndarray
    ) -> None:
        self.totals = csr_array((weights, (labels, numbers)))  # by class and distinct row
        rows, classes = self.totals.indices, np.diff(self.totals.indptr)
        classes = np.repeat(np.arange(len(classes)), classes)
        totals = self.totals.data / min(1, self.totals.data.max())
        capped = np.minimum(totals, 1)  # copies of a row say nothing new about its class
        relative = _relative(inliers[rows], classes)  # a whole class may lie far out
        weights = _relative(capped * relative, classes)
        self.examples = WeightedExamples(rows, classes, weights)[weights >= _LEAST_WEIGHT]
        # For the priors. A weight that most rows of a class share does say how common it is.
        factors = _shared_factors(totals / capped, classes)
        self.counts = np.bincount(classes, capped * (relative > INLIER)) * factors
        # An example stands for all its copies under that label, and is named by the first.
        pairs, firsts = np.unique(labels * len(inliers) + numbers, return_index=True)
        named = self.examples.labels * len(inliers) + self.examples.rows
        self.positions = firsts[pairs.searchsorted(named)]


def _relative(weights: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Divide by the largest weight of each class."""
    return weights / np.maximum.reduceat(weights, group_starts(labels))[labels]


def _shared_factors(repeats: np.ndarray, labels: np.ndarray) -> list[float]:
    """Return each class's median, with that of all rows counted in once."""
    overall = np.quantile(repeats, 0.5, method="lower")
    by_class = np.split(repeats, group_starts(labels)[1:])
    return [np.sort(np.append(each, overall))[len(each) // 2] for each in by_class]
