"""Get the values out of one column, with what its dtype declares about them."""

import datetime as dt
from dataclasses import dataclass
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import get_pandas, get_pyarrow

from .._core.inputs import from_tensor


@dataclass(frozen=True)
class Contents:
    name: str
    values: np.ndarray  # without the nulls, which would turn integers into floats
    present: np.ndarray  # which rows are not null
    is_declared_category: bool = False
    declared_order: list[Any] | None = None
    zone: str | None = None  # of times, which are then in UTC

    @classmethod
    def of(cls, name: str, given: Any) -> Self:
        """Read a series of any data frame library, an array or a list."""
        given = from_tensor(given)
        if not isinstance(given, np.ndarray | list):  # asking narwhals would slow a one-row call
            series = nw.from_native(_as_series(given), series_only=True, pass_through=True)
            if isinstance(series, nw.Series):
                try:
                    return cls(name, *_from_series(series))
                except Exception as error:  # each library has errors of its own
                    raise ValueError(
                        f"Column {name!r} of dtype {series.dtype} cannot be read ({error}). "
                        "It must hold single values: cast it to a plain dtype."
                    ) from error
        values = np.asarray(given) if hasattr(given, "__array__") else np.fromiter(given, object)
        if values.ndim != 1:
            raise ValueError(f"Column {name!r} must hold single values; got shape {values.shape}.")
        values = values.astype(object) if values.dtype.kind == "T" else values
        present = ~np.ma.getmaskarray(given if np.ma.isMaskedArray(given) else values)
        return cls(name, values[present], present)


def factorised(name: str, values: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """Return the distinct values, and the index of each row's among them."""
    if values.dtype != object:
        distinct, codes = np.unique(values, return_inverse=True)
        return list(distinct), codes
    seen: dict[Any, int] = {}
    try:
        codes = np.array([seen.setdefault(each, len(seen)) for each in values], dtype=np.int64)
    except TypeError as error:
        raise ValueError(f"Column {name!r} must hold single values: {error}.") from error
    if any(isinstance(each, dt.datetime) and each.tzinfo for each in seen):
        return list(values), np.arange(len(values))  # the hour that a clock repeats equals itself
    return list(seen), codes


def _as_series(given: Any) -> Any:
    """Wrap the arrays of pandas and Arrow, and hand Arrow data inside pandas to Arrow."""
    given = given.to_native() if isinstance(given, nw.Series) else given
    pandas, arrow = get_pandas(), get_pyarrow()
    if pandas and isinstance(given, pandas.Index | pandas.api.extensions.ExtensionArray):
        given = pandas.Series(given)
    if hasattr(getattr(given, "dtype", None), "pyarrow_dtype"):
        given = arrow.array(given)
    return arrow.chunked_array([given]) if arrow and isinstance(given, arrow.Array) else given


def _from_series(series: nw.Series) -> tuple[Any, ...]:
    """Return the fields of `Contents` after the name."""
    dtype, native = series.dtype, series.to_native()
    if dtype.is_nested():
        raise TypeError("it is nested")
    if dtype in (nw.Int128, nw.UInt128):  # polars 1 would panic
        raise TypeError("NumPy has no such integers")
    declared = isinstance(dtype, nw.Categorical | nw.Enum)
    is_ordered = declared and nw.is_ordered_categorical(series)
    order = series.cat.get_categories().to_list() if is_ordered else None
    if declared and series.implementation.is_pyarrow():  # its nulls may be among the categories
        series = nw.from_native(native.cast(native.type.value_type), series_only=True)
    elif dtype == nw.Time and series.implementation.is_polars():  # Python's have no nanoseconds
        series = series.cast(nw.Duration("ns"))
    present = ~series.is_null().to_numpy()
    values = from_tensor((series if present.all() else series.drop_nulls()).to_numpy())
    return values, present, declared, order, getattr(series.dtype, "time_zone", None)
