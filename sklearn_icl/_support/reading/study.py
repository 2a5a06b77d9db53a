"""Everything about a support that can be worked out without the network."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse, vstack

from ..._core.arrays import group_starts, spread_rows
from .columns import Columns
from .copies import Copies
from .exemplars import Exemplars
from .reads import N_READS, Reads
from .views import Frame, Stages, View, tameness

MOST_UNLABELLED = 3000
N_FACTS = 20
_TAME = 0.5
_LARGEST_INPUT = 8.0


class Study:
    """Prepares the rows and reads them in each view.

    Parameters
    ----------
    rows : array or sparse array of shape (n, p)
    labels : ndarray of shape (n,)
        From 0 to K - 1, each of which occurs.
    weights : ndarray of shape (n,)
        Positive. A weight of 2 is the same as a copy.
    unlabelled : array or sparse array of shape (m, p)
    more_views : sequence of View
        Those that a trained model adds.
    """

    def __init__(
        self,
        rows: Any,
        labels: np.ndarray,
        weights: np.ndarray,
        unlabelled: Any,
        more_views: Sequence[View] = (),
    ) -> None:
        self.columns = Columns(stacked(rows, unlabelled))
        columns = self.columns(rows)
        self.copies = Copies(columns)
        firsts = self.copies.firsts
        # Each distinct row's weight under each label. Its copies add to it.
        self.tally = csr_array((weights, (labels, self.copies.numbers)))
        tame = tameness(columns[firsts], labels[firsts])
        self.examples, self.counts = _weighed(self.tally, tame)
        # An example stands for all its copies under that label, and is named by the first.
        pairs, places = np.unique(labels * len(firsts) + self.copies.numbers, return_index=True)
        self.positions = places[
            pairs.searchsorted(self.examples.labels * len(firsts) + self.examples.rows)
        ]
        self.rows = rows[firsts[self.examples.rows]]
        unlabelled = unlabelled[_useful(self.columns(unlabelled), columns[firsts], labels[firsts])]
        extra, self.n_unlabelled = self.columns(unlabelled), unlabelled.shape[0]

        ordinary = firsts[tame > _TAME]
        self.frame = Frame(
            np.vstack([columns[ordinary if len(ordinary) > 1 else firsts], extra]),
            self.columns.counted,
        )
        prepared, others = self.prepared(self.rows), self.prepared(unlabelled)
        views = [*self.frame.views(others), *more_views]
        self.reads = [Reads(view, prepared, self.examples, others) for view in views]
        self.facts = [*_facts(self.examples, len(extra)), *self.frame.facts]

    def prepared(self, rows: Any, dtype: type = np.float64) -> Stages:
        return self.frame.stages(rows, self.columns(rows), dtype)

    def read(self, queries: Stages) -> np.ndarray:
        """Return the (V, R, K, Q) reads."""
        size = (len(self.reads), N_READS, len(self.counts), len(queries.plain))
        result = np.empty(size, queries.plain.dtype)
        for reads, out in zip(self.reads, result, strict=True):
            reads.read(queries, out)
        return result

    def summary(self) -> dict[str, np.ndarray]:
        """Return what the network is told of the support, with the views along the first axis."""
        inputs = {
            "measures": np.stack([each.evidence.measures for each in self.reads]),
            "facts": np.array([[*each.facts, *self.facts] for each in self.reads]),
            "class_facts": np.stack([each.means.class_facts for each in self.reads]),
        }
        return {name: each.clip(-_LARGEST_INPUT, _LARGEST_INPUT) for name, each in inputs.items()}


def stacked(first: Any, second: Any) -> Any:
    if not second.shape[0]:
        return first
    if issparse(first) or issparse(second):
        return csr_array(vstack([csr_array(first), csr_array(second)]))  # a matrix in SciPy 1.11
    return np.vstack([first, second])


def _weighed(tally: csr_array, tame: np.ndarray) -> tuple[Exemplars, np.ndarray]:
    """Return the examples, and how many each class counts as for the priors.

    Copies of a row say nothing new about its class, so no row weighs more than 1. A weight that
    most rows of a class share does say how common the class is.
    """
    labels = np.repeat(np.arange(tally.shape[0]), np.diff(tally.indptr))
    totals = tally.data / min(1, tally.data.max())
    capped = np.minimum(totals, 1)
    tame = tame[tally.indices]
    tame /= np.maximum.reduceat(tame, group_starts(labels))[
        labels
    ]  # a class may be wild as a whole
    examples = Exemplars.of(tally.indices, labels, capped * tame)
    repeats = totals / capped
    usual = np.quantile(repeats, 0.5, method="lower")
    by_class = np.split(repeats, group_starts(labels)[1:])
    factors = [np.sort(np.append(each, usual))[len(each) // 2] for each in by_class]
    return examples, np.bincount(labels, capped * (tame > _TAME)) * factors


def _useful(unlabelled: np.ndarray, labelled: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the positions of some distinct and ordinary rows."""
    if not len(unlabelled):
        return np.arange(0)
    firsts = Copies(unlabelled).firsts
    tame = tameness(np.vstack([labelled, unlabelled[firsts]]), np.r_[labels, [-1] * len(firsts)])
    firsts = firsts[tame[len(labels) :] > _TAME]
    return firsts[spread_rows(len(firsts), MOST_UNLABELLED)]


def _facts(examples: Exemplars, n_unlabelled: int) -> list[float]:
    """Each is capped at about the largest value that pretraining shows."""
    counts = examples.counts
    return [
        np.log(min(len(counts), 150)) - 1.5,
        4 / len(counts) - 1,
        np.log(min(counts.sum(), 2000)) - 3.5,
        np.log(min(counts.mean(), 300)) - 1.5,
        2 * np.mean(1 / counts) - 1,
        min(np.log(counts).std(), 2),
        np.log1p(min(n_unlabelled / len(counts), 100)) / 2,
    ]
