"""The order column as times. A time is a pair of floats whose sum is exact: see `values.Amount`."""

from dataclasses import replace
from typing import Any

import numpy as np

from .clocks import on_clock, zone_of
from .columns import ADVICE, Column
from .frames import Table
from .names import literal, matched
from .stamps import as_seconds, stamp_form, ticks_a_second

OrderReading = dict[str, Any]

CALENDAR = (365.2425 * 86_400, 7.0 * 86_400, 86_400.0)  # a year, a week and a day, in seconds
_LEAST_CYCLES = 1.5  # with fewer, a season cannot be told from a trend


def elapsed(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return (later[..., 0] - earlier[..., 0]) + (later[..., 1] - earlier[..., 1])


def fit_order(column: Column) -> OrderReading:
    """Return the column's kind with its clock or form, or the names of its ranks."""
    if column.declared_order is not None and not _ascend(Column.of("", column.declared_order)):
        return {"kind": "category", "ranks": [literal(each) for each in column.declared_order]}
    kind = replace(column, is_declared_category=False).kind()
    if kind == "category":
        raise ValueError(
            f"The order column {column.name!r} must hold numbers, dates, durations or ordered "
            f"categories, not other text. {ADVICE['date']}."
        )
    if kind == "date":
        return {"kind": kind, "clock": column.clock(), "zone": zone_of(column)}
    if kind == "number":
        numbers = column.amounts(kind)[:, 0]
        return {"kind": kind, "stamp": stamp_form(numbers), "ticks": ticks_a_second(numbers)}
    return {"kind": "number" if kind == "empty" else kind}


def is_dated(reading: OrderReading) -> bool:
    """Whether the times are seconds since 1970."""
    return reading["kind"] == "date" or bool(reading.get("stamp"))


def read_order(column: Column, reading: OrderReading) -> np.ndarray:
    """Return (n, 2) times."""
    if reading["kind"] == "category":
        names, codes = column.keys(literal)
        rank_of = {name: rank for rank, name in enumerate(reading["ranks"])} | {"": np.nan}
        names = matched(names, reading["ranks"])
        ranks = np.array([rank_of.get(name, -1) for name in names])[codes]
        if (ranks < 0).any():
            raise column.error(ranks < 0, f"which has no place in the order {reading['ranks']}.")
        times = np.c_[ranks, np.zeros(len(ranks))]
    else:
        times = column.amounts(reading["kind"])
    if reading["kind"] == "date":
        column.clock(reading["clock"])
        times = on_clock(times, reading.get("zone"))
    if (missing := np.isnan(times[:, 0])).any():
        raise column.error(missing, "a missing order value. Fill it in or drop the row.")
    if form := reading.get("stamp"):
        times[:, 0] = as_seconds(times[:, 0], form)
        if (other := np.isnan(times[:, 0])).any():
            problem = f"but in fit all values were dates written as {form}. If they are not dates"
            raise column.error(other, f"{problem}, subtract the first from all of them.")
    return times


def times_of(table: Table, order: str | int) -> tuple[OrderReading, np.ndarray]:
    """Read a table's order column on its own."""
    name = table.name_of(order, "order")
    reading = fit_order(column := Column.of(name, table.columns[name]))
    return reading, read_order(column, reading)


def for_display(times: np.ndarray, reading: OrderReading) -> np.ndarray:
    """Return dates as NumPy's, durations in seconds and categories as their ranks."""
    if is_dated(reading):
        return (times.sum(1) * 1e6).round().astype(np.int64).astype("M8[us]")
    return times.sum(1)


def fit_order_features(times: np.ndarray, reading: OrderReading) -> dict[str, Any]:
    """Return the range of the times, and the calendar's cycles that they show."""
    first = times[np.lexsort(times.T[::-1])[0]]
    distinct = np.unique(elapsed(first, times).clip(0, 1e300))
    finest, span = np.diff(distinct).min(initial=np.inf), float(distinct[-1])
    ticks = 1 if is_dated(reading) else reading.get("ticks")
    periods = [ticks * each for each in CALENDAR] if ticks else []
    shown = [each for each in periods if 2 * finest <= each <= span / _LEAST_CYCLES]
    return {"first": first, "span": span, "periods": shown}


def order_features(times: np.ndarray, fitted: dict[str, Any]) -> np.ndarray:
    """Return the phase of each cycle, and then the value, which stops at the ends of its range."""
    phases = 2 * np.pi * (times.sum(1, keepdims=True) % fitted["periods"]) / fitted["periods"]
    value = elapsed(fitted["first"], times).clip(0, fitted["span"]) / (fitted["span"] or 1)
    return np.c_[np.sin(phases), np.cos(phases), value].astype(np.float32)


def _ascend(categories: Column) -> bool:
    """Ordered categories that are ascending amounts also tell how much time lies between them."""
    if (kind := categories.kind()) in ("category", "empty") or None in categories.meanings.values():
        return False
    times = categories.amounts(kind)
    return bool((elapsed(times[:-1], times[1:]) > 0).all())
