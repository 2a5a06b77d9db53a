"""The divergences and the scorer."""

import math
import pickle

import numpy as np
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_score

from sklearn_icl import make_truncated_kl_scorer, squared_hellinger, truncated_kl
from sklearn_icl.tasks import GaussianMixtureTasks


class Fixed:
    def __init__(self, classes, proba):
        self.classes_, self.proba = np.array(classes), np.array(proba)

    def predict_proba(self, X):
        return np.tile(self.proba, (len(X), 1))


def distributions(k):
    weights = st.lists(st.just(0.0) | st.floats(1e-12, 1), min_size=k, max_size=k)
    return weights.filter(any).map(lambda w: np.array([w]) / sum(w))


def test_without_a_binding_cap_it_is_kl():
    p, q = np.random.default_rng(0).dirichlet(np.ones(4), (2, 50))
    assert truncated_kl(p, q) == pytest.approx(entropy(p, q, axis=1).mean())


def test_the_cap_is_by_class_and_from_above_only():
    expected = 0.9 * 2 + 0.1 * math.log(0.1 / 0.999)
    assert truncated_kl([[0.9, 0.1]], [[0.001, 0.999]], truncation=2) == pytest.approx(expected)


def test_zeros_on_either_side():
    assert truncated_kl([[0.5, 0.5, 0]], [[1, 0, 0]]) == pytest.approx(15 + 0.5 * math.log(0.5))


def test_hellinger_is_one_minus_the_affinity():
    p, q = np.random.default_rng(0).dirichlet(np.ones(4), (2, 50))
    assert squared_hellinger(p, q) == pytest.approx(1 - np.sqrt(p * q).sum(1).mean())


@given(distributions(4), distributions(4), st.floats(2, 40))
def test_lemma_16(p, q, cap):
    hellinger = squared_hellinger(p, q)
    kl_2, kl_cap = truncated_kl(p, q, truncation=2), truncated_kl(p, q, truncation=cap)
    assert hellinger <= kl_2 / 2 + 1e-12
    assert kl_2 <= kl_cap + 1e-12
    assert kl_cap / 2 <= 5 * math.exp(cap / 2) * hellinger + 1e-12


@pytest.mark.parametrize(
    ("p", "q", "message"),
    [
        ([0.5, 0.5], [0.5, 0.5], "p_true must have shape"),
        ([[0.5, 0.5]], [[0.5, 0.3, 0.2]], "must match"),
        ([[1, 0], [0.7, 0.7]], [[1, 0], [1, 0]], "Row 1 of p_true"),
        ([[1, 0]], [[np.nan, 1]], "Row 0 of p_pred"),
        ([[1, 0]], [[-0.5, 1.5]], "non-negative"),
    ],
)
@pytest.mark.parametrize("divergence", [truncated_kl, squared_hellinger])
def test_bad_probabilities(divergence, p, q, message):
    with pytest.raises(ValueError, match=message):
        divergence(p, q)


@pytest.mark.parametrize("k", [2, 3])
def test_the_three_sources_of_truth_in_order_of_precedence(k):
    tasks = GaussianMixtureTasks(2, k)
    X, y = tasks.sample(100, 4, random_state=0)
    model = LogisticRegression().fit(X, y)
    proba, truth, uniform = model.predict_proba(X), tasks.bayes_proba(X), np.full((100, k), 1 / k)
    plain, with_oracle = (
        make_truncated_kl_scorer(),
        make_truncated_kl_scorer(oracle=tasks.bayes_proba),
    )
    assert plain(model, X, y) == pytest.approx(-log_loss(y, proba))
    assert plain(model, X, y, p_true=uniform) == pytest.approx(
        -entropy(uniform, proba, axis=1).mean()
    )
    score = pickle.loads(pickle.dumps(with_oracle))(model, X, y, p_true=uniform)
    assert score == pytest.approx(-entropy(truth, proba, axis=1).mean())


@given(distributions(4), distributions(4), st.permutations(range(4)))
def test_columns_are_aligned_through_classes(p, q, order):
    model = Fixed(np.array(list("abcd"))[order], q[0, order])
    score = make_truncated_kl_scorer()(model, [[0]], ["a"], p_true=p)
    assert score == pytest.approx(-truncated_kl(p, q))


def test_a_label_the_model_never_saw_costs_the_truncation():
    model, scorer = Fixed(["a", "c"], [0.5, 0.5]), make_truncated_kl_scorer(truncation=5)
    assert scorer(model, [[0], [0]], ["a", "b"]) == pytest.approx(-(math.log(2) + 5) / 2)
    assert scorer(model, [[0]], ["b"], p_true=[[0.5, 0.5, 0]]) == pytest.approx(-2.5)


@pytest.mark.parametrize("shape", [(5, 2), (5, 4), (6, 3), (5,)])
def test_truth_of_the_wrong_shape(shape):
    model, X, y = Fixed([0, 1, 2], [0.2, 0.3, 0.5]), np.zeros((5, 1)), [0, 1, 2, 0, 1]
    truth = np.full(shape, 1 / shape[-1])
    with pytest.raises(ValueError, match=r"p_true.*shape"):
        make_truncated_kl_scorer()(model, X, y, p_true=truth)
    with pytest.raises(ValueError, match=r"oracle\(X\).*shape"):
        make_truncated_kl_scorer(oracle=lambda X: truth)(model, X, y)


def test_routed_p_true_equals_the_oracle(tasks, prompts):
    X, y = prompts
    oracle = make_truncated_kl_scorer(oracle=tasks.bayes_proba)
    expected = cross_val_score(LogisticRegression(), X, y, scoring=oracle)
    with sklearn.config_context(enable_metadata_routing=True):
        renamed = make_truncated_kl_scorer().set_score_request(p_true="p0")
        for scorer, name in [(make_truncated_kl_scorer(), "p_true"), (renamed, "p0")]:
            params = {name: tasks.bayes_proba(X)}
            scores = cross_val_score(LogisticRegression(), X, y, scoring=scorer, params=params)
            assert scores == pytest.approx(expected)


def test_in_a_multi_metric_search_with_sample_weight(prompts):
    scoring = {"kl": make_truncated_kl_scorer(), "log": "neg_log_loss"}
    search = GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, scoring=scoring, refit="kl")
    results = search.fit(*prompts, sample_weight=np.linspace(0, 2, 200)).cv_results_
    assert results["mean_test_kl"] == pytest.approx(results["mean_test_log"])
