"""`with_context` counts the classes once, whatever the network has learned of them."""

import copy
import pickle
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_icl import ICLMLPClassifier, make_prompts

RNG = np.random.default_rng(1)
SUPPORT, QUERIES, LABELS = RNG.random((10, 2)), RNG.random((300, 2)), [0] * 7 + [1] * 3


@cache
def trained(kind):
    """The features say nothing. The chance of class 1 is uniform over the tasks, or fixed."""
    rng = np.random.default_rng(0)
    chances = {"even": 0.5, "uneven": 0.2}.get(kind, rng.random((1500, 1)))
    x, labels = rng.random((1500, 11, 2)), 1 * (rng.random((1500, 11)) < chances)
    if kind == "episodes":
        classes = np.take_along_axis(rng.random((1500, 12)).argsort(1), labels, axis=1)
        x = rng.random((12, 30, 2))[classes, rng.random((1500, 30)).argsort(1)[:, :11]]
    X = make_prompts(x[:, :-1], labels[:, :-1], x[:, -1], classes=[0, 1])
    parts = ["metric"] if kind == "episodes" else []
    model = ICLMLPClassifier(width=8, parts=parts, max_steps=200, random_state=0)
    return pickle.loads(pickle.dumps(model.fit(X, labels[:, -1])))


@pytest.mark.parametrize("kind", ["by task", "even", "uneven", "episodes"])
@pytest.mark.parametrize(("priors", "share"), [("empirical", 8 / 12), ([1, 3], 0.25)], ids=str)
def test_features_that_say_nothing_leave_the_priors(kind, priors, share, request):
    if kind == "episodes" and share == 0.25:
        request.applymarker(pytest.mark.xfail(reason="the mixture gives 0.36 here", strict=True))
    proba = trained(kind).with_context(SUPPORT, LABELS, priors=priors).predict_proba(QUERIES)
    assert proba[:, 0].mean() == pytest.approx(share, abs=0.05)


@pytest.mark.parametrize("priors", ["empirical", "uniform"])
def test_a_network_that_uses_the_counts_answers_as_for_the_prompt(priors):
    model = trained("by task")
    expected = model.predict_proba(make_prompts(SUPPORT, LABELS, QUERIES, classes=[0, 1]))
    classifier = model.with_context(SUPPORT, LABELS, priors=priors)
    assert_allclose(classifier.predict_proba(QUERIES), expected, atol=1e-9)


def test_uniform_priors_replace_uneven_frequencies():
    classifier = trained("uneven").with_context(SUPPORT, LABELS, priors="uniform")
    assert classifier.predict_proba(QUERIES)[:, 0].mean() == pytest.approx(0.5, abs=0.05)


def test_a_short_warm_start_does_not_bring_a_second_count():
    model, rng = copy.deepcopy(trained("by task")), np.random.default_rng(2)
    x, labels = rng.random((8, 11, 2)), rng.integers(2, size=(8, 11))
    X = make_prompts(x[:, :-1], labels[:, :-1], x[:, -1], classes=[0, 1])
    model.set_params(warm_start=True, max_steps=3).fit(X, labels[:, -1])
    proba = model.with_context(SUPPORT, LABELS).predict_proba(QUERIES)
    assert proba[:, 0].mean() == pytest.approx(8 / 12, abs=0.06)
