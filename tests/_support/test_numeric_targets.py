"""InContextRegressor, checked against known distributions and scikit-learn's own process."""

import pickle

import numpy as np
import pandas as pd
import pytest
from made_up_texts import sentences, word_counts
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, DotProduct
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_icl import InContextClassifier, InContextRegressor, load, make_crps_scorer, save
from sklearn_icl._support.regression import processes

LEVELS = np.r_[1e-9, np.linspace(0.01, 0.99, 50), 1 - 1e-9]


def draw(n, seed):
    """Two columns of six tell. Also return the true means."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(n, 6))
    means = rows[:, 0] + np.abs(rows[:, 1])
    return rows, means + rng.normal(0, 0.4, n), means


(X, Y, _), (QUERIES, TRUTH, MEANS) = draw(80, 0), draw(600, 1)


def fitted(y=Y, rows=X, **more):
    return InContextRegressor().fit(rows, y, **more)


def error(regressor):
    return np.abs(regressor.predict(QUERIES) - MEANS).mean()


@parametrize_with_checks([InContextRegressor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_process_equals_scikit_learns_and_its_refits():
    points, weights = X[:30] / 6**0.5, np.linspace(0.3, 1, 30)
    process = processes.GaussianProcess("smooth", points, Y[:30, None], weights)
    ridge, kernel = np.exp(process.log_ridges[0]), 0.5 * DotProduct(2**0.5) + RBF(0.6**-0.5)
    peer = GaussianProcessRegressor(kernel, alpha=ridge / weights[1:], optimizer=None)
    mean, deviation = peer.fit(points[1:], Y[1:30]).predict(points[:1], return_std=True)
    expected = np.r_[mean, np.sqrt(process.noises * (1 + deviation**2 / ridge))]
    assert_allclose(np.array(process.left_out)[:, 0, 0], expected, rtol=1e-3)
    peer.set_params(alpha=ridge / weights).fit(points, Y[:30])
    mean, deviation = peer.predict(QUERIES[:5], return_std=True)
    expected = [mean, np.sqrt(process.noises * (1 + deviation**2 / ridge))]
    assert_allclose(np.array(process.predict(QUERIES[:5]))[..., 0], expected, rtol=1e-3)


def test_landmarks_lose_little(monkeypatch):
    exact = error(fitted(*draw(150, 2)[1::-1]))
    monkeypatch.setattr(processes, "_MOST_LANDMARKS", 60)
    assert error(fitted(*draw(150, 2)[1::-1])) < 1.2 * exact


def test_it_finds_the_columns_that_tell_and_comes_near_the_true_mean():
    regressor = fitted()
    assert error(regressor) < 0.2
    assert sum(regressor.fit_report_.relevance[x] for x in (0, 1)) > 0.85


TARGETS = {
    "plain": lambda y: y,
    "skewed": lambda y: 1e5 * np.exp(y),
    "skewed left": lambda y: -np.exp(y / 2),
    "grades": lambda y: (y + 2).round().clip(1, 5),
    "often zero": lambda y: y.clip(0),
}


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_quantiles_never_cross_and_intervals_cover(target):
    truth, coverage = target(TRUTH), []
    for seed in range(2, 7):
        rows, y, _ = draw(50, seed)
        regressor = fitted(target(y), rows)
        low, high = regressor.predict_quantiles(QUERIES, [0.05, 0.95]).T
        coverage.append(np.mean((low <= truth) & (truth <= high)))
    assert 0.86 < np.mean(coverage) < 0.94
    quantiles = regressor.predict_quantiles(np.r_[QUERIES, 1e6 * QUERIES[:9]], LEVELS)
    assert np.isfinite(quantiles).all()
    assert (np.diff(quantiles) >= 0).all()


def test_grades_and_amounts_keep_to_their_range():
    assert fitted(np.exp(Y)).predict_quantiles(QUERIES, LEVELS).min() >= 0
    quantiles = fitted(TARGETS["grades"](Y)).predict_quantiles(QUERIES, LEVELS)
    assert (quantiles.min(), quantiles.max()) == (1, 5)


@pytest.mark.parametrize("factor", [1e-12, 1e100])
def test_the_targets_unit_changes_nothing(factor):
    assert_allclose(
        fitted(factor * Y).predict(QUERIES) / factor, fitted().predict(QUERIES), atol=1e-4
    )


@pytest.mark.parametrize("outlier", [-1e9, 50, 1e9])
def test_an_outlying_target_does_little_harm_and_is_found(outlier):
    regressor = fitted(np.r_[outlier, Y[1:]])
    assert error(regressor) < 1.5 * error(fitted())
    assert regressor.review()["probability"].argmin() == 0
    assert regressor.fit_report_.beats_guessing


def test_a_real_tail_is_not_set_aside():
    y = np.exp(Y / 4) + 50 * (np.arange(80) < 8)
    assert fitted(y).predict_quantiles(QUERIES, [0.99]).mean() > 10


def test_a_chance_tie_is_no_bound():
    rows = np.r_[1:21, 20][:, None]
    assert fitted(3.0 * rows[:, 0], rows).predict([[30]]) == pytest.approx(90, rel=0.05)


@pytest.mark.parametrize("n", [1, 2, 30])
def test_a_constant_target_is_predicted(n):
    regressor = fitted(np.full(n, 0.1), X[:n])
    assert_allclose(regressor.predict_quantiles(QUERIES[:2], [0.1, 0.9]), 0.1)
    assert_allclose(regressor.review()["probability"], 1)
    assert len(regressor.suggest(QUERIES, 3)) == 3


@pytest.mark.parametrize("noise", [0, 0.01])
def test_copies_neither_help_nor_flatter(noise):
    rows = np.tile(X, (3, 1)) + np.random.default_rng(0).normal(0, noise, (240, 6))
    copied, plain = fitted(np.tile(Y, 3), rows), fitted()
    assert error(copied) == pytest.approx(error(plain), rel=0.1)
    assert copied.fit_report_.crps == pytest.approx(plain.fit_report_.crps, rel=0.1)


@pytest.mark.parametrize("n_shops", [8, 15])
def test_rows_of_one_category_are_not_taken_for_copies(n_shops):
    def table(n, seed):
        rng = np.random.default_rng(seed)
        shops, sizes = rng.integers(n_shops, size=n), rng.random(n)
        return pd.DataFrame({"shop": pd.Categorical(shops), "size": sizes}), shops + 3 * sizes

    (rows, y), (queries, truth) = table(150, 0), table(200, 1)
    assert np.abs(fitted(y, rows).predict(queries) - truth).mean() < 0.1


def test_repeats_of_discrete_rows_are_evidence():
    rng = np.random.default_rng(0)
    rows = rng.integers(2, size=(200, 2))
    regressor = fitted(3 * rows[:, 0] + rng.normal(size=200), rows)
    assert_allclose(regressor.predict_quantiles([[1, 0]], [0.16, 0.84]), [[2, 4]], atol=0.3)


def test_light_examples_count_for_little():
    y, weights = np.where(np.arange(80) < 40, Y, -Y), np.where(np.arange(80) < 40, 100, 1)
    assert error(fitted(y, sample_weight=weights)) < 1.5 * error(fitted(Y[:40], X[:40]))


def test_the_report_foretells_the_error_and_knows_noise():
    regressor = fitted()
    report, medians = regressor.fit_report_, regressor.predict_quantiles(QUERIES, [0.5])[:, 0]
    assert (
        abs(report.absolute_error - np.abs(medians - TRUTH).mean())
        < 2 * report.absolute_error_error
    )
    assert report.beats_guessing
    assert "do not yet beat guessing" in repr(fitted(TRUTH[:80]).fit_report_)


def test_edits_give_what_fit_does():
    regressor = InContextRegressor().partial_fit(X[:1], Y[:1]).partial_fit(X[1:], np.r_[9, Y[2:]])
    regressor.relabel(1, Y[1]).remove([0, 7])
    expected = fitted(np.delete(Y, [0, 7]), np.delete(X, [0, 7], 0)).predict(QUERIES)
    with pytest.raises(ValueError, match="missing target"):
        regressor.relabel(2, np.nan)
    assert_allclose(regressor.predict(QUERIES), expected)


def test_sparse_rows_give_what_dense_ones_do():
    assert_allclose(
        fitted(rows=csr_array(X)).predict(csr_array(QUERIES)), fitted().predict(QUERIES)
    )


def test_texts_in_a_frame_and_in_a_file(tmp_path):
    def table(n, seed):
        texts, topics = sentences(n, seed)
        plans = np.random.default_rng(seed).choice(["free", "paid", None], n)
        return pd.DataFrame({"text": texts, "plan": plans}), 2.0 * (topics == "fruit") + (
            plans == "paid"
        )

    regressor, (queries, truth) = (
        InContextRegressor(encoder=word_counts).fit(*table(45, 0)),
        table(90, 1),
    )
    assert regressor.score(queries, truth) > 0.7
    assert regressor.review()["X"].tolist() == sentences(45, 0)[0]
    save(regressor, tmp_path / "model.safetensors")
    stored = load(tmp_path / "model.safetensors", encoder=word_counts)
    for each in (stored, pickle.loads(pickle.dumps(regressor))):
        assert_allclose(each.predict(queries), regressor.predict(queries))


def test_suggest_goes_where_there_are_no_examples():
    regressor = fitted(Y[X[:, 0] < 0], X[X[:, 0] < 0])
    assert QUERIES[regressor.suggest(QUERIES, 5), 0].mean() > 0.3


def test_the_crps_scorer_takes_it():
    best = 0.4 / np.pi**0.5  # that of the true distribution
    scores = cross_val_score(
        InContextRegressor(), *draw(150, 3)[:2], cv=3, scoring=make_crps_scorer()
    )
    assert -scores.mean() == pytest.approx(1.1 * best, rel=0.15)


def test_the_classifier_sends_a_numeric_target_here():
    with pytest.raises(ValueError, match="InContextRegressor"):
        InContextClassifier().fit(X, Y)
