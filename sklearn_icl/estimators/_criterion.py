"""The loss on a batch of prompts."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from skorch.utils import to_device, to_tensor
from torch import Tensor, nn

from .._training.net import Criterion
from ..nn._base import PromptNetwork, Prompts
from ..nn._custom import seeded


class LogLoss(Criterion):
    """The weighted cross-entropy of a prompt's targets, averaged over prompts.

    As in any skorch net, the input may also be a plain array, here of flattened prompts.
    """

    def __init__(self, network: PromptNetwork, *, seeds_global_generator: bool = False) -> None:
        super().__init__()
        self.n_classes, self.guessing_loss = network.n_classes, math.log(network.n_classes)
        self.seeds_global_generator = seeds_global_generator  # users' dropout draws from it

    def run(self, network: Any, inputs: Any, device: str) -> Any:
        """Return the log-probabilities of the queries, and those of all targets."""
        if not isinstance(inputs, dict):
            return network(to_tensor(inputs, device))
        needs_seed = self.seeds_global_generator
        with seeded(int(inputs["seed"][0]), device) if needs_seed else nullcontext():
            log_proba = self._of_targets(network, inputs, device)
        return log_proba[:, 0], log_proba

    def forward(self, output: Any, inputs: Any, targets: Any) -> Tensor:
        if not isinstance(inputs, dict):
            return nn.functional.nll_loss(output, torch.as_tensor(targets).to(output.device).long())
        answers = self._answers(inputs).to(output[1].device)
        return -(output[1] * answers).sum() / len(answers)

    def _answers(self, inputs: dict[str, Tensor]) -> Tensor:
        """Return the targets' one-hot labels times their weights."""
        return inputs["answers"]

    def _of_targets(self, network: Any, inputs: dict[str, Tensor], device: str) -> Tensor:
        return network(prompts_of(inputs, device))


class PartsLoss(LogLoss):
    """The same value. In training, the columns and each voter get the gradient of their own loss.

    Parts that are `dropped_out` are disabled in half of the steps, so that one network shows how
    well it does both with them and without.
    """

    dropped_out: Sequence[str] = ()
    learns_shares = True  # unless held-out prompts set them

    def _of_targets(self, network: Any, inputs: dict[str, Tensor], device: str) -> Tensor:
        prompts, seed = prompts_of(inputs, device), int(inputs["seed"][0])
        if not network.training:
            return network(prompts)
        with network._without(*(self.dropped_out if seed % 2 else ())):
            if not network._voters():
                return network(prompts)
            votes = network._votes(prompts, torch.Generator().manual_seed(seed))
        shares = {name: voter.shares for name, voter in network._voters().items()}
        whole = network._combined({name: each.detach() for name, each in votes.items()}, shares)
        own = network.floor(torch.cat([*votes.values()], dim=3).mT).sum(2)
        return (whole if self.learns_shares else whole.detach()) + (own - own.detach())


def prompts_of(inputs: dict[str, Tensor], device: str) -> Prompts:
    x = to_device(inputs, device)
    return Prompts(x["features"], x["labels"], x["targets"][0], x["visible"])
