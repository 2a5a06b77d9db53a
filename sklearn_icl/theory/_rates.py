"""How the risk falls with the number of tasks: Theorems 15, 17 and 22."""

import math
from typing import Literal

from scipy.optimize import brentq

from ._ranges import statement

Model = Literal["transformer", "mlp"]

_POWERS = {"transformer": (4, 7), "mlp": (5, 6)}  # of K, less alpha, and of the logarithm


@statement
def rate_exponent(d: float, alpha: float, beta: float) -> float:
    """The exponent of 1 / T in Theorems 15 and 22.

    Returns
    -------
    exponent : float
        ``(1 + alpha) beta / ((1 + alpha) beta + d)``.

    Examples
    --------
    >>> from sklearn_icl.theory import rate_exponent
    >>> rate_exponent(d=4, alpha=1, beta=2)
    0.5
    """
    return (1 + alpha) * beta / ((1 + alpha) * beta + d)


@statement
def minimax_rate(T: float, d: float, beta: float) -> float:
    """The rate that Theorems 15 and 17 show to be optimal at alpha = 1.

    Returns
    -------
    rate : float
        ``T^(-2 beta / (2 beta + d))``.
    """
    return T ** -rate_exponent(d, 1, beta)


@statement
def minimax_lower_bound(T: float, d: float, beta: float, *, constant: float = 1.0) -> float:
    """Theorem 17: no estimator has a smaller worst-case risk at alpha = 1.

    Returns
    -------
    bound : float
        `constant` times the minimax rate. For alpha < 1 the paper has only a conjecture.
    """
    return constant * minimax_rate(T, d, beta)


@statement
def optimal_epsilon(
    T: float, K: float, d: float, alpha: float, beta: float, *, C: float = 1.0
) -> float:
    """The precision that Theorems 10, 15, 19 and 22 choose.

    As a floor it is usually far too high unless C is large.

    Returns
    -------
    epsilon : float
        ``(T K^(3 + alpha))^(-beta / ((1 + alpha) beta + d)) / C``.

    Examples
    --------
    >>> from sklearn_icl.theory import optimal_epsilon
    >>> round(optimal_epsilon(T=10_000, K=3, d=91, alpha=1, beta=2), 2)
    0.75
    """
    return (T * K ** (3 + alpha)) ** (-beta / ((1 + alpha) * beta + d)) / C


@statement
def risk_bound(
    T: float,
    K: float,
    d: float,
    alpha: float,
    beta: float,
    *,
    B: float = 2.0,
    model: Model = "transformer",
    constant: float = 1.0,
) -> float:
    """The upper bound on the truncated KL risk: Theorem 15 for transformers, 22 for MLPs.

    It holds only for a fit whose optimisation gap, equation 1, is at most a constant times
    ``K^(a + alpha) T^(-exponent)``. No optimiser is known to guarantee that.

    Returns
    -------
    bound : float
        ``constant B^2 K^(a + alpha) T^(-exponent) log(KT)^b``, where (a, b) is (4, 7) for
        transformers and (5, 6) for MLPs.
    """
    return constant * math.exp(_log_bound(math.log(T), K, d, alpha, beta, B, model))


@statement
def tasks_needed(
    risk: float,
    K: float,
    d: float,
    alpha: float,
    beta: float,
    *,
    B: float = 2.0,
    model: Model = "transformer",
    constant: float = 1.0,
) -> float:
    """Invert the bound of Theorem 15 or 22.

    The logarithms make the bound rise before it falls. It is a worst case: real families need far
    fewer tasks. Like :func:`risk_bound`, it assumes a small enough optimisation gap.

    Returns
    -------
    T : float
        The least whole number from which :func:`risk_bound` stays at most `risk`; infinity if that
        is beyond 1e308.
    """

    def excess(log_T: float) -> float:
        return _log_bound(log_T, K, d, alpha, beta, B, model) + math.log(constant) - math.log(risk)

    peak = max(0.0, _POWERS[model][1] / rate_exponent(d, alpha, beta) - math.log(K))
    largest = math.log(1e308)
    if excess(peak) <= 0:
        return 1.0
    if peak >= largest or excess(largest) > 0:
        return math.inf
    return float(math.ceil(math.exp(brentq(excess, peak, largest, xtol=1e-14))))


def _log_bound(
    log_T: float, K: float, d: float, alpha: float, beta: float, B: float, model: str
) -> float:
    class_power, log_power = _POWERS[model]
    factors = 2 * math.log(B) + (class_power + alpha) * math.log(K)
    decay = rate_exponent(d, alpha, beta) * log_T
    return factors - decay + log_power * math.log(math.log(K) + log_T)
