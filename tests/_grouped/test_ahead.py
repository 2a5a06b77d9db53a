"""Predicting several steps past the last known row, against exact predictive distributions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ndtri, rel_entr

from sklearn_icl import FewShotClassifier, FewShotRegressor, ICLMLPClassifier, load, save
from sklearn_icl._grouped.forecast.process import Kernel, Process
from sklearn_icl._grouped.forecast.timeline import Timeline, lines_and_spans
from sklearn_icl.experiments import ForecastDisplay

LEVELS, N_KNOWN, N_AHEAD = np.array([0.05, 0.25, 0.5, 0.75, 0.95]), 15, 8
STEPS = np.arange(N_KNOWN + N_AHEAD)
LAGS = np.abs(STEPS[:, None] - STEPS)
COVARIANCES = {
    "walk": 9.0 + np.minimum(STEPS[:, None], STEPS),
    "autoregression": 4 + 0.8**LAGS / 0.36,
    "week": 4 + 4 * (LAGS % 7 == 0) + 1.0 * (LAGS == 0),
}


def panel(n_groups, steps, first=0, dates=False):
    t = np.tile(steps, n_groups)
    t = pd.Timestamp("2024-01-01") + pd.to_timedelta(t, "D") if dates else t
    return pd.DataFrame({"id": first + np.arange(n_groups).repeat(len(steps)), "t": t})


def small(kind=FewShotRegressor, order="t", steps=12):
    network = ICLMLPClassifier(width=8, max_steps=steps)
    return kind(network, group="id", order=order, n_members=1, random_state=0)


def draws(name, n, seed):
    return np.random.default_rng(seed).multivariate_normal(0 * STEPS, COVARIANCES[name], n)


@pytest.fixture(scope="module")
def on_walks():
    return small().fit(panel(100, STEPS), draws("walk", 100, 0).ravel())


def test_the_process_is_the_textbook_one_with_ties_and_uneven_times():
    rng = np.random.default_rng(0)
    t, y = np.array([0.0, 1, 1, 1, 2.5, 7, 7, 8]), rng.normal(size=8)
    kernel = Kernel.of(torch.from_numpy(rng.normal(size=12)))
    k = Kernel(*(each.numpy() for each in kernel))

    def covariance(a, b):
        d = np.abs(a[:, None] - b)
        parts = [(k.quick_step, k.quick_time), (k.slow_step, k.slow_time)]
        total = k.level + sum(step * time / 2 * np.exp(-d / time) for step, time in parts)
        total += k.trend_step * k.trend_time * (k.trend_time + d) * np.exp(-d / k.trend_time)
        return total + k.seasons * np.exp(
            -k.sharpness * np.sin(np.pi * d / 3) ** 2 - d / k.season_time
        )

    latest, asked = np.array([7, 3, -1, 4]), np.array([11.0, 2.5, 0.0, 9.0])
    opens, spans = lines_and_spans(np.c_[t, 0 * t], np.arange(8), latest)
    process = Process(kernel, [3.0], torch.zeros(1), 1.0, 100.0, is_robust=False)
    lines = Timeline.of(np.c_[t, 0 * t], y[:, None], opens)
    posterior = process.posterior(lines, spans, np.c_[asked, 0 * asked])
    for index, n in enumerate(latest + 1):
        towards, query = covariance(t[:n], asked[[index]])[:, 0], asked[[index]]
        weights = np.linalg.solve(covariance(t[:n], t[:n]) + k.noise * np.eye(n), towards)
        variance = covariance(query, query)[0, 0] + k.noise - weights @ towards
        assert_allclose(posterior.mean[index, 0], weights @ y[:n], atol=1e-7)
        assert_allclose(posterior.variance[index], variance, rtol=1e-7)


@pytest.mark.parametrize(
    ("name", "dates"), [("walk", False), ("autoregression", True), ("week", True), ("week", False)]
)
def test_every_step_ahead_is_near_the_exact_predictive(name, dates):
    model = small().fit(panel(100, STEPS, dates=dates), draws(name, 100, 0).ravel())
    y, known, ahead = draws(name, 400, 1), STEPS[:N_KNOWN], STEPS[N_KNOWN:]
    model = model.with_context(panel(400, known + 70, 1000, dates), y[:, known].ravel())
    ours = model.predict_quantiles(panel(400, ahead + 70, 1000, dates), LEVELS)

    C = COVARIANCES[name]
    weights = np.linalg.solve(C[np.ix_(known, known)], C[np.ix_(known, ahead)])
    deviations = np.sqrt(C[ahead, ahead] - np.diag(C[np.ix_(ahead, known)] @ weights))
    exact = (y[:, known] @ weights)[..., None] + deviations[:, None] * ndtri(LEVELS)
    errors = y[:, ahead, None] - np.array([ours.reshape(exact.shape), exact])
    loss, least = np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean((1, 3))
    assert (loss < 1.1 * least).all()
    assert_allclose(((errors[0, ..., 0] > 0) & (errors[0, ..., -1] < 0)).mean(0), 0.9, atol=0.06)


def test_a_chain_of_two_states_is_forgotten_at_its_own_rate():
    rng, y = np.random.default_rng(0), np.zeros((400, len(STEPS)), int)
    for step in STEPS:
        y[:, step] = rng.random(400) < (np.where(y[:, step - 1], 0.8, 0.1) if step else 1 / 3)
    model = small(FewShotClassifier, steps=60).fit(panel(200, STEPS), y[:200].ravel())
    model = model.with_context(panel(200, STEPS[:N_KNOWN], 1000), y[200:, :N_KNOWN].ravel())
    ours = model.predict_proba(panel(200, STEPS[N_KNOWN:], 1000))[:, 1].reshape(200, -1)
    exact = 1 / 3 + (y[200:, [N_KNOWN - 1]] - 1 / 3) * 0.7 ** np.arange(1, N_AHEAD + 1)
    assert (rel_entr(exact, ours) + rel_entr(1 - exact, 1 - ours)).mean(0).max() < 0.01


def test_far_beyond_any_distance_seen_a_prediction_levels_off(on_walks):
    quantiles = on_walks.predict_quantiles(panel(1, [23, 30, 60, 600, 10**9]), [0.05, 0.95])
    widths = np.ptp(quantiles, axis=1)
    assert widths[0] < widths[1] < widths[2]
    assert_allclose(quantiles[3:], quantiles[[2, 2]])


def test_a_long_history_gives_one_prediction_however_it_is_asked_for(on_walks):
    rows, y = panel(1, np.arange(300), -1), np.random.default_rng(0).normal(size=300).cumsum()
    together = on_walks.with_context(rows, y).predict(rows)
    for n in (63, 127, 128, 191, 192, 299):
        alone = on_walks.with_context(rows[:n], y[:n]).predict(rows[n : n + 1])
        assert_allclose(alone, together[n], atol=1e-6)


def test_one_outlier_is_doubted_and_a_new_level_is_followed(on_walks):
    def ahead(last):
        y = np.r_[np.resize([0.0, 1.0], 12), last]
        model = on_walks.with_context(panel(1, np.arange(len(y)), -1), y)
        return model.predict(panel(1, [len(y)], -1))[0]

    assert ahead([40]) < 10
    assert ahead([40, 41, 40, 41]) > 35


def test_the_calendar_and_the_value_of_the_order_inform_a_new_group():
    rng, table = np.random.default_rng(0), panel(40, np.arange(28), dates=True)
    y = 10 * (table.t.dt.day_of_week >= 5) + table.t.dt.day + rng.normal(size=len(table))
    days = pd.to_datetime(["2024-01-03", "2024-01-06", "2024-01-24", "2034-01-25"])
    means = small(steps=40).fit(table, y).predict({"id": [-1] * 4, "t": days})
    assert_allclose(means, [3, 16, 24, 28], atol=2)


@pytest.mark.parametrize(("order", "least_noise"), [(None, 0.02), ("t", 0.2)])
def test_level_and_noise_come_from_a_groups_own_rows(order, least_noise):
    """With an order, the errors of the pooled trend put a floor under a group's noise."""
    rng, columns = np.random.default_rng(0), ["id", "t"] if order else ["id"]
    old = panel(60, np.arange(12))[columns]
    model = small(order=order).fit(old, rng.normal(0, 2, 60).repeat(12) + rng.normal(size=720))
    new, asked = panel(20, np.arange(30), 1000)[columns], panel(20, [30], 1000)[columns]
    for level, noise in [(0, 20), (3, least_noise), (500, 1), (-500, 30)]:
        informed = model.with_context(new, rng.normal(level, noise, len(new)))
        low, middle, high = informed.predict_quantiles(asked, [0.05, 0.5, 0.95]).T
        assert 0.75 < np.median(high - low) / (3.29 * noise) < 1.4
        assert np.median(np.abs(middle - level)) < 0.5 * noise


