"""Take the columns out of whatever holds a table."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.exceptions import DuplicateError
from scipy.sparse import issparse

from .._core.inputs import check_index, from_tensor


class Table:
    """A table's columns by name; those of an array are named by their numbers."""

    def __init__(self, given: Any, *, may_be_empty: bool = False) -> None:
        labelled = _labelled_columns(from_tensor(given))
        self.columns = {str(label).strip(): column for label, column in labelled}
        if len(self.columns) < len(labelled):
            labels = [label for label, _ in labelled]
            raise ValueError(f"The table's column names must be distinct; got {labels}.")
        for name, column in self.columns.items():
            if isinstance(column, str | bytes) or not hasattr(column, "__len__"):
                raise ValueError(
                    f"Column {name!r} is a single value. For one row, use lists of one."
                )
        lengths = {len(column) for column in self.columns.values()} or {0}
        if len(lengths) != 1:
            raise ValueError(f"The table needs columns of one length; got {sorted(lengths)}.")
        if 0 in lengths and not may_be_empty:
            raise ValueError("The table is empty: it has 0 rows, and at least one is needed.")
        self.n_rows = lengths.pop()
        for name, column in self.columns.items() if isinstance(given, Mapping) else []:
            check_index(labelled[0][1], column, f"column {name!r}")

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    def rename(self, names: list[str]) -> None:
        self.columns = dict(zip(names, self.columns.values(), strict=True))

    def name_of(self, column: str | int, role: str) -> str:
        """Return the name of the column that a name or a position stands for."""
        if str(column).strip() in self.columns:
            return str(column).strip()
        if isinstance(column, int | np.integer) and -len(self.names) <= column < len(self.names):
            return self.names[column]
        problem = f"The {role} column {column!r} is not among the table's: {self.names}."
        if are_numbered(self.names):
            problem += (
                " The table has no names, as when a pipeline or another wrapper has turned it into "
                f"an array. Give the column's position instead, as in {role}=0. Or keep the names: "
                "a ColumnTransformer, which also moves columns, needs "
                'verbose_feature_names_out=False and set_output(transform="pandas").'
            )
        else:
            problem += (
                f" {role} takes a column's name, not its values. If the column is a pandas index, "
                "call reset_index() first."
            )
        raise ValueError(problem)


def are_numbered(names: list[str]) -> bool:
    return names == list(map(str, range(len(names))))


def _labelled_columns(given: Any) -> list[tuple[Any, Any]]:
    if issparse(given):
        raise ValueError("Sparse matrices are not supported; pass a data frame or an array.")
    if isinstance(given, Mapping):
        return [(label, from_tensor(column)) for label, column in given.items()]
    if isinstance(given, list | tuple) and all(isinstance(row, Mapping) for row in given):
        labels = dict.fromkeys(label for row in given for label in row)
        return [(label, [row.get(label) for row in given]) for label in labels]
    try:
        frame = nw.from_native(given, pass_through=True)
    except DuplicateError as error:
        raise ValueError(f"The table's column names must be distinct. {error}") from error
    if isinstance(frame, nw.LazyFrame):
        raise ValueError("The table is lazy: call its collect() first.")
    if isinstance(frame, nw.DataFrame):
        return [(series.name, series) for series in frame.iter_columns()]
    array = given if isinstance(given, np.ma.MaskedArray) else _as_array(given)
    if array.dtype.names:
        return [(name, array[name]) for name in array.dtype.names]
    if array.ndim != 2:
        raise ValueError(
            f"The table must have rows and columns; got shape {array.shape}. Reshape your data "
            "with reshape(1, -1) if it is a single row. In pandas, iloc[[0]] keeps a row a table."
        )
    if not array.shape[1]:
        raise ValueError(
            f"The table has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required: "
            "the group column."
        )
    return list(enumerate(array.T))


def _as_array(given: Any) -> np.ndarray:
    """Left to NumPy, a list with numbers and text would become all text."""
    return np.asarray(given, dtype=None if isinstance(given, np.ndarray) else object)
