"""Read a data frame into its texts, and a matrix that loses nothing else, with NaN for gaps.

A date becomes seconds, and a category a hash of its name, so that rows can be added or dropped
without regard to the others. A *field* is a plain dict that says how one column is read.
"""

import re
from hashlib import blake2b
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ..._core.arrays import dense
from ..._core.inputs import (
    FLOAT32_LIMIT,
    is_column_of_vectors,
    is_gap,
    is_sparse_frame,
    single_column,
    stacked_vectors,
    unpacked,
)
from ..._core.warnings import warn
from ..._tables.clocks import on_clock, zone_of
from ..._tables.columns import FEW_VALUES, Column
from ..._tables.frames import Table
from ..._tables.names import folded, literal, loose
from ..._tables.suspicions import check_for_amounts
from ..._tables.values import TRUTHS, cast
from ..geometry.columns import check_size
from ..texts.columns import is_text, texts_of
from ..texts.encoder import TextEncoder

Field = dict[str, Any]

_NAME_OF_AN_ID = re.compile(r"(?i:(^|[\W_])id$|^(index|rownames|unnamed: \d+)$)|[a-z]I[dD]$")
_VECTOR_AS_TEXT = re.compile(r"\[\s*-?\d[\d.e+-]*[,\s]+-?\d.*\]", re.DOTALL)


