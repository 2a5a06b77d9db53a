"""Definition 1's exponent, estimated from probabilities."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .._core.parameters import check_number
from ..metrics._divergences import check_probabilities

_MIN_TAIL = 10


def estimate_alpha(proba: ArrayLike, *, tail: float = 0.02) -> float:
    """Estimate the small-value exponent of Definition 1: ``P(p_k <= t) <= C t^alpha`` for all k.

    This is Hill's estimator on the smallest probabilities of each class, and the least result over
    classes. Its relative standard error is about ``1 / sqrt(tail * n)``.

    Parameters
    ----------
    proba : array-like of shape (n, K)
        Bayes probabilities of a sample of prompts.
    tail : float, default=0.02
        The share of each column that counts as small. Less means less bias and more noise.

    Returns
    -------
    alpha : float
        0 if a probability is exactly 0, and large or infinite if all keep away from it. The
        theorems take ``min(alpha, 1)``.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_icl.theory import estimate_alpha
    >>> small = np.linspace(0.0001, 1, 10_000) ** 2
    >>> round(estimate_alpha(np.c_[small, 1 - small].clip(1e-9)), 1)
    0.5
    """
    values = check_probabilities(proba, "proba")
    n_small = int(check_number("tail", tail, 0, 1) * len(values))
    if n_small < _MIN_TAIL:
        raise ValueError(
            f"tail={tail} of {len(values)} rows leaves {n_small} small values; "
            f"at least {_MIN_TAIL} are needed. Pass more rows or a larger tail."
        )
    smallest = np.sort(values, axis=0)[: n_small + 1]
    if not smallest.all():
        return 0.0
    widest = float(np.log(smallest[-1] / smallest[:-1]).mean(0).max())
    return 1 / widest if widest else math.inf
