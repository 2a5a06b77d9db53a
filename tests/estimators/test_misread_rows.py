"""Rows that differ from those of training in ways that must not matter, or must be named."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pools import bayes_proba, pool, trained

from sklearn_icl import FewShotRegressor, ICLMLPClassifier, make_prompts, truncated_kl
from sklearn_icl.nn import EvidenceMLP
from sklearn_icl.nn._predictor import Predictor
from sklearn_icl.tasks import EpisodeTasks

NEW, LABELS = pool(6, 40, seed=5)
SHOWN = np.arange(240) % 40 < 4
TRUTH = bayes_proba(NEW[SHOWN], LABELS[SHOWN], NEW[~SHOWN])


def on_pool(rows, classes, k=4):
    model = ICLMLPClassifier(width=4, max_steps=8, random_state=0)
    return model.fit_tasks(EpisodeTasks(rows, classes, n_classes=k), n_context=12)


@pytest.mark.parametrize("factor", [1e-3, 0.2, 1, 5, 1e3])
def test_a_support_on_another_scale_keeps_the_trained_metric(factor):
    classifier = trained().with_context(factor * NEW[SHOWN], LABELS[SHOWN])
    assert truncated_kl(TRUTH, classifier.predict_proba(factor * NEW[~SHOWN])) < 0.1


@pytest.mark.parametrize("value", [-999, 1e20])
def test_a_wild_row_among_the_old_classes_does_no_harm(value):
    rows, classes = pool()
    rows[7] = value
    prompts = make_prompts(NEW[SHOWN], LABELS[SHOWN], NEW[~SHOWN], classes=range(6))
    assert truncated_kl(TRUTH, on_pool(rows, classes, k=6).predict_proba(prompts)) < 0.1


@pytest.mark.parametrize("n_words", [300, 640])
def test_words_that_only_new_classes_use_tell_them_apart(n_words):
    rng, y = np.random.default_rng(0), np.arange(24).repeat(12)
    counts = rng.poisson(0.04 * (np.arange(n_words) < 100), (len(y), n_words)).astype(float)
    for row, label in zip(counts, y, strict=True):
        np.add.at(row, n_words - 100 + 4 * label + rng.integers(4, size=4), 1)
    model, new = on_pool(counts[y < 20], y[y < 20]), np.flatnonzero(y >= 20)
    shown, asked = new[new % 12 < 3], new[new % 12 >= 3]
    assert model.with_context(counts[shown], y[shown]).score(counts[asked], y[asked]) > 0.9


def test_a_column_of_vectors_is_read_as_its_matrix(quick, prompts):
    (X, y), (rows, classes) = prompts, pool(6)
    expected = quick.fit(X, y).predict_proba(X)
    assert_array_equal(quick.fit(pd.Series(list(X)), y).predict_proba(pd.Series(list(X))), expected)
    drawn = [
        EpisodeTasks(each, classes).sample(3, 4, 0)[0] for each in (rows, pd.Series(list(rows)))
    ]
    assert_array_equal(*drawn)


def test_plain_rows_and_a_far_support_are_named(quick, prompts):
    rows = prompts[0][:12, :2]
    with pytest.raises(ValueError, match="give the examples to with_context"):
        quick.fit(*prompts).predict(rows)
    with pytest.raises(ValueError, match="far outside the range"):
        quick.with_context(100 * rows, np.arange(12) % 3)


def test_a_long_context_is_not_read_more_often_than_a_shorter_one():
    predictor = Predictor(EvidenceMLP(n_features=4, n_classes=3, n_context=8, epsilon=0.1), "cpu")
    assert predictor._queries_at_once(10**6) >= 0.9 * predictor._queries_at_once(10**5) > 1


def regressor():
    return FewShotRegressor(ICLMLPClassifier(width=4, max_steps=2), group="id", random_state=0)


@pytest.mark.parametrize("form", ["{},5", "1.{:03d},25", "{} €", "${}", "{}%", "01/02/2{:03d}"])
def test_amounts_in_a_local_form_are_not_taken_for_categories(form):
    table = {"id": np.arange(60) // 6, "x": [form.format(each) for each in range(60)]}
    with pytest.raises(ValueError, match="without guessing"):
        regressor().fit(table, np.arange(60.0))


@pytest.mark.parametrize("spelling", ["Lima.", "\uff2c\uff49\uff4d\uff41", '"Líma"'])
def test_a_category_keeps_its_effect_in_another_spelling(spelling):
    table = {"id": np.arange(90) // 6, "city": ["Lima", "Oslo", "Rome"] * 30}
    model = regressor().fit(table, np.tile([10.0, 0, 1], 30) + np.sin(np.arange(90)))
    first, second = model.predict({"id": [-1, -1], "city": ["Lima", spelling]})
    assert first == second > 8


@pytest.mark.parametrize(("constant", "change"), [(1.7e9, 1), (1.7e9, 1e8), (1e-9, 1e-9), (0, 5)])
def test_a_constant_target_follows_its_context(constant, change):
    model = regressor().fit({"id": np.arange(60) // 6}, np.full(60, constant))
    informed = model.with_context({"id": [-1] * 10}, np.full(10, constant + change))
    assert 0.5 < (informed.predict({"id": [-1]})[0] - constant) / change < 1.2
