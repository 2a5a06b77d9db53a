"""The rows that a table estimator knows, and how it reads later tables beside them."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np

from .._core.arrays import positions
from .._core.class_names import stored_class
from .._core.warnings import warn
from .._tables.familiar import KnownTimes, warn_of_lost_column
from .._tables.frames import Table
from .._tables.ids import named_ids
from .._tables.known_rows import KnownRows, ReadRows
from .._tables.links import NO_ID
from .._tables.reader import TableReader
from .._tables.store import RowStore
from .crossed import CrossedEffects
from .gaps import warn_of_unread_rows
from .queries import Queries
from .windows import Code, forecast_values

_Rows = TypeVar("_Rows", bound=ReadRows)


@dataclass(frozen=True)
class Knowledge:
    """It never changes, so the copies of a model share it."""

    reader: TableReader
    store: RowStore
    crossed: CrossedEffects | None
    times: KnownTimes
    n_fitted: int  # the rows that were given to fit have the numbers below this
    missing_ids: np.ndarray  # the share of those rows that lack each crossed id

    @classmethod
    def of(
        cls,
        reader: TableReader,
        rows: KnownRows,
        crossed: CrossedEffects | None,
        n_given: int,
        n_fitted: int,
    ) -> Self:
        ordered = reader.order is not None
        times = KnownTimes.of(rows) if ordered else KnownTimes()
        is_missing = rows.links[rows.numbers < (n_fitted or n_given), 1:] == NO_ID
        store = RowStore.of(rows, n_given, ordered=ordered)
        missing_ids = is_missing.sum(0) / max(1, len(is_missing))
        return cls(reader, store, crossed, times, n_fitted, missing_ids)

    @classmethod
    def first(cls, reader: TableReader, rows: KnownRows, code: Code) -> Self:
        """Also fit the effects of the crossed ids, if there are any."""
        crossed = None
        if rows.links.size:
            values = _as_numbers(code, rows)
            crossed = CrossedEffects.fit(rows, values)
            rows = crossed.credited(rows, values, None, ordered=reader.order is not None)
        return cls.of(reader, rows, crossed, len(rows), len(rows))

    def with_rows(self, read: ReadRows, targets: np.ndarray, code: Code) -> Self:
        rows = read.labelled(targets, self.store.n_given)
        store = self.store.without_keys(rows.keys)
        gone = [each.rows for each in store.replaced]
        store = self._settled(self._added(store, rows, code), gone, code)
        return replace(self, store=store, times=self.times.widened(rows.times))

    def without(self, groups: Any, code: Code) -> Self:
        if groups is None:
            return replace(self, store=self.store.emptied())
        ids = named_ids(groups, self.reader.spellings)
        if unknown := sorted(each for each in ids if each not in self.store):
            raise ValueError(
                f"The model knows no rows of group {unknown[0]!r}, so it cannot forget them "
                f"({len(unknown)} of the {len(ids)} groups are unknown). Nothing was forgotten."
            )
        gone = [] if self.crossed is None else [self.store.select(sorted(ids))]
        return replace(self, store=self._settled(self.store.without(ids), gone, code))

    def _settled(self, store: RowStore, gone: list[KnownRows], code: Code) -> RowStore:
        """Rows that are gone have shaped the credits of those that came with or after them."""
        if self.crossed is None or not any(map(len, gone)):
            return store
        is_fitted = any((each.numbers < self.n_fitted).any() for each in gone)
        store, rows = store.split(0 if is_fitted else self.n_fitted)
        # In the same two stages as if the others had never been given.
        for is_own in (rows.numbers < self.n_fitted, rows.numbers >= self.n_fitted):
            if len(some := rows.subset(np.flatnonzero(is_own))):
                store = self._added(store, some, code)
        return store

    def _added(self, store: RowStore, rows: KnownRows, code: Code) -> RowStore:
        if self.crossed is not None:
            values = _as_numbers(code, rows)
            rows = self.crossed.credited(rows, values, store, ordered=store.ordered)
        return store.added(rows)

    def read(self, table: Table, owner: str | None, *, as_context: bool) -> ReadRows:
        self.reader.align(table, owner, labelled=as_context)
        rows = self.reader.read(table, as_context=as_context)
        if self.reader.order is not None:
            self.times.check(self.reader.order, rows.groups, rows.times)
        lost = zip(self.reader.crossed, self.missing_ids, rows.links.T[1:], strict=True)
        warn_of_lost_column({name: x for name, x, ids in lost if not ids.any()}, len(rows.ids))
        for group in rows.ids:
            if known := self.store.other_spelling(group):
                warn(
                    f"Group {group!r} is new, but differs only in letter case or leading zeros "
                    f"from the known {known!r}. Spell them alike if they are one group."
                )
                break
        return rows

    def with_effects(self, rows: _Rows, *, to_train: bool = False) -> _Rows:
        """Put what the store says of the rows' crossed ids in front of their features."""
        if self.crossed is None:
            return rows
        effects = self.crossed.features(rows.links, rows.times, self.store, to_train=to_train)
        return replace(rows, features=np.hstack([effects, rows.features]))

    def queries(self, read: ReadRows) -> tuple[KnownRows, Queries]:
        """Return the known rows of these rows' groups, and these rows as queries of them."""
        read, rows = self.with_effects(read), self.with_effects(self.store.select(read.ids))
        before = None if self.reader.order is None else read.times
        groups = positions(read.ids, rows.ids)[read.groups]
        queries = Queries(read.features, read.times, *rows.spans(groups, before))
        if before is not None:
            warn_of_unread_rows(rows, queries, groups >= 0)
        return rows, queries

    def to_plain(self) -> dict[str, Any]:
        rows = self.store.all()
        return {
            "reader_class": type(self.reader).__name__,
            "reader": asdict(self.reader),
            "known_rows": vars(rows) | {"keys": rows.keys.ravel()},
            "n_given": self.store.n_given,
            "n_fitted": self.n_fitted,
            "crossed": self.crossed and asdict(self.crossed),
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        reader = stored_class(plain["reader_class"], TableReader)(**plain["reader"])
        rows = KnownRows(**plain["known_rows"])
        rows = replace(rows, keys=rows.keys.reshape(len(rows), len(reader.key)))
        crossed = plain["crossed"] and CrossedEffects(**plain["crossed"])
        return cls.of(reader, rows, crossed, plain["n_given"], plain["n_fitted"])


def _as_numbers(code: Code, rows: KnownRows) -> np.ndarray:
    """Of two classes, one tells all."""
    values = forecast_values(code(rows.labels), rows.labels)
    return values[:, 1:] if values.shape[1] == 2 else values
