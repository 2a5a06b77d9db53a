"""Keep a paper network inside the classes of equations 3 and 5 while it trains."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from skorch.callbacks import Callback
from torch import Tensor

from .._constraints import PaperConstraints
from ..nn import PaperNetwork


class Project(Callback):
    """After every step, clip the bounded weights and zero all but the most useful ones.

    The number kept falls to its limit over `ramp_steps`, so that the network adapts as it thins.
    Usefulness is weight times gradient. Unlike magnitude it compares across layers, drops weights
    that lead nowhere, and protects the last path through a layer.
    """

    checkpointed = ("squared_gradients_",)

    def __init__(self, limits: PaperConstraints, ramp_steps: int) -> None:
        self.limits = limits
        self.ramp_steps = ramp_steps

    def initialize(self) -> Self:
        self.squared_gradients_: dict[str, Tensor] = {}
        return self

    def on_train_begin(self, net: Any, X: Any = None, **kwargs: Any) -> None:
        network: PaperNetwork = net.module_
        self.step_ = X.step
        self.bounded_ = network._bounded_parameters()
        budgets = {
            "head": (list(network.head.parameters()), self.limits.max_nonzero),
            "transformer": (network._transformer_parameters(), self.limits.max_transformer_nonzero),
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
        if (bound := self.limits.weight_bound) is not None:
            for parameter in self.bounded_:
                parameter.clamp_(-bound, bound)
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
