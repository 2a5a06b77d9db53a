"""scikit-learn's own checks, on the classifiers as constructed with no arguments."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_icl import ICLMLPClassifier, ICLTransformerClassifier


@pytest.mark.filterwarnings("ignore:X holds no prompt layout")
@parametrize_with_checks([ICLTransformerClassifier(), ICLMLPClassifier()])
def test_scikit_learn_check(estimator, check):
    check(estimator)
