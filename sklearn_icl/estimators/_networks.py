"""A network as plain data, and the limits on its size."""

from dataclasses import dataclass
from typing import Any

import torch

from .._training.trainer import Plan
from ..nn import PaperMLP, PaperTransformer, StandardMLP, StandardTransformer
from ..nn._base import PromptNetwork
from ..prompts import PromptLayout

MAX_FEATURES, MAX_CLASSES, MAX_CONTEXT = 4096, 1024, 4096
MAX_DEPTH = 256
MAX_PARAMETERS = 10**8
MAX_STEP_NUMBERS = 10**9  # intermediate values in one training step: 4 GB as float32

_NETWORKS = {
    network.__name__: network
    for network in (PaperMLP, PaperTransformer, StandardMLP, StandardTransformer)
}


@dataclass(frozen=True)
class Blueprint:
    """The name of a network's class and its arguments."""

    name: str
    arguments: dict[str, Any]

    @property
    def is_paper(self) -> bool:
        return self.name.startswith("Paper")

    def build(self, generator: torch.Generator) -> PromptNetwork:
        return _NETWORKS[self.name](**self.arguments, generator=generator)

    def check_parameter_count(self) -> None:
        """Refuse, before anything is allocated, a network that would not fit in memory."""
        sizes, described = self._sizes()
        if max(sizes["depth"], sizes.get("head_depth", 0)) > MAX_DEPTH:
            raise ValueError(f"A network with {described} is too deep: the limit is {MAX_DEPTH}.")
        # The first test keeps the count itself from overflowing.
        if max(sizes.values()) > MAX_PARAMETERS or self._count_parameters() > MAX_PARAMETERS:
            raise ValueError(
                f"A network with {described} is too large to fit in memory: it has more than the "
                f"limit of {MAX_PARAMETERS:,} parameters. Use a smaller width, depth or n_heads."
            )

    def check_size(self, plan: Plan, layout: PromptLayout) -> None:
        """Refuse also a training step that would not fit."""
        self.check_parameter_count()
        _, described = self._sizes()
        numbers = plan.batch_size * self.prompt_size(layout.n_context + 1, plan.targets.count)
        if numbers > MAX_STEP_NUMBERS:
            raise ValueError(
                f"A training step with {described} and batch_size={plan.batch_size} on prompts "
                f"with {layout} needs about {numbers * 4e-9:,.0f} GB of memory; the limit is "
                f"{MAX_STEP_NUMBERS * 4e-9:.0f} GB. Use a smaller batch_size or network."
            )

    def prompt_size(self, length: int, n_targets: int) -> int:
        """Roughly how many values a prompt of `length` examples makes the network compute."""
        p, k, width, depth = (
            self.arguments[key] for key in ("n_features", "n_classes", "width", "depth")
        )
        n_heads = self.arguments.get("n_heads", 0)
        if self.name == "PaperMLP":
            return length * (p + k) + 3 * width * depth
        if self.name == "PaperTransformer":
            head = 3 * self.arguments["head_width"] * self.arguments["head_depth"]
            return head + depth * length * (4 * n_heads * (length + p + k) + 2 * width)
        if self.name == "StandardMLP":
            slots = 2 * k * min(2 * length, 24) * (2 * p + 2)
            return length * 20 * p + n_targets * (
                length * (8 * p + 6 * k) + slots + 2 * k * width * depth
            )
        heads = n_heads * max(4, min(p, width // 2))
        block = length * 4 * (k + n_heads) + k * (10 * width + 4 * heads)
        return (
            length * (24 * p + 6 * width + 16 * k + 2 * depth * heads)
            + n_targets * (depth + 1) * block
        )

    def _sizes(self) -> tuple[dict[str, int], str]:
        sizes = {key: self.arguments[key] for key in _SIZES if key in self.arguments}
        return sizes, ", ".join(f"{key}={value}" for key, value in sizes.items())

    def _count_parameters(self) -> int:
        with torch.device("meta"):
            return sum(each.numel() for each in _NETWORKS[self.name](**self.arguments).parameters())


_SIZES = ("width", "depth", "n_heads", "head_width", "head_depth")


def check_layout_size(layout: PromptLayout) -> None:
    for what, size, limit in (
        ("features an example", layout.n_features, MAX_FEATURES),
        ("classes", layout.n_classes, MAX_CLASSES),
        ("context examples", layout.n_context, MAX_CONTEXT),
    ):
        if size > limit:
            raise ValueError(f"The data has {size:,} {what}; the limit is {limit:,}. Use fewer.")