def is_frame(X: Any) -> bool:
    """One column of vectors without gaps is a matrix in another form, as is a sparse frame."""
    if isinstance(X, np.ndarray):
        return X.dtype.kind in "mM"
    frame = nw.from_native(X, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return isinstance(frame, nw.LazyFrame)
    if is_column_of_vectors(X):
        return any(map(is_gap, single_column(X)))
    return frame.shape[1] > 0 and not is_sparse_frame(X)


def as_table(X: Any, known: list[Field] | None) -> Any:
    """Return X in a form that has a shape. After a frame of numbers, any matrix will do."""
    if isinstance(nw.from_native(X, pass_through=True), nw.LazyFrame):
        raise ValueError("X is lazy: call its collect() first.")
    is_numbers = known is not None and all(each["kind"] == "number" for each in known)
    return dense(unpacked(X)) if is_numbers and not is_frame(X) else X


def read_frame(
    X: Any, known: list[Field] | None, encoder: TextEncoder, *, adds: bool
) -> tuple[list[Field], np.ndarray, dict[int, np.ndarray]]:
    """Read the columns as the `known` fields say. Return the fields, the numbers and the texts.

    Where rows are added, they decide how to read any column that has been empty so far.
    """
    if (plain := _read_numbers(X, known)) is not None:
        return *plain, {}
    table, fields, texts = Table(X), [], {}
    parts = [np.empty((table.n_rows, 0))]
    for position, (name, cells) in enumerate(table.columns.items()):
        field: Field = known[position] if known else {"kind": "empty", "width": 0}
        if field["kind"] == "empty" and adds:
            field = _field_of(name, cells, encoder, is_alone=len(table.columns) == 1)
        elif field["kind"] == "category" and adds:
            _warn_of_late_texts(field, Column.of(name, cells))
        fields.append(field)
        if field["kind"] == "text":
            texts[position] = texts_of(name, cells)
        elif field["width"]:
            check_size(table.n_rows, field["width"])
            parts.append(_values(field, name, cells))
    return fields, np.hstack(parts, dtype=np.float64), texts


def text_field(texts: np.ndarray, encoder: TextEncoder, *, is_alone: bool) -> Field:
    views = encoder.views(min(filter(None, texts), key=len, default="text"))
    return {"kind": "text", "width": sum(x for x, _ in views), "views": views, "is_alone": is_alone}


def widened(rows: np.ndarray, old: list[Field], new: list[Field]) -> np.ndarray:
    """Give earlier rows gaps in the columns that were empty then."""
    if old == new:
        return rows
    is_old = np.repeat([each["kind"] != "empty" for each in old], [each["width"] for each in new])
    result = np.full((len(rows), len(is_old)), np.nan)
    result[:, is_old] = rows
    return result


def _read_numbers(X: Any, known: list[Field] | None) -> tuple[list[Field], np.ndarray] | None:
    """Take a frame of numbers in one piece, since an embedding may have thousands of columns."""
    frame = nw.from_native(X, eager_only=False, pass_through=True)
    if not isinstance(frame, nw.DataFrame) or not len(frame):
        return None
    if not all(dtype.is_float() or dtype.is_integer() for dtype in frame.schema.values()):
        return None
    if known is None and any(_NAME_OF_AN_ID.search(str(name)) for name in frame.columns):
        return None
    rows, fields = frame.to_numpy(), known or [{"kind": "number", "width": 1}] * frame.shape[1]
    if rows.dtype == object or any(each["kind"] != "number" for each in fields):
        return None
    rows = rows.astype(np.result_type(rows, np.float32), copy=False)
    return (fields, rows) if -FLOAT32_LIMIT < rows.min() <= rows.max() < FLOAT32_LIMIT else None


def _field_of(name: str, cells: Any, encoder: TextEncoder, *, is_alone: bool) -> Field:
    if is_column_of_vectors(cells):
        return {"kind": "vector", "width": stacked_vectors(cells, name, gaps=True).shape[1]}
    if (entries := single_column(cells)) is not None and all(map(is_gap, entries)):
        return {"kind": "empty", "width": 0}  # whatever its dtype
    column = Column.of(name, cells)
    kind = column.kind()
    if kind == "empty":
        return {"kind": kind, "width": 0}
    if kind == "date":
        return {"kind": kind, "width": 1, "zone": zone_of(column), "clock": column.clock()}
    is_id = bool(_NAME_OF_AN_ID.search(name))
    if kind == "number" and not column.is_typed and not any(column.meanings.values()):
        kind = "category"  # of yes and no, beside which a query may say something else
    elif kind == "number" and is_id and not (column.amounts(kind)[:, 0] % 1 > 0).any():
        kind = "category"
    elif kind != "category":
        return {"kind": kind, "width": 1}
    elif not is_id:
        if not column.is_declared_category:
            _check_for_other_kinds(column)
        if not column.is_typed and is_text(
            column, is_alone=is_alone, is_expected=encoder.is_wanted
        ):
            return text_field(texts_of(name, cells), encoder, is_alone=is_alone)
    # Declared categories that differ only in their spelling are meant to differ.
    names = column.levels[0] if column.is_declared_category else []
    is_literal = len(set(map(_name, names))) < len(set(map(literal, names)))
    return {"kind": kind, "width": 1, "is_literal": is_literal, "is_id": is_id}


def _check_for_other_kinds(column: Column) -> None:
    """Each of these would be taken for an id, and lost."""
    texts = [folded(each) for each in column.levels[0]]
    are_vectors = [bool(_VECTOR_AS_TEXT.fullmatch(each)) for each in texts]
    if len(texts) > FEW_VALUES and np.mean(are_vectors) > 0.8:
        raise ValueError(
            f"Column {column.name!r} holds vectors that are written as text. Parse them into lists "
            "of numbers, or store the table in a format that keeps them, such as Parquet."
        )
    check_for_amounts(column)


def _warn_of_late_texts(field: Field, column: Column) -> None:
    is_typed = column.is_typed or column.is_declared_category or field["is_id"]
    if (
        not is_typed
        and len(column.levels[0]) > 2
        and is_text(column, is_alone=False, is_expected=False)
    ):
        warn(
            f"Column {column.name!r} now looks like text, but its first values were short, so it "
            "is read as categories. Call fit on all the examples to have it read as text."
        )


def _values(field: Field, name: str, cells: Any) -> np.ndarray:
    if field["kind"] == "vector":
        values = dense(stacked_vectors(cells, name, gaps=True, width=field["width"])).astype(float)
    else:
        values = _single_values(field, Column.of(name, cells))[:, None]
    if (too_large := np.abs(values) >= FLOAT32_LIMIT).any():
        row, place = np.argwhere(too_large)[0]
        raise ValueError(
            f"Row {row} of column {name!r} holds {values[row, place]:g}, but numbers must be below "
            f"{FLOAT32_LIMIT:g}. Correct it or leave it missing."
        )
    return values


def _single_values(field: Field, column: Column) -> np.ndarray:
    if field["kind"] == "category":
        names, codes = column.keys(literal if field["is_literal"] else _name)
        return np.array([category_code(each) for each in names])[codes]
    is_truth = not column.is_typed and all(
        folded(column.levels[0][level]) in TRUTHS for level in column.meanings
    )
    amounts = column.amounts(field["kind"], lenient=is_truth)
    if field["kind"] == "date":
        column.clock(field["clock"])
    return on_clock(amounts, field.get("zone")).sum(1)


def _name(value: Any) -> str:
    """A code that is a number goes by its value, since a CSV file turns "007" into 7."""
    number = cast(name := loose(folded(value)))
    if isinstance(number, float):
        return f"{number:.7g}"  # the digits of a float32
    return str(number) if isinstance(number, int) else name


def category_code(name: str) -> float:
    """False and true are 0 and 1, as in a column of booleans. A float holds 48 bits exactly."""
    if name in ("", "0", "1"):
        return float(name or "nan")
    return int.from_bytes(blake2b(name.encode(errors="surrogatepass"), digest_size=6).digest())
