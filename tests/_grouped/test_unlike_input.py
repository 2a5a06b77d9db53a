"""Later rows that are unlike those of the fit give the right result, or a message that says why."""

import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error, mean_pinball_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from tables import few_shot, few_shot_regressor

from sklearn_icl import load, make_crps_scorer, save


def trips(n_groups=60, first=0):
    """The fare is a customer's level, plus 2 for each mile, plus noise of deviation 1."""
    rng, (customer, day) = np.random.default_rng(first), np.divmod(np.arange(10 * n_groups), 10)
    table = pd.DataFrame({"customer": first + customer, "day": day, "seats": 4})
    table = table.assign(miles=rng.uniform(1, 9, len(day)), kind=rng.choice([*"ab"], len(day)))
    return table, rng.normal(50, 5, n_groups)[customer] + 2 * table.miles + rng.normal(
        size=len(day)
    )


TABLE, FARE = trips()
NEW, NEW_FARE = trips(30, first=1000)
SHOWN = NEW.day < 5


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("stored") / "model"
    save(few_shot_regressor(order="day").fit(TABLE, FARE), path)
    return load(path)


WAYS_IN = {
    "predict": lambda model, rows: model.predict(rows),
    "quantiles": lambda model, rows: model.predict_quantiles(rows, [0.5]),
    "explain": lambda model, rows: model.explain(rows[:6]),
    "context": lambda model, rows: model.with_context(rows, NEW_FARE[: len(rows)]),
}


@pytest.mark.parametrize("way", WAYS_IN.values(), ids=WAYS_IN)
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (NEW.assign(miles=1609 * NEW.miles), "'miles' .* far outside the range"),
        (NEW[:1].assign(miles=5000), "'miles' has values such as 5000"),
        (NEW.assign(miles=NEW.miles.mask(NEW.index == 2, 9999)), "such as 9999"),
        (NEW.assign(miles=NEW.miles / 1609), "'miles' .* far nearer to 0"),
        (NEW.assign(miles=np.nan), "'miles' is missing in all"),
        (NEW[:1].assign(kind=None), "'kind' is missing in all"),
        (NEW[:1].assign(seats=5), "'seats' .* constant at 4"),
        (NEW.assign(day=24 * NEW.day), "order column 'day' is far outside"),
        (NEW[:1].assign(day=1.7e9), "order column 'day' is far outside"),
    ],
)
def test_strange_rows_get_a_warning_on_every_way_in(model, way, rows, message):
    with pytest.warns(UserWarning, match=message):
        way(model, rows)


def test_ordinary_rows_get_none(model):
    gappy = TABLE.assign(miles=TABLE.miles.mask(TABLE.customer % 5 == 0))
    with warnings.catch_warnings(action="error"):
        informed = model.with_context(NEW, NEW_FARE)
        assert len([informed.predict(NEW[row : row + 1]) for row in range(0, 300, 7)]) == 43
        informed.predict(NEW.assign(day=NEW.day + 30, miles=NEW.miles + 2))
        informed.predict(NEW.assign(miles=NEW.miles.mask(NEW.index % 3 == 0)))
        informed.with_context(NEW[:1].loc[[0] * 300].assign(day=range(300)), np.full(300, 60))
        few_shot_regressor().fit(gappy, FARE).predict(NEW[:10].assign(miles=np.nan))


def test_queries_before_all_their_known_rows_get_a_warning(model):
    informed = model.with_context(NEW[~SHOWN], NEW_FARE[~SHOWN])
    with pytest.warns(UserWarning, match="150 of these rows come before every known row"):
        assert_allclose(informed.predict(NEW[SHOWN]), model.predict(NEW[SHOWN]))


@pytest.mark.parametrize(("fitted", "later"), [("UTC", None), (None, "UTC"), ("Asia/Tokyo", None)])
@pytest.mark.parametrize("as_text", [False, True])
def test_times_with_and_without_a_zone_are_never_mixed_in_silence(fitted, later, as_text):
    def dated(zone):
        days = pd.Timestamp("2024-01-01", tz=zone) + pd.to_timedelta(TABLE.day, "D")
        return TABLE.assign(day=days.map(pd.Timestamp.isoformat) if as_text else days)

    with pytest.raises(ValueError, match="with and without a time zone"):
        few_shot_regressor(1, order="day").fit(dated(fitted), FARE).predict(dated(later))


@pytest.mark.parametrize("rounded", [float(2**60 + 1), np.float32(2**25), "1.152921504606847e+18"])
def test_an_id_that_has_lost_digits_is_refused(model, rounded):
    record = NEW.iloc[0].to_dict() | {"customer": rounded}
    for rows in ([record], {name: [value] for name, value in record.items()}):
        with pytest.raises(ValueError, match="too large to be an exact id"):
            model.predict(rows)


@pytest.mark.parametrize("order", [None, "day"])
def test_a_straight_effect_goes_on_to_the_end_of_a_long_tail(order):
    miles = np.random.default_rng(1).lognormal(2, 1.2, len(TABLE))
    table, far = TABLE.assign(miles=miles), np.sort(miles)[-3:]
    model = few_shot_regressor(order=order).fit(table, FARE + 2 * (miles - TABLE.miles))
    assert_allclose(model.predict(NEW[:3].assign(miles=far)), 50 + 2 * far, rtol=0.05)


