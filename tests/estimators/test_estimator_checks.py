"""scikit-learn's own checks, on every architecture and, as far as they apply, on the rest."""

import numpy as np
import pytest
from networks import Recurrent
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_icl import (
    FewShotClassifier,
    FewShotRegressor,
    ICLMLPClassifier,
    ICLTransformerClassifier,
    PromptPreprocessor,
)

CLASSIFIERS = [
    ICLTransformerClassifier(width=8, depth=1, max_steps=12, learning_rate=0.03),
    ICLMLPClassifier(width=16, max_steps=20, learning_rate=0.03),
    *(
        Classifier(architecture=architecture, depth=1, max_steps=30, learning_rate=0.01)
        for Classifier in (ICLTransformerClassifier, ICLMLPClassifier)
        for architecture in ("vanilla", "paper")
    ),
    ICLTransformerClassifier(architecture="interleaved", depth=1, max_steps=30, learning_rate=0.01),
    ICLTransformerClassifier(architecture=Recurrent, depth=1, max_steps=30, learning_rate=0.02),
]
# These judge what a fit learns. For the checks of types, shapes and errors, two steps will do.
NEED_TRAINING = ("_train", "_classes", "_weight_equivalence", "class_weight", "idempotent")


def run(check, estimator):
    if not any(words in check.func.__name__ for words in NEED_TRAINING):
        steps = {name: 2 for name in estimator.get_params() if name.endswith("max_steps")}
        estimator = clone(estimator).set_params(**steps)
    check(estimator)


@pytest.mark.filterwarnings("ignore:X holds no prompt layout")
@parametrize_with_checks(CLASSIFIERS[:2])
def test_scikit_learn_check(estimator, check):
    run(check, estimator)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:X holds no prompt layout")
@parametrize_with_checks(CLASSIFIERS[2:])
def test_scikit_learn_check_of_another_architecture(estimator, check):
    run(check, estimator)


def with_column(X, values):
    """The checks' matrices have no group column and no label slot, so these classes add one."""
    if issparse(X) or np.asarray(X).ndim != 2 or not np.asarray(X).size:
        return X
    return np.column_stack([np.asarray(X), np.resize(values, len(np.asarray(X)))])


class FewShotOfAnyMatrix(FewShotClassifier):
    def fit(self, X, y, sample_weight=None):
        return super().fit(with_column(X, np.arange(5)), y, sample_weight)

    def predict_proba(self, X):
        return super().predict_proba(with_column(X, -1))


class RegressorOfAnyMatrix(FewShotRegressor):
    def fit(self, X, y, sample_weight=None):
        return super().fit(with_column(X, np.arange(5)), y, sample_weight)

    def predict(self, X):
        return super().predict(with_column(X, -1))


class PreprocessorOfAnyMatrix(PromptPreprocessor):
    def fit(self, X, y=None):
        return super().fit(with_column(X, np.int8(0)), y)

    def transform(self, X):
        return super().transform(with_column(X, np.int8(0)))


COUNT_THE_ADDED_COLUMN = dict.fromkeys(
    ["check_n_features_in", "check_n_features_in_after_fitting"], "the test adds a column"
)
REPEAT_ROWS = {
    "check_sample_weight_equivalence_on_dense_data": "a repeated row is also repeated as context",
    "check_sample_weight_equivalence_on_sparse_data": "scikit-learn 1.6 ignores the sparse tag",
}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        FewShotOfAnyMatrix(
            ICLTransformerClassifier(width=8, depth=1, max_steps=12, learning_rate=0.03),
            group=-1,
            n_context=2,
            n_members=1,
        ),
        RegressorOfAnyMatrix(
            ICLMLPClassifier(width=8, depth=1, max_steps=2), group=-1, n_members=1
        ),
        PreprocessorOfAnyMatrix(StandardScaler(), n_context=0, n_classes=1),
    ],
    expected_failed_checks=lambda estimator: COUNT_THE_ADDED_COLUMN | REPEAT_ROWS,
)
@pytest.mark.slow
def test_scikit_learn_check_that_applies(estimator, check):
    run(check, estimator)
