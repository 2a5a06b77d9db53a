"""From the matrix that a frame was read into, to finite columns and the parts that they form."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from ..._tables.columns import FEW_VALUES
from ..._tables.order import CALENDAR
from ..geometry.layout import BLOCK, INDICATORS, NUMBER, Layout
from .fields import Field

_MOST_LEVELS = 64  # of a category that get an indicator
_LEAST_SHARE_OF_IDS = 0.6  # of their range: three folds leave more, and even numbers fewer
_MOST_CHANCE_OF_IDS = 0.0025  # eight consecutive numbers are just under it
_FIRST_YEAR, _LAST_YEAR = 1800, 2100
_PRIOR_OF_GAPS, _PRIOR_OF_CYCLE, _MOST_PRIOR_OF_BLOCKS = 0.3, 0.5, 100.0  # a column has 1


class _Part(NamedTuple):
    of: Callable[[np.ndarray], np.ndarray]  # the (n, width) values of its field
    kind: int
    prior: float = 1.0


class FrameEncoder:
    """It is fitted on the examples, without their labels. `readings` says what each column is."""

    def __init__(self, fields: list[Field], rows: np.ndarray, priors: dict[int, float]) -> None:
        """`priors` are those of the columns of texts."""
        edges = np.cumsum([0] + [each["width"] for each in fields])
        self.slices = [slice(*pair) for pair in pairwise(edges)]
        is_id = _numbers_the_rows(rows)
        self.readings = [each["kind"] for each in fields]
        self.parts: list[tuple[int, _Part]] | None = None
        if set(self.readings) == {"number"} and not is_id.any() and not np.isnan(rows).any():
            self.layout, self.fillers = Layout.plain(len(fields)), _fillers(rows)
            return
        parts = []
        for source, (field, columns) in enumerate(zip(fields, self.slices, strict=True)):
            if field["kind"] == "category":
                own = _of_category(rows[:, columns], field["is_id"])
            elif field["kind"] == "number" and is_id[columns.start]:
                own = []
            elif field["kind"] in ("vector", "text"):
                own = _of_blocks(rows[:, columns], field, priors.get(source, float(field["width"])))
            else:
                own = _of_amounts(rows[:, columns], field["kind"])
            if not own and field["width"]:
                self.readings[source] = "id"
            parts += [(source, part) for part in own]
        self.parts = sorted(parts, key=lambda each: each[1].kind == BLOCK)
        self.layout = self._layout(self.parts, rows) if parts else Layout.plain(1)

    @cached_property
    def amounts(self) -> np.ndarray:
        """The columns of the matrix that are encoded as one number, which cannot show a gap."""
        sources = np.unique(self.layout.sources[self.layout.kinds == NUMBER])
        slices = [self.slices[source] for source in sources]
        return np.array([each.start for each in slices if each.stop == each.start + 1], np.intp)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        if self.parts is None:
            return _filled(self.fillers, rows)
        columns = [part.of(rows[:, self.slices[source]]) for source, part in self.parts]
        return np.hstack(columns or [np.zeros((len(rows), 1))], dtype=np.float64)

    def _layout(self, parts: list[tuple[int, _Part]], rows: np.ndarray) -> Layout:
        """A lone block, or numbers and flags without gaps, are read as the same matrix would be."""
        widths = [part.of(rows[:1, self.slices[source]]).shape[1] for source, part in parts]
        sources = np.array([source for source, _ in parts])
        kinds, priors = np.array([x.kind for _, x in parts]), np.array([x.prior for _, x in parts])
        if kinds.tolist() == [BLOCK]:
            return replace(Layout.plain(widths[0]), sources=sources.repeat(widths))
        others = (rows[:, self.slices[x]] for x in sources if self.readings[x] != "number")
        is_plain = (kinds == NUMBER).all() and all(map(_is_flag_or_constant, others))
        return Layout(np.arange(len(parts)).repeat(widths), kinds, priors, sources, bool(is_plain))


def _numbers_the_rows(rows: np.ndarray) -> np.ndarray:
    """Find the columns that count up, unless no other column varies."""
    sizes = np.fmax.reduce(rows) - np.fmin.reduce(rows) + 1
    is_candidate = np.minimum(sizes, len(rows)) > _LEAST_SHARE_OF_IDS * np.maximum(sizes, len(rows))
    result = np.zeros(rows.shape[1], dtype=bool)
    result[is_candidate] = [_counts_up(column) for column in rows[:, is_candidate].T]
    return result & (np.ptp(rows, axis=0)[~result] != 0).any()


def _counts_up(column: np.ndarray) -> bool:
    """Ids fill their range with fewer repeats than measurements would. Years are no ids."""
    values = np.unique(column[~np.isnan(column)])
    n, size = len(values), values[-1] - values[0] + 1
    are_years = values[0] >= _FIRST_YEAR and values[-1] <= _LAST_YEAR
    if are_years or (np.diff(values) % 1).any() or n <= _LEAST_SHARE_OF_IDS * size:
        return False
    # A union bound on the chance that some n of the rows all differ, as in the birthday problem.
    log_subsets = -np.log(len(column) + 1) - betaln(n + 1, len(column) - n + 1)
    return log_subsets + np.log1p(-np.arange(n) / size).sum() < np.log(_MOST_CHANCE_OF_IDS)


def _of_amounts(values: np.ndarray, kind: str) -> list[_Part]:
    if not values.size:
        return []
    parts = [_Part(partial(_filled, _fillers(values)), NUMBER), *_of_gaps(values)]
    present = values[~np.isnan(values)]
    for period in CALENDAR if kind == "date" and len(present) else ():
        # A cycle is of use only if it varies, and has come round at least once.
        if np.ptp(present) >= period and np.ptp(present % period) > 0:
            parts.append(_Part(partial(_phases, period), INDICATORS, _PRIOR_OF_CYCLE))
    return parts


def _of_blocks(values: np.ndarray, field: Field, prior: float) -> list[_Part]:
    """A text has a block for each view, and a vector is one."""
    parts, start, prior = [], 0, min(prior, _MOST_PRIOR_OF_BLOCKS)
    for width, share in field.get("views", [[field["width"], 1]]):
        columns, start = slice(start, start + width), start + width
        filled = partial(_block, _fillers(values[:, columns]), columns)
        parts.append(_Part(filled, BLOCK, prior * share))
    return parts + _of_gaps(values)


def _of_category(values: np.ndarray, is_id: bool) -> list[_Part]:
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if 0 < len(levels) <= 2 and not (is_id and counts.max() == 1):
        share = counts[-1] / counts.sum()
        return [_Part(partial(_either, levels, share), NUMBER), *_of_gaps(values)]
    # Of many categories, one that is seen once will hardly be seen again.
    least = 2 if is_id or len(levels) > FEW_VALUES else 1
    common = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    levels = levels[common[counts[common] >= least]]
    if len(levels) and np.isnan(values).any():
        levels = np.append(levels, -1)
    return [_Part(partial(_indicators, levels), INDICATORS)] if len(levels) else []


def _of_gaps(values: np.ndarray) -> list[_Part]:
    return [_Part(_is_gap, INDICATORS, _PRIOR_OF_GAPS)] if _is_gap(values).any() else []


def _is_flag_or_constant(values: np.ndarray) -> bool:
    return bool(np.isin(values, (0, 1)).all() or (values == values[0]).all())


def _fillers(values: np.ndarray) -> np.ndarray:
    """Return what stands for a gap in each column: the median, or the mean of a flag."""
    is_gap = np.isnan(values)
    is_flag = (is_gap | (values == 0) | (values == 1)).all(0)
    means = np.nansum(values, axis=0) / np.maximum((~is_gap).sum(0), 1)
    present = np.where(is_gap.all(0), 0, values)
    return np.where(is_flag, means, (np.nanmedian if is_gap.any() else np.median)(present, axis=0))


def _filled(fillers: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.where(is_gap, fillers, values) if (is_gap := np.isnan(values)).any() else values


def _block(fillers: np.ndarray, columns: slice, values: np.ndarray) -> np.ndarray:
    return _filled(fillers, values[:, columns])


def _is_gap(values: np.ndarray) -> np.ndarray:
    return np.isnan(values).all(1, keepdims=True)


def _either(levels: np.ndarray, share: float, values: np.ndarray) -> np.ndarray:
    """A gap, or a third category, lies between the two."""
    is_known = np.isin(values, levels) & (len(levels) == 2)
    return np.where(is_known, values == levels[-1], share)


def _indicators(levels: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.nan_to_num(values, nan=-1) == levels


def _phases(period: float, values: np.ndarray) -> np.ndarray:
    angles = 2 * np.pi * (values % period) / period
    return np.nan_to_num(np.hstack([np.sin(angles), np.cos(angles)])) * 0.8
