"""Keep a paper network inside the classes of equations 3 and 5 while it trains."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from skorch.callbacks import Callback
from torch import Tensor

from ..._core.constraints import PaperConstraints


@dataclass(eq=False)
class Project(Callback):
    """After every step, clip the bounded weights and zero all but the most useful ones.

    The number kept falls to its limit over `settling_steps`, so the network adapts as it thins.
    Usefulness is weight times gradient. Unlike magnitude it compares across layers, drops weights
    that lead nowhere, and protects the last path through a layer.
    `centre` is the mean input of an MLP, whose units keep their mean when they lose weights.
    """

    checkpointed = ("squared_gradients_",)
    runs_first = True

    limits: PaperConstraints
    settling_steps: int
    centre: np.ndarray | None

    def on_train_begin(self, net: Any, X: Any = None, **kwargs: Any) -> None:
        network = net.module_
        self.step_ = X.step
        self.head_, self.bounded_ = network.head, network._bounded_parameters()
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
            self.project(min(1.0, self.step_ / max(1, self.settling_steps)))

    @torch.no_grad()
    def project(self, progress: float) -> None:
        masks = [pair for budget in self.budgets_ for pair in self._masks(*budget, progress)]
        for parameter, mask in masks:
            if self.centre is not None and parameter is self.head_.weights[0]:
                lost = parameter * (1 - mask)
                self.head_.shifts[0].sub_(lost @ torch.tensor(self.centre).to(lost))
            parameter.mul_(mask)
        if (bound := self.limits.weight_bound) is not None:
            self._shrink_first_units(bound)
            for parameter in self.bounded_:
                parameter.clamp_(-bound, bound)

    def _masks(
        self, part: str, group: Sequence[Tensor], limit: int, progress: float
    ) -> list[tuple[Tensor, Tensor]]:
        weights, average = _flat(group), self.squared_gradients_[part]
        # The same share goes at every step, however sparse the goal.
        n_kept = round(len(weights) ** (1 - progress) * limit**progress)
        if n_kept >= len(weights):
            return []
        kept = torch.zeros_like(weights)
        kept[(weights.square() * (average + 1e-20)).topk(n_kept, sorted=False).indices] = 1
        masks = kept.split([each.numel() for each in group])
        return [(each, mask.view_as(each)) for each, mask in zip(group, masks, strict=True)]

    def _shrink_first_units(self, bound: float) -> None:
        """A ReLU unit can be scaled down, and its outgoing weights up, without any effect.

        That brings a shift within the bound, where clipping it would move the unit's threshold.
        """
        incoming, outgoing, *_ = self.head_.weights
        shift = self.head_.shifts[0]
        excess = (shift.abs() / bound).clamp(min=1)
        incoming.div_(excess[:, None])
        shift.div_(excess)
        outgoing.mul_(excess)


@dataclass(eq=False)
class ProjectAtEnd(Callback):
    """A user's callback may have stopped the fit during pruning, or loaded weights from then."""

    project: Project

    def on_train_end(self, net: Any, **kwargs: Any) -> None:
        self.project.project(1.0)


def _flat(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([each.detach().flatten() for each in tensors])
