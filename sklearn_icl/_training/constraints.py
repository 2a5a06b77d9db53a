"""Keep a paper network inside the classes of equations 3 and 5 while it trains."""

from collections.abc import Sequence
from typing import Any

import torch
from skorch.callbacks import Callback
from torch import Tensor, nn


def head_parameters(module: Any) -> list[nn.Parameter]:
    """The weights and shifts that count towards S."""
    return list(module.head.parameters())


def transformer_parameters(module: Any) -> list[nn.Parameter]:
    """The weights that count towards S1."""
    return [each for name, each in module.named_parameters() if not name.startswith("head.")]


def bounded_parameters(module: Any) -> list[nn.Parameter]:
    """Those that equation 5 bounds: layers 1 to L, but not W_0."""
    return [*list(module.head.weights)[1:], *module.head.shifts]


class Project(Callback):
    """After every step, clip the bounded weights and zero all but the most useful ones.

    The number kept falls to its limit over `ramp_steps`, so that the network adapts as it thins.
    Usefulness is weight times gradient. Unlike magnitude it compares across layers, drops weights
    that lead nowhere, and protects the last path through a layer.
    """

    checkpointed = ("squared_gradients_",)

    def __init__(
        self,
        weight_bound: float | None,
        max_nonzero: int | None,
        max_transformer_nonzero: int | None,
        ramp_steps: int = 0,
    ) -> None:
        self.weight_bound = weight_bound
        self.max_nonzero = max_nonzero
        self.max_transformer_nonzero = max_transformer_nonzero
        self.ramp_steps = ramp_steps

    def on_train_begin(self, net: Any, X: Any = None, **kwargs: Any) -> None:
        self.step_ = X.step
        self.bounded_ = bounded_parameters(net.module_)
        budgets = {
            "head": (head_parameters(net.module_), self.max_nonzero),
            "transformer": (transformer_parameters(net.module_), self.max_transformer_nonzero),
        }
        self.budgets_ = [(part, group, n) for part, (group, n) in budgets.items() if n is not None]
        self.squared_gradients_ = {
            part: torch.zeros_like(_flat(group)) for part, group, _ in self.budgets_
        }

    def on_batch_end(self, net: Any, training: bool = False, **kwargs: Any) -> None:
        if training:
            self.step_ += 1
            for part, group, _ in self.budgets_:
                gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in group]
                self.squared_gradients_[part].lerp_(_flat(gradients).square(), 0.05)
            self._project(min(1.0, self.step_ / max(1, self.ramp_steps)))

    def on_train_end(self, net: Any, **kwargs: Any) -> None:
        self._project(1.0)  # a user's callback may have stopped the fit during the ramp

    @torch.no_grad()
    def _project(self, progress: float) -> None:
        if self.weight_bound is not None:
            for parameter in self.bounded_:
                parameter.clamp_(-self.weight_bound, self.weight_bound)
        for part, group, limit in self.budgets_:
            weights, average = _flat(group), self.squared_gradients_[part]
            # The same share goes at every step, however sparse the goal.
            n_kept = round(len(weights) ** (1 - progress) * limit**progress)
            if n_kept < len(weights):
                kept = torch.zeros_like(weights)
                kept[(weights.square() * (average + 1e-20)).topk(n_kept, sorted=False).indices] = 1
                for parameter, mask in zip(
                    group, kept.split([p.numel() for p in group]), strict=True
                ):
                    parameter.mul_(mask.view_as(parameter))


def _flat(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([each.detach().flatten() for each in tensors])
