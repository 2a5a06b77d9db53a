"""All the rows that a model knows, kept so that adding or finding a few costs only what they do."""

from dataclasses import dataclass

import numpy as np

from .known_rows import KnownRows
from .suspicions import look_alike

_LARGEST_MERGE = 2**16  # in rows; it bounds what one addition can cost


class _Segment:
    def __init__(self, rows: KnownRows) -> None:
        self.rows = rows
        self.index = {each: position for position, each in enumerate(rows.ids)}
        self.spellings = {look_alike(each): each for each in rows.ids}

    def select(self, ids: list[str]) -> KnownRows:
        found = [self.index[each] for each in ids if each in self.index]
        return self.rows.of_groups(np.array(found, dtype=np.int64))


@dataclass(frozen=True)
class RowStore:
    """Segments of rows that never change, so that copies of a model share them.

    New rows become a segment. Small segments of like size are merged, so that there are few.
    """

    segments: tuple[_Segment, ...]
    n_given: int  # forgotten rows included, so that a row's number is never used again

    @classmethod
    def of(cls, rows: KnownRows, n_given: int) -> "RowStore":
        return cls((_Segment(rows),), n_given)

    def __contains__(self, group: str) -> bool:
        return any(group in segment.index for segment in self.segments)

    def other_spelling(self, group: str) -> str | None:
        """If this id is new, return a known one that differs only in case or leading zeros."""
        folded = look_alike(group)
        alike = [each.spellings[folded] for each in self.segments if folded in each.spellings]
        return alike[0] if alike and group not in self else None

    def added(self, rows: KnownRows) -> "RowStore":
        segments, n_given = list(self.segments), self.n_given + len(rows)
        while segments and len(segments[-1].rows) <= min(2 * len(rows), _LARGEST_MERGE):
            rows = KnownRows.joined([segments.pop().rows, rows])
        return RowStore((*segments, _Segment(rows)), n_given)

    def without(self, ids: set[str]) -> "RowStore":
        segments = (
            each if each.index.keys().isdisjoint(ids) else _Segment(each.rows.without(ids))
            for each in self.segments
        )
        return RowStore(tuple(segments), self.n_given)

    def emptied(self) -> "RowStore":
        return RowStore.of(self.segments[0].select([]), self.n_given)

    def select(self, ids: list[str]) -> KnownRows:
        """Return the rows of those of these sorted ids that are known."""
        return KnownRows.joined([each.select(ids) for each in self.segments])

    def all(self) -> KnownRows:
        return KnownRows.joined([each.rows for each in self.segments])
