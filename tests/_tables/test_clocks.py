"""Times follow the data's own clock and calendar, however they are written."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_icl import FewShotRegressor, ForwardSplit, ICLMLPClassifier
from sklearn_icl._tables.frames import Table
from sklearn_icl._tables.order import fit_order_features, for_display, times_of

ZONES = ["Europe/Berlin", "America/St_Johns", "Australia/Lord_Howe", "Asia/Tokyo"]
FORMS = {
    "pandas": lambda times: times,
    "polars": lambda times: pl.from_pandas(times),
    "objects": lambda times: [each.to_pydatetime() for each in times],
    "text": lambda times: [each.isoformat() for each in times],
}


def read(values):
    return times_of(Table({"t": values}), "t")


def folds(values, horizon):
    return [
        test.tolist()
        for _, test in ForwardSplit(3, order="t", horizon=horizon).split({"t": values})
    ]


@pytest.mark.parametrize("zone", [*ZONES, dt.timezone(dt.timedelta(hours=-3.5))], ids=str)
@pytest.mark.parametrize("form", ["pandas", "objects", "text"])
def test_noon_is_noon_all_year(zone, form):
    noons = pd.Series(pd.date_range("2023-01-01 12:00", periods=80, freq="5D"))
    assert_array_equal(read(FORMS[form](noons.dt.tz_localize(zone)))[1], read(noons)[1])


@pytest.mark.parametrize("zone", ZONES)
def test_times_keep_their_order_when_clocks_change(zone):
    times = pd.Series(pd.date_range("2023-03-01", "2023-11-30", freq="7min", tz=zone))
    seconds = read(FORMS["polars"](times))[1].sum(1)
    assert (np.diff(seconds) > 0).all()
    on_the_wall = read(times.dt.tz_localize(None))[1].sum(1)
    assert np.abs(seconds - on_the_wall).max() <= 1800
    assert np.mean(seconds != on_the_wall) < 1e-3


@pytest.mark.parametrize(
    ("frequency", "pattern"),
    [
        ("MS", "%Y%m"),
        ("W-MON", "%G%V"),
        ("D", "%Y%m%d"),
        ("7h", "%Y%m%d%H"),
        ("9h", "%Y%m%d%H%M%S"),
    ],
)
def test_a_date_written_as_digits_is_that_date(frequency, pattern):
    dates = pd.Series(pd.date_range("2019-11-01", periods=500, freq=frequency))
    reading, times = read(dates.dt.strftime(pattern).astype("int64"))
    assert_array_equal(for_display(times, reading), dates)


@pytest.mark.parametrize("ticks", [1, 10**3, 10**9])
def test_seconds_since_1970_have_a_calendar(ticks):
    reading, times = read((1_700_000_000 + 3600 * np.arange(400)) * ticks)
    assert_allclose(
        fit_order_features(times, reading)["periods"], ticks * 86_400 * np.array([7, 1])
    )


@pytest.mark.parametrize("numbers", [np.arange(1990, 2030), 200_000 + np.arange(99), [20240230]])
def test_other_numbers_stay_numbers(numbers):
    assert_array_equal(read(numbers)[1][:, 0], numbers)


@pytest.mark.parametrize(
    "horizon", [pd.DateOffset(days=7), pd.DateOffset(weeks=1), pd.offsets.Day(7), pd.offsets.Week()]
)
def test_a_week_is_seven_local_days(horizon):
    days = pd.date_range("2023-03-06", periods=28)
    expected = np.arange(7, 28).reshape(3, 7).tolist()
    assert folds(days.tz_localize("Europe/Berlin"), horizon) == expected
    assert folds(days.strftime("%Y%m%d").astype(int), 7) == expected


def test_months_are_local_and_can_be_counted():
    days = pd.date_range("2022-10-01", "2023-02-28")
    expected = [np.flatnonzero(days.month == each).tolist() for each in (12, 1, 2)]
    assert folds(days.tz_localize("Asia/Tokyo"), pd.DateOffset(months=1)) == expected
    assert folds(days.strftime("%Y%m").astype(int), 1) == expected


def regressor():
    network = ICLMLPClassifier(width=4, max_steps=2)
    return FewShotRegressor(network, group="id", order="t", n_members=1, random_state=0)


def test_a_later_value_that_is_no_such_date_is_refused():
    table = {"id": np.arange(60) // 6, "t": 202401 + np.arange(60) % 6}
    with pytest.raises(ValueError, match="dates written as YYYYMM"):
        regressor().fit(table, np.arange(60.0)).predict({"id": [0], "t": [202413]})


@pytest.mark.parametrize(("period", "length"), [(12, 48), (24, 80), (7, 30)])
def test_a_smooth_cycle_of_plain_numbers_is_found(period, length):
    rng, t = np.random.default_rng(0), np.tile(np.arange(length), 20)
    table = pd.DataFrame({"id": np.arange(20).repeat(length), "t": t})
    wave = 6 * np.sin(2 * np.pi * (t / period + rng.random(20).repeat(length)))
    y, past = wave + 0.5 * rng.normal(size=len(t)), t < length - 5
    predicted = regressor().fit(table[past], y[past]).predict(table[~past])
    assert np.abs(predicted - wave[~past]).mean() < 0.6
