"""The paper's formulas as functions.

The source is Liu, Tan, Xie, Zeng and Zhu, "In-Context Learning as Nonparametric Conditional
Probability Estimation: Risk Bounds and Optimality". Its results hold up to constants that it does
not give. Each is an argument here, with a placeholder of 1: the numbers show how a bound scales,
and are not predictions. Arguments carry the paper's symbols:

========  =====================================================
T, K, d   training tasks, classes, and the prompt's dimension
alpha     the small-value exponent, in [0, 1]
beta, Q   the Hölder smoothness and radius
B         the truncation level, at least 2
epsilon   the precision parameter, which is also the floor's
========  =====================================================
"""

from ._approximation import (
    approximation_rate,
    mlp_approximation,
    mlp_approximation_error,
    transformer_approximation,
    transformer_approximation_error,
    transformer_encoder_size,
)
from ._entropy import (
    composed_entropy,
    mlp_entropy,
    oracle_inequality,
    relu_network_entropy,
    transformer_entropy,
)
from ._rates import (
    minimax_lower_bound,
    minimax_rate,
    optimal_epsilon,
    rate_exponent,
    risk_bound,
    tasks_needed,
)
from ._scaling import mlp_parameters, transformer_parameters
from ._small_values import estimate_alpha

__all__ = [
    "approximation_rate",
    "composed_entropy",
    "estimate_alpha",
    "minimax_lower_bound",
    "minimax_rate",
    "mlp_approximation",
    "mlp_approximation_error",
    "mlp_entropy",
    "mlp_parameters",
    "optimal_epsilon",
    "oracle_inequality",
    "rate_exponent",
    "relu_network_entropy",
    "risk_bound",
    "tasks_needed",
    "transformer_approximation",
    "transformer_approximation_error",
    "transformer_encoder_size",
    "transformer_entropy",
    "transformer_parameters",
]
