"""The one interface of a network's optional parts."""

from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from ._base import Prompts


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
    """A fit adds the parts that its prompts call for, and starts them from those prompts.

    A part that `trains_apart` is a `PromptNetwork` too, with the methods `votes` and `share`. It
    is kept only if its votes lower the loss on held-out prompts.
    """

    name: ClassVar[str]  # of the attribute that holds it
    included: ClassVar[dict[str, Any]] = {}  # the network's arguments that add it
    left_out: ClassVar[dict[str, Any]] = {}  # and those that say that it was dropped
    trains_apart: ClassVar[bool] = False

    @staticmethod
    def is_called_for(features: Tensor, labels: Tensor, chosen: list[str]) -> bool:
        """Judge from prompts, as `choose_start` gets them, and from the parts chosen so far."""
        return True

    def calibrate(self, examples: Tensor) -> None:
        """Learn from an (n, p) sample of features."""

    def start(self, scaled: tuple[Tensor, Tensor], labels: Tensor, generator: Any) -> None:
        """Choose initial weights from prompts, given as normal scores and z-scores."""

    def amend(self, logits: Tensor, prompts: Prompts, columns: Any, context: Any) -> Tensor:
        """Return the network's (B, Q, K) logits with this part's say in them."""
        return logits

    def added_to(self, cost: int, length: int, n_targets: int, n_classes: int) -> int:
        """Return the network's `cost` with this part."""
        raise NotImplementedError


def parts_of(network: nn.Module) -> list[Any]:
    return [each for each in network.modules() if isinstance(each, Part)]
