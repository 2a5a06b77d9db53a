"""What a fit learns about a table's columns, and how later tables are read with it."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._core.class_names import StoredByName
from .._core.warnings import warn
from ..prompts._layout import MAX_FEATURES
from .columns import Column
from .encoding import Encoded, Encoder, encode, encoded_width, fit_encoder, rates_to_train_on
from .familiar import ColumnCheck
from .frames import Table, are_numbered
from .ids import (
    GroupColumns,
    Spelling,
    group_columns,
    id_digits,
    padded_id,
    read_groups,
    read_keys,
    spelled_ids,
)
from .known_rows import KnownRows, ReadRows
from .links import hashed
from .names import loosened
from .order import OrderReading, fit_order, fit_order_features, order_features, read_order
from .suspicions import warn_of_fractional_ids


@dataclass(frozen=True)
class TableReader(StoredByName):
    """Its fields are plain data, and are stored under these names."""

    column_names: np.ndarray
    group: list[str]
    id_digits: list[int | None]
    order: str | None
    order_reading: OrderReading | None
    encoders: list[Encoder]
    order_features: dict[str, Any] | None = None  # they follow the other features
    crossed: dict[str, int | None] = field(default_factory=dict)  # each column's `id_digits`
    key: dict[str, int | None] = field(default_factory=dict)  # the same, for one column or none
    loose: list[str] = field(default_factory=list)  # crossed columns whose spelling is immaterial

    @classmethod
    def of_groups(
        cls, table: Table, group: GroupColumns, order: str | int | None
    ) -> tuple["TableReader", ReadRows]:
        """Return a reader of the group and order columns alone, and what it reads."""
        names = group_columns(table, group)
        order = None if order is None else table.name_of(order, "order")
        times = None if order is None else Column.of(order, table.columns[order])
        reading = None if times is None else fit_order(times)
        columns = [Column.of(name, table.columns[name]) for name in names]
        digits = list(map(id_digits, columns))
        reader = cls(np.array(table.names, dtype=object), names, digits, order, reading, [])
        rows = reader._without_features(columns, times)
        for column in columns:
            warn_of_fractional_ids(column)
        return reader, rows

    def with_ids(
        self, table: Table, crossed: GroupColumns | None, key: str | int | None
    ) -> "TableReader":
        """Return a reader of the crossed ids and the key too."""
        names = [] if crossed is None else group_columns(table, crossed, "crossed")
        if names and len(self.group) == 1 and self.group[0] in names:
            raise ValueError(f"Column {self.group[0]!r} is the group, so it cannot be crossed too.")
        keys = [] if key is None else [table.name_of(key, "key")]
        crossed_digits = {name: id_digits(self._column(table, name)) for name in sorted(names)}
        key_digits = {name: id_digits(self._column(table, name)) for name in keys}
        reader, loose = replace(self, crossed=crossed_digits, key=key_digits), []
        for name in sorted(names):  # unless fit has ids that differ in nothing but their spelling
            ids, _ = reader._crossed_ids(table, name)
            loose += [name] * (len(set(map(loosened, ids))) == len(ids))
        return replace(reader, loose=loose)

    def with_features(
        self, table: Table, rows: ReadRows, labels: np.ndarray
    ) -> tuple["TableReader", ReadRows]:
        """Return a reader of the other columns too, and what it reads."""
        _check_groups(self.group, len(rows.ids), table.n_rows)
        columns, encoders, width = [], [], 0
        for name in sorted(set(table.names) - {*self.group, self.order, *self.crossed, *self.key}):
            columns.append(self._column(table, name))
            encoders.append(fit_encoder(columns[-1], labels))
            if (width := width + encoded_width(encoders[-1])) > MAX_FEATURES:
                raise ValueError(
                    f"The table's first {len(columns)} feature columns already make {width:,} "
                    f"features, since a category takes one of its own; the limit is "
                    f"{MAX_FEATURES:,}. Use fewer columns or categories."
                )
        encoded = list(map(encode, encoders, columns))
        of_order = self.order_reading and fit_order_features(rows.times, self.order_reading)
        reader = replace(self, encoders=encoders, order_features=of_order)
        return reader, reader._with(table, rows, encoded, labelled=True)

    def to_train_on(self, table: Table, rows: KnownRows, labels: np.ndarray) -> KnownRows:
        """Encode the rows of `table` as a new group's will be, without their own `labels`."""
        if not any("class_rates" in each for each in self.encoders):
            return rows
        features, groups, end = rows.features.copy(), rows.groups[rows.numbers.argsort()], 0
        for encoder in self.encoders:
            end += encoded_width(encoder)
            if "class_rates" in encoder:
                column = self._column(table, encoder["name"])
                rates = rates_to_train_on(encoder, column, labels, groups)
                features[:, end - rates.shape[1] : end] = rates[rows.numbers]
        return replace(rows, features=features)

    def names_of(self, rows: KnownRows, chosen: np.ndarray) -> list[Any]:
        """Return the rows' keys, with whole numbers as numbers again, or else the rows' numbers."""
        if not self.key:
            return rows.numbers[chosen].tolist()
        (digits,), texts = self.key.values(), rows.keys[chosen, 0].tolist()
        return [int(x) if digits == 0 and x.removeprefix("-").isdecimal() else x for x in texts]

    @property
    def order_name(self) -> str:
        units = {"duration": " (seconds)", "category": " (rank)"}
        return f"{self.order}{units.get((self.order_reading or {}).get('kind', ''), '')}"

    @property
    def spellings(self) -> list[Spelling]:
        """For each group column, what turns a value into an id."""
        return [partial(padded_id, digits=digits) for digits in self.id_digits]

    def align(self, table: Table, owner: str | None, *, labelled: bool) -> None:
        """Check the table's columns. If one side has no names, go by position and warn `owner`."""
        expected = self.column_names.tolist()
        one_lacks_names = are_numbered(table.names) != are_numbered(expected)
        if one_lacks_names and set(table.names) != set(expected):
            if len(table.names) != len(expected):
                raise ValueError(
                    f"X has {len(table.names)} features, but the model is expecting "
                    f"{len(expected)} features as input: {expected}."
                )
            if owner and are_numbered(expected):
                warn(f"X has feature names, but {owner} was fitted without feature names")
            elif owner:
                problem = f"X does not have valid feature names, but {owner} was fitted with"
                warn(f"{problem} feature names")
            table.rename(expected)
        group_columns(table, self.group)
        optional = set() if labelled else self.key.keys() - {self.order, *self.crossed}
        if set(table.names) | optional != set(expected):
            raise ValueError(
                "The table must have the same columns as in fit. Missing: "
                f"{sorted(set(expected) - set(table.names))}. "
                f"Unexpected: {sorted(set(table.names) - set(expected))}."
            )

    def read(self, table: Table, *, as_context: bool = False) -> ReadRows:
        times = None if self.order is None else self._column(table, self.order)
        rows = self._without_features([self._column(table, name) for name in self.group], times)
        encoded = [self._encode(each, self._column(table, each["name"])) for each in self.encoders]
        named = {each["name"]: own for each, own in zip(self.encoders, encoded, strict=True)}
        missing = [name for name, each in named.items() if each.is_all_missing]
        self._check({name: each.amounts for name, each in named.items()}, missing, len(rows.ids))
        return self._with(table, rows, encoded, labelled=as_context)

    @cached_property
    def _check(self) -> ColumnCheck:
        return ColumnCheck(self.encoders)

    def _with(
        self, table: Table, rows: ReadRows, columns: list[Encoded], *, labelled: bool
    ) -> ReadRows:
        """A table without features gets a constant one. Only labelled rows need their keys."""
        if self.crossed:
            ids = [(rows.ids, rows.groups)]
            ids += [self._crossed_ids(table, name) for name in self.crossed]
            links = np.column_stack([hashed(each)[codes] for each, codes in ids])
            rows = replace(rows, links=links)
        for each in self.key.items() if labelled else ():
            rows = replace(rows, keys=read_keys(*self._id_column(table, *each)))
        encoded = [each.features for each in columns]
        if self.order_features is not None:
            encoded.append(order_features(rows.times, self.order_features))
        if not any(each.shape[1] for each in encoded):
            encoded = [np.zeros((len(rows.groups), 1), dtype=np.float32)]
        return replace(rows, features=np.hstack(encoded))

    def _without_features(self, id_columns: list[Column], order: Column | None) -> ReadRows:
        ids, groups = read_groups(id_columns, self.spellings)
        times = np.zeros((len(groups), 2))
        if order is not None and self.order_reading is not None:
            times = read_order(order, self.order_reading)
        empty = (np.empty((len(groups), 0), each) for each in ("f4", "u8", "U1"))
        return ReadRows(ids, groups, times, *empty)

    def _crossed_ids(self, table: Table, name: str) -> tuple[list[str], np.ndarray]:
        ids, codes = spelled_ids(*self._id_column(table, name, self.crossed[name]))
        return list(map(loosened, ids)) if name in self.loose else ids, codes

    def _id_column(self, table: Table, name: str, digits: int | None) -> tuple[Column, Spelling]:
        return self._column(table, name), partial(padded_id, digits=digits)

    def _column(self, table: Table, name: str) -> Column:
        return Column.of(name, table.columns[name])

    def _encode(self, encoder: Encoder, column: Column) -> Encoded:
        return encode(encoder, column)


def _check_groups(names: list[str], n_groups: int, n_rows: int) -> None:
    name, least = names[0] if len(names) == 1 else names, 5
    if n_groups < least:
        raise ValueError(
            f"Column {name!r} has too few groups to learn how groups differ: {n_groups}, where at "
            f"least {least} are needed (n_samples={n_rows}). Make the group a feature of an "
            "ordinary model."
        )
    if n_groups == n_rows:
        raise ValueError(
            f"Every group in column {name!r} has a single row, so there is no context to learn "
            "from. Is it a row id?"
        )
