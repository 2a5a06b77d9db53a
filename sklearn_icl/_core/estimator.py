"""What the package's estimators do alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from sklearn.base import ClassifierMixin

from .inputs import check_index, from_tensor

_Estimator = TypeVar("_Estimator")


@contextmanager
def restored_on_failure(estimator: object) -> Iterator[None]:
    """Put the estimator's attributes back if the block fails, Ctrl-C included."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


def shallow_copy(estimator: _Estimator, /, **changed: Any) -> _Estimator:
    """A fit replaces the fitted attributes and never changes them, so copies can share them.

    `copy.copy` would go through the stored state, and so copy them all.
    """
    result = object.__new__(type(estimator))
    vars(result).update(vars(estimator), **changed)
    return result


def to_score(X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any]:
    """Return the targets and the weights in a form that scikit-learn's metrics read rightly."""
    check_index(X, y, "y")
    check_index(X, sample_weight, "sample_weight")
    return from_tensor(y), from_tensor(sample_weight)


class ProbabilisticClassifier(ClassifierMixin):
    """Predicts by the subclass's `predict_proba`."""

    classes_: np.ndarray

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's most probable class; for a prompt, that of its query."""
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of :meth:`predict`."""
        return float(super().score(X, *to_score(X, y, sample_weight)))
