"""The meanings that models of format 1 give to the many spellings of a value."""

import datetime as dt
import re
import unicodedata
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from ..._core.inputs import is_missing

Value = float | dt.datetime | str | None

_MISSING = {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "nat", "null", "none", "nil"}
_MISSING |= {"missing", "?", "-", "--", ".", "\\n", "#div/0!", "#value!", "#num!", "#ref!"}
_BOOLEANS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)")
_WHOLE_NUMBER = re.compile(r"[+-]?\d{1,100}(\.0*)?")
_EXPONENT_FORM = re.compile(r"\d(\.\d+)?[eE]\+\d\d")  # how R writes 100000
_ISO_DATE = re.compile(r"(\d{4}-\d\d-\d\d|\d{8}t\d{4}).*")
_CLOCK = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
EPOCH = dt.datetime(1970, 1, 1)


def interpret(value: Any) -> Value:
    """Return a number, a naive time (in UTC if it had a zone), folded text, or None if missing."""
    meaning = _parse(value)
    if isinstance(meaning, dt.datetime):
        wall_time = dt.datetime.combine(meaning.date(), meaning.time())
        return wall_time - (meaning.utcoffset() or dt.timedelta())
    return meaning


def _parse(value: Any) -> Value:
    if is_missing(value):
        return None
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.char}8[us]").item()
    if isinstance(value, Real | Decimal | np.bool_):
        return float(value)
    if isinstance(value, dt.timedelta):
        return value.total_seconds()
    if isinstance(value, dt.datetime):
        return value
    if isinstance(value, dt.date):
        return dt.datetime.combine(value, dt.time())
    if hasattr(value, "start_time"):  # a pandas Period
        return value.start_time
    text = " ".join(_as_text(value).replace("\N{MINUS SIGN}", "-").split()).casefold()
    if text in _MISSING:
        return None
    if _NUMBER.fullmatch(text):
        return float(text)
    if clock := _CLOCK.fullmatch(text):
        return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3] or 0)
    if _ISO_DATE.fullmatch(text):
        try:
            return dt.datetime.fromisoformat(text.upper())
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
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    text = _as_text(value).strip()
    if _EXPONENT_FORM.fullmatch(text):
        text = f"{Decimal(text):f}"
    return str(int(text.partition(".")[0])) if _WHOLE_NUMBER.fullmatch(text) else text


def _as_text(value: Any) -> str:
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    return unicodedata.normalize("NFC", text)
