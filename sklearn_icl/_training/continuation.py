"""The state of a training run besides its weights, and both as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass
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
        named = list(net.module_.named_parameters())
        moments = {name: to_arrays(state[each]) for name, each in named if each in state}
        frozen = [name for name, each in named if not each.requires_grad]
        return cls(step, moments, net.history, frozen)

    def apply_to(self, net: Any) -> None:
        net.history = History(self.history)
        name_of = {each: name for name, each in net.module_.named_parameters()}
        for parameter, name in name_of.items():
            parameter.requires_grad_(name not in self.frozen)
        names = [name_of[each] for group in net.optimizer_.param_groups for each in group["params"]]
        state = {i: to_tensors(self.moments[n]) for i, n in enumerate(names) if n in self.moments}
        net.optimizer_.load_state_dict(net.optimizer_.state_dict() | {"state": state})

    def of_part(self, name: str) -> "Continuation":
        start = f"{name}."
        moments = {k.removeprefix(start): v for k, v in self.moments.items() if k.startswith(start)}
        frozen = [each.removeprefix(start) for each in self.frozen if each.startswith(start)]
        return Continuation(self.step, moments, self.history, frozen)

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