def test_the_scale_does_not_depend_on_a_large_group_or_its_name():
    skewed, scales = np.exp(FARE / 4), []
    large = np.random.default_rng(0).normal(1e6, 1e5, 21_000)
    for name in (-1, 999):
        table = pd.DataFrame({"customer": np.r_[TABLE.customer, [name] * len(large)]})
        scales.append(few_shot_regressor(1).fit(table, np.r_[skewed, large])._scale)
    assert scales[0].is_warped
    assert_allclose(*(each.forward(skewed) for each in scales), atol=1e-9)


@pytest.mark.parametrize(("shared", "own"), [(1e12, 0), (0, 1e4)])
def test_a_large_offset_leaves_the_error_near_the_noise(shared, own):
    def moved(table, fare):
        return fare + shared + own * np.sin(table.customer)

    model = few_shot_regressor().fit(TABLE, moved(TABLE, FARE))
    fares = moved(NEW, NEW_FARE)
    predicted = model.with_context(NEW[SHOWN], fares[SHOWN]).predict(NEW[~SHOWN])
    assert mean_absolute_error(fares[~SHOWN], predicted) < 1.1  # the best possible is 0.87


def test_a_known_target_lifts_only_the_limit_that_it_breaks():
    model = few_shot_regressor().fit(TABLE, (FARE / 5 - 9).round().clip(1, 5))

    def quantiles(stars):
        return model.with_context(NEW[:4], stars).predict_quantiles(NEW[4:5], [1e-6, 0.3, 0.999])[0]

    low, middle, high = quantiles([4.5, 5, 1, 2])
    assert (low, high, middle % 1 > 0) == (1, 5, True)
    low, middle, high = quantiles([6, 7, 1, 1])
    assert (low, high > 5, middle % 1) == (1, True, 0)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_crps_is_found_behind_wrappers(sign):
    inner = make_pipeline(FunctionTransformer(), few_shot_regressor())
    functions = {"func": lambda y: sign * np.log(y), "inverse_func": lambda z: np.exp(sign * z)}
    wrapped = TransformedTargetRegressor(inner, **functions).fit(TABLE, FARE)
    levels = (np.arange(100) + 0.5) / 100
    quantiles = np.exp(sign * wrapped.regressor_[-1].predict_quantiles(NEW, levels[::sign]))
    losses = [
        mean_pinball_loss(NEW_FARE, q, alpha=a) for q, a in zip(quantiles.T, levels, strict=True)
    ]
    for each in (wrapped, FrozenEstimator(wrapped), FrozenEstimator(make_pipeline(wrapped))):
        assert_allclose(make_crps_scorer()(each, NEW, NEW_FARE), -2 * np.mean(losses))


def test_a_wrapper_that_hides_the_quantiles_is_refused():
    table = TABLE.drop(columns="kind")
    both = VotingRegressor([("ours", few_shot_regressor()), ("ridge", Ridge())]).fit(table, FARE)
    with pytest.raises(ValueError, match="does not pass the quantiles on"):
        make_crps_scorer()(both, table, FARE)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize("make", [few_shot, few_shot_regressor])
def test_tensors_and_their_scalars_are_their_values(make, dtype):
    values = torch.tensor(np.c_[TABLE.customer, TABLE.miles, FARE // 20], dtype=dtype)
    (X, y), weights = (values[:, :2].requires_grad_(), values[:, 2]), values[:, 1]
    plain = [each.detach().float().numpy() for each in (X, y, weights)]
    expected = make(group=0).fit(*plain).predict(plain[0])
    columns = {0: list(X[:, 0]), 1: X[:, 1]}
    for table, targets in ((X, y), (columns, list(y)), ([list(row) for row in X], y)):
        model = make(group=0).fit(table, targets, weights)
        assert_array_equal(model.predict(table), expected)
    assert model.without_context(X[0, 0]).explain(X[:1])["n_known"] == 0


@pytest.mark.parametrize("start", [pd.Timedelta(0), pd.Timestamp("2024-01-01")])
def test_a_time_as_the_target_gets_advice_that_works(start):
    times = start + pd.to_timedelta(FARE, "h")
    for y in (times, list(times)):
        with pytest.raises(ValueError, match=r"y holds (duration|date)s.*np.timedelta64"):
            few_shot_regressor().fit(TABLE, y)


def test_an_empty_table_is_called_empty_and_one_member_has_no_spread(model):
    with pytest.raises(ValueError, match="The table is empty"):
        model.predict(NEW[:0])
    assert np.isnan(model.explain(NEW[:2])["spread"]).all()


@pytest.mark.parametrize(
    "bands",
    [
        ["18-30", "31-40", "41-50"],
        ["<18", "18 to 64", "65+"],
        ["$0 - $9,999", "$10,000 - $49,999", "$50,000 or more"],
        ["(0.0, 2.5]", "(2.5, 5.0]"],
        ["1-2 years", "3-5 years"],
    ],
)
def test_bands_are_categories_without_a_warning(bands):
    table = TABLE.assign(kind=np.resize(bands, len(TABLE)))
    with warnings.catch_warnings(action="error"):
        model = few_shot_regressor(1).fit(table, FARE)
    assert model._known.reader.encoders[1]["kind"] == "category"
