"""Balanced prompts, few prompts, short fits and repeated prompts teach nothing false."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.metrics import log_loss

from sklearn_icl import ICLMLPClassifier, ICLTransformerClassifier, make_prompts, truncated_kl
from sklearn_icl.tasks import GaussianMixtureTasks

SPREAD = 1.5


def k_shot(counts, n, seed, is_sorted=False, spread=SPREAD):
    """Return prompts with these counts, their queries' labels, and the Bayes probabilities."""
    rng, labels = np.random.default_rng(seed), np.tile(np.arange(3).repeat(counts), (n, 1))
    labels = np.c_[labels if is_sorted else rng.permuted(labels, axis=1), rng.integers(3, size=n)]
    means = np.take_along_axis(spread * rng.normal(size=(n, 3, 2)), labels[..., None], 1)
    x = means + rng.normal(size=means.shape)
    members = np.eye(3)[labels[:, :-1]]
    precision = members.sum(1) + spread**-2
    errors = x[:, -1:] - members.swapaxes(1, 2) @ x[:, :-1] / precision[..., None]
    variance = 1 + 1 / precision
    bayes = softmax(-(errors**2).sum(2) / variance / 2 - np.log(variance), axis=1)
    return make_prompts(x[:, :-1], labels[:, :-1], x[:, -1], classes=range(3)), labels[:, -1], bayes


def loss(model, X, y):
    return log_loss(y, model.predict_proba(X), labels=model.classes_)


def small(Classifier=ICLMLPClassifier, **parameters):
    settings = {"width": 16, "depth": 1, "parts": [], "max_steps": 100, "random_state": 0}
    return Classifier(**settings | parameters)


@cache
def one_shot_model(exchangeable="auto", is_sorted=False):
    return small(exchangeable=exchangeable).fit(*k_shot(1, 1500, 0, is_sorted)[:2])


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("exchangeable", ["auto", True])
def test_one_more_example_does_not_count_against_its_class(exchangeable, is_sorted):
    model, (X, _, bayes) = one_shot_model(exchangeable, is_sorted), k_shot([2, 1, 1], 600, 1)
    assert model.exchangeable_
    assert model.symmetric_classes_
    assert model.predict_proba(X)[:, 0].mean() == pytest.approx(1 / 3, abs=0.06)
    assert truncated_kl(bayes, model.predict_proba(X)) < 0.1


def test_the_reported_loss_on_balanced_prompts_is_that_of_fresh_ones():
    reported = one_shot_model().fit_report_.networks[-1]["held_out_loss"]
    assert reported == pytest.approx(loss(one_shot_model(), *k_shot(1, 2000, 1)[:2]), abs=0.12)


@pytest.mark.parametrize("route", ["a warm start", "passes", "ordered", "vanilla"])
def test_no_other_route_learns_that_the_rarer_class_is_the_answer(route):
    """The features say nothing, so the counts are all that could be learned."""
    X, y, _ = k_shot(2, 600, 0, spread=1e-6)
    model = small(warm_start=True, max_steps=60, learning_rate=0.02, early_stopping=False)
    if route in ("a warm start", "passes"):
        model.fit(*GaussianMixtureTasks(2, 3).sample(300, 6, random_state=0))
        X = np.where(np.arange(X.shape[1]) % 5 < 2, X / 8 + 0.5, X)  # into the fitted range
    model.set_params(exchangeable=False if route == "ordered" else "auto")
    if route == "vanilla":
        model.set_params(architecture="vanilla", exchangeable=True, learning_rate=0.003)
    for _ in range(5 if route == "passes" else 1):
        model.partial_fit(X, y) if route == "passes" else model.fit(X, y)
    uneven = X.reshape(len(X), 7, 5).copy()
    uneven[:, :6, 2:] = np.eye(3)[[0, 0, 0, 1, 1, 2]]
    assert_allclose(model.predict_proba(uneven.reshape(X.shape)).mean(0), 1 / 3, atol=0.12)


