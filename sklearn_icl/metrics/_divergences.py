"""The paper's truncated KL divergence and squared Hellinger distance."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.inputs import check_weights, from_tensor
from .._core.parameters import check_number

_SUM_TOLERANCE = 1e-3  # admits probabilities that were rounded or kept in low precision


def truncated_kl(
    p_true: ArrayLike,
    p_pred: ArrayLike,
    *,
    truncation: float = 30.0,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Mean over rows of ``sum_k p_true[k] * min(B, log(p_true[k] / p_pred[k]))``.

    The cap applies class by class and from above only. A class with ``p_true = 0`` adds nothing,
    and one with ``p_pred = 0`` adds ``B * p_true``.

    Parameters
    ----------
    p_true : array-like of shape (T, K)
        True class probabilities. With one-hot rows the result is log loss capped at B.
    p_pred : array-like of shape (T, K)
        Predicted class probabilities.
    truncation : float, default=30.0
        The cap B. The default never binds under the default floor, so it gives plain KL made
        finite. The paper's theorems need B >= 2. A small B rewards overconfidence.
    sample_weight : array-like of shape (T,), default=None
        Weights of the rows in the mean.

    Returns
    -------
    risk : float
        The divergence in nats.

    Examples
    --------
    >>> from sklearn_icl import truncated_kl
    >>> round(truncated_kl([[0.5, 0.5]], [[0.9, 0.1]]), 4)
    0.5108
    >>> truncated_kl([[1, 0]], [[0, 1]], truncation=2)
    2.0
    """
    cap = check_truncation(truncation)
    p, q = _check_pair(p_true, p_pred)
    with np.errstate(divide="ignore", invalid="ignore"):
        terms = np.where(p > 0, p * np.minimum(cap, np.log(p) - np.log(q)), 0.0)
    return _mean(terms.sum(1), sample_weight)


def squared_hellinger(
    p_true: ArrayLike, p_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Mean over rows of ``sum_k (sqrt(p_true[k]) - sqrt(p_pred[k])) ** 2 / 2``.

    Parameters
    ----------
    p_true : array-like of shape (T, K)
        True class probabilities.
    p_pred : array-like of shape (T, K)
        Predicted class probabilities.
    sample_weight : array-like of shape (T,), default=None
        Weights of the rows in the mean.

    Returns
    -------
    distance : float
        Between 0 and 1.

    Examples
    --------
    >>> from sklearn_icl import squared_hellinger
    >>> squared_hellinger([[1, 0]], [[0, 1]])
    1.0
    """
    p, q = _check_pair(p_true, p_pred)
    return _mean(((np.sqrt(p) - np.sqrt(q)) ** 2).sum(1) / 2, sample_weight)


def check_truncation(truncation: float) -> float:
    return check_number("truncation", truncation, 0, np.inf, "(]")


def check_probabilities(values: Any, name: str) -> np.ndarray:
    """Return a float64 matrix whose rows are probability vectors."""
    proba = np.asarray(from_tensor(values), dtype=np.float64)
    if proba.ndim != 2 or not proba.size:
        raise ValueError(
            f"{name} must have shape (n_rows, n_classes), with a column for each class even if "
            f"there are only two; got shape {proba.shape}."
        )
    valid = (proba >= 0).all(1) & (np.abs(proba.sum(1) - 1) <= _SUM_TOLERANCE)
    if not valid.all():
        row = valid.argmin()
        raise ValueError(
            f"Row {row} of {name} is {proba[row].tolist()}; probabilities must be finite, "
            "non-negative and sum to 1."
        )
    return proba


def _check_pair(p_true: ArrayLike, p_pred: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    p, q = check_probabilities(p_true, "p_true"), check_probabilities(p_pred, "p_pred")
    if p.shape != q.shape:
        raise ValueError(f"p_true has shape {p.shape} but p_pred has {q.shape}; they must match.")
    return p, q


def _mean(values: np.ndarray, sample_weight: ArrayLike | None) -> float:
    return float(np.average(values, weights=check_weights(sample_weight, len(values))))
