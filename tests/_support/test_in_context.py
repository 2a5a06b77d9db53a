"""InContextClassifier with a trained model, which adds its metric or reads a prompt."""

import copy
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from pools import N_TELLING, ROTATION, P, bayes_proba, pool, trained
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_icl import ICLMLPClassifier, InContextClassifier, load, make_prompts, save
from sklearn_icl._legacy.frozen import StandardMLP, StandardTransformer
from sklearn_icl.tasks import EpisodeTasks

X, Y = pool(4, 20, seed=1)
SUPPORT, LABELS = X[::7], Y[::7]
SQUARE = np.random.default_rng(0).random((30, 2))  # like the features of the usual prompts


def divergence(classifier, support, labels):
    """From the Bayes probabilities, on the other rows."""
    queries = np.delete(X, np.s_[::7], axis=0)
    bayes = bayes_proba(support, labels, queries)
    return (bayes * (np.log(bayes) - classifier.predict_log_proba(queries))).sum(1).mean()


@cache
def model_of(n_features):
    rng, labels = np.random.default_rng(0), np.arange(12).repeat(10)
    rows = rng.normal(size=(120, n_features)) + 2 * rng.normal(size=(12, n_features))[labels]
    model = ICLMLPClassifier(width=2, max_steps=1, random_state=0)
    return model.fit_tasks(EpisodeTasks(rows, labels, n_classes=3), n_context=8)


class OfAnyWidth(InContextClassifier):
    """The checks use many values of p, and each needs a model of its own."""

    def _checked_model(self):
        return None

    def _fit_support(self, support, model, *declared, **more):
        model = model_of(support.rows.shape[1]) if support.has_columns else None
        super()._fit_support(support, model, *declared, **more)


@parametrize_with_checks([OfAnyWidth(model_of(4))])
def test_scikit_learn_check(estimator, check):
    check(estimator)


def test_the_classifier_of_the_checks_uses_its_metric():
    rows = np.random.default_rng(0).normal(0, 2, (30, 3))
    assert OfAnyWidth().fit(rows, rows[:, 0] > 0)._predictor.metric is not None


def test_a_metric_leads_on_its_own_domain(Classifier):
    alone, joined = (
        InContextClassifier(model, priors="uniform").fit(SUPPORT, LABELS)
        for model in (None, trained(Classifier))
    )
    assert divergence(joined, SUPPORT, LABELS) < 0.3 * divergence(alone, SUPPORT, LABELS)


@pytest.mark.parametrize("change", [lambda x: x + 100, lambda x: x / 30 - 20])
def test_a_metric_is_set_aside_on_rows_far_from_its_own(change):
    alone = InContextClassifier().fit(change(SUPPORT), LABELS).predict_proba(change(X))
    assert_allclose(trained().with_context(change(SUPPORT), LABELS).predict_proba(change(X)), alone)


def test_a_metric_does_no_harm_where_other_directions_tell():
    rng, labels = np.random.default_rng(0), np.arange(400) % 4
    means = np.c_[np.zeros((4, N_TELLING)), rng.normal(0, 3, (4, P - N_TELLING))]
    rows = (means[labels] + rng.normal(0, 2, (400, P))) @ ROTATION
    alone, joined = (
        log_loss(
            labels[40:],
            InContextClassifier(model).fit(rows[:40], labels[:40]).predict_proba(rows[40:]),
        )
        for model in (None, trained())
    )
    assert joined < alone + 0.05


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("has_model", [False, True])
@pytest.mark.parametrize("factor", [0.05, 20])
def test_queries_of_another_length_than_the_examples_draw_a_warning(has_model, factor):
    classifier = InContextClassifier(trained() if has_model else None).fit(SUPPORT, LABELS)
    for queries in (X, 0 * X, 1e-15 * X[:1], *X[:, None]):
        classifier.predict(queries)
    for queries in (X, X[:1]):
        with pytest.warns(UserWarning, match="times as long as the examples"):
            classifier.predict(factor * queries)


def test_a_metric_has_every_feature():
    known = LABELS < 3
    classifier = trained().with_context(
        SUPPORT[known], LABELS[known], X_unlabeled=X[1::2], other=-1
    )
    strangeness = classifier.predict_proba(X)[:, 0]
    assert strangeness[Y == 3].mean() > strangeness[Y < 3].mean()
    chosen = classifier.suggest(X, n=4)
    table = classifier.partial_fit(X[chosen], Y[chosen]).explain(X[chosen], n_rows=1)
    assert table["label"].tolist() == Y[chosen].tolist()
    assert np.ravel(table["rows"]).tolist() == list(range(known.sum(), known.sum() + 4))


