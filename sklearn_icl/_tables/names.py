"""The names by which ids and categories are told apart."""

import datetime as dt
import json
import unicodedata
from bisect import bisect_left
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np

from .._core.inputs import is_missing
from .values import EPOCH, SECOND, TRUTHS, amount, cast, text_of

_ACCENTS = set(map(chr, range(0x300, 0x370)))
_TIMES = dt.date | dt.timedelta | np.datetime64 | np.timedelta64


def identifier(value: Any) -> str:
    """Return one text for equal values, such as 7, 7.0, "7" and "7.0"; "" for a missing one."""
    if isinstance(value, tuple):
        return json.dumps([identifier(part) for part in value], ensure_ascii=False)
    if is_missing(value):
        return ""
    if isinstance(value, int | np.integer) and not isinstance(value, np.timedelta64):
        return str(value)
    if isinstance(value, str | bytes):
        text = text_of(value)
        text = text.strip() if isinstance(value, str) or text.isprintable() else text
        if ("." not in text and "+" not in text) or not isinstance(cast(text), float):
            return text
        value = Decimal(text) if float(text).is_integer() else text
    if isinstance(value, float | np.floating | Decimal) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, Decimal):
        return f"{value:f}".rstrip("0")
    if isinstance(value, _TIMES) and (time := amount(value)):
        kind, seconds, rest, _ = time
        whole = str(EPOCH + seconds * SECOND if kind == "date" else seconds * SECOND)
        return whole + f"{rest:.9f}"[1:] if rest else whole.removesuffix(" 00:00:00")
    return str(value)


def literal(value: Any) -> str:
    """Return the name of a declared category; "" only for a missing one."""
    return text_of(value) or "''" if isinstance(value, str | bytes) else identifier(value)


def folded(value: Any) -> str:
    """Return the name of any other category, without regard to letter case and spaces."""
    text = text_of(value) if isinstance(value, str | bytes) else identifier(value)
    return " ".join(text.split()).casefold()


def loosened(name: str) -> str:
    """Also disregard width, accents, invisible signs, quotes and closing punctuation."""
    signs = unicodedata.normalize("NFKD", name)
    signs = "".join(x for x in signs if unicodedata.category(x) != "Cf" and x not in _ACCENTS)
    return folded(signs).rstrip(".,;:!?").strip("'\" ") or name


def matched(names: list[str], known: list[str]) -> list[str]:
    """Replace each unknown name by the one known name that is only another spelling of it."""
    if (exact := set(known)).issuperset(names):
        return names
    alike = _by_loose_name(tuple(known))
    choices = ([name] if name in exact else alike.get(loose(name), []) for name in names)
    return [each[0] if len(each) == 1 else name for name, each in zip(names, choices, strict=True)]


def positions_among(names: list[str], known: list[str]) -> np.ndarray:
    """Return the index of each name among the sorted `known` ones, or -1."""
    places = (bisect_left(known, name) for name in names)
    pairs = zip(places, names, strict=True)
    return np.array([at if known[at : at + 1] == [name] else -1 for at, name in pairs], np.int64)


@lru_cache(maxsize=16)  # with many categories, this costs far more than a prediction
def _by_loose_name(known: tuple[str, ...]) -> dict[str, list[str]]:
    alike: dict[str, list[str]] = {}
    for name in known:
        alike.setdefault(loose(name), []).append(name)
    return alike


def loose(name: str) -> str:
    """Return what is left of a folded name when every way to spell it is disregarded."""
    text = identifier(loosened(name))
    return str(TRUTHS.get(text, text))
