"""The classifiers as users meet them: inputs, labels, learning and errors."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from sklearn_icl import ICLTransformerClassifier, truncated_kl


def risk(model, tasks, n_context=5):
    X, _ = tasks.sample(1000, n_context, random_state=99)
    return truncated_kl(tasks.bayes_proba(X), model.predict_proba(X))


@pytest.mark.slow
def test_learns_the_bayes_probabilities_for_every_context_length(Classifier, tasks):
    model = Classifier(max_steps=150, random_state=0).fit(*tasks.sample(2000, 5, random_state=0))
    assert risk(model, tasks) < 0.03  # guessing has 0.2
    X, _ = tasks.sample(1000, 5, random_state=1)
    X[:, 10:25] = 0
    assert truncated_kl(tasks.bayes_proba(X), model.predict_proba(X)) < 0.03
    assert model.epsilon_ == pytest.approx(2000**-0.75 / 3)


@pytest.mark.slow
def test_the_paper_architecture_learns(Classifier, tasks):
    model = Classifier(architecture="paper", max_steps=1000, random_state=0)
    X, y = tasks.sample(20_000, 2, random_state=0)
    guessing = truncated_kl(tasks.bayes_proba(X), np.full((len(X), 3), 1 / 3))
    assert risk(model.fit(X, y), tasks, 2) < 0.7 * guessing


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        pd.DataFrame,
        pl.DataFrame,
        np.asfortranarray,
        read_only,
        lambda X: X.astype(np.float32),
        lambda X: X.astype(np.int16),
        lambda X: pd.DataFrame(X).convert_dtypes(),
        lambda X: X.reshape(-1, 6, 5).transpose(0, 2, 1).reshape(-1, 30),
    ],
    ids=["list", "pandas", "polars", "F", "read-only", "float32", "int", "nullable", "Z.ravel"],
)
def test_the_form_of_x_changes_nothing(quick, prompts, convert):
    X, y = prompts
    X.reshape(200, 6, 5)[..., :2] = np.ceil(100 * X.reshape(200, 6, 5)[..., :2])
    expected = clone(quick).fit(X, y).predict_proba(X)
    assert_allclose(quick.fit(convert(X), y).predict_proba(convert(X)), expected, atol=1e-6)


def test_a_reversed_one_row_view(quick, prompts):
    X, y = prompts
    assert_array_equal(quick.fit(X, y).predict_proba(X[:1][::-1]), quick.predict_proba(X[:1]))


@pytest.mark.parametrize("convert", [list, pd.Series, pl.Series, pd.Categorical])
def test_string_labels(quick, prompts, convert):
    X, y = prompts
    names = np.array(["ant", "bee", "cat"])
    expected = names[clone(quick).fit(X, y).predict(X)]
    assert_array_equal(quick.fit(X, convert(names[y].tolist())).predict(X), expected)


def test_classes_name_the_slots(quick, prompts):
    X, y = prompts
    by_slot = clone(quick).fit(X, y).predict_proba(X)
    names = np.array(["ant", "bee", "cat"])
    quick.set_params(classes=list(names)).fit(X, names[y])
    assert quick.classes_.tolist() == ["ant", "bee", "cat"]
    assert_array_equal(quick.predict_proba(X), by_slot)


@pytest.mark.parametrize("names", [None, ["a", "b", "c"]])
def test_a_class_missing_from_y_keeps_its_column(quick, prompts, names):
    X, y = prompts
    labels = np.array(names or [0, 1, 2])
    quick.set_params(classes=names).fit(X[y != 1], labels[y[y != 1]])
    assert_array_equal(quick.classes_, labels)
    assert quick.predict_proba(X).shape == (200, 3)


@pytest.mark.parametrize("architecture", ["standard", "paper"])
def test_width_and_depth_grow_the_network(quick, prompts, architecture):
    def size(**parameters):
        model = clone(quick).set_params(architecture=architecture, max_steps=1, **parameters)
        return sum(each.numel() for each in model.fit(*prompts).module_.parameters())

    assert size(width=9) > size() < size(depth=2)


def test_many_queries_for_one_context_equal_separate_prompts(quick, prompts):
    X, y = prompts
    quick.set_params(exchangeable=False, symmetric_classes=False).fit(X, y)
    X[20:150, :25] = X[0, :25]
    separately = np.vstack([quick.predict_proba(X[i : i + 10]) for i in range(0, 200, 10)])
    assert_allclose(quick.predict_proba(X), separately, atol=1e-12)


@pytest.mark.slow
def test_weights_on_one_class_raise_its_probability(Classifier, tasks):
    X, y = tasks.sample(1000, 3, random_state=0)
    model = Classifier(width=8, depth=1, max_steps=60, learning_rate=0.03, random_state=0)
    model.fit(X, y, sample_weight=np.where(y == 0, 8, 1))
    assert model.predict_proba(X)[:, 0].mean() == pytest.approx(0.8, abs=0.1)


@pytest.mark.slow
def test_partial_fit_accumulates(Classifier, tasks):
    model = Classifier(depth=1, learning_rate=0.01, random_state=0)
    risks = [risk(model.partial_fit(*tasks.sample(600, 5, seed)), tasks) for seed in range(8)]
    assert risks[-1] < min(0.05, risks[0] / 2)
    assert len(model.history_) == 8
    assert model.epsilon_ == pytest.approx(4800**-0.75 / 3)
    with pytest.raises(ValueError, match="Classes cannot change"):
        model.partial_fit(*tasks.sample(10, 5, 0), classes=[0, 1, 2, 3])
    with pytest.raises(ValueError, match="size was changed"):
        model.set_params(width=4).partial_fit(*tasks.sample(10, 5, 0))


def test_partial_fit_continues_a_fit(quick, prompts):
    before = quick.fit(*prompts).predict_proba(prompts[0])
    after = quick.set_params(learning_rate=1e-6).partial_fit(*prompts).predict_proba(prompts[0])
    assert 0 < np.abs(after - before).max() < 0.01


@pytest.mark.slow
def test_fit_tasks_draws_fresh_prompts_at_every_step(Classifier, tasks):
    seeds = []

    class Recorded:
        def sample(self, n_tasks, n_context, random_state):
            seeds.extend([random_state] * (n_tasks == 50))
            return tasks.sample(n_tasks, n_context, random_state)

    model = Classifier(max_steps=100, batch_size=50, validation_fraction=None, random_state=0)
    assert risk(model.fit_tasks(Recorded(), n_context=5), tasks) < 0.03
    assert len(set(seeds)) == 100
    assert model.epsilon_ == pytest.approx(5000**-0.75 / 3)


@pytest.mark.parametrize(
    "parameter",
    [
        {"architecture": "big"},
        {"width": 0},
        {"depth": 1.5},
        {"n_heads": 0},
        {"attention_gradient": "soft"},
        {"epsilon": 1},
        {"n_context": -1},
        {"exchangeable": "yes"},
        {"symmetric_classes": None},
        {"max_steps": 0},
        {"batch_size": True},
        {"learning_rate": -1},
        {"weight_decay": np.nan},
        {"validation_fraction": 1},
        {"device": "abacus"},
        {"skorch_callbacks": "early"},
        {"constraints": {"S": 1}},
    ],
    ids=lambda parameter: next(iter(parameter)),
)
def test_a_bad_parameter_is_named(prompts, parameter):
    with pytest.raises(ValueError, match=next(iter(parameter))):
        ICLTransformerClassifier(**parameter).fit(*prompts)


def test_a_large_call_agrees_with_small_ones(quick, prompts):
    X, y = prompts
    proba = quick.fit(X, y).predict_proba(np.tile(X, (50, 1)))
    np.testing.assert_allclose(proba, np.tile(quick.predict_proba(X), (50, 1)), atol=1e-6)
    np.testing.assert_allclose(proba.sum(1), 1, atol=1e-12)
