"""The number, date or duration that a value is. Text goes through Python's own casts."""

import datetime as dt
import unicodedata
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from itertools import takewhile
from typing import Any, Literal, NamedTuple

import numpy as np

Kind = Literal["number", "date", "duration", "category", "empty"]
# Among amounts these mean that there is none. Among categories they are names like any other.
NO_AMOUNT = {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "nat", "null", "none", "nil"}
NO_AMOUNT |= {"missing", "?", "-", "--", ".", "\\n", "#div/0!", "#value!", "#num!", "#ref!"}
TRUTHS = {"false": 0, "true": 1, "no": 0, "yes": 1}
_NUMBERS = int | float | Decimal | Fraction | np.integer | np.floating | np.bool_
EPOCH, SECOND = dt.datetime(1970, 1, 1), dt.timedelta(seconds=1)


class Amount(NamedTuple):
    """Its size is `main + rest`: one float holds neither a 64-bit integer nor a time in full."""

    kind: Kind
    main: float  # for dates and durations, the whole seconds
    rest: float
    offset: dt.timedelta | None = None  # of a date, from UTC


def amount(value: Any) -> Amount | None:
    """Return the number, date or duration that a value is, if it is one."""
    nanoseconds = getattr(value, "nanosecond", getattr(value, "nanoseconds", 0))  # of pandas' types
    if isinstance(value, str | bytes):
        text = " ".join(text_of(value).split()).replace("\N{MINUS SIGN}", "-")
        value, fraction = cast(text.upper()), text.partition(".")[2]
        nanoseconds = int("".join(takewhile(str.isdecimal, fraction))[6:9].ljust(3, "0"))
    value = getattr(value, "start_time", value)  # of a pandas Period
    if isinstance(value, np.datetime64 | np.timedelta64):
        return Amount(dtype_kind(value.dtype), *pairs(np.array([value]))[0])
    if isinstance(value, _NUMBERS):
        main = float(value)
        return Amount("number", main, int(value) - int(main) if 2**53 <= abs(main) < 1e99 else 0)
    if isinstance(value, dt.time):
        value = dt.datetime.combine(EPOCH, value, None) - EPOCH
    if isinstance(value, dt.timedelta):
        return Amount("duration", *_seconds(value, nanoseconds))
    if isinstance(value, dt.date):
        time = value if isinstance(value, dt.datetime) else dt.datetime.combine(value, dt.time())
        since = dt.datetime.combine(time, time.time(), None) - EPOCH
        offset = time.utcoffset()
        return Amount("date", *_seconds(since - (offset or dt.timedelta()), nanoseconds), offset)
    return None


def cast(text: str) -> Any:
    """The conditions shut out what the casts allow but tables mean otherwise, such as "1_2"."""
    with suppress(ValueError):
        if text[4:5] == text[7:8] == "-" or text[8:9] == "T":
            return dt.datetime.fromisoformat(text) if text[10:11] != "-" else None
        if ":" in text:
            return dt.time.fromisoformat(text if text.index(":") > 1 else f"0{text}")
        if "_" not in text:
            return int(text) if text.lstrip("+-").isdecimal() and len(text) < 99 else float(text)
    return None


def _seconds(time: dt.timedelta, nanoseconds: int) -> tuple[float, float]:
    return time // SECOND, (1000 * time.microseconds + nanoseconds) / 1e9


def dtype_kind(dtype: np.dtype) -> Kind:
    return "date" if dtype.kind == "M" else "duration" if dtype.kind == "m" else "number"


def pairs(values: np.ndarray) -> np.ndarray:
    """Return the (n, 2) `main` and `rest` of an array of numbers, dates or durations."""
    if values.dtype.kind in "mM":
        seconds = values.astype(f"{values.dtype.kind}8[s]")
        main = np.where(np.isnat(values), np.nan, seconds.view(np.int64))
        return np.c_[main, (values - seconds).astype("m8[ns]").view(np.int64) / 1e9]
    main = values.astype(np.float64)
    if values.dtype.kind not in "iu" or values.dtype.itemsize < 8:
        return np.c_[main, np.zeros_like(main)]
    low = values % 2048  # what is left fits a float exactly
    return np.c_[main, (values - low).astype(np.float64) - main + low]


def text_of(value: str | bytes) -> str:
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    return unicodedata.normalize("NFC", text)
