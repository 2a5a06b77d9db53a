"""Read numbers out of whatever holds them, and refuse those that no network can use."""

import sys
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series, is_pyarrow_table
from scipy.sparse import issparse, vstack
from sklearn.utils import check_array

from .arrays import dense, row_chunks

FLOAT32_LIMIT = 1e37


def torch_class(name: str) -> Any:
    """Return one of torch's classes for `isinstance`. Before its import, there are no objects."""
    return getattr(sys.modules.get("torch"), name, ())


def from_tensor(values: Any) -> Any:
    """Turn a tensor, or those inside a list or an array of objects, into NumPy's types.

    NumPy cannot read a tensor that has a gradient, lies on a GPU or is of type bfloat16.
    """
    tensor = torch_class("Tensor")
    if isinstance(values, tensor):
        is_short = values.is_floating_point() and values.element_size() < 4
        return (values.float() if is_short else values).numpy(force=True)[()]
    if type(values) in (list, tuple):
        is_nested = any(issubclass(each, (tensor, list, tuple)) for each in set(map(type, values)))
        return type(values)(map(from_tensor, values)) if is_nested else values
    has_objects = type(values) is np.ndarray and values.dtype == object
    if has_objects and any(issubclass(each, tensor) for each in set(map(type, values.flat))):
        return np.frompyfunc(from_tensor, 1, 1)(values)
    return values


def is_missing(value: Any) -> bool:
    equal = value == value  # pandas' NA is the one value for which this is not a boolean
    return value is None or not isinstance(equal, bool | np.bool_) or not equal


def missing_as_nan(X: Any) -> Any:
    """Among objects, pandas' NA and NaT have no float, so NumPy would refuse them without a row."""
    X = from_tensor(X)
    X = stacked_vectors(X) if is_column_of_vectors(X) else X
    if is_pandas_dataframe(X):
        return X.mask(X.isna(), np.nan) if (X.dtypes == "object").any() else X
    if isinstance(X, np.ma.MaskedArray):
        return np.ma.filled(X.astype(np.float64), np.nan)
    if isinstance(X, list | tuple) or getattr(X, "dtype", None) == np.dtype(object):
        values = np.asarray(X)
        if values.dtype == object:
            return np.where(np.vectorize(is_missing, otypes=[bool])(values), np.nan, values)
        return values
    return X


def n_columns_of(X: Any) -> int | None:
    """Return the width of a matrix, frame or list of rows, without reading all of it."""
    is_list = isinstance(X, list | tuple)
    shape: Any = np.shape(from_tensor(X[:1])) if is_list else getattr(X, "shape", ())
    return shape[1] if len(shape) == 2 else None


def column_names(X: Any) -> list[str] | None:
    names = list(X.column_names if is_pyarrow_table(X) else getattr(X, "columns", []))
    return names if names and all(isinstance(each, str) for each in names) else None


def check_rows(X: Any) -> np.ndarray:
    """Return a matrix of finite numbers, with an example in each row."""
    rows = check_array(missing_as_nan(X), dtype=[np.float64, np.float32], ensure_all_finite=False)
    check_finite(rows, limit=FLOAT32_LIMIT, imputer="SimpleImputer()")
    return rows


def check_finite(
    X: np.ndarray,
    name: str = "X",
    limit: float = np.inf,
    imputer: str = "PromptPreprocessor(SimpleImputer())",
) -> None:
    """Refuse NaN, infinity and magnitudes from `limit` up, without copying X."""
    if X.dtype.kind != "f" or -limit < float(X.min(initial=0)) <= float(X.max(initial=0)) < limit:
        return
    for rows in row_chunks(*X.shape):
        usable = np.abs(X[rows]) < np.float64(limit)
        if not usable.all():
            row, column = np.argwhere(~usable)[0] + (rows.start, 0)
            value = X[row, column]
            if np.isfinite(value):
                what = f"{value:g}, too large for the float32 that the networks use,"
                remedy = "Rescale the features; in prompts, with PromptPreprocessor."
            else:
                what = "NaN" if np.isnan(value) else "infinity"
                remedy = f"Drop the row, or impute with {imputer}."
            raise ValueError(f"{name} contains {what} at row {row}, column {column}. {remedy}")


