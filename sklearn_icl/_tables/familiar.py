"""Warnings about later rows whose features or times are unlike those that a model knows."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from .._core.arrays import spread_rows
from .._core.ranges import FeatureRanges
from .._core.warnings import warn
from .known_rows import KnownRows
from .order import elapsed

_ADVICE = (
    "In a Pipeline, pass context rows through the earlier steps first: pipeline[:-1].transform(X)."
)
_LEAST_CHANCE = 1e-3
_MOST_ROWS = 20_000
_SPANS_BEYOND, _SPANS_FAR_BEYOND, _OTHER_STEP = 2, 20, 5


def seen_in(values: np.ndarray) -> dict[str, Any]:
    """Return what an encoder keeps of its amounts, with NaN for missing ones, for the checks."""
    present = np.sort(values[~np.isnan(values)])
    ranges = FeatureRanges.of(
        present[spread_rows(len(present), _MOST_ROWS), None], may_be_sparse=False
    )
    return {name: each.item() for name, each in asdict(ranges).items()}


def warn_of_lost_column(missing_shares: dict[str, float], n_groups: int) -> None:
    """These columns have no value at all now. The shares say how often they had none in fit."""
    for name, share in missing_shares.items():
        # A group may lack a value in all its rows, so each group is one piece of evidence.
        if share**n_groups < _LEAST_CHANCE:
            return warn(
                f"Column {name!r} is missing in all these rows, against {share:.0%} of those in "
                "fit. Has it been lost on the way?"
            )


class ColumnCheck:
    """Checks all of a table's columns of numbers and durations at once."""

    def __init__(self, encoders: list[dict[str, Any]]) -> None:
        self.encoders = [each for each in encoders if each["kind"] != "empty"]
        self.amounts = [each for each in encoders if "seen" in each and each["kind"] != "date"]
        seen = [each["seen"] for each in self.amounts]
        fields = FeatureRanges.__dataclass_fields__
        self.ranges = FeatureRanges(*(np.array([each[name] for each in seen]) for name in fields))

    def __call__(self, values: dict[str, np.ndarray], missing: list[str], n_groups: int) -> None:
        """`values` are the columns' amounts; the `missing` columns have none, nor any category."""
        lost = (each for each in self.encoders if each["name"] in missing) if missing else ()
        warn_of_lost_column({each["name"]: each["missing_share"] for each in lost}, n_groups)
        if self.amounts:
            names = [each["name"] for each in self.amounts]
            some = spread_rows(len(values[names[0]]), _MOST_ROWS)
            columns = np.column_stack([values[name][some] for name in names])
            self.ranges.check(columns, lambda at: f"Column {names[at]!r}", _ADVICE, 0.0)


@dataclass(frozen=True)
class KnownTimes:
    """The span of the times that a model knows, and the usual step between a group's rows."""

    first: float = np.inf
    last: float = -np.inf
    step: float = np.nan

    @classmethod
    def of(cls, rows: KnownRows) -> Self:
        return cls(step=_usual_step(rows.groups, rows.times)).widened(rows.times)

    def widened(self, times: np.ndarray) -> Self:
        first, last = times[:, 0].min(initial=self.first), times[:, 0].max(initial=self.last)
        return replace(self, first=float(first), last=float(last))

    def check(self, name: str, groups: np.ndarray, times: np.ndarray) -> None:
        """Time goes on, so later rows are strange only if they leap, or take other steps."""
        span = self.last - self.first
        beyond = np.maximum(self.first - times[:, 0], times[:, 0] - self.last)
        if not span > 0 or (beyond > _SPANS_BEYOND * span).mean() <= 0.5:
            return
        ratio = _usual_step(groups, times) / self.step
        is_other = ratio > _OTHER_STEP or ratio < 1 / _OTHER_STEP
        if is_other or beyond.min() > _SPANS_FAR_BEYOND * span:
            warn(
                f"The order column {name!r} is far outside the range of the times that the model "
                "knows. Are the units the same? A query reads only rows that come before it."
            )


def _usual_step(groups: np.ndarray, times: np.ndarray) -> float:
    order = np.lexsort((*times.T[::-1], groups))
    steps = elapsed(times[order[:-1]], times[order[1:]])[np.diff(groups[order]) == 0]
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else np.nan
