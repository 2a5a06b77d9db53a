"""A network as a recipe: what to call, with which arguments, within which limits."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
import torch
from torch.nn.parameter import is_lazy

from .._core.class_names import is_stored_by_name, stored_class
from ._base import UNTRAINED_EPSILON, Network, PromptNetwork
from ._custom import (
    KEYWORDS,
    check_signature,
    checked,
    construct,
    passes_trial,
    seeded,
    trial_logits,
)
from ._paper.networks import PaperMLP, PaperTransformer
from ._standard.metric.network import MetricNetwork
from ._standard.mlp import EvidenceMLP
from ._standard.transformer import EvidenceTransformer
from ._vanilla.interleaved import InterleavedTransformer
from ._vanilla.networks import VanillaMLP, VanillaTransformer

MAX_DEPTH = 256
MAX_PARAMETERS = 10**8
_MAX_NUMBERS_A_STEP = 10**9  # 4 GB as float32

TRANSFORMERS: dict[str, type[PromptNetwork]] = {
    "standard": EvidenceTransformer,
    "vanilla": VanillaTransformer,
    "interleaved": InterleavedTransformer,
    "paper": PaperTransformer,
}
MLPS: dict[str, type[PromptNetwork]] = {
    "standard": EvidenceMLP,
    "vanilla": VanillaMLP,
    "paper": PaperMLP,
}
_OF_TRAINING = {"query_only", "surrogate"}  # arguments that leave the outputs as they are
_SIZES = ("width", "depth", "n_heads", "head_width", "head_depth")


@dataclass(frozen=True)
class NetworkSpec:
    """One of the package's network classes, or a user's class or function, and its arguments."""

    factory: Callable[..., torch.nn.Module]
    arguments: dict[str, Any]

    @classmethod
    def of(cls, factory: Callable[..., torch.nn.Module], **arguments: Any) -> Self:
        """Users' code gets all `KEYWORDS`. Any other argument is for the networks that name it."""
        required = () if is_stored_by_name(factory) else KEYWORDS
        spec = cls(factory, {name: arguments[name] for name in required})
        spec = spec.changed(**spec.named(**arguments, epsilon=UNTRAINED_EPSILON))
        check_signature(factory, spec.arguments)
        return spec

    @classmethod
    def restored(cls, name_or_factory: Any, arguments: dict[str, Any]) -> Self:
        if not isinstance(name_or_factory, str):
            return cls(name_or_factory, arguments)
        return cls(stored_class(name_or_factory, Network), arguments)

    @property
    def is_shipped(self) -> bool:
        return is_stored_by_name(self.factory)

    @property
    def name_or_factory(self) -> Any:
        """What a stored model holds."""
        return self.factory.__name__ if self.is_shipped else self.factory

    def named(self, **optional: Any) -> dict[str, Any]:
        """Return those of these arguments that a `PromptNetwork` names in its constructor."""
        if not (isinstance(self.factory, type) and issubclass(self.factory, PromptNetwork)):
            return {}
        parameters = inspect.signature(self.factory).parameters
        return {name: value for name, value in optional.items() if name in parameters}

    def changed(self, **arguments: Any) -> Self:
        if unknown := arguments.keys() - self.named(**arguments).keys():
            raise TypeError(f"{self.factory!r} has no argument {min(unknown)}.")
        return replace(self, arguments=self.arguments | arguments)

    @property
    def optional_parts(self) -> list[str]:
        """The parts that can be added and left out. A user's subclass may lack their arguments."""
        kinds = self.outline._kinds_of_part
        return [name for name, kind in kinds.items() if self.named(**kind.included)]

    def with_parts(self, names: Collection[str]) -> Self:
        arguments: dict[str, Any] = {}
        for name in self.optional_parts:
            kind = self.outline._kinds_of_part[name]
            arguments |= kind.included if name in names else kind.left_out
        return self.changed(**arguments)

    def for_episodes(self) -> "NetworkSpec":
        """Return the metric of a default network as a network of its own."""
        if "metric" not in self.optional_parts:
            return self
        sizes = {name: getattr(self.outline._shape, name) for name in (*KEYWORDS, "n_heads")}
        return NetworkSpec.of(MetricNetwork, **sizes)

    def trained_as(self, other: "NetworkSpec") -> Self:
        """Return this network with the way of training that `other` asks for."""
        shared = _OF_TRAINING & self.arguments.keys() & other.arguments.keys()
        return self.changed(**{name: other.arguments[name] for name in shared})

    def can_read(self, network: PromptNetwork, n_context: int) -> bool:
        """The package's networks declare which lengths they read. Users' code has to be tried."""
        if not self.is_shipped:
            return passes_trial(network, n_context)
        return not network._has_one_length or n_context == self.arguments["n_context"]

    def describes(self, fitted: "NetworkSpec") -> bool:
        """Whether `fitted` is this network, or was in the release that fitted it."""
        shared = (self.arguments.keys() & fitted.arguments.keys()) - {"epsilon"}
        same_arguments = all(self.arguments[name] == fitted.arguments[name] for name in shared)
        return same_arguments and self.factory in (fitted.factory, fitted.outline._successor)

    @cached_property
    def outline(self) -> Any:
        """The network without its weights, to read its declarations from. Refuses a huge one."""
        sizes = {name: self.arguments[name] for name in _SIZES if name in self.arguments}
        if max(sizes["depth"], sizes.get("head_depth", 0)) > MAX_DEPTH:
            raise ValueError(f"A network with {self.sizes} is too deep: the limit is {MAX_DEPTH}.")
        if max(sizes.values()) <= MAX_PARAMETERS:  # or the count itself would overflow
            make = _shipped_outline if self.is_shipped else _on_meta_device
            outline = make(self.factory, **self.arguments)
            weights = (each for each in outline.parameters() if not is_lazy(each))
            if sum(each.numel() for each in weights) <= MAX_PARAMETERS:
                return outline
        raise ValueError(
            f"A network with {self.sizes} is too large to fit in memory: it has more than the "
            f"limit of {MAX_PARAMETERS:,} parameters. Use a smaller width, depth or n_heads."
        )

    @property
    def sizes(self) -> str:
        return ", ".join(f"{k}={v}" for k, v in self.arguments.items() if k in _SIZES)

    def build(self, seed: int) -> Any:
        """Return a new network in float32. Torch's global generator is left as it was."""
        self.outline  # noqa: B018 (it checks the size)
        if self.is_shipped:
            generator = torch.Generator().manual_seed(seed)
            return construct(self.factory, self.arguments | {"generator": generator}).float()
        with seeded(seed):
            network = construct(self.factory, self.arguments).float()
            return checked(network, self.arguments["n_context"])

    def check_step_size(self, batch_size: int, cost: int, what: str) -> None:
        if (numbers := batch_size * cost) > _MAX_NUMBERS_A_STEP:
            raise ValueError(
                f"A training step with {self.sizes} and batch_size={batch_size} on {what} needs "
                f"about {numbers * 4e-9:,.0f} GB of memory; the limit is "
                f"{_MAX_NUMBERS_A_STEP * 4e-9:.0f} GB. Use a smaller batch_size or network."
            )

    def probe(self, network: Any) -> np.ndarray | None:
        """A user's code may have been edited under the same name; its outputs tell."""
        if self.is_shipped:
            return None
        return trial_logits(network, self.arguments["n_context"]).numpy()


def _on_meta_device(factory: Callable[..., torch.nn.Module], **arguments: Any) -> Any:
    with seeded(0):
        try:
            with torch.device("meta"):
                return construct(factory, arguments)
        except (NotImplementedError, RuntimeError, ValueError):
            # A user's constructor may read the values of tensors.
            return construct(factory, arguments)


_shipped_outline = lru_cache(_on_meta_device)  # the meta device takes as long as a few steps
