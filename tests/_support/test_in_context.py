"""InContextClassifier gives what flat prompts give, as an ordinary classifier of rows."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from pools import P, bayes_proba, pool, trained
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_icl import ICLMLPClassifier, InContextClassifier, load, make_prompts, save
from sklearn_icl._legacy.frozen import StandardMLP, StandardTransformer
from sklearn_icl.tasks import EpisodeTasks

X, Y = pool(4, 20, seed=1)
SUPPORT, LABELS = X[::7], Y[::7]


def test_a_support_gives_what_its_flat_prompts_do(Classifier):
    model = trained(Classifier)
    expected = model.predict_proba(make_prompts(SUPPORT, LABELS, X[:9], classes=range(4)))
    names = np.array(["d", "c", "b", "a"])
    classifier = model.with_context(SUPPORT, names[LABELS])
    assert classifier.classes_.tolist() == ["a", "b", "c", "d"]
    assert_allclose(classifier.predict_proba(X[:9]), expected[:, ::-1], atol=1e-10)


@pytest.mark.parametrize("architecture", ["standard", "vanilla", "paper"])
@pytest.mark.parametrize("symmetric", [False, True])
def test_any_network_reads_a_support_of_its_own_classes(quick, prompts, architecture, symmetric):
    classes = ["b", "c", "a"]
    quick.set_params(architecture=architecture, classes=classes, max_steps=1)
    quick.set_params(exchangeable=symmetric, symmetric_classes=symmetric)
    model, labels = quick.fit(prompts[0], np.array(classes)[prompts[1]]), ["a", "b", "c", "a"]
    flat = make_prompts(X[:4, :2], labels, X[4:9, :2], classes=classes, n_context=5)
    proba = model.with_context(X[:4, :2], labels).predict_proba(X[4:9, :2])
    if architecture != "paper" or "MLP" in repr(model):  # hardmax attention reads padding too
        assert_allclose(proba, model.predict_proba(flat), atol=1e-10)
    assert proba.shape == (5, 3)


@pytest.mark.parametrize("architecture", ["standard", StandardTransformer, StandardMLP])
@pytest.mark.parametrize("exchangeable", [False, True])
def test_a_network_that_treats_classes_alike_takes_any_number(
    quick, prompts, architecture, exchangeable
):
    quick.set_params(architecture=architecture, exchangeable=exchangeable, symmetric_classes=True)
    model, labels = quick.set_params(max_steps=1).fit(*prompts), np.arange(14) % 7
    proba = model.with_context(X[:14, :2], labels).predict_proba(X[20:25, :2])
    renamed = model.with_context(X[:14, :2], 6 - labels).predict_proba(X[20:25, :2])
    assert proba.shape == (5, 7)
    assert_allclose(proba, renamed[:, ::-1], atol=1e-9)


def test_many_queries_and_classes_give_what_few_queries_do():
    rows, labels = pool(50, 60, seed=2)
    classifier = trained().with_context(rows[::20], labels[::20])
    few = classifier.predict_proba(rows[-3:])
    assert_allclose(classifier.predict_proba(rows)[-3:], few, atol=1e-5)


def test_the_shortcuts_for_many_classes_change_nothing(monkeypatch):
    rows, labels = pool(50, 6, seed=2)
    shown = np.arange(300) % 6 <= labels % 4
    expected = trained().with_context(rows[shown], labels[shown]).predict_proba(rows)
    monkeypatch.setattr("sklearn_icl.nn._standard.metric.part._FEW_CLASSES", 50)
    plain = trained().with_context(rows[shown], labels[shown]).predict_proba(rows)
    assert_allclose(plain, expected, atol=1e-10)


def test_a_support_is_encoded_once(monkeypatch):
    classifier, calls = trained().with_context(SUPPORT, LABELS), []
    metric = type(trained().module_.metric)
    summarise = metric.summarise
    monkeypatch.setattr(metric, "summarise", lambda *a: calls.append(1) or summarise(*a))
    for queries in (X, X[:1], np.tile(X, (20, 1))):
        classifier.predict(queries)
    assert len(calls) == 1


FORMS = {
    "frame": pd.DataFrame,
    "list": np.ndarray.tolist,
    "float16": lambda x: x.astype(np.float16),
    "bfloat16": lambda x: torch.tensor(x, dtype=torch.bfloat16),
    "with a gradient": lambda x: torch.tensor(x, requires_grad=True),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_form_of_the_rows_changes_nothing(form):
    support, queries = SUPPORT.round(), X.round()
    expected = trained().with_context(support, LABELS).predict_proba(queries)
    classifier = trained().with_context(form(support), torch.tensor(LABELS))
    assert_array_equal(classifier.predict_proba(form(queries)), expected)


def test_it_is_cross_validated_behind_an_encoder_without_training():
    encoder = FunctionTransformer(lambda numbers: X[numbers])
    pipeline = make_pipeline(encoder, InContextClassifier(trained()))
    assert clone(pipeline)[-1].model is trained()
    folds = list(StratifiedKFold(3).split(X, Y))
    best = [(bayes_proba(X[a], Y[a], X[b]).argmax(1) == Y[b]).mean() for a, b in folds]
    assert cross_val_score(pipeline, np.arange(len(X)), Y, cv=folds).mean() > np.mean(best) - 0.05
    with pytest.raises(ValueError, match="not trained again"):
        pipeline.set_params(incontextclassifier__model__width=8)


@pytest.mark.parametrize("refit", [False, True])
def test_it_is_stored_whole_even_after_its_model_has_moved_on(tmp_path, refit):
    model, frame = copy.deepcopy(trained()), pd.DataFrame(X).add_prefix("x")
    classifier = InContextClassifier(model).fit(frame[::7], LABELS.astype(str))
    expected = classifier.predict_proba(frame)
    if refit:
        model.partial_fit(*EpisodeTasks(X, Y, n_classes=4).sample(20, 12, random_state=0))
    save(classifier, tmp_path / "file")
    for each in (classifier, load(tmp_path / "file"), pickle.loads(pickle.dumps(classifier))):
        assert_array_equal(each.predict_proba(frame), expected)
        assert each.classes_.tolist() == list("0123")


def test_columns_in_another_order_than_in_training_are_refused():
    frame = pd.DataFrame(X).add_prefix("x")
    model = ICLMLPClassifier(width=4, max_steps=1)
    model.fit_tasks(EpisodeTasks(frame, Y, n_classes=2), n_context=4)
    with pytest.raises(ValueError, match="'x9' where the model was trained on 'x0'"):
        copy.deepcopy(model).with_context(frame.iloc[:, ::-1], Y)


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        (X[:3], Y[:3], "all of one class, 0"),
        (X[:, :4], Y, f"4 features, but the model was trained on examples of {P}"),
        (X, Y[1:], "inconsistent numbers"),
        (np.full_like(X, np.nan), Y, "NaN at row 0"),
        (np.ones((1100, P)), np.arange(1100), "limit is 1,024"),
    ],
)
def test_a_bad_support_is_refused_and_nothing_is_lost(rows, labels, message):
    classifier = trained().with_context(SUPPORT, LABELS)
    expected = classifier.predict_proba(X)
    with pytest.raises(ValueError, match=message):
        classifier.fit(rows, labels)
    assert_array_equal(classifier.predict_proba(X), expected)


@pytest.mark.parametrize(
    ("parameters", "labels", "message"),
    [
        ({"architecture": "vanilla"}, [0, 1, 2, 3], "4 classes, but this network takes only the 3"),
        ({"symmetric_classes": False}, [0, 1], "symmetric_classes=True"),
        ({"symmetric_classes": False}, list("xyz"), r"must use their labels, \[0, 1, 2\]"),
        ({"architecture": "vanilla"}, [0, 1, 2] * 2, "at most the n_context=5"),
        ({"n_context": 0}, [0, 1, 2], "plain rows"),
    ],
)
def test_a_network_says_what_it_cannot_read(prompts, parameters, labels, message):
    model = ICLMLPClassifier(width=4, max_steps=1, **parameters).fit(*prompts)
    with pytest.raises(ValueError, match=message):
        model.with_context(X[: len(labels), :2], labels)


def test_the_model_must_be_a_fitted_classifier_of_prompts():
    with pytest.raises(NotFittedError, match="fitted on prompts first"):
        ICLMLPClassifier().with_context(X, Y)
    with pytest.raises(ValueError, match="model must be a fitted"):
        InContextClassifier(FunctionTransformer()).fit(X, Y)


class OfAnyWidth(InContextClassifier):
    """The checks use many values of p, so their rows are cut or padded to the model's."""

    _fitted_attributes = ("_support", "classes_", "feature_names_in_")

    def _check_rows(self, X, *, reset):
        rows = super()._check_rows(X, reset=reset)
        return np.pad(rows[:, :4], ((0, 0), (0, max(0, 4 - rows.shape[1]))))

    def _adopt(self, support):
        n_features = getattr(self, "n_features_in_", 4)
        super()._adopt(support)
        self.n_features_in_ = n_features


def small_model():
    features = np.random.default_rng(0).normal(size=(400, 4))
    tasks = EpisodeTasks(features + 2 * features[:40].repeat(10, 0), np.arange(40).repeat(10))
    return ICLMLPClassifier(width=2, max_steps=1, random_state=0).fit_tasks(tasks, n_context=8)


@parametrize_with_checks([OfAnyWidth(small_model())])
def test_scikit_learn_check(estimator, check):
    check(estimator)
