"""The criteria: log loss for classes, and pinball loss for quantiles."""

import torch
from torch import Tensor, nn

from ..nn import KNOTS


class WeightedLogLoss(nn.Module):
    """The cross-entropy of a prompt's targets, averaged over prompts."""

    def forward(self, log_proba: Tensor, answers: Tensor) -> Tensor:
        """Both are (B, Q, K); `answers` holds one-hot labels times their targets' weights."""
        return -(log_proba * answers).sum() / len(answers)


class WeightedPinballLoss(nn.Module):
    """The pinball loss at the `KNOTS`, scaled so that each has 1 on normal noise of size `unit`."""

    levels: Tensor
    factors: Tensor

    def __init__(self, unit: float) -> None:
        super().__init__()
        knots = torch.tensor(KNOTS)
        self.register_buffer("levels", torch.special.ndtr(knots))
        self.register_buffer("factors", (knots**2 / 2).exp() * (2 * torch.pi) ** 0.5 / unit)

    def forward(self, quantiles: Tensor, answers: Tensor) -> Tensor:
        """`answers` is (B, Q, 4): a target, whether it is on each bound, and its weight."""
        targets, on_lower, on_upper, weights = answers.chunk(4, 2)
        # A quantile beyond a bound will be clipped to it, so it is right for a target there.
        too_low = (targets - quantiles).clamp(min=0) * (1 - on_lower)
        too_high = (quantiles - targets).clamp(min=0) * (1 - on_upper)
        losses = self.levels * too_low + (1 - self.levels) * too_high
        return (weights * self.factors * losses).mean()
