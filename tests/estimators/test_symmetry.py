"""What "auto" concludes about the order of examples and the names of classes."""

import numpy as np
import pytest
from sklearn.metrics import log_loss

from sklearn_icl import ICLMLPClassifier, make_prompts

T, N, K = 2000, 6, 3


def mixture(kind, seed=0):
    """Gaussian mixtures, spoiled in one way each."""
    rng = np.random.default_rng(seed)
    y = rng.integers(K, size=(T, N + 1))
    if kind == "balanced":
        y[:, :N] = np.arange(N) % K
    if kind in ("balanced and shuffled", "balanced, with drift"):
        y[:, :N] = rng.random((T, N)).argsort(1) % K
    if kind == "unequal classes":
        y = rng.choice(K, size=y.shape, p=[0.4, 0.3, 0.3])
    means = np.repeat(1.5 * rng.normal(size=(T, 1, K, 2)), N + 1, axis=1)
    if kind.endswith("drift"):
        means += rng.normal(size=means.shape).cumsum(1)[:, ::-1] / 2
    if kind == "a class has its place":
        means[:, :, 0, 0] += 0.5
    x = means[np.arange(T)[:, None], np.arange(N + 1), y] + rng.normal(size=(T, N + 1, 2))
    if kind == "another rule":
        y[:, -1] = (y[:, -1] + 1) % K
    if kind == "labels by position":
        y[:, 1::2] = (y[:, 1::2] + 1) % K
    lengths = rng.integers(N + 1, size=T) if kind == "padded" else np.full(T, N)
    contexts = [[each[t, :n] for t, n in enumerate(lengths)] for each in (x, y)]
    return make_prompts(*contexts, x[:, -1], classes=range(K)), y[:, -1]


@pytest.mark.parametrize(
    ("kind", "exchangeable", "symmetric"),
    [
        ("plain", True, True),
        ("padded", True, True),
        ("unequal classes", True, False),
        ("a class has its place", True, False),
        ("drift", False, True),
        ("balanced and shuffled", True, True),
        ("balanced", True, True),
        ("balanced, with drift", False, True),
        ("another rule", False, False),
        ("labels by position", False, False),
    ],
)
def test_the_tests_find_what_is_there(kind, exchangeable, symmetric):
    model = ICLMLPClassifier(width=4, max_steps=1, validation_fraction=None, random_state=0)
    model.fit(*mixture(kind))
    assert (model.exchangeable_, model.symmetric_classes_) == (exchangeable, symmetric)


@pytest.mark.slow
def test_auto_learns_a_query_that_follows_another_rule(Classifier):
    def loss(model):
        X, y = mixture("another rule", seed=1)
        return log_loss(y, model.fit(*mixture("another rule")).predict_proba(X))

    auto = Classifier(width=16, depth=1, max_steps=120, learning_rate=0.02, random_state=0)
    assert loss(auto) < 0.9  # guessing has 1.1
    assert not auto.exchangeable_
    assert loss(auto.set_params(exchangeable=True)) > 1.0


def test_a_tie_in_the_trials_goes_to_the_use_with_more_targets():
    """The query has another usual label than the examples. Nothing is learned, so they tie."""
    rng = np.random.default_rng(0)
    labels = np.where(rng.random((400, 8)) < 0.2, rng.integers(3, size=(400, 8)), np.arange(8) // 7)
    x = rng.random((400, 8, 1))
    X = make_prompts(x[:, :-1], labels[:, :-1], x[:, -1], classes=range(3))
    model = ICLMLPClassifier(width=4, max_steps=100, learning_rate=1e-9, random_state=0)
    decisions = model.set_params(exchangeable=False).fit(X, labels[:, -1]).fit_report_.decisions
    outcomes = {each["subject"]: each["outcome"] for each in decisions}
    assert outcomes["queries only or in order"] == "in order"
