"""PerPromptClassifier against fits by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

from sklearn_icl import make_prompts, make_truncated_kl_scorer
from sklearn_icl.experiments import PerPromptClassifier, transfer_risk

POINTS, LABELS = np.array([[0.0], [1.0], [2.0], [0.2]]), ["a", "b", "c", "a"]
CLASSES = ["a", "b", "c"]


@pytest.fixture
def model(tasks):
    X, y = tasks.sample(100, n_context=5, random_state=0)
    one_feature = np.delete(X.reshape(100, 6, 5), 0, axis=2).reshape(100, -1)
    return PerPromptClassifier(LogisticRegression()).fit(one_feature, np.array(CLASSES)[y])


def test_it_is_the_estimator_fitted_to_each_context_with_laplaces_rule_for_absent_classes(model):
    lengths, query = [4, 2, 1, 0], [[0.7]]
    contexts = [POINTS[:n] for n in lengths], [LABELS[:n] for n in lengths]
    proba = model.predict_proba(make_prompts(*contexts, query * 4, classes=CLASSES))
    whole, two = (
        LogisticRegression().fit(POINTS[:n], LABELS[:n]).predict_proba(query)[0] for n in (4, 2)
    )
    assert_allclose(proba, [whole, [*0.8 * two, 0.2], [0.5, 0.25, 0.25], [1 / 3] * 3])


def test_a_classifier_without_probabilities_is_certain(model):
    X = make_prompts(POINTS, LABELS, [[-1], [3]], classes=CLASSES)
    model.set_params(estimator=RidgeClassifier())
    assert_array_equal(model.predict_proba(X), [[1, 0, 0], [0, 0, 1]])
    assert model.predict(X).tolist() == ["a", "c"]


def test_an_estimators_error_names_the_prompt(model):
    X = make_prompts([POINTS, POINTS[:2]], [LABELS, LABELS[:2]], [[0], [0]], classes=CLASSES)
    with pytest.raises(ValueError, match="the 2 examples of prompt 1"):
        model.set_params(estimator=KNeighborsClassifier(3)).predict(X)


@pytest.mark.parametrize("estimator", [Ridge(), KMeans(2), LogisticRegression, "logistic"])
def test_anything_but_a_classifier_is_refused(prompts, estimator):
    with pytest.raises(ValueError, match="must be a classifier"):
        PerPromptClassifier(estimator).fit(*prompts)


def test_an_experiment_tests_it_on_longer_contexts(tasks):
    sizes = {"n_tasks": 60, "n_context": 2, "n_test": 60, "n_seeds": 1, "verbose": False}
    baseline = PerPromptClassifier(LogisticRegression(C=30))
    short, long = transfer_risk(baseline, tasks, test_context=[2, 30], **sizes)["accuracy"]
    assert long > short + 0.05


def test_it_takes_part_in_experiments(tasks):
    baseline = PerPromptClassifier(LogisticRegression(C=30))
    sizes = {"n_tasks": 60, "n_context": 20, "n_test": 60, "n_seeds": 1, "verbose": False}
    table = transfer_risk(baseline, tasks, test_tasks=tasks, **sizes)
    assert table["risk"] < table["guessing_risk"] / 2


@pytest.mark.slow
def test_a_parallel_search_tunes_the_estimator(tasks, prompts):
    scorer = make_truncated_kl_scorer(oracle=tasks.bayes_proba)
    baseline, grid = PerPromptClassifier(LogisticRegression()), {"estimator__C": [1e-3, 10, 1e8]}
    search = GridSearchCV(baseline, grid, scoring=scorer, cv=2, n_jobs=2, error_score="raise")
    assert search.fit(*prompts).best_params_ == {"estimator__C": 10}
