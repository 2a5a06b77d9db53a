"""Check the classifiers' parameters, and turn them into a network's spec and frozen settings."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from numpy.typing import ArrayLike

from .._core.constraints import PaperConstraints
from .._core.files import FilePath
from .._core.parameters import (
    Check,
    check_integer,
    check_number,
    check_option,
    checked_parameters,
    is_auto,
)
from .._core.seeds import Seed
from ..nn._base import PromptNetwork
from ..nn._copies import device_fault
from ..nn._spec import NetworkSpec
from ..nn._standard.network import EvidenceNetwork
from ..prompts._layout import PromptLayout
from ._job import ClassifierSettings


def _instance(kinds: Any, what: str, name: str, value: Any) -> Any:
    if not isinstance(value, kinds | None):
        raise ValueError(f"{name} must be {what}; got {value!r}.")
    return value


def _device(name: str, value: Any) -> str:
    if fault := device_fault(value):
        raise ValueError(f"device={value!r} cannot be used here ({fault}). Try device='cpu'.")
    return str(value)


def _parts(name: str, value: Any) -> tuple[str, ...] | None:
    if is_auto(value):
        return None
    if not isinstance(value, list | tuple | set | np.ndarray):
        raise ValueError(f"{name} must be 'auto' or a list, such as ['rules']; got {value!r}.")
    known = tuple(EvidenceNetwork._kinds_of_part)
    named = {check_option(f"Each of {name}", each, known) for each in value}
    return tuple(each for each in known if each in named)


COUNT = partial(check_integer, minimum=1)
_SWITCH = partial(check_option, options=("auto", True, False))
_FLAG = partial(check_option, options=(True, False))
_SETTINGS: dict[str, Check] = {
    "n_context": partial(check_integer, minimum=0, auto=True),
    "classes": lambda name, value: value,  # they are checked against the prompts
    "parts": _parts,
    "epsilon": partial(check_number, low=0, high=1, auto=True),
    "exchangeable": _SWITCH,
    "symmetric_classes": _SWITCH,
    "max_steps": partial(COUNT, auto=True),
    "batch_size": partial(COUNT, auto=True),
    "learning_rate": partial(check_number, low=0, auto=True),
    "weight_decay": partial(check_number, low=0, ends="[)", auto=True),
    "validation_fraction": lambda name, x: None if x is None else check_number(name, x, 0, 1),
    "early_stopping": _FLAG,
    "constraints": partial(_instance, PaperConstraints, "a PaperConstraints"),
    "skorch_callbacks": lambda name, x: tuple(_instance(list | tuple, "a list", name, x) or ()),
    "checkpoint": partial(_instance, str | os.PathLike, "the path of a folder"),
    "device": _device,
    "verbose": lambda name, x: int(x) if isinstance(x, bool) else check_integer(name, x, 0),
}


@dataclass(eq=False, repr=False, kw_only=True)
class Parameters:
    """The parameters that both classifiers have."""

    _architectures: ClassVar[Mapping[str, type[PromptNetwork]]]
    _others: ClassVar[dict[str, Check]] = {"width": COUNT, "depth": COUNT, "warm_start": _FLAG}

    parts: Sequence[str] | Literal["auto"] = "auto"
    constraints: PaperConstraints | None = None
    n_context: int | Literal["auto"] = "auto"
    classes: ArrayLike | None = None
    epsilon: float | Literal["auto"] = "auto"
    exchangeable: bool | Literal["auto"] = "auto"
    symmetric_classes: bool | Literal["auto"] = "auto"
    max_steps: int | Literal["auto"] = "auto"
    batch_size: int | Literal["auto"] = "auto"
    learning_rate: float | Literal["auto"] = "auto"
    weight_decay: float | Literal["auto"] = "auto"
    validation_fraction: float | None = 0.1
    early_stopping: bool = True
    warm_start: bool = False
    device: str = "cpu"
    skorch_callbacks: list[Any] | None = None
    checkpoint: FilePath | None = None
    verbose: int = 0
    random_state: Seed = None

    def _settings(self) -> ClassifierSettings:
        """Check all parameters, and return those that shape the training."""
        factory = self._factory()
        checked_parameters(self, self._others)
        settings = ClassifierSettings(**checked_parameters(self, _SETTINGS))
        if settings.constraints is not None:
            settings.constraints._check()
            if not getattr(factory, "_takes_constraints", False):
                raise ValueError(
                    "constraints define the paper's classes: set architecture='paper'."
                )
        return settings

    def _factory(self: Any) -> Callable[..., torch.nn.Module]:
        if callable(self.architecture):
            return self.architecture
        if isinstance(self.architecture, str) and self.architecture in self._architectures:
            return self._architectures[self.architecture]
        raise ValueError(
            f"architecture must be one of {', '.join(map(repr, self._architectures))}, or a "
            f"torch.nn.Module class, or a callable that makes a module; got {self.architecture!r}."
        )

    def _further_arguments(self) -> dict[str, Any]:
        """Return the arguments that only some networks take."""
        return {}

    def _spec(self: Any, layout: PromptLayout) -> NetworkSpec:
        return NetworkSpec.of(
            self._factory(),
            n_features=layout.n_features,
            n_classes=layout.n_classes,
            n_context=layout.n_context,
            width=int(self.width),
            depth=int(self.depth),
            **self._further_arguments(),
        )
