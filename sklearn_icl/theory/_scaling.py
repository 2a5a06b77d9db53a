"""The classes of Theorems 15 and 22 as estimator parameters."""

from typing import Any

from .._core.constraints import PaperConstraints
from ._approximation import relu_network_size, transformer_approximation
from ._ranges import statement
from ._rates import optimal_epsilon


@statement
def transformer_parameters(
    T: float,
    K: float,
    d: float,
    alpha: float,
    beta: float,
    *,
    Q: float = 1.0,
    C: float = 1.0,
    constant: float = 1.0,
) -> dict[str, Any]:
    """Theorem 15's class for T tasks. The estimator refuses a size that cannot fit in memory.

    Returns
    -------
    parameters : dict
        Keyword arguments for :class:`~sklearn_icl.ICLTransformerClassifier`.

    Examples
    --------
    >>> from sklearn_icl import ICLTransformerClassifier
    >>> from sklearn_icl.theory import transformer_parameters
    >>> model = ICLTransformerClassifier(**transformer_parameters(1000, 2, d=2, alpha=1, beta=2))
    >>> model.depth, model.n_heads, model.constraints.max_transformer_nonzero
    (4, 26, 82)
    """
    epsilon = _floor_parameter(T, K, d, alpha, beta, C)
    size: Any = transformer_approximation(epsilon, K, d, beta, Q=Q, constant=constant)
    return {
        "architecture": "paper",
        "epsilon": epsilon,
        "depth": size["M"],
        "n_heads": size["H"],
        "width": size["W1"],
        "constraints": PaperConstraints(
            max_nonzero=size["S"],
            max_transformer_nonzero=size["S1"],
            output_bound=size["B1"],
            head_depth=size["L"],
            head_width=size["W"],
        ),
    }


@statement
def mlp_parameters(
    T: float,
    K: float,
    d: float,
    alpha: float,
    beta: float,
    *,
    C: float = 1.0,
    constant: float = 1.0,
) -> dict[str, Any]:
    """Theorem 22's class for T tasks. The estimator refuses a size that cannot fit in memory.

    Returns
    -------
    parameters : dict
        Keyword arguments for :class:`~sklearn_icl.ICLMLPClassifier`.
    """
    epsilon = _floor_parameter(T, K, d, alpha, beta, C)
    size: Any = relu_network_size(epsilon, K, d, beta, constant)
    return {
        "architecture": "paper",
        "epsilon": epsilon,
        "depth": size["L"],
        "width": size["W"],
        "constraints": PaperConstraints(max_nonzero=size["S"]),
    }


def _floor_parameter(T: float, K: float, d: float, alpha: float, beta: float, C: float) -> float:
    epsilon = optimal_epsilon(T, K, d, alpha, beta, C=C)
    if epsilon >= 1:
        raise ValueError(f"C={C:g} gives epsilon={epsilon:.3g}, which must be under 1. Raise C.")
    return epsilon
