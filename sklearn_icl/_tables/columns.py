"""Read pandas, polars and array tables column by column, without importing either library."""

import datetime as dt
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy.sparse import issparse

from .values import (
    DECORATED_NUMBER,
    EPOCH,
    OTHER_DATE,
    QUANTITY,
    Value,
    identifier,
    interpret,
    spells_missing,
    utc_offset,
)

Kind = Literal["number", "date", "category"]
_MAX_MIXED_LEVELS = 12  # up to here, values such as 1, 2 and "3+" are categories
_ADVICE = {
    "number": "Convert the column to numbers, with a decimal point and no units or separators, "
    "or to true and false",
    "date": "Parse the column into dates, or write them as YYYY-MM-DD",
}


@dataclass(frozen=True)
class Column:
    name: str
    values: np.ndarray
    declared_categorical: bool
    declared_zone: str | None  # polars hands over its zoned times as naive ones in UTC

    @cached_property
    def levels(self) -> tuple[list[Any], np.ndarray]:
        """The distinct values, and the index of each row's among them."""
        if self.values.dtype != object:
            distinct, codes = np.unique(self.values, return_inverse=True)
            return list(distinct), codes
        seen: dict[Any, int] = {}
        try:
            rows = [seen.setdefault(value, len(seen)) for value in self.values]
        except TypeError as error:
            raise ValueError(f"Column {self.name!r} must hold single values: {error}.") from error
        return list(seen), np.array(rows, dtype=np.int64)

    @cached_property
    def meanings(self) -> list[Value]:
        return [interpret(value) for value in self.levels[0]]

    def keys(self, spell: Callable[[Any], str]) -> tuple[list[str], np.ndarray]:
        """Return the sorted distinct spellings, and the index of each row's among them."""
        spelled = [spell(value) for value in self.levels[0]]
        index = {key: position for position, key in enumerate(sorted(set(spelled)))}
        return list(index), np.array([index[key] for key in spelled])[self.levels[1]]

    def kind(self) -> Kind:
        """Decide from the values, so that a number read as text is still a number."""
        if self.declared_categorical:
            return "category"
        if self.values.dtype.kind in "biufmM":
            return "date" if self.values.dtype.kind == "M" else "number"
        present = set(self.meanings) - {None}
        texts = [each for each in present if isinstance(each, str)]
        n_dates = sum(isinstance(each, dt.datetime) for each in present)
        n_numbers = len(present) - len(texts) - n_dates
        # Text that only looks like dates or numbers is counted too, and then refused by `numbers`.
        if n_dates + sum(bool(OTHER_DATE.fullmatch(text)) for text in texts) > len(present) / 2:
            return "date"
        n_numbers += sum(bool(DECORATED_NUMBER.fullmatch(text)) for text in texts)
        n_like = n_numbers + sum(bool(QUANTITY.fullmatch(text)) for text in texts)
        mostly = len(present) > _MAX_MIXED_LEVELS and n_like > 0.8 * len(present)
        return "number" if mostly or n_numbers == len(present) else "category"

    def clock(self, fitted: str | None = None) -> str:
        """Say whether dates are "naive", "zoned" or "either"; the first two must not be mixed."""
        clocks = {"naive"} if self.declared_zone is None else {"zoned"}
        if self.values.dtype == object:
            pairs = zip(self.levels[0], self.meanings, strict=True)
            offsets = {utc_offset(value) for value, meaning in pairs if meaning is not None}
            clocks = {"naive" if each is None else "zoned" for each in offsets - {dt.timedelta()}}
        elif self.declared_zone == "UTC" or (self.values != self.values).all():
            clocks = set()
        if {"naive", "zoned"} <= clocks | {fitted}:
            raise ValueError(
                f"Column {self.name!r} has times both with and without a time zone, here or in "
                "fit, so they cannot be compared. Give a zone to all or to none."
            )
        return clocks.pop() if clocks else "either"

    def numbers(self, kind: Kind) -> np.ndarray:
        """Return numbers, or dates as days since 1970, with NaN where missing."""
        if kind == "number" and self.values.dtype.kind in "biuf":
            result = self.values.astype(np.float64)
        elif kind == "date" and self.values.dtype.kind == "M":
            result = (self.values.astype("M8[us]") - np.datetime64(EPOCH)) / np.timedelta64(1, "D")
        else:
            result = np.full(len(self.meanings), np.nan)
            for level, meaning in enumerate(self.meanings):
                if kind == "number" and isinstance(meaning, float):
                    result[level] = meaning
                elif kind == "date" and isinstance(meaning, dt.datetime):
                    result[level] = (meaning - EPOCH) / dt.timedelta(days=1)
                elif meaning is not None:
                    raise self.error(
                        self.levels[1] == level,
                        f"which is not a {kind} that can be read without guessing. "
                        f"{_ADVICE[kind]}; or, before fit, give it a categorical dtype.",
                    )
            result = result[self.levels[1]]
        if np.isinf(result).any():
            raise self.error(np.isinf(result), "which is infinite. Correct it or leave it missing.")
        return result

    def error(self, rows: np.ndarray, problem: str) -> ValueError:
        row = rows.argmax()
        shown = self.values[row : row + 1].tolist()[0]
        return ValueError(f"Row {row} of column {self.name!r} is {shown!r}, {problem}")


