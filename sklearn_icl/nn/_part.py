"""The one interface of a network's optional parts."""

from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from ._base import Prompts, TrainingDefaults


class Shape(NamedTuple):
    """What a default network and each of its parts are built from."""

    n_features: int
    n_classes: int
    n_context: int
    width: int
    depth: int
    n_heads: int  # 0 for the MLP, whose parts are smaller, and neither attend nor recur
    positions: bool
    class_identity: bool
    generator: torch.Generator | None


class Part(nn.Module):
    """A fit starts each part from its prompts, and keeps it if held-out prompts gain by it."""

    name: ClassVar[str]
    included: ClassVar[dict[str, Any]]  # the network's arguments that add it
    left_out: ClassVar[dict[str, Any]]  # and those that leave it out

    def calibrate(self, examples: Tensor) -> None:
        """Learn from an (n, p) sample of features."""

    def start(self, scaled: tuple[Tensor, Tensor], labels: Tensor, generator: Any) -> None:
        """Choose initial weights from prompts, given as normal scores and z-scores."""

    def added_to(self, cost: int, length: int, n_targets: int, n_classes: int) -> int:
        """Return the network's `cost` with this part."""
        raise NotImplementedError


class Voter(Part):
    """A part that predicts by itself, and learns from its own loss alone.

    It partly memorises its prompts, so a network that learned with it would trust it too much.
    Held-out prompts set its `shares`: first that of the rest of the network, then of each vote.
    """

    training_defaults: TrainingDefaults
    shares: nn.Parameter

    def votes(self, prompts: Prompts, columns: Any) -> Tensor:
        """Return G opinions as (B, Q, K, G) logits. `columns` is the network's `ColumnMaker`."""
        raise NotImplementedError

    def amended(self, logits: Tensor, votes: Tensor, shares: Tensor) -> Tensor:
        """Return the (B, Q, K) logits of the rest of the network with these votes in them."""
        return shares[0] * logits + votes @ shares[1:]

    def zero_vote(self) -> None:
        """Leave the network's logits to the columns."""
        self.shares.data.zero_()[0] = 1

    def training_batch(self, prompts: Prompts, generator: torch.Generator) -> Prompts:
        """Return a training batch in the form that teaches this part best."""
        return prompts
