"""Dates that are written as numbers, such as 20240131 or the seconds since 1970."""

import numpy as np

# Each form, with the unit of its last digits.
STAMPS = {
    "YYYYMM": "M",
    "YYYYWW": "W",
    "YYYYMMDD": "D",
    "YYYYMMDDhh": "h",
    "YYYYMMDDhhmm": "m",
    "YYYYMMDDhhmmss": "s",
}
_YEARS = (1900, 2100)
_EPOCH_SECONDS = (3e8, 4.2e9)  # from 1979 to 2103
_DAY = 86_400


def stamp_form(numbers: np.ndarray) -> str | None:
    """Return the form in which all these numbers are dates, if there is one."""
    return next((each for each in STAMPS if not np.isnan(as_seconds(numbers, each)).any()), None)


def ticks_a_second(numbers: np.ndarray) -> float | None:
    """Return the numbers' unit, if all of them could be times since 1970."""
    first, last = _EPOCH_SECONDS
    low, high = numbers.min(), numbers.max()
    return next((x for x in (1.0, 1e3, 1e6, 1e9) if first * x < low and high < last * x), None)


def as_seconds(numbers: np.ndarray, form: str) -> np.ndarray:
    """Return the seconds since 1970, and NaN for a number that is no date of this form."""
    year, rest = np.divmod(numbers, 10.0 ** (len(form) - 4))
    is_date = (_YEARS[0] <= year) & (year <= _YEARS[1]) & (numbers % 1 == 0)
    digits = np.where(is_date, rest, 0).astype(np.int64) * 10 ** (14 - len(form))
    month, day, hour, minute, second = (digits // 100**place % 100 for place in range(4, -1, -1))
    years = (np.where(is_date, year, 1970) - 1970).astype(np.int64)
    january = years.astype("M8[Y]").astype("M8[M]")
    if form == "YYYYWW":  # the first week is that of 4 January, and day 4 was a Monday
        fourth = january.astype("M8[D]").astype(np.int64) + 3
        days, is_date = fourth - (fourth - 4) % 7 + 7 * (month - 1), is_date & (month <= 53)
    else:
        months, day = january + (month - 1), day + (form == "YYYYMM")
        dates = months.astype("M8[D]") + (day - 1)
        days = dates.astype(np.int64)
        is_date &= (month <= 12) & (dates.astype("M8[M]") == months)
    is_date &= (month >= 1) & (hour < 24) & (minute < 60) & (second < 60)
    return np.where(is_date, days * _DAY + 3600 * hour + 60 * minute + second, np.nan)