class Columns:
    """A table's columns by name; those of an array are named by their numbers."""

    def __init__(self, table: Any) -> None:
        if issparse(table):
            raise ValueError("Sparse matrices are not supported; pass a data frame or an array.")
        if hasattr(type(table), "collect"):
            raise ValueError("The table is lazy: call its collect() first.")
        if hasattr(table, "columns") or isinstance(table, Mapping):
            labels = list(table if isinstance(table, Mapping) else table.columns)
        else:
            table = table if isinstance(table, np.ndarray) else np.array(table, dtype=object)
            if table.ndim != 2:
                raise ValueError(
                    f"The table must have rows and columns; got shape {table.shape}. Reshape your "
                    "data with reshape(1, -1) if it is a single row."
                )
            if not table.shape[1]:
                raise ValueError(
                    f"The table has 0 feature(s) (shape={table.shape}) while a minimum of 1 is "
                    "required: the group column."
                )
            table = dict(enumerate(table.T))
            labels = list(table)
        self._table, self._labels = table, {str(label).strip(): label for label in labels}
        if len(self._labels) < len(labels):
            raise ValueError(f"The table's column names must be distinct; got {labels}.")
        self.names = list(self._labels)
        for label in labels:
            if isinstance(table[label], str) or not hasattr(table[label], "__len__"):
                raise ValueError(
                    f"Column {label!r} is a single value. For one row, use lists of one."
                )
        lengths = {len(table[label]) for label in labels}
        if len(lengths) != 1 or 0 in lengths:
            raise ValueError(
                f"The table needs columns of one length, not 0; got {sorted(lengths)}."
            )
        self.n_rows = lengths.pop()

    def name_of(self, column: str | int, role: str) -> str:
        """Return the name of the column that a name or a position stands for."""
        if str(column).strip() in self._labels:
            return str(column).strip()
        if isinstance(column, int | np.integer) and -len(self.names) <= column < len(self.names):
            return self.names[column]
        raise ValueError(f"The {role} column {column!r} is not among the table's: {self.names}.")

    def __getitem__(self, name: str) -> Column:
        return as_column(name, self._table[self._labels[name]])

    def groups(self, name: str) -> tuple[list[str], np.ndarray]:
        """Return the sorted group ids as text, and the index of each row's among them."""
        column = self[name]
        if column.values.dtype.kind == "f":
            inexact = np.abs(column.values) >= 2.0 ** (np.finfo(column.values.dtype).nmant + 1)
            if inexact.any():
                raise column.error(
                    inexact, "too large to be an exact id. Read ids as text or integers."
                )
        ids, codes = column.keys(identifier)
        if ids[0] == "":
            raise column.error(codes == 0, "a missing group id. Give the row an id or drop it.")
        warn_of_doubtful_names(f"group ids in column {name!r}", ids)
        texts = {each.strip() for each in column.levels[0] if isinstance(each, str)}
        for text in sorted(each for each in texts if each.startswith("0")):
            if (plain := identifier(text)) != text and plain in texts:
                message = f"The group ids {text!r} and {plain!r} are read as one."
                warnings.warn(f"{message} Add a letter to them if they differ.", stacklevel=3)
                break
        return ids, codes

    def times(
        self, name: str, fitted: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Return the order column as numbers, and its kind and clock, for reading later tables."""
        column = replace(self[name], declared_categorical=False)
        reading = fitted or {"kind": column.kind(), "clock": None}
        if reading["kind"] == "category":
            raise ValueError(
                f"The order column {name!r} must hold numbers or dates, not other text. "
                f"{_ADVICE['date']}."
            )
        times = column.numbers(reading["kind"])
        if reading["kind"] == "date":
            reading = reading | {"clock": column.clock(reading["clock"])}
        if np.isnan(times).any():
            raise column.error(
                np.isnan(times), "a missing order value. Fill it in or drop the row."
            )
        return times, reading


def as_column(name: str, series: Any) -> Column:
    dtype = str(getattr(series, "dtype", "")).lower()
    values = (
        np.array(series, dtype=object) if isinstance(series, list | tuple) else np.asarray(series)
    )
    if values.ndim != 1:
        raise ValueError(f"Column {name!r} must hold single values; got shape {values.shape}.")
    zone = getattr(getattr(series, "dtype", None), "time_zone", None)
    return Column(name, values, dtype.startswith(("categor", "enum", "dictionary")), zone)


def warn_of_doubtful_names(what: str, names: list[Any]) -> None:
    """Labels and ids are taken as they are, since "NA" or "e" beside "E" may well be meant."""
    first_spelling: dict[str, Any] = {}
    for name in names:
        other = first_spelling.setdefault(str(name).strip().casefold(), name)
        if other != name:
            problem = f"{other!r} and {name!r} count as different. Spell them alike if they are one"
        elif spells_missing(name):
            problem = f"{name!r} counts as a real one. Drop its rows if it means missing"
        else:
            continue
        warnings.warn(f"Among the {what}, {problem}.", stacklevel=4)
        return
