"""Check the classifiers' parameters, and turn them into a network's spec and frozen settings."""

import os
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import torch
from numpy.typing import ArrayLike

from .._constraints import PaperConstraints
from .._utils import Seed, check_integer, check_number, check_option, is_auto
from ..nn import NetworkSpec, PromptNetwork, device_fault
from ..prompts import PromptLayout, check_layout_size
from ..storage import FilePath
from ._plan import ClassifierSettings, Symmetries, step_shape


class Parameters:
    """The parameters that both classifiers have."""

    _architectures: ClassVar[Mapping[str, type[PromptNetwork]]]

    architecture: str | Callable[..., torch.nn.Module]
    width: int
    depth: int
    constraints: PaperConstraints | None
    n_context: int | str
    classes: ArrayLike | None
    epsilon: float | str
    exchangeable: bool | str
    symmetric_classes: bool | str
    max_steps: int | str
    batch_size: int | str
    learning_rate: float | str
    weight_decay: float | str
    validation_fraction: float | None
    early_stopping: bool
    warm_start: bool
    device: str
    skorch_callbacks: list[Any] | None
    checkpoint: FilePath | None
    verbose: int
    random_state: Seed

    @property
    def _stated_length(self) -> int | None:
        return None if is_auto(self.n_context) else int(self.n_context)

    def _check_parameters(self) -> None:
        factory = self._factory()
        check_integer("width", self.width, 1)
        check_integer("depth", self.depth, 1)
        check_integer("n_context", self.n_context, 0, auto=True)
        if self.validation_fraction is not None:
            check_number("validation_fraction", self.validation_fraction, 0, 1)
        self._settings()
        if self.constraints is not None and not getattr(factory, "_takes_constraints", False):
            raise ValueError("constraints define the paper's classes: set architecture='paper'.")

    def _factory(self) -> Callable[..., torch.nn.Module]:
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

    def _spec(self, layout: PromptLayout) -> NetworkSpec:
        return NetworkSpec.of(
            self._factory(),
            n_features=layout.n_features,
            n_classes=layout.n_classes,
            n_context=layout.n_context,
            width=int(self.width),
            depth=int(self.depth),
            **self._further_arguments(),
        )

    def _check_can_fit(self, layout: PromptLayout) -> None:
        """Raise now what a fit on such prompts would raise of the parameters or the sizes."""
        self._check_parameters()
        check_layout_size(layout)
        any_order = Symmetries(exchangeable=True)
        step_shape(self._spec(layout), layout, self._settings().batch_size, any_order)

    def _settings(self) -> ClassifierSettings:
        if not isinstance(self.skorch_callbacks, list | tuple | None):
            raise ValueError(f"skorch_callbacks must be a list; got {self.skorch_callbacks!r}.")
        if not isinstance(self.checkpoint, str | os.PathLike | None):
            raise ValueError(f"checkpoint must be the path of a folder; got {self.checkpoint!r}.")
        if not isinstance(self.constraints, PaperConstraints | None):
            raise ValueError(f"constraints must be a PaperConstraints; got {self.constraints!r}.")
        if self.constraints is not None:
            self.constraints._check()
        check_option("early_stopping", self.early_stopping, (True, False))
        check_option("warm_start", self.warm_start, (True, False))
        if not isinstance(self.verbose, bool):
            check_integer("verbose", self.verbose, 0)
        if fault := device_fault(self.device):
            raise ValueError(
                f"device={self.device!r} cannot be used here ({fault}). Try device='cpu'."
            )
        return ClassifierSettings(
            epsilon=check_number("epsilon", self.epsilon, 0, 1, auto=True),
            exchangeable=_check_switch("exchangeable", self.exchangeable),
            symmetric_classes=_check_switch("symmetric_classes", self.symmetric_classes),
            max_steps=check_integer("max_steps", self.max_steps, 1, auto=True),
            batch_size=check_integer("batch_size", self.batch_size, 1, auto=True),
            learning_rate=check_number("learning_rate", self.learning_rate, 0, auto=True),
            weight_decay=check_number("weight_decay", self.weight_decay, 0, ends="[)", auto=True),
            early_stopping=bool(self.early_stopping),
            constraints=self.constraints,
            callbacks=tuple(self.skorch_callbacks or ()),
            device=str(self.device),
            checkpoint=self.checkpoint,
            verbose=int(self.verbose),
        )


def _check_switch(name: str, value: Any) -> bool | None:
    check_option(name, value, ("auto", True, False))
    return None if is_auto(value) else bool(value)
