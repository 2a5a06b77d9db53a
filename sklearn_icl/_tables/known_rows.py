"""The labelled rows that a model knows."""

from dataclasses import dataclass

import numpy as np

from .._utils import row_chunks


@dataclass(frozen=True)
class KnownRows:
    """Rows sorted by group, then time, then content, so that the table's order never matters."""

    ids: list[str]  # of the groups, sorted
    groups: np.ndarray  # each row's index in `ids`
    times: np.ndarray  # all zero without an order column
    features: np.ndarray
    labels: np.ndarray  # slot numbers

    def in_order(self) -> "KnownRows":
        order = np.lexsort((self._fingerprints(), self.times, self.groups))
        arrays = (self.groups, self.times, self.features, self.labels)
        return KnownRows(self.ids, *(each[order] for each in arrays))

    def joined(self, other: "KnownRows") -> "KnownRows":
        ids = sorted({*self.ids, *other.ids})
        return KnownRows(
            ids,
            np.concatenate([positions(rows.ids, ids)[rows.groups] for rows in (self, other)]),
            np.concatenate([self.times, other.times]),
            np.concatenate([self.features, other.features]),
            np.concatenate([self.labels, other.labels]),
        ).in_order()

    def spans(
        self, groups: np.ndarray, before: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the first row of each group, and how many rows it has (strictly `before`)."""
        starts, ends = (np.searchsorted(self.groups, groups, side) for side in ("left", "right"))
        low = starts
        while before is not None and (low < ends).any():  # a binary search in all groups at once
            middle = (low + ends) // 2
            earlier = (low < ends) & (self.times.take(middle, mode="clip") < before)
            low, ends = np.where(earlier, middle + 1, low), np.where(earlier, ends, middle)
        return starts, ends - starts

    def gather(
        self, starts: np.ndarray, offsets: np.ndarray, n_classes: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return features and one-hot labels at (B, n) offsets within groups; -1 is padding."""
        real = offsets >= 0
        rows = np.where(real, starts[:, None] + offsets, 0)
        one_hot = self.labels[rows][..., None] == np.arange(n_classes)
        return self.features[rows] * real[..., None], one_hot & real[..., None]

    def _fingerprints(self) -> np.ndarray:
        """Hash each row, which also shuffles it among its group's rows."""
        hashes = self.labels.astype(np.uint64) + np.uint64(1)
        for rows in row_chunks(*self.features.shape):
            unsigned_zeros = self.features[rows] + np.float32(0)  # turns -0 into 0
            for bits in unsigned_zeros.view(np.uint32).T:
                mixed = (hashes[rows] ^ bits) * np.uint64(0x9E3779B97F4A7C15)
                hashes[rows] = mixed ^ (mixed >> np.uint64(29))
        return hashes


def positions(ids: list[str], among: list[str]) -> np.ndarray:
    """Return the index of each id in `among`, or -1."""
    index = {each: position for position, each in enumerate(among)}
    return np.array([index.get(each, -1) for each in ids], dtype=np.int64)
