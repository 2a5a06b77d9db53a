"""Cross-validation forward in time."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from datetime import datetime, timedelta
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from .._core.class_names import StoredByName
from .._core.parameters import check_integer
from .._core.references import related
from .._tables.frames import Table
from .._tables.order import elapsed, is_dated, times_of
from .._tables.stamps import STAMPS
from .._tables.values import amount

_ROUNDING = 1e-6  # of the horizon: twelve steps of 1 / 12 are to make a year
_EXAMPLES = {
    "number": "a number",
    "category": "a number of ranks",
    "duration": "a duration, such as datetime.timedelta(hours=6)",
    "date": "a duration, such as datetime.timedelta(days=14) or numpy.timedelta64(3, 'M')",
}


@related("FewShotSplit, sklearn.model_selection.TimeSeriesSplit", "forecasts")
@dataclass(eq=False, repr=False)
class ForwardSplit(StoredByName, BaseCrossValidator):
    """Split a table by the values of its order column, to score predictions of the future.

    The test folds follow each other, and the last ends at the table's latest time. A fold tests the
    rows after its origin, up to and including `horizon` later. It trains on the rows up to and
    including `gap` before the origin. Rows of one time always stay together, in all groups.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds, each with an origin of its own.
    order : str or int
        The name or position of the column of numbers, dates, durations or ordered categories.
    horizon : number or duration
        How far a fold reaches: a number in the column's units, or for dates and durations a
        ``timedelta``. Whole calendar months or years are given as in ``numpy.timedelta64(3, "M")``
        or ``pandas.DateOffset(months=3)``; the last fold then ends with the latest row's month.
        Days and months are those of the times' own zone. For dates written as 202401 or 20240131,
        a number counts months or days.
    gap : number or duration, default=None
        How late the labels arrive, in the same form.

    Examples
    --------
    >>> from sklearn_icl import ForwardSplit
    >>> table = {"year": [2001, 2002, 2003, 2004, 2005, 2006, 2007]}
    >>> for train, test in ForwardSplit(2, order="year", horizon=2, gap=1).split(table):
    ...     print(train, test)
    [0 1] [3 4]
    [0 1 2 3] [5 6]
    """

    n_splits: int = 5
    _: KW_ONLY
    order: str | int
    horizon: Any
    gap: Any = None

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of splits."""
        return self.n_splits

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield training and test row numbers, the earliest origin first. `groups` is unused."""
        check_integer("n_splits", self.n_splits, 1)
        reading, times = times_of(Table(X), self.order)
        kind = "date" if is_dated(reading) else reading["kind"]
        reach, wait = (_in_units(each, reading.get("stamp")) for each in (self.horizon, self.gap))
        horizon: float | None = _months(reach)
        gap = _months(wait)
        if kind == "date" and horizon is not None:
            if horizon <= 0 or (gap or 0) < 0:
                raise ValueError(f"horizon must be positive and gap not negative; got {self!r}.")
            delay = 0 if gap is not None else _length("gap", wait, kind)
            months, delayed = (_month_of(times[:, 0] + each) for each in (0, delay))
            ago, known_ago = months.max() - months, months.max() - delayed - (gap or 0)
        else:
            horizon = _length("horizon", reach, kind)
            if not horizon:
                raise ValueError(f"horizon must be positive; got {self.horizon!r}.")
            latest = times[np.lexsort(times.T[::-1])[-1]]
            ago = elapsed(times, latest) + min(_ROUNDING * horizon, _ROUNDING)
            known_ago = ago - _length("gap", wait, kind)

        folds: list[tuple[np.ndarray, np.ndarray]] = []
        for origin in horizon * np.arange(self.n_splits, 0, -1):
            train, test = known_ago >= origin, (origin - horizon <= ago) & (ago < origin)
            if not train.any() or not test.any():
                problem = "test. Use a longer horizon, or" if train.any() else "train on. Use"
                raise ValueError(
                    f"Fold {len(folds)} of {self!r} has no rows to {problem} fewer splits: the "
                    f"folds are counted back from the latest value of column {self.order!r}."
                )
            folds.append((np.flatnonzero(train), np.flatnonzero(test)))
        yield from folds


def _in_units(length: Any, stamp: str | None) -> Any:
    """Turn an offset of fixed length, or a count of a stamp's last unit, into a duration."""
    if stamp and isinstance(length, Integral):
        return np.timedelta64(int(length), STAMPS[stamp])  # type: ignore[call-overload]
    if not hasattr(length, "kwds") or _months(length) is not None:
        return length
    starts = (datetime(2001, 1, 1) + timedelta(days=45 * each) for each in range(8))
    lengths = {start + length - start for start in starts}
    return lengths.pop() if len(lengths) == 1 else length


def _months(length: Any) -> int | None:
    """Return the number of months, if the length is given in calendar months or years."""
    if isinstance(length, np.timedelta64) and np.datetime_data(length.dtype)[0] in "MY":
        return int(length.astype("m8[M]").astype(int))
    parts = getattr(length, "kwds", None)  # of a pandas DateOffset
    if parts and parts.keys() <= {"months", "years"}:
        return int(length.n * (parts.get("months", 0) + 12 * parts.get("years", 0)))
    return None


def _month_of(seconds: np.ndarray) -> np.ndarray:
    return seconds.astype(np.int64).astype("M8[s]").astype("M8[M]").astype(np.int64)


def _length(name: str, value: Any, kind: str) -> float:
    if value is None and name == "gap":
        return 0.0
    if _months(value) is not None:
        raise ValueError(f"{name} may be in months only for dates, and with a horizon in months.")
    length = amount(value)
    wanted = "duration" if kind in ("date", "duration") else "number"
    if length is None or length.kind != wanted or not 0 <= length.main + length.rest < np.inf:
        raise ValueError(
            f"For this order column, {name} must be {_EXAMPLES[kind]}, and not negative; "
            f"got {value!r}."
        )
    return length.main + length.rest
