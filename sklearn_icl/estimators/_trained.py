"""The result of a fit, and its form as plain data, which is what files and pickles hold."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import torch

from .._training.continuation import Continuation, to_arrays, to_tensors
from .._training.net import PromptNet
from .._training.trainer import make_net
from ..prompts import PromptLayout
from ._data import Slots
from ._networks import Blueprint


@dataclass(frozen=True)
class Trained:
    blueprint: Blueprint
    net: PromptNet
    continuation: Continuation
    slots: Slots
    n_prompts: int
    seed: int

    def to_plain(self) -> dict[str, Any]:
        return {
            "network": self.blueprint.name,
            "arguments": self.blueprint.arguments,
            "weights": to_arrays(self.net.module_.state_dict()),
            "continuation": self.continuation.to_plain(),
            "layout": asdict(self.slots.layout),
            "slot_labels": self.slots.labels,
            "n_prompts": self.n_prompts,
            "seed": self.seed,
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        blueprint = Blueprint(plain["network"], plain["arguments"])
        blueprint.check_parameter_count()
        module = blueprint.build(torch.Generator())
        module.load_state_dict(to_tensors(plain["weights"]))
        continuation = Continuation.from_plain(plain["continuation"])
        net = make_net(module.eval()).initialize()
        net.history = continuation.history
        slots = Slots(PromptLayout(**plain["layout"]), plain["slot_labels"])
        return cls(blueprint, net, continuation, slots, plain["n_prompts"], plain["seed"])
