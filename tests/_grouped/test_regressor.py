"""FewShotRegressor against exact predictive distributions, on targets of every shape."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import nbinom, norm
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from tables import customers, few_shot, few_shot_regressor

from sklearn_icl import FewShotSplit, ICLMLPClassifier, load, make_crps_scorer, save
from sklearn_icl.experiments import GroupHistoryDisplay, KnownRowsDisplay

LEVELS = np.arange(1, 20) / 20
N_ROWS, N_OLD, N_NEW = 10, 250, 500
GROUPS, RANK = np.divmod(np.arange((N_OLD + N_NEW) * N_ROWS), N_ROWS)
OLD = GROUPS < N_OLD
KNOWN = ~OLD & (GROUPS % 7 > RANK)  # a new group shows 0 to 6 rows
ASKED = ~OLD & ~KNOWN


def pinball(quantiles, y):
    errors = y[:, None] - quantiles
    return np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean()


def informed(table, y, max_steps=40):
    model = few_shot_regressor(max_steps).fit(table[OLD], y[OLD])
    return model.with_context(table[KNOWN], y[KNOWN])


@pytest.fixture(scope="module")
def mixed():
    """Random intercepts and slopes, with the mean and deviation of the exact predictive."""
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=len(GROUPS)), 0.5
    design = np.c_[np.ones(len(x)), 0.7 * x]
    effects = (design * rng.normal(size=(N_OLD + N_NEW, 2))[GROUPS]).sum(1)
    residuals = rng.normal(effects, noise)
    seen = (design * KNOWN[:, None]).reshape(-1, N_ROWS, 2)
    doubt = np.linalg.inv(np.eye(2) + seen.swapaxes(1, 2) @ seen / noise**2)
    found = doubt @ seen.swapaxes(1, 2) @ residuals.reshape(-1, N_ROWS, 1) / noise**2
    mean = x + (design * found[GROUPS, :, 0]).sum(1)
    deviation = np.sqrt(noise**2 + np.einsum("ni,nij,nj->n", design, doubt[GROUPS], design))
    return pd.DataFrame({"customer": GROUPS, "x": x}), x + residuals, mean[ASKED], deviation[ASKED]


@pytest.fixture(scope="module")
def model(mixed):
    return informed(*mixed[:2])


def test_it_comes_within_3_percent_of_the_exact_posterior_predictive(mixed, model):
    table, y, mean, deviation = mixed
    quantiles = model.predict_quantiles(table[ASKED], LEVELS)
    exact = norm.ppf(LEVELS, mean[:, None], deviation[:, None])
    assert pinball(quantiles, y[ASKED]) < 1.03 * pinball(exact, y[ASKED])
    assert np.abs(model.predict(table[ASKED]) - mean).mean() < 0.08
    covered = (quantiles[:, 0] < y[ASKED]) & (y[ASKED] < quantiles[:, -1])
    assert 0.87 < covered.mean() < 0.93
    assert 0.87 < covered[GROUPS[ASKED] % 7 == 0].mean() < 0.93


@pytest.mark.parametrize(
    ("transform", "slack"),
    [
        (np.exp, 1.05),
        (lambda y: -np.exp(-y / 2), 1.05),
        (lambda y: np.sinh(y), 1.05),
        (lambda y: y.clip(0), 1.1),
        (lambda y: y.round().clip(-2, 2) + 3, 1.1),
    ],
    ids=["skewed", "skewed left", "heavy tails", "half zeros", "ratings"],
)
@pytest.mark.slow
def test_a_target_needs_no_transformation(mixed, transform, slack):
    table, y, mean, deviation = mixed
    y, exact = transform(y), transform(norm.ppf(LEVELS, mean[:, None], deviation[:, None]))
    model = informed(table, y, 250)
    quantiles = model.predict_quantiles(table[ASKED], LEVELS)
    # In the target's own units, three or four rows in the tail would decide the comparison.
    ours, best = (pinball(np.arcsinh(each), np.arcsinh(y[ASKED])) for each in (quantiles, exact))
    assert ours < slack * best
    assert (np.diff(quantiles) >= 0).all()
    assert quantiles.min() >= 0 or y.min() < 0


def test_counts_get_whole_quantiles_and_the_right_mean():
    rng, table = np.random.default_rng(0), pd.DataFrame({"customer": GROUPS})
    y = rng.poisson(rng.gamma(1, 2, N_OLD + N_NEW)[GROUPS])
    shape, rate = 1 + np.bincount(GROUPS, y * KNOWN), 0.5 + np.bincount(GROUPS, KNOWN)
    exact = nbinom(shape[GROUPS[ASKED], None], (rate / (1 + rate))[GROUPS[ASKED], None])
    model = informed(table, y, 100)
    quantiles = model.predict_quantiles(table[ASKED], LEVELS)
    assert_array_equal(quantiles, quantiles.round().clip(0))
    assert pinball(quantiles, y[ASKED]) < 1.03 * pinball(exact.ppf(LEVELS), y[ASKED])
    assert np.abs(model.predict(table[ASKED]) - exact.mean()[:, 0]).mean() < 0.2
    in_debt = model.with_context({"customer": [-1] * 9}, [-3.5] * 9)
    assert in_debt.predict({"customer": [-1]}) < -2


@pytest.mark.parametrize("level", [-1e4, 25, 1e6])
def test_a_group_far_from_all_others_is_followed_but_one_outlier_is_not(model, level):
    rows, query = {"customer": [-1] * 6, "x": [0] * 6}, {"customer": [-1], "x": [0]}
    noise = np.array([-0.6, -0.3, 0, 0, 0.3, 0.6])
    low, high = model.with_context(rows, level + noise).predict_quantiles(query, [0.05, 0.95])[0]
    assert level - 2 < low < level < high < level + 2
    noise[0] = level
    low, high = model.with_context(rows, noise).predict_quantiles(query, [0.05, 0.95])[0]
    assert -5 < low < 0.3
    assert -0.3 < high < 5


def test_a_group_of_wild_rows_gets_a_wide_interval(model):
    wild = model.with_context({"customer": [-1] * 6, "x": [0] * 6}, [0, 0, 0, 500, 900, 700])
    low, high = wild.predict_quantiles({"customer": [-1], "x": [0]}, [0.05, 0.95])[0]
    assert low < 200 < 500 < high


def test_a_target_of_nearly_all_zeros_keeps_its_scale():
    rng, table = np.random.default_rng(0), {"customer": GROUPS[:360], "day": RANK[:360]}
    y = np.where(rng.random(360) < 0.95, 0, rng.lognormal(3, 1, 360))
    means = few_shot_regressor(order="day").fit(table, y).predict(table)
    assert means.max() < y.max()
    assert means.mean() < 3 * y.mean()


@pytest.mark.parametrize("values", [[9.99, 19.99, 49.99], [0.1, 0.2, 0.3, 0.4], [1, 2, 5, 10]])
def test_the_quantiles_of_a_discrete_target_are_its_very_values(values):
    y = np.random.default_rng(0).choice(values, 240)
    assert set(few_shot_regressor().fit(TABLE, y).predict_quantiles(TABLE, LEVELS).flat) == set(
        values
    )


def test_a_masked_target_is_missing():
    for model, y in [(few_shot_regressor(), Y), (few_shot(), Y > 1)]:
        with pytest.raises(ValueError, match=r"(?i)row 3 "):
            model.fit(TABLE, np.ma.masked_array(y, np.arange(240) == 3))


def test_recent_rows_count_most_in_a_random_walk():
    rng = np.random.default_rng(0)
    table = {"customer": GROUPS[OLD], "day": RANK[OLD]}
    walks = rng.normal(size=(N_OLD, N_ROWS)).cumsum(1).ravel()
    model = few_shot_regressor(60, order="day").fit(table, walks)
    model = model.with_context({"customer": [-1] * 5, "day": range(5)}, [0, 1, 2, 3, 4])
    quantiles = model.predict_quantiles({"customer": [-1], "day": [5]}, [0.16, 0.5, 0.84])
    assert_allclose(quantiles[0], [3, 4, 5], atol=0.4)


TABLE, _ = customers()
Y = np.random.default_rng(0).lognormal(TABLE.customer % 3 + TABLE.price / 2, 0.5)


@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1), (0, 1e-9), (-5, 1e30)])
def test_predictions_follow_the_targets_units(shift, factor):
    y = (1024 * Y).round() / 1024  # so that the shift loses no digit
    expected = few_shot_regressor().fit(TABLE, y).predict_quantiles(TABLE, [0.3, 0.9])
    model = few_shot_regressor().fit(TABLE, shift + factor * y)
    assert_allclose((model.predict_quantiles(TABLE, [0.3, 0.9]) - shift) / factor, expected, 1e-5)


@pytest.mark.parametrize("constant", [0, 0.1, -1e9])
def test_a_constant_target_is_predicted_exactly(constant):
    model = few_shot_regressor().fit(TABLE, np.full(240, constant))
    assert (model.predict(TABLE) == constant).all()
    assert (model.predict_quantiles(TABLE.assign(customer=-1), [0.01, 0.99]) == constant).all()


def test_rows_of_no_weight_teach_nothing():
    trusted = (TABLE.customer < 30).to_numpy()
    model = few_shot_regressor().fit(TABLE, np.where(trusted, Y, 1e6), sample_weight=trusted)
    median = np.median(model.predict_quantiles(TABLE.assign(customer=-1), 0.5))
    assert median == pytest.approx(np.median(Y), rel=0.3)


@pytest.mark.parametrize(
    ("value", "message"),
    [("12", "'12', which is text"), (None, "missing"), (np.nan, "missing"), (-np.inf, "infinite")],
)
def test_a_bad_target_is_named(model, mixed, value, message):
    y = [*Y[:3], value, *Y[4:]]
    with pytest.raises(ValueError, match=f"Row 3 of column 'y' .*{message}"):
        few_shot_regressor().fit(TABLE, y)
    with pytest.raises(ValueError, match=f"Row 3 of column 'y' .*{message}"):
        model.with_context(mixed[0][:240], y)


@pytest.mark.parametrize("level", [0, 1, 95, -0.1, np.nan, "median"])
def test_a_bad_quantile_is_named(model, mixed, level):
    with pytest.raises(ValueError, match=rf"quantiles must be a number in \(0, 1\); got '?{level}"):
        model.predict_quantiles(mixed[0], [0.5, level])


def test_other_architectures_are_refused():
    with pytest.raises(ValueError, match="Only the default networks"):
        few_shot_regressor().set_params(estimator__architecture="paper").fit(TABLE, Y)


def test_a_classifier_points_to_the_regressor():
    with pytest.raises(ValueError, match="FewShotRegressor"):
        few_shot(1).fit(TABLE, Y)
    with pytest.warns(UserWarning, match=r"distinct numbers.*FewShotRegressor"):
        model = few_shot(1).fit(TABLE, Y.round())
    with pytest.raises(ValueError, match=r"never seen.*FewShotRegressor"):
        model.with_context(TABLE[:1], [1000])


@pytest.mark.parametrize("order", [None, "day"])
def test_it_is_stored_explained_and_forgets_like_the_classifier(order, tmp_path):
    model = few_shot_regressor(order=order, n_members=2, Network=ICLMLPClassifier).fit(TABLE, Y)
    save(model, tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict_quantiles(TABLE, 0.9), model.predict_quantiles(TABLE, 0.9))

    query = TABLE[:1].assign(day=pd.Timestamp("2024-12-01"))
    display = GroupHistoryDisplay.from_estimator(model, query)
    entry, forgetful = display.explanation, model.without_context(0)
    ends = [forgetful.predict(query)[0], model.predict(query)[0]]
    assert_allclose([entry["pooled"], entry["informed"]], ends)
    assert_allclose(display.arrivals["prediction"][[0, -1]], ends)
    assert entry["row_labels"] == Y[entry["rows"]].tolist()
    for row, effect in zip(entry["rows"], entry["row_effects"], strict=True):
        rest = np.delete(np.arange(6), row)
        without = forgetful.with_context(TABLE.iloc[rest], Y[rest]).predict(query)[0]
        assert effect == pytest.approx(ends[1] - without, abs=1e-5)


class StandardNormal(DummyRegressor):
    def predict_quantiles(self, X, quantiles):
        return np.tile(norm.ppf(quantiles), (len(X), 1))


def test_the_scorer_gives_the_closed_form_for_a_normal_distribution():
    y, weights = np.array([-2, 0.3, 1]), [1, 0, 3]
    exact = y * (2 * norm.cdf(y) - 1) + 2 * norm.pdf(y) - np.pi**-0.5
    score = make_crps_scorer()(StandardNormal(), np.zeros((3, 1)), y, sample_weight=weights)
    assert -score == pytest.approx(np.average(exact, weights=weights), rel=1e-3)


def test_a_search_scores_the_distribution_also_through_a_pipeline():
    scorer, pipeline = (
        make_crps_scorer(),
        make_pipeline(FunctionTransformer(), few_shot_regressor(40)),
    )
    cv = FewShotSplit(2, group="customer", n_context=3, random_state=0)
    grid = {"fewshotregressor__n_context": [1, "auto"]}
    search = GridSearchCV(pipeline, grid, cv=cv, scoring=scorer, error_score="raise").fit(TABLE, Y)
    assert search.best_params_ == {"fewshotregressor__n_context": "auto"}
    assert scorer(search, TABLE, Y) == scorer(search.best_estimator_[-1], TABLE, Y)


def test_the_curve_falls_with_known_rows_and_a_point_prediction_scores_its_absolute_error():
    models = {
        "few-shot": few_shot_regressor(),
        "zero": DummyRegressor(strategy="constant", constant=0),
    }
    options = {"group": "customer", "n_known": [0, 4], "n_splits": 2}
    display = KnownRowsDisplay.from_estimator(models, TABLE, Y, **options)
    none, four, zero, _ = display.table["crps"]
    cv = FewShotSplit(2, group="customer", n_context=4, random_state=0)
    assert four < 0.85 * none
    assert zero == pytest.approx(Y[np.concatenate([test for _, test in cv.split(TABLE)])].mean())
    assert display.ax_.get_ylabel() == "CRPS"


def test_a_first_step_that_overshoots_is_no_divergence_but_a_wrecked_network_is():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(2000, 20))).assign(customer=np.arange(2000) // 20)
    y = rng.normal(table[0] + rng.normal(size=100).repeat(20))
    model = few_shot_regressor(2).set_params(estimator__width=32, estimator__learning_rate=0.03)
    assert model.fit(table, y).score(table, y) > 0.6
    with pytest.raises(ValueError, match="diverged"):
        model.set_params(estimator__max_steps=12, estimator__learning_rate=100).fit(table, y)
