"""The head that keeps every probability away from zero."""

import math

from torch import Tensor, nn


class ProbabilityFloor(nn.Module):
    """Turn logits into log-probabilities that are at least ``log(epsilon / 2K)``.

    The softmax's inputs are confined to ``[log epsilon, log 2]``, as in Remarks 20, 29 and 30.

    Parameters
    ----------
    epsilon : float
        The floor's parameter, in (0, 1).
    smooth : bool, default=True
        Use ``log(softmax(logits) + epsilon)``, which has a gradient everywhere. Otherwise use the
        paper's clamp, which has none outside the range.

    Examples
    --------
    >>> import torch
    >>> from sklearn_icl.nn import ProbabilityFloor
    >>> ProbabilityFloor(0.1, smooth=False)(torch.tensor([50.0, -50.0])).exp()
    tensor([0.9524, 0.0476])
    """

    def __init__(self, epsilon: float, *, smooth: bool = True) -> None:
        super().__init__()
        if not 0 < epsilon < 1:
            raise ValueError(f"epsilon must lie in (0, 1); got {epsilon!r}.")
        self.epsilon = epsilon
        self.smooth = smooth

    def forward(self, logits: Tensor) -> Tensor:
        log_epsilon = math.log(self.epsilon)
        if not self.smooth:
            return logits.clamp(log_epsilon, math.log(2)).log_softmax(-1)
        floored = logits.log_softmax(-1).logaddexp(logits.new_full((), log_epsilon))
        return floored - math.log1p(logits.shape[-1] * self.epsilon)

    def extra_repr(self) -> str:
        return f"epsilon={self.epsilon:.3g}, smooth={self.smooth}"
