"""The order column as times. A time is a pair of floats whose sum is exact: see `values.Amount`."""

from dataclasses import replace
from typing import Any

import numpy as np

from .columns import ADVICE, Column
from .names import literal, matched

OrderReading = dict[str, Any]


def elapsed(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return (later[..., 0] - earlier[..., 0]) + (later[..., 1] - earlier[..., 1])


def fit_order(column: Column) -> OrderReading:
    """Return the column's kind and clock, or the names of its ranks."""
    if column.declared_order is not None and not _ascend(Column.of("", column.declared_order)):
        return {"kind": "category", "ranks": [literal(each) for each in column.declared_order]}
    kind = replace(column, is_declared_category=False).kind()
    if kind == "category":
        raise ValueError(
            f"The order column {column.name!r} must hold numbers, dates, durations or ordered "
            f"categories, not other text. {ADVICE['date']}."
        )
    if kind == "date":
        return {"kind": kind, "clock": column.clock()}
    return {"kind": "number" if kind == "empty" else kind}


def read_order(column: Column, reading: OrderReading) -> np.ndarray:
    """Return (n, 2) times."""
    if reading["kind"] == "category":
        names, codes = column.keys(literal)
        rank_of = {name: rank for rank, name in enumerate(reading["ranks"])} | {"": np.nan}
        ranks = np.array([rank_of.get(name, -1) for name in matched(names, reading["ranks"])])[
            codes
        ]
        if (ranks < 0).any():
            raise column.error(ranks < 0, f"which has no place in the order {reading['ranks']}.")
        times = np.c_[ranks, np.zeros(len(ranks))]
    else:
        times = column.amounts(reading["kind"])
    if reading["kind"] == "date":
        column.clock(reading["clock"])
    if (missing := np.isnan(times[:, 0])).any():
        raise column.error(missing, "a missing order value. Fill it in or drop the row.")
    return times


def _ascend(categories: Column) -> bool:
    """Ordered categories that are ascending amounts also tell how much time lies between them."""
    if (kind := categories.kind()) in ("category", "empty") or None in categories.meanings.values():
        return False
    times = categories.amounts(kind)
    return bool((elapsed(times[:-1], times[1:]) > 0).all())