def test_a_series_far_below_all_others_stays_positive():
    rng, old = np.random.default_rng(0), panel(60, np.arange(10))[["id"]]
    y = rng.lognormal(3, 0.5, 60).repeat(10) * rng.normal(1, 0.1, 600)
    model = small(order=None).fit(old, y).with_context({"id": [-1] * 10}, rng.normal(0.2, 0.02, 10))
    assert_allclose(
        model.predict_quantiles({"id": [-1]}, [0.05, 0.95]), [[0.167, 0.233]], atol=0.02
    )


def test_the_forecast_is_stored(on_walks, tmp_path):
    save(on_walks, tmp_path / "model")
    asked = panel(3, [5, 25, 30])
    assert_array_equal(load(tmp_path / "model").predict(asked), on_walks.predict(asked))


def test_a_model_that_never_learned_long_gaps_warns_of_them():
    folder = Path(__file__).parents[1] / "stored" / "format_2"
    stored = load(folder / "few_shot_regressor.safetensors")
    row = ["0", "1000", "0.5", "web", "item 1", "2024-03-01"]
    with pytest.warns(UserWarning, match="longer gap"):
        stored.predict([row])


def test_the_display_draws_the_known_rows_and_the_models_bands(on_walks):
    asked = panel(1, [26, 23, 24, 25])
    display = ForecastDisplay.from_estimator(on_walks, asked, coverages=[0.8], n_known=5)
    assert_allclose(
        display.ax_.lines[0].get_xydata().T, [STEPS[-5:], draws("walk", 100, 0)[0, -5:]]
    )
    expected = on_walks.predict_quantiles(asked.sort_values("t"), [0.1, 0.9])
    assert_allclose(np.c_[display.table["low 80%"], display.table["high 80%"]], expected)
    with pytest.raises(ValueError, match="one group"):
        ForecastDisplay.from_estimator(on_walks, panel(2, [30]))


def test_the_display_draws_a_classifiers_probability_over_dates():
    table, y = panel(20, STEPS, dates=True), np.where(draws("walk", 20, 0).ravel() > 0, "up", "$x$")
    model, asked = small(FewShotClassifier, steps=1).fit(table, y), panel(1, [23, 24], dates=True)
    display = ForecastDisplay.from_estimator(model, asked, label="$x$")
    assert_array_equal(display.table["time"], asked.t)
    assert_array_equal(display.known["target"], y[: len(STEPS)] == "$x$")
    assert_allclose(display.table["prediction"], model.predict_proba(asked)[:, 0])
    assert display.ax_.get_ylabel() == r"probability of \$x\$"


@pytest.mark.parametrize("times", [np.zeros(6), np.arange(6) * 1e200, [0, 0, 0, 1e-9, 1, 1e9]])
@pytest.mark.parametrize("slope", [0, 2])
def test_targets_without_noise_are_foreseen_at_any_times(times, slope):
    table = panel(10, np.array(times))
    y = 5.0 + slope * table.id
    asked = panel(10, [2 * times[-1] + 1])
    assert_allclose(small(steps=2).fit(table, y).predict(asked), y[::6], atol=0.2)