def test_a_models_own_scores_are_those_of_its_flat_prompts(Classifier):
    model, every = trained(Classifier), np.arange(len(SUPPORT))
    fitted = model.with_context(SUPPORT, LABELS)._predictor
    logits = fitted.metric.classifier(fitted.support.rows(), fitted.support.examples)
    queries = fitted.mixture.features.geometry.scaled(X[:12])
    whole = model.predict_proba(make_prompts(SUPPORT, LABELS, X[:12], classes=range(4)))
    result, without = (
        model.module_.floor(torch.tensor(logits(queries, gone))).exp() for gone in (None, every)
    )
    assert_allclose(result, whole, atol=1e-6)
    for query, row, result in zip(X, fitted.support.positions, without, strict=False):
        prompt = make_prompts(
            SUPPORT[every != row], LABELS[every != row], [query], classes=range(4)
        )
        assert_allclose(result, model.predict_proba(prompt)[0], atol=1e-6)


def test_a_network_of_prompts_has_priors_and_partial_fit_and_refuses_the_rest(quick, prompts):
    model, rows, labels = quick.fit(*prompts), SQUARE[:5], [0, 1, 2, 2, 2]
    flat = model.predict_proba(make_prompts(rows, labels, SQUARE[5:9], classes=range(3)))
    classifier = model.with_context(rows[:2], labels[:2]).partial_fit(rows[2:], labels[2:])
    expected = flat * [2, 2, 4] / (flat @ [2, 2, 4])[:, None]
    assert_allclose(classifier.predict_proba(SQUARE[5:9]), expected)
    for name, value in {"other": -1, "X_unlabeled": rows, "sample_weight": range(1, 6)}.items():
        with pytest.raises(ValueError, match=f"{name} needs the pretrained model"):
            model.with_context(rows, labels, **{name: value})
    for name in ("explain", "suggest"):
        with pytest.raises(ValueError, match=f"{name} needs the pretrained model"):
            getattr(classifier, name)(rows)


@pytest.mark.parametrize("architecture", ["standard", "vanilla", "paper"])
@pytest.mark.parametrize("symmetric", [False, True])
def test_any_network_reads_a_support_of_its_own_classes(quick, prompts, architecture, symmetric):
    classes = ["a", "b", "c"]
    quick.set_params(architecture=architecture, classes=classes, max_steps=1)
    quick.set_params(exchangeable=symmetric, symmetric_classes=symmetric)
    model, labels = quick.fit(prompts[0], np.array(classes)[prompts[1]]), ["a", "b", "c", "a"]
    flat = make_prompts(SQUARE[:4], labels, SQUARE[4:9], classes=classes, n_context=5)
    proba = model.with_context(SQUARE[:4], labels, priors="uniform").predict_proba(SQUARE[4:9])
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
    proba = model.with_context(SQUARE[:14], labels).predict_proba(SQUARE[20:25])
    renamed = model.with_context(SQUARE[:14], 6 - labels).predict_proba(SQUARE[20:25])
    assert proba.shape == (5, 7)
    assert_allclose(proba, renamed[:, ::-1], atol=1e-9)


def test_many_queries_and_classes_give_what_few_queries_do():
    rows, labels = pool(50, 60, seed=2)
    classifier = trained().with_context(rows[::20], labels[::20])
    few = classifier.predict_proba(rows[-3:])
    assert_allclose(classifier.predict_proba(np.tile(rows, (4, 1)))[-3:], few, atol=1e-4)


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


@pytest.mark.filterwarnings("ignore:X has feature names")
def test_columns_in_another_order_than_in_training_are_refused():
    frame = pd.DataFrame(X).add_prefix("x")
    model = ICLMLPClassifier(width=4, max_steps=1)
    model.fit_tasks(EpisodeTasks(frame, Y, n_classes=2), n_context=4)
    with pytest.raises(ValueError, match="'x9' where the model was trained on 'x0'"):
        copy.deepcopy(model).with_context(frame.iloc[:, ::-1], Y)
    without_names, reordered = model.with_context(X, Y), frame.iloc[:, ::-1]
    for call in (
        lambda: without_names.predict(reordered),
        lambda: without_names.suggest(reordered),
        lambda: without_names.partial_fit(reordered, Y),
        lambda: model.with_context(X, Y, X_unlabeled=reordered),
    ):
        with pytest.raises(ValueError, match="'x9' where the model was trained on 'x0'"):
            call()


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        (X[:3], Y[:3], "all of one class, 0"),
        (X[:, :4], Y, f"4 features, but the model was trained on examples of {P}"),
        (X, Y[1:], "inconsistent numbers"),
        (np.full_like(X, np.nan), Y, "NaN at row 0"),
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
        model.with_context(SQUARE[: len(labels)], labels)


def test_the_model_must_be_a_fitted_classifier_of_prompts():
    with pytest.raises(NotFittedError, match="fitted on prompts first"):
        ICLMLPClassifier().with_context(X, Y)
    with pytest.raises(ValueError, match="model must be None, or a fitted"):
        InContextClassifier(FunctionTransformer()).fit(X, Y)
