"""The state of a training run besides its weights, and both as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from skorch.history import History


@dataclass(frozen=True)
class Continuation:
    """What it takes to go on training a network."""

    step: int
    moments: dict[str, dict[str, np.ndarray]]  # AdamW's state, by the parameter's name
    history: History
    frozen: list[str]  # the parameters that a callback has taken out of training

    @classmethod
    def of(cls, net: Any, step: int) -> Self:
        state = net.optimizer_.state
        named = list(net.get_all_learnable_params())
        moments = {name: to_arrays(state[each]) for name, each in named if each in state}
        frozen = [name for name, each in named if not each.requires_grad]
        return cls(step, moments, net.history, frozen)

    def apply_to(self, net: Any) -> None:
        net.history = History(self.history)
        name_of = {each: name for name, each in net.get_all_learnable_params()}
        for parameter, name in name_of.items():
            parameter.requires_grad_(name not in self.frozen)
        names = [name_of[each] for group in net.optimizer_.param_groups for each in group["params"]]
        state = {i: to_tensors(self.moments[n]) for i, n in enumerate(names) if n in self.moments}
        net.optimizer_.load_state_dict(net.optimizer_.state_dict() | {"state": state})

    def of_network(self, network: torch.nn.Module) -> Self:
        """Forget the weights that were trained beside this network, or taken out of it."""
        names = dict(network.named_parameters())
        moments = {name: each for name, each in self.moments.items() if name in names}
        frozen = [each for each in self.frozen if each in names]
        return replace(self, moments=moments, frozen=frozen)

    def to_plain(self) -> dict[str, Any]:
        return vars(self) | {"history": _record(self.history)}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        return cls(**plain | {"history": History(plain["history"])})


def to_arrays(tensors: Mapping[str, torch.Tensor]) -> dict[str, np.ndarray]:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def to_tensors(arrays: Mapping[str, np.ndarray]) -> dict[str, torch.Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}


def _record(value: Any) -> Any:
    """Users' callbacks may record anything in the history; what is not plain is kept as text."""
    if isinstance(value, torch.Tensor | np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _record(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_record(each) for each in value]
    return value if value is None or isinstance(value, int | float | str) else repr(value)
