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

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
