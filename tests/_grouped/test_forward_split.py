"""The splitters on tables in time."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import TimeSeriesSplit

from sklearn_icl import FewShotSplit, ForwardSplit

DAYS = pd.date_range("2024-01-01", periods=20)
MONTH_ENDS = pd.date_range("2022-07-31", periods=20, freq="ME")
RANKS = pd.Categorical(list("tsrqponmlkjihgfedcba"), list("tsrqponmlkjihgfedcba"), ordered=True)


@pytest.mark.parametrize(
    ("column", "horizon", "gap"),
    [
        (np.arange(20), 4, 2),
        (2**62 + np.arange(20), 4, 2),
        (2001 + np.arange(20) / 12, 1 / 3, 1 / 6),
        (RANKS, 4, 2),
        (DAYS, pd.Timedelta("4D"), dt.timedelta(days=2)),
        (DAYS.strftime("%Y-%m-%d"), np.timedelta64(96, "h"), np.timedelta64(2, "D")),
        (pl.Series(DAYS.date.tolist()), dt.timedelta(days=4), dt.timedelta(days=2)),
        (DAYS - DAYS[0], dt.timedelta(days=4), dt.timedelta(days=2)),
        (MONTH_ENDS, np.timedelta64(4, "M"), pd.DateOffset(months=2)),
        (MONTH_ENDS, pd.DateOffset(months=4), dt.timedelta(days=45)),
    ],
)
def test_on_one_regular_series_it_is_scikit_learns_splitter(column, horizon, gap):
    ours = ForwardSplit(3, order="t", horizon=horizon, gap=gap).split({"t": column})
    theirs = TimeSeriesSplit(3, test_size=4, gap=2).split(np.arange(20))
    assert [[*map(list, each)] for each in ours] == [[*map(list, each)] for each in theirs]


def test_it_goes_by_values_and_not_by_rows():
    t = np.random.default_rng(0).integers(30, size=200)
    splits = ForwardSplit(2, order=1, horizon=5).split(np.c_[np.arange(200) % 7, t])
    for origin, (train, test) in zip([19, 24], splits, strict=True):
        assert list(train) == list(np.flatnonzero(t <= origin))
        assert list(test) == list(np.flatnonzero((t > origin) & (t <= origin + 5)))


@pytest.mark.parametrize(
    ("column", "settings", "message"),
    [
        (DAYS, {"horizon": 4}, "must be a duration"),
        (range(20), {"horizon": dt.timedelta(4)}, "must be a number"),
        (range(20), {"horizon": 0}, "positive"),
        (range(20), {"horizon": 2, "gap": -1}, "not negative"),
        (range(20), {"horizon": 10}, "no rows to train on"),
        ([0, 1, 2, 9], {"horizon": 2}, "no rows to test"),
        (DAYS, {"horizon": dt.timedelta(2), "gap": np.timedelta64(1, "M")}, "horizon in months"),
    ],
)
def test_an_impossible_split_names_its_cause(column, settings, message):
    with pytest.raises(ValueError, match=message):
        next(ForwardSplit(2, order="t", **settings).split({"t": column}))


def test_few_shot_split_keeps_tied_rows_together():
    table = pd.DataFrame({"id": np.arange(32) // 8, "t": np.tile([3, 1, 2, 1, 2, 3, 2, 0], 4)})
    for _, test in FewShotSplit(2, group="id", order="t", n_context=5).split(table):
        assert sorted(table.t[test]) == [2] * 6 + [3] * 4
