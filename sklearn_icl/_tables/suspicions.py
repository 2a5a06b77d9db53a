"""Messages about columns that can be read, but probably not as they were meant."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.warnings import warn
from .columns import FEW_VALUES, Column
from .names import folded, positions_among
from .values import NO_AMOUNT, Kind

_MIN_ROWS_TO_SUSPECT = 30
_MIN_UNCOMMON_LABELS = 10
_UNSEEN_SHARE = 0.2
# It only warns and never decides a meaning, so it can be crude: digits first, or in several runs.
_LOOKS_LIKE_AN_AMOUNT = re.compile(r"^(?!\d+(st|nd|rd|th)$)(eur|usd|gbp|chf)?\W*\d|\d\W+\d")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = rf"\d+/\d\d?/\d+|(\d\d?[-.]\d\d?[-.]|\d\d? {_MONTH} |(\w+, )?{_MONTH} \d\d?, )\d{{4}}"
_IS_A_DATE = re.compile(rf"({_DAY})( [\d:]+( ?[ap]m)?)?")
_SIGN, _DIGITS = r"([$€£¥%]|eur|usd|gbp|chf)", r"[-+]?\d[\d.,' ]*"
_UNIT = r"([mck]?[mgl]|s|ms|min|h|lbs?|ft|kwh|[kmg]b|°[cf])"
_IS_AN_AMOUNT = re.compile(
    rf"{_IS_A_DATE.pattern}|-?{_SIGN} ?{_DIGITS}|{_DIGITS}(,\d+(\.\d+)?|{_SIGN}| {_UNIT})"
)
_BAND = re.compile(r"\W*(\d+\.?\d*)[^\d/:]{0,4}?(?:[-\N{EN DASH}]|to|;) ?\W?(\d+\.?\d*)\D*")


def look_alike(name: Any) -> str:
    return str(name).strip().casefold().lstrip("0")


def warn_of_doubtful_names(what: str, names: list[Any], missing: Any = NO_AMOUNT) -> None:
    """Labels and ids are taken as they are, since "NA" or "e" beside "E" may well be meant."""
    first_spelling: dict[str, Any] = {}
    for name in names:
        other = first_spelling.setdefault(look_alike(name), name)
        if other != name:
            problem = f"{other!r} and {name!r} count as different. Spell them alike if they are one"
        elif str(name).strip().casefold() in missing:
            problem = f"{name!r} counts as a real one. Drop its rows if it means missing"
        else:
            continue
        warn(f"Among the {what}, {problem}.")
        return


def warn_of_merges(column: Column, spell: Callable[[Any], Any], what: str, remedy: str) -> None:
    """Warn if two different texts are read as one."""
    first_spelling: dict[Any, Any] = {}
    for text in column.levels[0]:
        if not isinstance(text, str | bytes):
            continue
        key = spell(text)
        if key and (other := first_spelling.setdefault(key, text)) != text:
            pair = f"{str(other)!r} and {str(text)!r}"
            warn(f"In column {column.name!r}, {pair} are read as one {what}. {remedy}.")
            return


def warn_of_fractional_ids(column: Column) -> None:
    if column.values.dtype.kind != "f" and column.values.dtype != object:
        return
    if any(isinstance(each, float | np.floating) and each % 1 for each in column.levels[0]):
        warn(
            f"The group column {column.name!r} holds fractions, which ids seldom are. If a "
            "transformer has moved the columns, give the group's new position."
        )


def warn_of_leaks(name: str, codes: np.ndarray, labels: np.ndarray, could_be_id: bool) -> None:
    n_levels = codes.max() + 1
    if len(codes) < _MIN_ROWS_TO_SUSPECT:
        return
    label_of = np.empty(n_levels, dtype=labels.dtype)
    label_of[codes] = labels
    settles_label = labels.any() and (label_of[codes] == labels).all()
    if could_be_id and n_levels == len(codes):
        problem = "looks like a row id: no value repeats"
    elif settles_label and n_levels <= len(codes) / 5:
        problem = "gives the label away: each of its values always has the same label"
    elif settles_label and _is_too_sorted_for_chance(label_of):
        problem = "gives the target away: sorting the rows by it also sorts y"
    else:
        return
    warn(f"Column {name!r} {problem}. Drop it unless it is a real feature.")


def _is_too_sorted_for_chance(labels: np.ndarray) -> bool:
    steps = np.diff(labels)
    n_uncommon = len(labels) - np.bincount(labels).max()
    return n_uncommon >= _MIN_UNCOMMON_LABELS and bool((steps >= 0).all() or (steps <= 0).all())


def check_for_amounts(column: Column) -> None:
    """Refuse many amounts that are about to become categories. A few may do as such."""
    texts = [column.levels[0][level] for level, each in column.meanings.items() if each is None]
    n_amounts = len(column.meanings) - len(texts)
    suspects = [text for text in texts if _LOOKS_LIKE_AN_AMOUNT.search(folded(text))]
    if 3 * sum(map(_is_band, texts)) >= len(column.meanings):  # the ends may be open, as in "65+"
        return
    sure = [text for text in texts if _IS_AN_AMOUNT.fullmatch(folded(text))]
    if sure and n_amounts + len(sure) > max(FEW_VALUES, 0.75 * len(column.meanings)):
        kind: Kind = "date" if _IS_A_DATE.fullmatch(folded(sure[0])) else "number"
        raise column.unreadable(column.levels[1] == column.levels[0].index(sure[0]), kind)
    if 0 < 2 * len(texts) < n_amounts:
        problem = f"has {str(texts[0])!r} among numbers or dates"
    elif suspects and n_amounts + len(suspects) > 0.75 * len(column.meanings):
        problem = f"has text such as {str(suspects[0])!r}, which cannot be read without guessing"
    else:
        return
    warn(
        f"Column {column.name!r} {problem}, so it is read as categories. Write numbers with a "
        "decimal point and no units, and dates as YYYY-MM-DD; or confirm with a categorical dtype."
    )


def _is_band(text: Any) -> bool:
    found = _BAND.fullmatch(folded(text).replace(", ", ";").replace(",", ""))
    return found is not None and float(found[1]) < float(found[2])


def warn_of_unseen(encoder: dict[str, Any], keys: list[str], codes: np.ndarray) -> None:
    """A few new categories are normal. Many suggest that the column is coded differently."""
    unseen = (positions_among(keys, encoder["keys"]) < 0) & (np.array(keys) != "")
    question = "Is it coded differently?"
    if "class_rates" in encoder:  # among many categories, new ones are common
        suspect = unseen.sum() >= 5 and unseen.sum() == len(set(keys) - {""})
        question += " If it is an id, name it in crossed=, so that new values can be learned."
    else:
        suspect = unseen[codes].mean() > _UNSEEN_SHARE
    if suspect:
        warn(
            f"Column {encoder['name']!r} has values that fit never saw, such as "
            f"{keys[unseen.argmax()]!r}; fit had {encoder['keys'][:5]}. {question}"
        )
