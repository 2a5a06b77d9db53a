"""A support without its copies, and the coarser one that is left without its near copies."""

import copy
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .._core.arrays import row_chunks, spread_rows
from .examples import MergedLabels
from .geometry.columns import ColumnSelector
from .geometry.duplicates import Duplicates
from .geometry.layout import Layout
from .geometry.memo import once
from .geometry.near_copies import LEAST_SHARE, Linkage

MOST_UNLABELLED = 3000
_MOST_DISAGREEMENT = 0.75  # between the labels of near copies, over that between any two rows


class DistinctSupport:
    """Each label from 0 to K - 1 occurs, and the weights are positive."""

    def __init__(self, rows: Any, labels: Any, weights: Any, unlabelled: Any, layout: Layout):
        self.given, self.layout = rows, layout
        self.shared: dict[Any, Any] | None = None
        self.unlabelled = unlabelled[spread_rows(unlabelled.shape[0], MOST_UNLABELLED)]
        self.selector = ColumnSelector(rows, self.unlabelled, layout)
        self.duplicates = Duplicates(self.selector(rows))
        self.coincidences = self.duplicates.coincidences()
        self._label(labels, weights)

    def relabelled(self, labels: np.ndarray, weights: np.ndarray) -> "DistinctSupport":
        """Return the same rows with other labels. All such supports share their geometry."""
        self.shared = {} if self.shared is None else self.shared
        result = copy.copy(self)
        result._label(labels, weights)
        return result

    def _label(self, labels: np.ndarray, weights: np.ndarray) -> None:
        self.labels = MergedLabels(self.duplicates.numbers, labels, weights, self.coincidences)
        self.codes, self.examples, self.positions = (
            labels,
            self.labels.examples,
            self.labels.positions,
        )

    def rows(self, chosen: Any = slice(None)) -> Any:
        """Return some of the distinct rows, as they were given."""
        return self.given[self.duplicates.firsts[chosen]]

    @property
    def can_be_tested(self) -> bool:
        """Whether most examples have others of their class."""
        return bool(self.examples.has_classmates.mean() > 0.5)

    def columns(self) -> np.ndarray:
        return self.duplicates.rows[self.duplicates.firsts]

    def distinct_unlabelled(self) -> Any:
        """Return the unlabelled rows, with one for each group of near copies."""
        unlabelled = self.unlabelled
        examples = self.examples.stratified(MOST_UNLABELLED // 3, seed=0)
        while unlabelled.shape[0] > 1:
            known, n = self.duplicates.rows[self.duplicates.firsts[examples]], len(examples)
            rows = np.vstack([known, self.selector(unlabelled)])
            found = Linkage(rows, np.arange(len(rows)), self.selector.layout).near_copies()
            if found is None or not _agree(found.groups[:n], self.examples.row_labels[examples]):
                break
            firsts = np.sort(np.unique(found.groups, return_index=True)[1])
            examples, unlabelled = examples[firsts[firsts < n]], unlabelled[firsts[firsts >= n] - n]
        return unlabelled

    def coarser(self, least_share: float = LEAST_SHARE) -> "Coarser | None":
        """Replace each group of near copies by its mean, if there are such groups."""
        rows, examples = (self.duplicates.rows, self.duplicates.firsts), self.examples
        linkage = once(self.shared, "linkage", lambda: Linkage(*rows, self.selector.layout))
        found = once(self.shared, least_share, lambda: linkage.near_copies(least_share))
        if found is None or not _agree(found.groups, examples.row_labels):
            return None
        groups, n_classes = found.groups[examples.rows], len(examples.counts)
        pairs, firsts, codes = np.unique(groups * n_classes + examples.labels, True, True)
        (merged, labels), heaviest = np.divmod(pairs, n_classes), np.zeros(len(pairs))
        np.maximum.at(heaviest, codes, examples.weights.clip(0, 1))
        masses = np.bincount(groups, examples.weights)
        shares = np.bincount(codes, examples.weights) / masses[merged]
        weights = heaviest * shares * self.labels.full_weights[labels]
        means = csr_array((examples.weights / masses[groups], (groups, examples.rows)))
        # Averaging the differences from one member keeps exact whatever all members share.
        origins = self.rows(np.unique(found.groups, return_index=True)[1])
        rows = origins + means @ (self.rows() - origins[found.groups])
        support = DistinctSupport(rows[merged], labels, weights, self.unlabelled, self.layout)
        support.positions = self.positions[examples.rows[firsts[support.positions]]]
        numbers = support.duplicates.numbers[merged.searchsorted(found.groups)]
        return Coarser(support, numbers, linkage, found.gap)

    def freshness(self, step: "Coarser | None", queries: Any) -> np.ndarray:
        """Return the share of each query that goes on to the coarser support."""
        if step is None:
            return np.zeros(queries.shape[0])
        pieces = row_chunks(queries.shape[0], max(1024, len(self.selector.layout.parts)))
        columns = (self.selector(queries[some]) for some in pieces)
        return np.hstack([step.linkage.freshness(each, step.gap) for each in columns])


class Coarser(NamedTuple):
    support: DistinctSupport
    numbers: np.ndarray  # the distinct row that each of the finer ones has become
    linkage: Linkage  # of the finer rows
    gap: tuple[float, float]


def _agree(groups: np.ndarray, labels: np.ndarray) -> bool:
    """Copies mostly share their labels. Rows that only look close beside an outlier do not."""
    sizes, n = np.bincount(groups)[groups], len(labels)
    _, codes, counts = np.unique(groups * (labels.max() + 1) + labels, False, True, True)
    within = (sizes - counts[codes])[sizes > 1] / (sizes - 1)[sizes > 1]
    overall = np.mean(n - np.bincount(labels)[labels]) / max(1, n - 1)
    return not len(within) or within.mean() <= _MOST_DISAGREEMENT * overall
