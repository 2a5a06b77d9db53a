"""What a fit learns about a table's columns, and how later tables are read with it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .columns import Columns
from .encoding import Encoder, encode_column, fit_column
from .ids import GroupColumns, group_columns, read_groups
from .suspicions import warn_of_other_units


class Rows(NamedTuple):
    ids: list[str]  # of the groups, sorted
    groups: np.ndarray  # each row's index in `ids`
    times: np.ndarray  # all zero without an order column
    features: np.ndarray


@dataclass(frozen=True)
class TableReader:
    """Its fields are plain data, and are stored under these names."""

    column_names: np.ndarray
    group: list[str]
    order: str | None
    order_reading: dict[str, Any] | None
    encoders: list[Encoder]

    @classmethod
    def of_groups(
        cls, table: Columns, group: GroupColumns, order: str | int | None
    ) -> tuple["TableReader", Rows]:
        """Return a reader of the group and order columns alone, and what it reads."""
        id_names = group_columns(table, group)
        order = None if order is None else table.name_of(order, "order")
        times, reading = (np.zeros(table.n_rows), None) if order is None else table.times(order)
        ids, groups = read_groups(table, id_names)
        _check_groups(id_names, len(ids), table.n_rows)
        reader = cls(np.array(table.names, dtype=object), id_names, order, reading, [])
        return reader, Rows(ids, groups, times, np.empty((table.n_rows, 0)))

    def with_features(
        self, table: Columns, rows: Rows, targets: np.ndarray
    ) -> tuple["TableReader", Rows]:
        """Return a reader of the other columns too, and the rows as they are to be trained on."""
        names = sorted(set(table.names) - {*self.group, self.order})
        fits = [fit_column(table[name], targets, targets.max() + 1, rows.groups) for name in names]
        features = _side_by_side([encoded for _, encoded in fits], table.n_rows)
        reader = replace(self, encoders=[encoder for encoder, _ in fits])
        return reader, rows._replace(features=features)

    def columns(self, X: Any) -> Columns:
        table, expected = Columns(X), set(self.column_names)
        group_columns(table, self.group)
        if set(table.names) != expected:
            raise ValueError(
                "The table must have the same columns as in fit. Missing: "
                f"{sorted(expected - set(table.names))}. "
                f"Unexpected: {sorted(set(table.names) - expected)}."
            )
        return table

    def read(self, table: Columns, *, as_context: bool = False) -> Rows:
        ids, groups = read_groups(table, self.group)
        times = np.zeros(table.n_rows)
        if self.order is not None:
            times, _ = table.times(self.order, self.order_reading)
        encoded = [encode_column(encoder, table[encoder["name"]]) for encoder in self.encoders]
        if as_context:
            for encoder, values in zip(self.encoders, encoded, strict=True):
                warn_of_other_units(encoder, values)
        return Rows(ids, groups, times, _side_by_side(encoded, table.n_rows))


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


def _side_by_side(encoded: list[np.ndarray], n_rows: int) -> np.ndarray:
    """A table without features gets a constant one."""
    return np.hstack(encoded) if encoded else np.zeros((n_rows, 1), dtype=np.float32)