def test_left_out_examples_that_are_unlike_the_queries_do_not_validate():
    X, y = GaussianMixtureTasks(2, 3, separation=3).sample(1000, 8, random_state=0)
    noise = np.random.default_rng(0).permutation(y)  # only the examples can be predicted
    report = small(exchangeable=True, max_steps=40).fit(X, noise).fit_report_
    assert report.networks[-1]["held_out_loss"] > 1.0


@pytest.mark.parametrize("seed", range(3))
def test_45_balanced_prompts_beat_guessing(Classifier, seed):
    model = Classifier(random_state=seed).fit(*k_shot(3, 45, seed)[:2])
    assert loss(model, *k_shot(3, 1000, 9)[:2]) < np.log(3) - 0.1


def noise(n, seed):
    rng = np.random.default_rng(seed)
    labels, x = rng.choice(3, (n, 7), p=[0.8, 0.15, 0.05]), rng.random((n, 7, 3))
    return make_prompts(x[:, :-1], labels[:, :-1], x[:, -1], classes=range(3)), labels[:, -1]


@pytest.mark.parametrize("architecture", ["standard", "vanilla"])
@pytest.mark.parametrize("how", ["few prompts", "one step", "one pass"])
def test_a_fit_ends_no_worse_than_the_class_frequencies(Classifier, architecture, how):
    (X, y), (X_new, y_new) = noise(40 if how == "few prompts" else 300, 0), noise(2000, 1)
    model = Classifier(architecture=architecture, classes=range(3), random_state=0)
    model.set_params(max_steps=1 if how == "one step" else 50)
    model.partial_fit(X, y) if how == "one pass" else model.fit(X, y)
    frequencies = (np.bincount(y, minlength=3) + 1) / (len(y) + 3)
    assert loss(model, X_new, y_new) < -np.log(frequencies[y_new]).mean() + 0.025


def test_prompts_drawn_with_replacement_are_the_distinct_ones_with_weights(tasks):
    X, y = tasks.sample(150, 5, random_state=0)
    drawn = np.r_[np.arange(150), np.random.default_rng(0).integers(150, size=2000)]
    repeated = small(max_steps="auto").fit(X[drawn], y[drawn])
    weighted = small(max_steps="auto").fit(X, y, np.bincount(drawn))
    assert repeated.symmetric_classes_
    assert repeated.n_prompts_seen_ == 150
    assert_allclose(repeated.predict_proba(X), weighted.predict_proba(X), atol=1e-4)


def test_the_report_says_in_sentences_what_was_tested():
    model = ICLTransformerClassifier(width=4, max_steps=100, random_state=0)
    decisions = model.fit(*k_shot(2, 300, 0)[:2]).fit_report_.decisions
    assert {"exchangeable", "symmetric_classes", "bank"} <= {each["subject"] for each in decisions}
    for each in decisions:
        assert each["evidence"][0].isupper()
        assert each["evidence"].endswith(".")
    assert max(map(len, str(model.fit_report_).splitlines())) <= 120


def test_a_small_first_batch_leaves_no_bias(Classifier):
    X, y, _ = k_shot(2, 1000, 0, spread=1e-6)
    first = np.flatnonzero(y == 0)[:5]
    model = small(Classifier, classes=range(3)).partial_fit(X[first], y[first]).partial_fit(X, y)
    assert_allclose(model.predict_proba(X).mean(0), 1 / 3, atol=0.06)


def test_a_few_large_weights_do_not_hide_that_prompts_are_balanced():
    X, y, _ = k_shot(1, 300, 0)
    model = small().fit(X, y, sample_weight=np.r_[[300] * 3, np.ones(297)])
    assert model.predict_proba(k_shot([2, 1, 1], 600, 1)[0])[:, 0].mean() > 0.25


def test_groups_may_hold_the_same_prompts():
    X, y, _ = k_shot(2, 60, 0)
    model = small(max_steps=5).fit(np.r_[X, X], np.r_[y, y], groups=np.arange(120) // 60)
    assert model.n_prompts_seen_ == 60
