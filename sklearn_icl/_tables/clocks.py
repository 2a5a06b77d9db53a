"""Put times on the data's own clock, so that a day begins at its midnight all year round."""

import datetime as dt
import re
from functools import cache
from typing import TypeAlias
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from .._core.arrays import spread_rows
from .columns import Column

Zone: TypeAlias = str | float | None  # a name, or a fixed offset in seconds; None leaves times be

_QUARTER, _QUARTERS_AN_HOUR = 900, 4  # clocks change on a quarter of an hour
_KNOWN_TIMES = (-5e9, 2e11)  # that Python's dates can hold
_TIMES_COMPARED = 400
_zones = cache(available_timezones)


def zone_of(column: Column) -> Zone:
    """Return the zone that a column of dates names, or else one that has its offsets."""
    if column.is_typed:
        return _named(column.zone or "UTC")
    names = {str(getattr(each, "tzinfo", None)) for each in column.levels[0]} - {"None"}
    if len(names) == 1 and isinstance(zone := _named(names.pop()), str):
        return zone
    pairs = sorted(
        (x.main, x.offset) for x in column.meanings.values() if x and x.offset is not None
    )
    offsets = [offset.total_seconds() for _, offset in pairs]
    if len(set(offsets)) < 2:
        return offsets[0] if any(offsets) else None
    changes = np.flatnonzero(np.diff(offsets))[:_TIMES_COMPARED]
    some = [pairs[at] for at in {*changes, *(changes + 1), *spread_rows(len(pairs), 20)}]
    for name in sorted(_zones()):
        if all(_offset(time, name) == offset.total_seconds() for time, offset in some):
            return name
    return None


def on_clock(times: np.ndarray, zone: Zone) -> np.ndarray:
    """Move (n, 2) times from UTC to a zone. A repeated hour runs at half speed, to keep order."""
    if not isinstance(zone, str):
        return times + np.array([zone, 0]) if zone else times
    quarters, codes = np.unique(np.nan_to_num(times[:, 0]) // _QUARTER, return_inverse=True)
    around = quarters[:, None] + np.arange(-_QUARTERS_AN_HOUR, _QUARTERS_AN_HOUR + 1)
    distinct, places = np.unique(around, return_inverse=True)
    offsets = np.array([_offset(each * _QUARTER, zone) for each in distinct])
    offsets = offsets[places.reshape(around.shape)][codes]
    # Where the clock is set back, the offset is its mean over the two hours around each time.
    into = (times[:, 0] % _QUARTER + times[:, 1]) / _QUARTER
    fall = offsets[:, -1] - offsets[:, 0]
    mean = offsets[:, :-1].mean(1) + fall * into / (2 * _QUARTERS_AN_HOUR)
    shifts = np.where(fall < 0, mean, offsets[:, _QUARTERS_AN_HOUR])
    carried, rest = np.divmod(times[:, 1] + shifts % 1, 1)
    return np.c_[times[:, 0] + shifts // 1 + np.nan_to_num(carried), rest]


def _offset(time: float, name: str) -> float:
    first, last = _KNOWN_TIMES
    since = dt.timedelta(seconds=min(max(time, first), last))
    moment = dt.datetime(1970, 1, 1, tzinfo=dt.UTC) + since
    return (moment.astimezone(ZoneInfo(name)).utcoffset() or dt.timedelta()).total_seconds()


def _named(text: str) -> Zone:
    """Each library writes a zone in its own way, around its name or its offset."""
    name = re.sub(r".*(zoneinfo|dateutil)/|'\)$", "", text)
    if name != "UTC" and name in _zones():
        return name
    if found := re.search(r"([+-])(\d\d):?(\d\d)$", text):
        return float(f"{found[1]}1") * (3600 * int(found[2]) + 60 * int(found[3]))
    return 60.0 * int(found[1]) if (found := re.search(r"Offset\((-?\d+)", text)) else None
