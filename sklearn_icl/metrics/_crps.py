"""The continuous ranked probability score, which judges a whole predicted distribution."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.validation import column_or_1d

from .._core.inputs import check_index, check_weights, from_tensor
from ._scorer import RoutedScorer

_LEVELS = (np.arange(100) + 0.5) / 100


def make_crps_scorer() -> "CRPSScorer":
    """Make a scorer that returns minus the continuous ranked probability score, or CRPS.

    The CRPS is twice the pinball loss averaged over all quantiles, here a hundred. It is in the
    target's units, and is least for the true distribution. A regressor without
    ``predict_quantiles`` is taken to be certain, and so scores its mean absolute error.

    Returns
    -------
    scorer : callable
        ``scorer(estimator, X, y, *, sample_weight=None)``. It finds the quantiles inside a
        pipeline, a search, a ``FrozenEstimator`` and a ``TransformedTargetRegressor``. If another
        wrapper hides them, it raises a ValueError.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> from sklearn_icl import make_crps_scorer
    >>> X, y = [[0], [0]], [1.0, 5.0]
    >>> round(make_crps_scorer()(DummyRegressor().fit(X, y), X, y), 6)
    -2.0
    """
    return CRPSScorer(sample_weight=True)


class CRPSScorer(RoutedScorer):
    """What :func:`make_crps_scorer` returns."""

    def __call__(
        self, estimator: Any, X: Any, y_true: ArrayLike, *, sample_weight: ArrayLike | None = None
    ) -> float:
        losses = crps_by_row(estimator, X, y_true)
        return -float(np.average(losses, weights=check_weights(sample_weight, len(losses))))

    def __repr__(self) -> str:
        return "make_crps_scorer()"


def crps_by_row(estimator: Any, X: Any, y: Any) -> np.ndarray:
    check_index(X, y, "y")
    y = column_or_1d(check_array(from_tensor(y), ensure_2d=False, input_name="y"))
    quantiles = _quantiles(estimator, X)
    check_consistent_length(quantiles, y)
    errors = y[:, None] - quantiles
    return 2 * (errors * (_LEVELS - (errors < 0))).mean(1)


def _quantiles(estimator: Any, X: Any) -> np.ndarray:
    """scikit-learn's wrappers do not pass `predict_quantiles` on, so they are opened."""
    if hasattr(estimator, "predict_quantiles"):
        return np.asarray(estimator.predict_quantiles(X, _LEVELS))
    if isinstance(estimator, Pipeline):
        return _quantiles(estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X)
    if hasattr(estimator, "best_estimator_"):
        return _quantiles(estimator.best_estimator_, X)
    if isinstance(estimator, FrozenEstimator):
        return _quantiles(estimator.estimator, X)
    if not _holds_quantiles(estimator):
        return column_or_1d(estimator.predict(X))[:, None]
    if isinstance(estimator, TransformedTargetRegressor):
        inner = _quantiles(estimator.regressor_, X)
        outer = estimator.transformer_.inverse_transform(inner.reshape(-1, 1))
        return np.sort(np.reshape(outer, inner.shape), axis=1)  # a transformation may be decreasing
    raise ValueError(
        f"{type(estimator).__name__} holds a regressor with predict_quantiles, but does not pass "
        "the quantiles on, so its CRPS cannot be computed. Score the regressor itself, or use "
        'scoring="neg_mean_absolute_error".'
    )


def _holds_quantiles(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_quantiles, value))
    if hasattr(value, "predict_quantiles"):
        return True
    return isinstance(value, BaseEstimator) and _holds_quantiles([*vars(value).values()])