def check_weights(sample_weight: Any, n_rows: int, *, may_be_zero: bool = False) -> np.ndarray:
    """Return one finite, non-negative weight a row, by default not all zero."""
    given = 1.0 if sample_weight is None else from_tensor(sample_weight)
    weights = np.asarray(given, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must have shape ({n_rows},); got {weights.shape}.")
    if (bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))).size:
        raise ValueError(
            f"Row {bad[0]} of sample_weight is {weights[bad[0]]}; weights must be finite and "
            "non-negative."
        )
    if not weights.any() and not may_be_zero:
        raise ValueError("Every sample_weight is zero; at least one must be non-zero.")
    return weights


def check_index(X: Any, other: Any, name: str) -> None:
    """Rows are paired by position, which is wrong if pandas' labels say that one was reordered."""
    if not all(is_pandas_dataframe(each) or is_pandas_series(each) for each in (X, other)):
        return
    if len(X) == len(other) and not X.index.equals(other.index) and X.index.isin(other.index).all():
        raise ValueError(
            f"The index of {name} has the table's labels in another order. To pair the rows by "
            "label, reindex it; to pair them by position, pass an array."
        )


def is_sparse_frame(X: Any) -> bool:
    """pandas offers this accessor only if all columns are sparse."""
    return hasattr(getattr(X, "sparse", None), "to_coo")


def is_column_of_vectors(X: Any) -> bool:
    cells = single_column(X)
    return cells is not None and _is_vector(next((x for x in cells if not is_gap(x)), None))


def is_gap(cell: Any) -> bool:
    return not hasattr(cell, "__len__") and is_missing(cell)


def _is_vector(cell: Any) -> bool:
    shape = np.shape(from_tensor(cell))
    return len(shape) == 1 or (len(shape) == 2 and shape[0] == 1)


def single_column(X: Any) -> Any:
    """Return the entries of a single column whose type may hold vectors, or else None."""
    column = nw.from_native(X, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(column, nw.DataFrame) and column.shape[1] == 1:
        column = column[:, 0]
    if isinstance(column, nw.Series):
        return None if column.dtype.is_numeric() else column.to_list()
    is_column = isinstance(X, np.ndarray) and X.dtype.kind in "OUT" and X.shape[1:] in ((), (1,))
    return X.ravel() if is_column else None


def unpacked(X: Any) -> Any:
    """Turn a column of vectors into a matrix."""
    if is_column_of_vectors(X):
        return stacked_vectors(X)
    frame = nw.from_native(X, eager_only=True, pass_through=True) if column_names(X) else None
    if isinstance(frame, nw.DataFrame):
        for name, dtype in frame.schema.items():
            if not dtype.is_numeric() and is_column_of_vectors(frame[name]):
                raise ValueError(
                    f"X has vectors in {name!r}, beside other columns. Give that column alone, "
                    "or join all of them into one matrix."
                )
    return X


def stacked_vectors(
    column: Any, name: str | None = None, *, gaps: bool = False, width: int | None = None
) -> Any:
    """Return a column's vectors as a matrix. With `gaps`, a missing one is a row of NaN."""
    cells = single_column(column)
    cells = [from_tensor(each) for each in (column if cells is None else cells)]
    width = width or np.shape(next(filter(_is_vector, cells)))[-1]
    holder = "X" if name is None else f"Column {name!r}"
    for row, cell in enumerate(cells):
        if gaps and is_gap(cell):
            cells[row] = np.full(width, np.nan)
        elif not _is_vector(cell) or np.shape(cell)[-1] != width:
            found = f"has {np.shape(cell)[-1]}" if _is_vector(cell) else f"is {cell!r}"
            raise ValueError(f"{holder} holds vectors of {width} numbers, but row {row} {found}.")
    if all(map(issparse, cells)):
        return vstack(cells)
    try:
        matrix = np.vstack([dense(each) for each in cells])
        return matrix if matrix.dtype.kind in "biuf" else matrix.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{holder} holds lists of other things than numbers: {error}.") from error
