"""One meaning for the many ways in which a table spells a value."""

import datetime as dt
import re
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from .._utils import is_missing

Value = float | dt.datetime | str | None

_MISSING = {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "nat", "null", "none", "nil"}
_MISSING |= {"missing", "?", "-", "--", ".", "\\n"}
_BOOLEANS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)")
_WHOLE_NUMBER = re.compile(r"[+-]?\d{1,100}(\.0*)?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d.*")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
OTHER_DATE = re.compile(
    r"(\d{1,2}[-/.]\d{1,2}[-/.](\d{4}|\d\d)|\d{4}[-/.]\d{1,2}[-/.]\d{1,2}"
    rf"|\d{{1,2}}[-. ]+{_MONTH}[-., ]+\d{{2,4}}|{_MONTH}[. ]+\d{{1,2}},? \d{{4}})([ t].*)?"
)
DECORATED_NUMBER = re.compile(r"[-+(]?[$€£]? ?[-+]?\d[\d,.' ]*[%$€£)]?")
EPOCH = dt.datetime(1970, 1, 1)


def interpret(value: Any) -> Value:
    """Return a number, a naive UTC time, folded text, or None for a missing value."""
    if is_missing(value):
        return None
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.char}8[us]").item()
    if isinstance(value, Real | Decimal | np.bool_):
        return float(value)
    if isinstance(value, dt.timedelta):
        return value.total_seconds()
    if isinstance(value, dt.datetime):
        return dt.datetime.combine(value.date(), value.time()) - (
            value.utcoffset() or dt.timedelta()
        )
    if isinstance(value, dt.date):
        return dt.datetime.combine(value, dt.time())
    text = " ".join(_as_text(value).replace("\N{MINUS SIGN}", "-").split()).casefold()
    if text in _MISSING:
        return None
    if _NUMBER.fullmatch(text):
        return float(text)
    if _ISO_DATE.fullmatch(text):
        try:
            return interpret(dt.datetime.fromisoformat(text.upper()))
        except ValueError:
            return text
    return _BOOLEANS.get(text, text)


def category_key(value: Any) -> str:
    """Return the same text for every spelling of a category; "" for a missing one."""
    meaning = interpret(value)
    if isinstance(meaning, float):
        whole = identifier(value)  # exact, where a float would merge long codes
        return whole if _WHOLE_NUMBER.fullmatch(whole) else identifier(meaning)
    return "" if meaning is None else str(meaning)


def identifier(value: Any) -> str:
    """Return the same text for 7, 7.0 and "7"; "" for a missing id. Letter case is kept."""
    if is_missing(value):
        return ""
    if isinstance(value, dt.date | np.datetime64):
        return str(interpret(value)).removesuffix(" 00:00:00")
    text = _as_text(value).strip()
    return str(int(text.partition(".")[0])) if _WHOLE_NUMBER.fullmatch(text) else text


def _as_text(value: Any) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
