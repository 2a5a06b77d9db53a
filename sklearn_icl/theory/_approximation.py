"""How well the networks can approximate p0: Lemmas 8 and 18, Theorems 9, 10 and 19."""

import math

from ._ranges import statement
from ._rates import Model, rate_exponent


@statement
def transformer_encoder_size(
    epsilon: float, d: float, beta: float, *, Q: float = 1.0, constant: float = 1.0
) -> dict[str, float]:
    """Lemma 8: a transformer of this size comes within `epsilon` of p0 in the sup-norm.

    Returns
    -------
    size : dict
        ``M``, ``H``, ``W1`` and ``S1``, rounded up; ``B1``, taking the sup-norm of p0 as 1; and
        ``gamma``, which is infinite unless beta > 1.
    """
    depth, width = math.log(Q / epsilon), (Q / epsilon) ** (d / beta)
    return {
        **_whole(constant, M=depth, H=width, W1=width, S1=width * depth),
        "B1": constant,
        "gamma": constant * Q if beta > 1 else math.inf,
    }


@statement
def transformer_approximation(
    epsilon: float, K: float, d: float, beta: float, *, Q: float = 1.0, constant: float = 1.0
) -> dict[str, float]:
    """Theorem 9: the size of a floored transformer classifier that approximates p0.

    Returns
    -------
    result : dict
        The sizes of :func:`transformer_encoder_size`; the head's ``L``, ``W`` and ``S``; the
        ``sup_error``, 2 epsilon (K + 1); and the ``floor``, epsilon / 2K.
    """
    return {
        **transformer_encoder_size(epsilon, d, beta, Q=Q, constant=constant),
        **relu_network_size(epsilon, K, 1, beta, constant),
        "sup_error": 2 * epsilon * (K + 1),
        "floor": epsilon / (2 * K),
    }


@statement
def mlp_approximation(
    epsilon: float, K: float, d: float, beta: float, *, Q: float = 1.0, constant: float = 1.0
) -> dict[str, float]:
    """Lemma 18: the size of an MLP that approximates p0. It needs epsilon of order 6^-d.

    Returns
    -------
    result : dict
        ``L``, ``W`` and ``S``; the ``sup_error``, K (C + 4) epsilon / 2; the ``floor``,
        epsilon / 4; and ``C0`` = 2K (C + 4) for :func:`mlp_approximation_error`. Here C is the
        lemma's constant in Q, beta and d.
    """
    factor = K * (4 + (2 * Q + 1) * (1 + d**2 + beta**2) * 6**d + Q * 3**beta)
    limit = min(1 / factor, (beta + 1) ** -beta, (Q + 1) ** (-beta / d) * math.exp(-beta))
    if epsilon >= limit:
        raise ValueError(f"Lemma 18 needs epsilon under {limit:.3g} here; got {epsilon:g}.")
    return {
        **relu_network_size(epsilon, K, d, beta, constant),
        "sup_error": factor * epsilon / 2,
        "floor": epsilon / 4,
        "C0": 2 * factor,
    }


@statement
def transformer_approximation_error(
    epsilon: float, K: float, alpha: float, *, constant: float = 1.0
) -> float:
    """Theorem 10: the KL risk of the approximation in Theorem 9.

    Returns
    -------
    bound : float
        ``constant eps^(1 + alpha) K^(4 + alpha) (2 + [alpha < 1] / (1 - alpha) - log eps)``.
    """
    bracket = 2 + _small_value_term(alpha) - math.log(epsilon)
    return constant * epsilon ** (1 + alpha) * K ** (4 + alpha) * bracket


@statement
def mlp_approximation_error(
    epsilon: float, K: float, alpha: float, *, C0: float = 1.0, constant: float = 1.0
) -> float:
    """Theorem 19: the KL risk of the approximation in Lemma 18.

    Returns
    -------
    bound : float
        ``constant K (C0 + 1)^(2 + alpha) epsilon^(1 + alpha)`` times
        ``1 + [alpha < 1] / (1 - alpha) + log(4 / epsilon)``.
    """
    bracket = 1 + _small_value_term(alpha) + math.log(4 / epsilon)
    return constant * K * (C0 + 1) ** (2 + alpha) * epsilon ** (1 + alpha) * bracket


@statement
def approximation_rate(
    T: float,
    K: float,
    d: float,
    alpha: float,
    beta: float,
    *,
    model: Model = "transformer",
    constant: float = 1.0,
) -> float:
    """The least risk in the class at the optimal epsilon: Theorem 10 for transformers, 19 for MLPs.

    Returns
    -------
    bound : float
        ``constant K^(a + alpha) T^(-exponent) log(KT)``, with a = 4 for transformers, 3 for MLPs.
    """
    power = (4 if model == "transformer" else 3) + alpha
    return constant * K**power * T ** -rate_exponent(d, alpha, beta) * math.log(K * T)


def relu_network_size(
    epsilon: float, K: float, d: float, beta: float, constant: float
) -> dict[str, float]:
    depth, width = -math.log(epsilon), K * epsilon ** (-d / beta)
    return _whole(constant, L=depth, W=width, S=width * depth)


def _whole(constant: float, **sizes: float) -> dict[str, float]:
    return {name: max(1, math.ceil(constant * size)) for name, size in sizes.items()}


def _small_value_term(alpha: float) -> float:
    return 1 / (1 - alpha) if alpha < 1 else 0.0
