"""One column of a table: its distinct values, and what they are."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from .._core.inputs import is_missing
from .._core.warnings import warn
from .names import folded
from .series import Contents, factorised
from .values import NO_AMOUNT, TRUTHS, Amount, Kind, amount, dtype_kind, pairs

FEW_VALUES = 12  # up to here, values such as 1, 2 and "3+" are categories
ADVICE = {
    "number": "Convert the column to numbers, with a decimal point and no units or separators",
    "date": "Parse the column into dates, or write them as YYYY-MM-DD",
    "duration": "Convert the column to a duration type, which carries its unit",
}


class Column(Contents):
    @property
    def is_typed(self) -> bool:
        """Whether the dtype says what kind of amounts the values are."""
        return self.values.dtype.kind in "biufmM"

    @cached_property
    def levels(self) -> tuple[list[Any], np.ndarray]:
        """The distinct values, and the index of each row's among them."""
        distinct, codes = factorised(self.name, self.values)
        return [*distinct, *[None] * (not self.present.all())], self._in_rows(codes, len(distinct))

    @cached_property
    def blanks(self) -> list[str | None]:
        """For each distinct value, how it spells that there is no amount, if it does."""
        texts = (
            folded(each) if isinstance(each, str | bytes) or is_missing(each) else None
            for each in self.levels[0]
        )
        return [text if text in NO_AMOUNT else None for text in texts]

    @cached_property
    def meanings(self) -> dict[int, Amount | None]:
        """The amount, if any, of each distinct value that is not blank."""
        levels = enumerate(zip(self.levels[0], self.blanks, strict=True))
        return {level: amount(value) for level, (value, blank) in levels if blank is None}

    def keys(self, spell: Callable[[Any], str]) -> tuple[list[str], np.ndarray]:
        """Return the sorted distinct spellings, and the index of each row's among them."""
        spelled = [spell(value) for value in self.levels[0]]
        index = {key: position for position, key in enumerate(sorted(set(spelled)))}
        return list(index), np.array([index[key] for key in spelled], int)[self.levels[1]]

    def kind(self) -> Kind:
        """Believe the dtype. Objects are amounts if they all are, or nearly all of many."""
        if self.is_typed and not self.is_declared_category:
            return dtype_kind(self.values.dtype) if (self.values == self.values).any() else "empty"
        if all(blank == "" for blank in self.blanks):
            return "empty"
        if self.is_declared_category or not self.meanings:
            return "category"
        counts = Counter(each.kind for each in self.meanings.values() if each)
        for kind, count in counts.most_common(1):
            if count == len(self.meanings) or count > max(FEW_VALUES, 0.8 * len(self.meanings)):
                return kind
        words = {folded(self.levels[0][level]) for level in self.meanings}
        return "number" if words <= {"yes", "no"} or words <= {"true", "false"} else "category"

    def amounts(self, kind: Kind, *, lenient: bool = False) -> np.ndarray:
        """Return each row's `main` and `rest`; the first is NaN where there is no amount.

        With `lenient`, true and false are numbers, and other text is missing, with a warning.
        """
        if self.is_typed and kind == dtype_kind(self.values.dtype):
            return self.finite(self._in_rows(pairs(self.values), np.nan))
        result, unread = np.full((len(self.blanks), 2), np.nan), np.zeros(len(self.blanks), bool)
        for level, meaning in self.meanings.items():
            if meaning is None and lenient:
                meaning = amount(TRUTHS.get(folded(self.levels[0][level])))
            if meaning is None and lenient:
                unread[level] = True
            elif meaning is None or meaning.kind != kind:
                raise self.unreadable(self.levels[1] == level, kind)
            else:
                result[level] = meaning.main, meaning.rest
        if unread.any():
            problem = f"but fit saw only {kind}s there, so it is read as missing."
            warn(str(self.error(unread[self.levels[1]], problem)))
        return self.finite(result[self.levels[1]])

    def clock(self, fitted: str | None = None) -> str:
        """Say whether dates are "naive", "zoned" or "either", which stands for UTC."""
        clocks = {"naive" if self.zone is None else "either" if self.zone == "UTC" else "zoned"}
        if not self.is_typed:
            offsets = {each.offset for each in self.meanings.values() if each}
            clocks = {"naive" if x is None else "zoned" if x else "either" for x in offsets}
        elif (self.values != self.values).all():
            clocks = set()
        if "naive" in clocks | {fitted} and (clocks | {fitted}) & {"zoned", "either"}:
            raise ValueError(
                f"Column {self.name!r} has times both with and without a time zone, here or in "
                "fit, so they cannot be compared. Give a zone to all or to none."
            )
        return max(clocks, default="unknown")

    def finite(self, amounts: np.ndarray) -> np.ndarray:
        if (infinite := np.isinf(amounts[:, 0])).any():
            raise self.error(infinite, "which is infinite. Correct it or leave it missing.")
        return amounts

    def unreadable(self, rows: np.ndarray, kind: Kind) -> ValueError:
        return self.error(
            rows,
            f"which is not a {kind} that can be read without guessing. {ADVICE[kind]}; or, before "
            "fit, give it a categorical dtype.",
        )

    def error(self, rows: np.ndarray, problem: str) -> ValueError:
        value = self.levels[0][self.levels[1][rows.argmax()]]
        shown = repr(str(value)) if isinstance(value, str) else value
        return ValueError(f"Row {rows.argmax()} of column {self.name!r} is {shown}, {problem}")

    def _in_rows(self, values: np.ndarray, filler: float) -> np.ndarray:
        if self.present.all():
            return values
        result = np.full((len(self.present), *values.shape[1:]), filler, dtype=values.dtype)
        result[self.present] = values
        return result
