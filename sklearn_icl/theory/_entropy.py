"""The complexity of the classes, and the oracle inequality that it enters.

An entropy is never negative: where a formula's logarithm is, one function covers the class, and
the result is 0.
"""

import math

from ._ranges import statement


@statement
def transformer_entropy(
    delta: float,
    T: float,
    K: float,
    *,
    M: float,
    H: float,
    W1: float,
    B1: float,
    S1: float,
    constant: float = 1.0,
) -> float:
    """Lemma 13: the uniform empirical entropy of the transformer class.

    Returns
    -------
    bound : float
        ``constant K M^2 S1 log(max(M, H, W1)) log(T B1 / delta)``.
    """
    return constant * K * M**2 * S1 * math.log(max(M, H, W1)) * _log_plus(T * B1 / delta)


@statement
def relu_network_entropy(delta: float, *, L: float, W: float, S: float) -> float:
    """Lemma 14: the metric entropy of the class in equation 5. It has no free constant.

    Returns
    -------
    bound : float
        ``2 S L log(L (W + 1) / (3 delta))``.
    """
    return 2 * S * L * _log_plus(L * (W + 1) / (3 * delta))


@statement
def composed_entropy(
    delta: float,
    T: float,
    K: float,
    *,
    M: float,
    H: float,
    W1: float,
    B1: float,
    S1: float,
    L: float,
    W: float,
    S: float,
    L1: float,
    constant: float = 1.0,
) -> float:
    """Lemma 12: the uniform empirical entropy of the transformer classifier's log-probabilities.

    Returns
    -------
    bound : float
        Lemma 13 at scale ``delta / (4 K L1)`` plus Lemma 14 at ``delta / 4K``.
    """
    scale = delta / (4 * K)
    encoder = transformer_entropy(
        scale / L1, T, K, M=M, H=H, W1=W1, B1=B1, S1=S1, constant=constant
    )
    return encoder + relu_network_entropy(scale, L=L, W=W, S=S)


@statement
def mlp_entropy(
    T: float, K: float, *, L: float, S: float, B2: float, constant: float = 1.0
) -> float:
    """Lemma 21: the uniform empirical entropy of the MLP's log-probabilities, at scale 1 / T.

    Returns
    -------
    bound : float
        ``constant K S L log(S) log(B2 K T)``.
    """
    return constant * K * S * L * math.log(S) * _log_plus(B2 * K * T)


@statement
def oracle_inequality(
    T: float,
    *,
    approximation: float,
    gap: float,
    entropy: float,
    B: float = 2.0,
    constant: float = 1.0,
) -> dict[str, float]:
    """Theorem 7: the three terms that bound the truncated KL risk.

    Returns
    -------
    terms : dict
        ``approximation``, ``optimisation``, ``generalisation``, which is
        ``B^2 entropy log(T)^2 / T``, and the ``bound``: `constant` times their sum.
    """
    terms = {
        "approximation": approximation,
        "optimisation": gap,
        "generalisation": B**2 * entropy * math.log(T) ** 2 / T,
    }
    return {**terms, "bound": constant * sum(terms.values())}


def _log_plus(value: float) -> float:
    return max(0.0, math.log(value))
