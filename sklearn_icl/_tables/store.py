"""All the rows that a model knows, kept so that adding or finding a few costs only what they do."""

from dataclasses import dataclass, replace

import numpy as np

from .known_rows import KnownRows
from .links import LinkIndex, addresses
from .suspicions import look_alike

_LARGEST_MERGE = 2**16  # in rows; it bounds what one addition can cost


class _Segment:
    def __init__(self, rows: KnownRows, ordered: bool) -> None:
        self.rows = rows
        self.index = {each: position for position, each in enumerate(rows.ids)}
        self.spellings = {look_alike(each): each for each in rows.ids}
        # Among rows of one key, the latest comes last.
        self.by_key = np.lexsort((rows.numbers, rows.keys[:, 0])) if rows.keys.size else None
        where = addresses(rows.links, rows.times if ordered else None, rows.numbers)
        self.links = [LinkIndex(each) for each in where]
        self.totals = list(map(LinkIndex.totals, self.links, rows.credits.swapaxes(0, 1)))

    def select(self, ids: list[str]) -> KnownRows:
        found = [self.index[each] for each in ids if each in self.index]
        return self.rows.of_groups(np.array(found, dtype=np.int64))

    def with_keys(self, keys: np.ndarray) -> KnownRows:
        """Return the latest row of each of these keys that occurs here."""
        if self.by_key is None:
            return self.select([])
        own = self.rows.keys[:, 0]
        keys = keys[np.char.str_len(keys) <= own.itemsize // 4].astype(own.dtype)
        found = self.by_key[own.searchsorted(keys, "right", self.by_key) - 1]
        return self.rows.subset(np.sort(found[own[found] == keys]))


_Segments = tuple[_Segment, ...]


@dataclass(frozen=True)
class RowStore:
    """Segments of rows that never change, so that copies of a model share them.

    New rows become a segment. Small segments of like size are merged, so that there are few. A row
    that is replaced stays where it is, and is also entered among the `replaced` ones,
    until a `split` clears those out. Sums of credits need that.
    """

    segments: _Segments
    replaced: _Segments
    n_given: int  # forgotten rows included, so that a row's number is never used again
    ordered: bool

    @classmethod
    def of(cls, rows: KnownRows, n_given: int, *, ordered: bool) -> "RowStore":
        return cls((_Segment(rows, ordered),), (), n_given, ordered)

    def __contains__(self, group: str) -> bool:
        return any(group in segment.index for segment in self.segments)

    def other_spelling(self, group: str) -> str | None:
        """If this id is new, return a known one that differs only in case or leading zeros."""
        folded = look_alike(group)
        alike = [each.spellings[folded] for each in self.segments if folded in each.spellings]
        return alike[0] if alike and group not in self else None

    def added(self, rows: KnownRows) -> "RowStore":
        segments = self._extended(self.segments, rows)
        n_given = int(rows.numbers.max(initial=self.n_given - 1)) + 1
        return replace(self, segments=segments, n_given=n_given)

    def without_keys(self, keys: np.ndarray) -> "RowStore":
        """Take out the rows that have these (n, 1) keys, or nothing if the table has no key."""
        if not keys.size:
            return self
        found = KnownRows.joined([each.with_keys(keys[:, 0]) for each in self.segments])
        gone = [each.with_keys(keys[:, 0]) for each in self.replaced]
        if gone:  # only a key's latest row can still be there
            gone_keys = np.concatenate([each.keys[:, 0] for each in gone]).tolist()
            numbers = np.concatenate([each.numbers for each in gone]).tolist()
            last = dict(sorted(zip(gone_keys, numbers, strict=True)))
            is_there = found.numbers > [last.get(k, -1) for k in found.keys[:, 0]]
            found = found.subset(np.flatnonzero(is_there))
        return replace(self, replaced=self._extended(self.replaced, found)) if len(found) else self

    def without(self, ids: set[str]) -> "RowStore":
        def kept(segment: _Segment) -> _Segment:
            if segment.index.keys().isdisjoint(ids):
                return segment
            return _Segment(segment.rows.without(ids), self.ordered)

        segments, replaced = (tuple(map(kept, each)) for each in (self.segments, self.replaced))
        return replace(self, segments=segments, replaced=replaced)

    def split(self, number: int) -> tuple["RowStore", KnownRows]:
        """Return a store of the rows that were given before this number, and all later rows."""
        earlier, later = [], []
        for segment in self.segments:
            rows, is_later = segment.rows, segment.rows.numbers >= number
            if is_later.any():
                segment = _Segment(rows.subset(np.flatnonzero(~is_later)), self.ordered)
            earlier.append(segment)
            later.append(rows.subset(np.flatnonzero(is_later)))
        segments = (earlier[0], *(each for each in earlier[1:] if len(each.rows)))
        rest = _less(KnownRows.joined(later), [each.rows for each in self.replaced])
        return replace(self, segments=segments, replaced=()), rest

    def emptied(self) -> "RowStore":
        return RowStore.of(self.segments[0].select([]), self.n_given, ordered=self.ordered)

    def select(self, ids: list[str]) -> KnownRows:
        """Return the rows of those of these sorted ids that are known."""
        rows = KnownRows.joined([each.select(ids) for each in self.segments])
        return _less(rows, [each.select(ids) for each in self.replaced])

    def all(self) -> KnownRows:
        rows = KnownRows.joined([each.rows for each in self.segments])
        return _less(rows, [each.rows for each in self.replaced])

    def sums(
        self, where: np.ndarray, *, skip_group: bool = False, only_before: bool = False
    ) -> np.ndarray:
        """Return the (C, n, D) sums of the credits that each of these `addresses` reads."""
        result = np.zeros((*where.shape[:2], self.segments[0].rows.credits.shape[2]))
        only_before |= self.ordered
        for segment in self.segments:
            for column in range(skip_group, len(where)):
                ranges = segment.links[column].ranges(where[column], only_before=only_before)
                result[column] += ranges.sums(segment.totals[column])
        return result

    def _extended(self, segments: _Segments, rows: KnownRows) -> _Segments:
        kept = list(segments)
        while kept and len(kept[-1].rows) <= min(2 * len(rows), _LARGEST_MERGE):
            rows = KnownRows.joined([kept.pop().rows, rows])
        return (*kept, _Segment(rows, self.ordered))


def _less(rows: KnownRows, replaced: list[KnownRows]) -> KnownRows:
    if not any(map(len, replaced)):
        return rows
    numbers = np.concatenate([each.numbers for each in replaced])
    return rows.subset(np.flatnonzero(~np.isin(rows.numbers, numbers)))
