"""Labelled rows, sorted into their groups."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from .._core.arrays import positions, row_chunks
from .order import elapsed


@dataclass(frozen=True)
class ReadRows:
    """A table's rows as numbers, in the table's order."""

    ids: list[str]  # of the groups, sorted
    groups: np.ndarray  # each row's index in `ids`
    times: np.ndarray  # (n, 2); all zero without an order column
    features: np.ndarray
    # Of a table without crossed ids or a key, these have no columns.
    links: np.ndarray  # (n, C): the group and the crossed ids, hashed
    keys: np.ndarray  # (n, 1), as text

    def labelled(self, labels: np.ndarray, first_number: int) -> "KnownRows":
        numbers = first_number + np.arange(len(labels))
        credits = np.empty((len(labels), 0, 0), dtype=np.float32)
        return KnownRows(**vars(self), labels=labels, numbers=numbers, credits=credits).in_order()


@dataclass(frozen=True)
class KnownRows(ReadRows):
    """Rows sorted by group, then time, then content, so that the table's order never matters."""

    labels: np.ndarray  # slot numbers, or a numeric target as floats
    numbers: np.ndarray  # how many rows the model had been given before this one; -1 if unknown
    credits: np.ndarray  # (n, C, D): what the row says about the effect of each of its `links`

    def __len__(self) -> int:
        return len(self.groups)

    @classmethod
    def joined(cls, parts: Sequence["KnownRows"]) -> "KnownRows":
        """Merge parts that are each in order."""
        filled = [part for part in parts if len(part)]
        if len(filled) < 2:
            return (filled or parts)[0]
        ids = sorted({each for part in filled for each in part.ids})
        groups = np.concatenate([positions(part.ids, ids)[part.groups] for part in filled])
        columns = zip(*(part._contents() for part in filled), strict=True)
        return cls(ids, groups, *map(np.concatenate, columns)).in_order()

    def in_order(self) -> "KnownRows":
        last_resorts = (*self.keys.T, *self.links.T[1:], self.labels, self._fingerprints())
        order = np.lexsort((*last_resorts, *self.times.T[::-1], self.groups))
        return self.take(order, self.ids, self.groups[order])

    def take(self, rows: np.ndarray, ids: list[str], groups: np.ndarray) -> "KnownRows":
        """Return these rows, as members of other groups."""
        return KnownRows(ids, groups, *(each[rows] for each in self._contents()))

    def subset(self, rows: np.ndarray) -> "KnownRows":
        """Return these rows, given in ascending order, with only the groups that they are of."""
        present, groups = np.unique(self.groups[rows], return_inverse=True)
        return self.take(rows, [self.ids[each] for each in present], groups)

    def of_groups(self, groups: np.ndarray) -> "KnownRows":
        """Return the rows of these groups, given in ascending order, at a cost linear in them."""
        if len(groups) == len(self.ids):
            return self
        starts, sizes = self.spans(groups)
        renumbered = np.arange(len(groups)).repeat(sizes)
        rows = np.arange(sizes.sum()) + (starts - sizes.cumsum() + sizes)[renumbered]
        return self.take(rows, [self.ids[each] for each in groups], renumbered)

    def without(self, ids: set[str]) -> "KnownRows":
        return self.of_groups(np.flatnonzero([each not in ids for each in self.ids]))

    def spans(
        self, groups: np.ndarray, before: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the first row of each group, and how many rows it has (strictly `before`)."""
        starts, ends = (np.searchsorted(self.groups, groups, side) for side in ("left", "right"))
        low = starts
        while before is not None and (low < ends).any():  # a binary search in all groups at once
            middle = (low + ends) // 2
            earlier = (low < ends) & (elapsed(self.times.take(middle, 0, mode="clip"), before) > 0)
            low, ends = np.where(earlier, middle + 1, low), np.where(earlier, ends, middle)
        return starts, ends - starts

    def feature_ranges(self) -> np.ndarray:
        """Return (2, p): each feature's least and greatest value."""
        return np.array([self.features.min(0), self.features.max(0)])

    def _contents(self) -> list[np.ndarray]:
        """All fields after the groups."""
        return [getattr(self, each.name) for each in fields(self)[2:]]

    def _fingerprints(self) -> np.ndarray:
        """Hash each row, which also shuffles it among its group's rows."""
        hashes = np.ones(len(self), dtype=np.uint64)
        if self.labels.dtype.kind != "f":  # a numeric target's units are not to affect the order
            hashes += self.labels.astype(np.uint64)
        for ids in self.links.T[1:]:
            hashes += ids
        for rows in row_chunks(*self.features.shape):
            unsigned_zeros = self.features[rows] + np.float32(0)  # turns -0 into 0
            for bits in unsigned_zeros.view(np.uint32).T:
                mixed = (hashes[rows] ^ bits) * np.uint64(0x9E3779B97F4A7C15)
                hashes[rows] = mixed ^ (mixed >> np.uint64(29))
        return hashes
