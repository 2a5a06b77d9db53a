"""Weights and layers that draw from a given generator, so that threaded fits are repeatable."""

import torch
from torch import Tensor, nn


def random_weight(*shape: int, gain: float, generator: torch.Generator | None) -> nn.Parameter:
    """Normal weights with variance gain^2 / fan-in, the fan-in being the last dimension."""
    return nn.Parameter(torch.randn(shape, generator=generator) * (gain / shape[-1] ** 0.5))


def zeros(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.zeros(shape))


def linear(
    n_in: int, n_out: int, generator: torch.Generator | None, gain: float = 1.0, bias: bool = True
) -> nn.Linear:
    """A linear layer with `random_weight` and a zero bias."""
    layer = nn.Linear(n_in, n_out, bias=bias, device="meta")
    layer.weight = random_weight(n_out, n_in, gain=gain, generator=generator)
    if bias:
        layer.bias = zeros(n_out)
    return layer


def positive(parameter: Tensor) -> Tensor:
    """A scale learned on a log axis, within limits that cannot overflow."""
    return parameter.clamp(-10, 10).exp()


def softmax_(scores: Tensor, least: float) -> Tensor:
    """A softmax along the last axis that overwrites `scores`, with none far under their highest.

    The limit keeps out subnormal numbers, which are very slow on CPUs. It moves only weights that
    are next to nothing, so the gradient need not know of it.
    """
    values = scores.detach()
    values.sub_(values.amax(-1, keepdim=True)).clamp_min_(least)
    return scores.softmax(-1)


class Scales(nn.Module):
    """Named positive numbers, learned on a log axis. One tensor is faster than one for each."""

    initial: Tensor

    def __init__(self, **initial: float) -> None:
        super().__init__()
        self.names = list(initial)
        self.register_buffer("initial", torch.tensor([*initial.values()]).log(), persistent=False)
        self.change = zeros(len(initial))

    def forward(self) -> dict[str, Tensor]:
        return dict(zip(self.names, positive(self.initial + 2 * self.change), strict=True))
