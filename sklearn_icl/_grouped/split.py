"""Cross-validation on groups that are new but for a few rows."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from .._core.class_names import StoredByName
from .._core.parameters import check_integer
from .._core.references import related
from .._core.seeds import Seed, as_generator
from .._tables.frames import Table
from .._tables.ids import GroupColumns
from .._tables.reader import TableReader
from .docs import of_tables


@of_tables
@related("ForwardSplit, sklearn.model_selection.GroupKFold", "episodes")
@dataclass(eq=False, repr=False)
class FewShotSplit(StoredByName, BaseCrossValidator):
    """Split a table so that each test group shows only `n_context` rows to the training side.

    Scores then measure few-shot skill, for the few-shot estimators or any other model.
    Plain K-fold measures groups that are already well known; group K-fold, groups with no context.
    A group with at most `n_context` rows is always on the training side.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds of groups.
    order : str or int, default=None
        A column of numbers or dates. The rows shown are then the earliest, not random ones. Rows
        that tie stay together, so fewer than `n_context` are shown where that would part them.
    n_context : int, default=8
        Rows of each test group to show; 0 shows none.
    random_state : int, Generator, RandomState or None, default=None
        With an int, the splits are repeatable.

    Examples
    --------
    >>> from sklearn_icl import FewShotSplit
    >>> table = {"school": [1, 1, 1, 2, 2, 2], "year": [3, 1, 2, 1, 2, 3]}
    >>> cv = FewShotSplit(2, group="school", order="year", n_context=1, random_state=0)
    >>> sorted(test.tolist() for train, test in cv.split(table))
    [[0, 2], [4, 5]]
    """

    n_splits: int = 5
    _: KW_ONLY
    group: GroupColumns
    order: str | int | None = None
    n_context: int = 8
    random_state: Seed = None

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of splits."""
        return self.n_splits

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield training and test row numbers. X names the groups; `groups` is unused."""
        _, folds, ranks = self._assign(X)
        for fold in range(self.n_splits):
            test = (folds == fold) & (ranks >= self.n_context)
            yield np.flatnonzero(~test), np.flatnonzero(test)

    def _assign(self, X: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each row's group, its fold (-1 if never tested) and its rank within its group."""
        check_integer("n_splits", self.n_splits, 2)
        check_integer("n_context", self.n_context, 0)
        rng = as_generator(self.random_state)
        _, rows = TableReader.of_groups(Table(X), self.group, self.order)
        groups, times = rows.groups, rows.times
        sizes = np.bincount(groups)
        testable = np.flatnonzero(sizes > self.n_context)
        if len(testable) < self.n_splits:
            raise ValueError(
                f"Only {len(testable)} groups have more than n_context={self.n_context} rows, too "
                f"few for n_splits={self.n_splits}. Lower one of the two."
            )
        folds = np.full(len(sizes), -1)
        folds[rng.permutation(testable)] = np.arange(len(testable)) % self.n_splits

        in_order = np.lexsort((rng.random(len(groups)), *times.T[::-1], groups))
        places = np.arange(len(groups))
        if self.order is not None:  # rows that tie all take the rank of the last of them
            keys = np.c_[groups, times][in_order]
            ends = np.flatnonzero(np.r_[(keys[1:] != keys[:-1]).any(1), True])
            places = ends[np.searchsorted(ends, places)]
        ranks = places[in_order.argsort()] - (sizes.cumsum() - sizes)[groups]
        return groups, folds[groups], ranks
