"""The head that keeps every probability away from zero."""

import math

from torch import Tensor, nn

from .._core.class_names import StoredByName
from .._core.references import related


@related("PromptNetwork, sklearn_icl.theory.optimal_epsilon", "liu")
class ProbabilityFloor(StoredByName, nn.Module):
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
        if not self.smooth:
            return self._clamp(logits).log_softmax(-1)
        floored = logits.log_softmax(-1).logaddexp(logits.new_full((), math.log(self.epsilon)))
        return floored - math.log1p(logits.shape[-1] * self.epsilon)

    def _clamp(self, logits: Tensor) -> Tensor:
        return logits.clamp(math.log(self.epsilon), math.log(2))

    def extra_repr(self) -> str:
        return f"epsilon={self.epsilon:.3g}, smooth={self.smooth}"


class RecoveringClamp(ProbabilityFloor):
    """The paper's clamp, with a way back for training.

    A prompt whose logits all lie on one side of the range is only guessed at, and has no gradient.
    In training, its logits get those parts of the gradient that lead back into the range.
    """

    def __init__(self, epsilon: float) -> None:
        super().__init__(epsilon, smooth=False)

    def _clamp(self, logits: Tensor) -> Tensor:
        clamped = super()._clamp(logits)
        if not (self.training and logits.requires_grad):
            return clamped
        below = (logits < clamped).all(-1, keepdim=True)
        above = (logits > clamped).all(-1, keepdim=True)
        stuck = logits.where(below | above, 0)
        stuck.register_hook(lambda gradient: gradient * (below == (gradient < 0)))
        return clamped + (stuck - stuck.detach())  # adds nothing but a path for the gradient
