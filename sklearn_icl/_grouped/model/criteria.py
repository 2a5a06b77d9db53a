"""The losses on a batch of histories, in which every row is a target with a weight."""

from typing import Any

import torch
from torch import Tensor

from ..._training.net import Criterion
from ...estimators._criterion import LogLoss
from ..forecast.forecaster import Summaries
from .heads import KNOTS, HistoryQuantiles
from .rows import Histories

_MOST_APART = 10  # in units of noise; if groups differ more, their first rows would be all the loss


def _outputs(network: Any, inputs: dict[str, Tensor], device: str) -> Tensor:
    histories = Histories(*(inputs[name].to(device) for name in Histories._fields))
    return network.output(*network.gather(histories))


class RowLogLoss(LogLoss):
    def _of_targets(self, network: Any, inputs: dict[str, Tensor], device: str) -> Tensor:
        return _outputs(network, inputs, device)[:, None]

    def _answers(self, inputs: dict[str, Tensor]) -> Tensor:
        return (inputs["labels"] * inputs["weights"])[:, None]


class RowPinballLoss(Criterion):
    """The pinball loss at the `KNOTS`, scaled so that each has 1 on the noise within a group."""

    levels: Tensor
    factors: Tensor

    def __init__(self, network: HistoryQuantiles) -> None:
        super().__init__()
        self.follows_forecast = network.evidence.follows_forecast.tolist()
        self.weight_of_a_first_row = min(1.0, _MOST_APART / float(network.evidence.total_deviation))
        knots, self.unit = torch.tensor(KNOTS), float(network.unit)
        self.guessing_loss = min(max(1.0, 1 / self.unit), _MOST_APART)  # targets have deviation 1
        self.register_buffer("levels", torch.special.ndtr(knots))
        self.register_buffer("factors", (knots**2 / 2).exp() * (2 * torch.pi) ** 0.5 / self.unit)

    def run(self, network: Any, inputs: Any, device: str) -> Tensor:
        return _outputs(network, inputs, device)

    def forward(self, output: Any, inputs: Any, targets: Any) -> Tensor:
        numbers, on_lower, on_upper = inputs["labels"].to(output.device).chunk(3, 1)
        # A quantile beyond a bound will be clipped to it, so it is right for a target there.
        too_low = (numbers - output).clamp(min=0) * (1 - on_lower)
        too_high = (output - numbers).clamp(min=0) * (1 - on_upper)
        losses = self.levels * too_low + (1 - self.levels) * too_high
        if any(self.follows_forecast):  # or far horizons and noisy groups would be all that counts
            found = Summaries.of(inputs["forecast"].to(output.device))
            within, beyond = self.follows_forecast
            follows = within + (beyond - within) * found.is_beyond
            losses = losses * (self.unit / found.log_scale.exp()) ** follows
        is_first = inputs["latest"][:, None] < 0
        weights = inputs["weights"] * torch.where(is_first, self.weight_of_a_first_row, 1.0)
        return (weights.to(output.device) * self.factors * losses).mean()
