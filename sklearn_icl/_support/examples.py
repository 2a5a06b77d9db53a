"""The labels and weights of a support's distinct rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .._core.arrays import group_starts

_LEAST_WEIGHT = 1e-6
_LEAST_CLASSMATES = 0.25
_MOST_COPIES = 4  # they add up as weights do, but say nothing new however many there are
BY_CHANCE = 0.01  # a row that recurs so readily is observed anew each time


@dataclass(frozen=True)
class WeightedExamples:
    """Pairs of a distinct row and a label, sorted by label. Every class and every row has one."""

    rows: np.ndarray
    labels: np.ndarray  # from 0 to K - 1
    weights: np.ndarray  # 1 is one whole observation
    inliers: Any = 1.0  # less for the rows that lie far out; only some base scores heed it

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: np.ndarray) -> "WeightedExamples":
        return WeightedExamples(self.rows[chosen], self.labels[chosen], self.weights[chosen])

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.labels, self.weights)

    @cached_property
    def row_weights(self) -> np.ndarray:
        return np.bincount(self.rows, self.weights)

    @cached_property
    def row_labels(self) -> np.ndarray:
        """The heaviest label of each row."""
        order = np.lexsort((-self.weights, self.rows))
        return self.labels[order[group_starts(self.rows[order])]]

    @cached_property
    def has_classmates(self) -> np.ndarray:
        """Whether an example's class is still there when its row is left out."""
        return self.counts[self.labels] - self.weights >= _LEAST_CLASSMATES

    @cached_property
    def class_ranks(self) -> np.ndarray:
        """An order of the classes that does not depend on their names."""
        return np.minimum.reduceat(self.rows, group_starts(self.labels)).argsort().argsort()

    @cached_property
    def members(self) -> csr_array:
        return self.adding(self.weights)

    def adding(self, weights: np.ndarray) -> csr_array:
        """Return a (K, n) matrix, whose product adds up each class's rows with these weights."""
        return csr_array((weights, self.rows, np.append(group_starts(self.labels), len(self))))

    def of_rows(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the examples that have one of these rows, and its place among them for each."""
        order, starts, sizes = self._by_row
        places = np.repeat(np.arange(len(rows)), sizes[rows])
        turns = np.arange(len(places)) - group_starts(places)[places]
        return order[starts[rows][places] + turns], places

    def find(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return the example that has each of these pairs."""
        n_rows = len(self.row_weights)
        return (self.labels * n_rows + self.rows).searchsorted(labels * n_rows + rows)

    def stratified(self, limit: int, seed: int, most_a_class: float = np.inf) -> np.ndarray:
        """Return at most `limit` rows, sorted, from all classes in turn, and rather heavy ones."""
        if len(self) <= min(limit, most_a_class):
            return np.arange(len(self.row_weights))
        keys = np.random.default_rng(seed).exponential(size=len(self.row_weights))[self.rows]
        keys, turns = keys / self.weights, np.empty(len(self), dtype=np.intp)
        ranks = np.arange(len(self)) - group_starts(self.labels)[self.labels]
        turns[np.lexsort((keys, self.labels))] = ranks
        chosen = np.lexsort((keys, turns))[:limit]
        return np.unique(self.rows[chosen[turns[chosen] < most_a_class]])

    @cached_property
    def _by_row(self) -> tuple[np.ndarray, ...]:
        sizes = np.bincount(self.rows)
        return self.rows.argsort(kind="stable"), sizes.cumsum() - sizes, sizes


class MergedLabels:
    """What the labels and weights of a support come to, once its equal rows are merged.

    Weights are relative, and say how much a row weighs. How much it proves is another matter: a
    discrete row that recurs is a new observation, but a copy of an embedding is not.
    `numbers` is the distinct row of each given one, and `coincidences` how readily it recurs.
    """

    def __init__(
        self, numbers: np.ndarray, labels: np.ndarray, weights: np.ndarray, coincidences: np.ndarray
    ) -> None:
        n_rows, weights = len(coincidences), (weights / weights.max()).clip(1e-100)
        pairs, firsts, codes, n_given = np.unique(labels * n_rows + numbers, True, True, True)
        classes, rows = np.divmod(pairs, n_rows)
        totals, heaviest = np.bincount(codes, weights), np.zeros(len(pairs))
        np.maximum.at(heaviest, codes, weights)
        is_observed = coincidences[rows] > BY_CHANCE
        self.n_observed = np.where(is_observed, n_given, 1)
        each = np.where(is_observed, totals / n_given, np.minimum(totals, _MOST_COPIES * heaviest))
        self.full_weights = _full_weights(each, classes)
        # Copies with several labels share one observation.
        shares = totals / np.bincount(rows, totals)[rows]
        shares /= np.maximum.reduceat(shares, group_starts(classes))[classes]
        weights = np.minimum(each / self.full_weights[classes], 1)
        weights = (weights * np.where(is_observed, n_given, shares)).clip(_LEAST_WEIGHT)
        weights /= np.maximum.reduceat(weights, group_starts(classes)).clip(0, 1)[classes]
        self.examples = WeightedExamples(rows, classes, weights)
        usual = _lower_median(self.full_weights[classes])
        self.counts = self.examples.counts * self.full_weights / usual  # for the priors
        self.totals = csr_array((totals / usual, (classes, rows)))
        # A row is named by the first of its copies that has its heaviest label.
        named = self.examples.row_labels * n_rows + np.arange(n_rows)
        self.positions = firsts[pairs.searchsorted(named)]


def relative_weights(observations: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each observation's share of a whole one, where there are no classes."""
    totals, heaviest = np.bincount(observations, weights), np.zeros(observations.max() + 1)
    np.maximum.at(heaviest, observations, weights)
    totals = np.minimum(totals, _MOST_COPIES * heaviest)
    return (totals / _full_weights(totals, np.zeros(len(totals), int))).clip(_LEAST_WEIGHT, 1)


def _full_weights(weights: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the weight at which an example of each class counts in full.

    That is the class's median, with that of all classes counted in once, so that a few copies
    change nothing. Beyond what copies can reach, it rises to the largest weight.
    """
    overall, starts = _lower_median(weights), group_starts(labels)
    own = [_lower_median(np.append(each, overall)) for each in np.split(weights, starts[1:])]
    largest = np.maximum.reduceat(weights, starts)
    medians = np.maximum(own, np.minimum.reduceat(weights, starts))
    return np.minimum(np.maximum((largest / _MOST_COPIES) ** 2 / medians, medians), largest)


def _lower_median(values: np.ndarray) -> float:
    return np.sort(values)[(len(values) - 1) // 2]
