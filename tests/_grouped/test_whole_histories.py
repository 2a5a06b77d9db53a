"""Evidence grows with a group's rows and decays with time, and weights steer the fit."""

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from tables import customers, few_shot


def after(model, labels, times=None, now=None):
    """P(True) for a new group that had these labels."""
    table, query = {"customer": [-1] * len(labels)}, {"customer": [-1]}
    if times is not None:
        table["day"], query["day"] = times, [now]
    return model.with_context(table, labels).predict_proba(query)[0, 1]


@pytest.fixture(scope="module")
def coins():
    """Each group is a coin with a uniform bias, so Laplace's rule of succession is exact."""
    rng, groups = np.random.default_rng(0), np.arange(400).repeat(20)
    return {"customer": groups}, rng.random(8000) < rng.random(400)[groups]


def test_confidence_follows_laplaces_rule_far_beyond_the_lengths_trained_on(coins):
    model = few_shot(60).fit(*coins)
    for n, n_true in [(1, 1), (4, 1), (12, 12), (200, 200), (200, 50), (5000, 4000)]:
        exact = (n_true + 1) / (n + 2)
        assert after(model, np.arange(n) < n_true) == pytest.approx(exact, abs=0.05)


def test_a_stated_n_context_caps_the_confidence(coins):
    model = few_shot(60, n_context=3).fit(*coins)
    assert after(model, [True] * 300) == pytest.approx(4 / 5, abs=0.05)


@pytest.fixture(scope="module")
def moods():
    """A mood is drawn anew about every ten days, and rows come at very uneven gaps."""
    rng = np.random.default_rng(0)
    gaps = np.exp(rng.uniform(-1, 5, (300, 20)))
    spells = (rng.exponential(10, gaps.shape) < gaps).cumsum(1)
    y = np.take_along_axis(rng.random((300, 21)) < 0.5, spells, 1)
    table = {"customer": np.arange(300).repeat(20), "day": gaps.cumsum(1).ravel()}
    return few_shot(150, order="day").fit(table, y.ravel())


@pytest.mark.parametrize("wait", [1, 10, 100, 15_000])
@pytest.mark.slow
def test_evidence_decays_with_elapsed_time_as_the_process_does(moods, wait):
    assert after(moods, [True], [0], wait) == pytest.approx((1 + np.exp(-wait / 10)) / 2, abs=0.08)


def test_the_end_of_a_long_history_outweighs_its_start(moods):
    days = np.arange(100)
    assert after(moods, days >= 92, days, 100) > 0.8
    assert after(moods, days < 92, days, 100) < 0.2


@pytest.mark.slow
def test_a_few_groups_are_not_memorised_through_columns_that_name_them():
    groups, losses = np.arange(440).repeat(15), []
    for rng in map(np.random.default_rng, range(3)):
        X = np.c_[groups, rng.normal(size=len(groups)), rng.normal(size=(440, 12))[groups]]
        y, old = rng.random(len(X)) < expit(X[:, 1] + rng.normal(0, 2, 440)[groups]), groups < 40
        ours = few_shot(60, group=0, n_members=2).fit(X[old], y[old]).predict_proba(X[~old])
        pooled = LogisticRegression().fit(X[old, 1:], y[old]).predict_proba(X[~old, 1:])
        losses.append([log_loss(y[~old], each) for each in (ours, pooled)])
    ours, pooled = np.mean(losses, axis=0)
    assert ours < pooled - 0.05


@pytest.mark.parametrize("architecture", ["standard", "vanilla"])
@pytest.mark.slow
def test_class_weights_give_the_probabilities_of_a_reweighted_world(architecture):
    table = {"customer": np.arange(2000) // 4}
    y = np.random.default_rng(0).random(2000) < 0.2
    model = few_shot(60).set_params(estimator__architecture=architecture, estimator__n_heads=1)
    model.set_params(n_context=2, estimator__learning_rate=0.02)
    for class_weight, expected in [(None, 0.2), ("balanced", 0.5), ({True: 12}, 0.75)]:
        model.set_params(class_weight=class_weight).fit(table, y)
        assert model.predict_proba({"customer": [-1]})[0, 1] == pytest.approx(expected, abs=0.07)


def test_rows_of_no_weight_teach_nothing_but_stay_as_context():
    rng, groups = np.random.default_rng(0), np.arange(600) // 6
    x, trusted = rng.normal(size=600), groups < 40
    y = (x > 0) == trusted
    model = few_shot(30).fit({"customer": groups, "x": x}, y, sample_weight=trusted)
    assert model.predict_proba({"customer": [-1], "x": [1.5]})[0, 1] > 0.9
    assert model.explain({"customer": [99], "x": [0.0]})["n_known"].tolist() == [6]


def test_only_the_ratios_of_weights_matter_and_they_follow_their_rows():
    table, y = customers()
    weights, rows = 1 + np.arange(240) % 3, np.random.default_rng(0).permutation(240)
    expected = few_shot().fit(table, y, weights).predict_proba(table)
    moved = few_shot().fit(table.iloc[rows], y[rows], 1e30 * weights[rows])
    assert_allclose(moved.predict_proba(table), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("parameters", "weights", "message"),
    [
        ({}, [1.0] * 239 + [-1], "Row 239 of sample_weight is -1"),
        ({}, [1.0] * 239, r"must have shape \(240,\)"),
        ({}, [1.0] * 6 + [0] * 234, "Only one group"),
        ({"class_weight": {"steal": 2}}, None, "class_weight names 'steal'"),
        ({"class_weight": {"buy": -2}}, None, r"class_weight\['buy'\] must be"),
        ({"class_weight": {"buy": 0, "skip": 0}}, None, "every row is zero"),
        ({"class_weight": "equal"}, None, "a dict, 'balanced' or None"),
    ],
)
def test_bad_weights_are_refused_and_the_model_stays(parameters, weights, message):
    table, y = customers()
    model = few_shot(1).fit(table, y)
    expected = model.predict_proba(table)
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(table, y, weights)
    assert_array_equal(model.predict_proba(table), expected)


def test_members_fitted_in_parallel_equal_serial_ones_under_one_bar(capsys):
    table, y = customers()
    serial = few_shot(n_members=3).fit(table, y)
    with joblib.parallel_config(backend="threading"):
        parallel = few_shot(n_members=3, n_jobs=2, verbose=True).fit(table, y)
    assert_array_equal(parallel.predict_proba(table), serial.predict_proba(table))
    shown = capsys.readouterr().err
    assert "3/3" in shown
    assert shown.count("\n") == 1
