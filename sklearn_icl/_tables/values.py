"""What a single value is: an amount, a category or an id. Text goes through Python's own casts."""

import datetime as dt
import json
import unicodedata
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from itertools import takewhile
from typing import Any, Literal, NamedTuple

import numpy as np

from .._utils import is_missing

Kind = Literal["number", "date", "duration", "category", "empty"]
# Among amounts these mean that there is none. Among categories they are names like any other.
NO_AMOUNT = {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "nat", "null", "none", "nil"}
NO_AMOUNT |= {"missing", "?", "-", "--", ".", "\\n", "#div/0!", "#value!", "#num!", "#ref!"}
TRUTHS = {"false": 0, "true": 1, "no": 0, "yes": 1}
_NUMBERS = int | float | Decimal | Fraction | np.integer | np.floating | np.bool_
_TIMES = dt.date | dt.timedelta | np.datetime64 | np.timedelta64
_EPOCH, _SECOND = dt.datetime(1970, 1, 1), dt.timedelta(seconds=1)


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
        text = folded(value).replace("\N{MINUS SIGN}", "-")
        value, fraction = _cast(text.upper()), text.partition(".")[2]
        nanoseconds = int("".join(takewhile(str.isdecimal, fraction))[6:9].ljust(3, "0"))
    value = getattr(value, "start_time", value)  # of a pandas Period
    if isinstance(value, np.datetime64 | np.timedelta64):
        return Amount(dtype_kind(value.dtype), *pairs(np.array([value]))[0])
    if isinstance(value, _NUMBERS):
        main = float(value)
        return Amount("number", main, int(value) - int(main) if 2**53 <= abs(main) < 1e99 else 0)
    if isinstance(value, dt.time):
        value = dt.datetime.combine(_EPOCH, value, None) - _EPOCH
    if isinstance(value, dt.timedelta):
        return Amount("duration", *_seconds(value, nanoseconds))
    if isinstance(value, dt.date):
        time = value if isinstance(value, dt.datetime) else dt.datetime.combine(value, dt.time())
        since = dt.datetime.combine(time, time.time(), None) - _EPOCH
        offset = time.utcoffset()
        return Amount("date", *_seconds(since - (offset or dt.timedelta()), nanoseconds), offset)
    return None


def _cast(text: str) -> Any:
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
    return time // _SECOND, (1000 * time.microseconds + nanoseconds) / 1e9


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


def identifier(value: Any) -> str:
    """Return one text for equal values, such as 7, 7.0, "7" and "7.0"; "" for a missing one."""
    if isinstance(value, tuple):
        return json.dumps([identifier(part) for part in value], ensure_ascii=False)
    if is_missing(value):
        return ""
    if isinstance(value, int | np.integer) and not isinstance(value, np.timedelta64):
        return str(value)
    if isinstance(value, str | bytes):
        text = _text(value)
        text = text.strip() if isinstance(value, str) or text.isprintable() else text
        if ("." not in text and "+" not in text) or not isinstance(_cast(text), float):
            return text
        value = Decimal(text) if float(text).is_integer() else text
    if isinstance(value, float | np.floating | Decimal) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, Decimal):
        return f"{value:f}".rstrip("0")
    if isinstance(value, _TIMES) and (time := amount(value)):
        kind, seconds, rest, _ = time
        whole = str(_EPOCH + seconds * _SECOND if kind == "date" else seconds * _SECOND)
        return whole + f"{rest:.9f}"[1:] if rest else whole.removesuffix(" 00:00:00")
    return str(value)


def literal(value: Any) -> str:
    """Return the name of a declared category; "" only for a missing one."""
    return _text(value) or "''" if isinstance(value, str | bytes) else identifier(value)


def folded(value: Any) -> str:
    """Return the name of any other category, without regard to letter case and spaces."""
    text = _text(value) if isinstance(value, str | bytes) else identifier(value)
    return " ".join(text.split()).casefold()


def matched(names: list[str], known: list[str]) -> list[str]:
    """Replace each unknown name by the one known name that is only another spelling of it."""
    if (exact := set(known)).issuperset(names):
        return names
    alike: dict[str, list[str]] = {}
    for name in known:
        alike.setdefault(_loose(name), []).append(name)
    choices = ([name] if name in exact else alike.get(_loose(name), []) for name in names)
    return [each[0] if len(each) == 1 else name for name, each in zip(names, choices, strict=True)]


def _loose(name: str) -> str:
    text = identifier(folded(name))
    return str(TRUTHS.get(text, text))


def _text(value: str | bytes) -> str:
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    return unicodedata.normalize("NFC", text)
