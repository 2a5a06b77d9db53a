"""A network as a recipe: what to call, with which arguments, within which limits."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import torch
from torch.nn.parameter import is_lazy

from ._base import UNTRAINED_EPSILON, PromptNetwork
from ._custom import KEYWORDS, check_signature, checked, construct, seeded
from ._mlp import EvidenceMLP
from ._paper import PaperMLP, PaperTransformer
from ._transformer import EvidenceTransformer
from ._vanilla import VanillaMLP, VanillaTransformer
from .first_generation import StandardMLP, StandardTransformer
from .history import HistoryMLP, HistoryQuantiles, HistoryTransformer

MAX_DEPTH = 256
MAX_PARAMETERS = 10**8

TRANSFORMERS: dict[str, type[PromptNetwork]] = {
    "standard": EvidenceTransformer,
    "vanilla": VanillaTransformer,
    "paper": PaperTransformer,
}
MLPS: dict[str, type[PromptNetwork]] = {
    "standard": EvidenceMLP,
    "vanilla": VanillaMLP,
    "paper": PaperMLP,
}
_SUCCESSORS: dict[Any, Any] = {StandardTransformer: EvidenceTransformer, StandardMLP: EvidenceMLP}
# Stored models hold these names.
_SHIPPED = {
    each.__name__: each
    for each in (
        *TRANSFORMERS.values(),
        *MLPS.values(),
        *_SUCCESSORS,
        HistoryTransformer,
        HistoryMLP,
        HistoryQuantiles,
    )
}
_SIZES = ("width", "depth", "n_heads", "head_width", "head_depth")


@dataclass(frozen=True)
class NetworkSpec:
    """One of the package's network classes, or a user's class or function, and its arguments."""

    factory: Callable[..., torch.nn.Module]
    arguments: dict[str, Any]

    @classmethod
    def of(cls, factory: Callable[..., torch.nn.Module], **offered: Any) -> Self:
        """Keep, of the `offered` arguments, those that this factory is to get."""
        spec = cls(factory, {})
        if not spec.is_shipped:
            spec = cls(factory, {keyword: offered[keyword] for keyword in KEYWORDS})
        spec = spec.offer(**offered, epsilon=UNTRAINED_EPSILON)
        check_signature(factory, spec.arguments)
        return spec

    @classmethod
    def restored(cls, name_or_factory: Any, arguments: dict[str, Any]) -> Self:
        if not isinstance(name_or_factory, str):
            return cls(name_or_factory, arguments)
        if name_or_factory not in _SHIPPED:
            raise ValueError(f"This release of sklearn_icl has no network {name_or_factory!r}.")
        return cls(_SHIPPED[name_or_factory], arguments)

    @property
    def is_shipped(self) -> bool:
        return self.factory in _SHIPPED.values()

    @property
    def name_or_factory(self) -> Any:
        """What a stored model holds."""
        return self.factory.__name__ if self.is_shipped else self.factory

    def offer(self, **offered: Any) -> Self:
        """Add the arguments that a `PromptNetwork` names in its constructor."""
        if not (isinstance(self.factory, type) and issubclass(self.factory, PromptNetwork)):
            return self
        named = inspect.signature(self.factory).parameters
        taken = {name: value for name, value in offered.items() if name in named}
        return replace(self, arguments=self.arguments | taken)

    def describes(self, fitted: "NetworkSpec") -> bool:
        """Whether `fitted` is this network, or was in the release that fitted it."""
        shared = (self.arguments.keys() & fitted.arguments.keys()) - {"epsilon"}
        same_arguments = all(self.arguments[name] == fitted.arguments[name] for name in shared)
        return same_arguments and self.factory in (fitted.factory, _SUCCESSORS.get(fitted.factory))

    @cached_property
    def outline(self) -> PromptNetwork:
        """The network without its weights, to read its declarations from. Refuses a huge one."""
        sizes = {name: self.arguments[name] for name in _SIZES if name in self.arguments}
        if max(sizes["depth"], sizes.get("head_depth", 0)) > MAX_DEPTH:
            raise ValueError(f"A network with {self.sizes} is too deep: the limit is {MAX_DEPTH}.")
        if max(sizes.values()) <= MAX_PARAMETERS:  # or the count itself would overflow
            outline = self._on_meta_device()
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

    def build(self, seed: int) -> PromptNetwork:
        """Return a new network in float32. Torch's global generator is left as it was."""
        self.outline  # noqa: B018 (it checks the size)
        if self.is_shipped:
            generator = torch.Generator().manual_seed(seed)
            return construct(self.factory, self.arguments | {"generator": generator}).float()
        with seeded(seed):
            network = construct(self.factory, self.arguments).float()
            return checked(network, self.arguments["n_context"])

    def _on_meta_device(self) -> PromptNetwork:
        with seeded(0):
            try:
                with torch.device("meta"):
                    return construct(self.factory, self.arguments)
            except (NotImplementedError, RuntimeError, ValueError):
                # A user's constructor may read the values of tensors.
                return construct(self.factory, self.arguments)
