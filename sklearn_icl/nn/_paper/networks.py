"""The paper's networks, to the letter: equations 2, 4, 6 and 9."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from ..._core.arrays import row_chunks
from ..._core.constraints import PaperConstraints
from ...prompts._examples import Examples
from .._base import PromptNetwork, Prompts, TrainingDefaults
from .._docs import network
from .._floor import RecoveringClamp
from .._layers import random_weight, zeros
from .coordinates import MLPCoordinates, Scaling, StandardSteps, TransformerCoordinates
from .layers import PaperBlock, ShiftedReLUNetwork
from .projection import Project, ProjectAtEnd


class PaperNetwork(PromptNetwork):
    """What the two share: a ReLU network as their head, and one target a prompt."""

    symmetries = "unused"
    precision = "float64"  # hardmax can turn a rounding error into a jump
    training_defaults = TrainingDefaults(
        learning_rate=0.004, steps_per_root_prompt=60, average_weights=False
    )

    _takes_constraints = True
    _coordinates: ClassVar[type[MLPCoordinates | TransformerCoordinates]]

    head: ShiftedReLUNetwork

    @torch.no_grad()
    def _standardise(self, sample: Examples, limits: PaperConstraints | None) -> Scaling:
        """Take the initial weights as standard ones, and make them literal."""
        sparse = limits is not None and limits.max_transformer_nonzero is not None
        scaling = self._coordinates.measure(sample.tokens(np.float64), sparse=sparse)
        self._coordinates(self, scaling).to_literal()
        return scaling

    def _callbacks(self, scaling: Scaling, limits: PaperConstraints | None, n_steps: int) -> list:
        steps = [StandardSteps(scaling)] if scaling else []
        if limits is None:
            return steps
        pruning_steps = n_steps // 2 if limits.max_nonzero or limits.max_transformer_nonzero else 0
        project = Project(limits, pruning_steps, scaling.get("centre"))
        return [*steps, project, ProjectAtEnd(project)]

    def _report(self, inputs: Tensor, lipschitz: Callable[..., float]) -> dict[str, Any]:
        """Return the fields of an `ArchitectureReport`, measured on flattened prompts."""
        return {
            "L": len(self.head.shifts),
            "W": max(max(weight.shape) for weight in self.head.weights),
            "S": sum(int(each.count_nonzero()) for each in self.head.parameters()),
            "max_weight": max(float(each.abs().max()) for each in self._bounded_parameters()),
            "L1": lipschitz(self.head, inputs, np.inf),
        }

    def _transformer_parameters(self) -> list[nn.Parameter]:
        """The weights that count towards S1; the head's count towards S."""
        return [each for name, each in self.named_parameters() if not name.startswith("head.")]

    def _bounded_parameters(self) -> list[nn.Parameter]:
        """Those that equation 5 bounds: layers 1 to L, but not W_0."""
        return [*list(self.head.weights)[1:], *self.head.shifts]

    def cost(self, length: int, n_targets: int) -> int:
        n_units = sum(len(shift) for shift in self.head.shifts)
        return length * (self.n_features + self.n_classes) + 3 * n_units


@network
class PaperTransformer(PaperNetwork):
    """Equation 6: hardmax transformer, ReLU network, clamp and softmax.

    There is no embedding, normalisation or position, and padding is an ordinary all-zero token.

    Parameters
    ----------
    width, depth, n_heads : int
        D', M and H.
    head_width, head_depth : int
        W and L of the ReLU network that follows the transformer.
    output_bound : float, default=None
        B1. The transformer's output is projected onto the ball of this radius.
    surrogate : bool, default=False
        In training mode, give the choice of token the gradient of a softmax. Outputs do not change.

    Examples
    --------
    >>> import torch
    >>> from sklearn_icl.nn import PaperTransformer
    >>> PaperTransformer(n_features=2, n_classes=3, epsilon=0.01)(torch.zeros(8, 20)).shape
    torch.Size([8, 3])
    """

    training_defaults = replace(
        PaperNetwork.training_defaults,
        learning_rate=0.012,
        steps_per_root_prompt=30,
        weight_decay=0.05,
    )
    _coordinates = TransformerCoordinates

    def __init__(
        self,
        *,
        n_features: int,
        n_classes: int,
        epsilon: float,
        width: int = 32,
        depth: int = 2,
        n_heads: int = 4,
        head_width: int = 32,
        head_depth: int = 1,
        output_bound: float | None = None,
        surrogate: bool = False,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(n_features, n_classes, RecoveringClamp(epsilon))
        size = n_features + n_classes
        self.width, self.n_heads, self.output_bound = width, n_heads, output_bound
        self.blocks = nn.Sequential(
            *(PaperBlock(size, width, n_heads, surrogate, generator) for _ in range(depth))
        )
        self.A_out = random_weight(n_classes, size, gain=1.0, generator=generator)
        self.b_out = zeros(n_classes)
        self.head = ShiftedReLUNetwork(n_classes, n_classes, head_width, head_depth, generator)

    def encode(self, tokens: Tensor) -> Tensor:
        """Equation 2: phi(Z), from tokens (B, N + 1, D) to (B, K)."""
        *earlier, last = self.blocks
        for block in earlier:
            tokens = block(tokens)
        output = last(tokens, slice(-1, None))[:, 0] @ self.A_out.T + self.b_out
        if self.output_bound is None:
            return output
        length = output.norm(dim=-1, keepdim=True)
        return output * (self.output_bound / length.clamp(min=self.output_bound))

    @torch.no_grad()
    def choose_start(self, features: Tensor, labels: Tensor, generator: torch.Generator) -> None:
        """Have the examples start by reading others of their class, in the first block."""
        first, slots = self.blocks[0], slice(self.n_features, None)
        assert isinstance(first, PaperBlock)
        strength = 1.5 * (self.n_classes / (self.n_features + self.n_classes)) ** 0.5
        for weight in (first.W_Q, first.W_K):
            weight[:, slots, slots] += strength * torch.eye(self.n_classes)

    def logits(self, prompts: Prompts) -> Tensor:
        return self.head(self.encode(prompts.tokens()))[:, None]

    def attention_maps(self, prompts: Prompts) -> Tensor:
        """Return the scores times their hardmax, (B, depth, H, N + 1 readers, N + 1 read)."""
        tokens, maps = prompts.tokens(), []
        for block in self.blocks:
            assert isinstance(block, PaperBlock)
            maps.append(block.attention(tokens))
            tokens = block(tokens)
        return torch.stack(maps, dim=1)

    def hidden_states(self, prompts: Prompts) -> Tensor:
        """Return each token after each block, (B, depth, N + 1, p + K)."""
        tokens, all_tokens = prompts.tokens(), []
        for block in self.blocks:
            all_tokens.append(tokens := block(tokens))
        return torch.stack(all_tokens, dim=1)

    def cost(self, length: int, n_targets: int) -> int:
        block = 4 * self.n_heads * (length + self.n_features + self.n_classes) + 2 * self.width
        return super().cost(length, n_targets) + len(self.blocks) * length * block

    def _report(self, inputs: Tensor, lipschitz: Callable[..., float]) -> dict[str, Any]:
        size = self.n_features + self.n_classes
        cost = self.cost(inputs.shape[1] // size, 1)

        def encode(flat: Tensor) -> Tensor:
            tokens = flat.unflatten(1, (-1, size))
            return torch.cat([self.encode(tokens[rows]) for rows in row_chunks(len(flat), cost)])

        gamma, encoded = lipschitz(encode, inputs, 2), encode(inputs)
        return super()._report(encoded, lipschitz) | {
            "M": len(self.blocks),
            "H": self.n_heads,
            "D": size,
            "W1": max(size, self.width),
            "S1": sum(int(each.count_nonzero()) for each in self._transformer_parameters()),
            "B1": float(encoded.norm(dim=1).max()),
            "gamma": gamma,
        }


@network
class PaperMLP(PaperNetwork):
    """Equation 9: a ReLU network on vec(Z), of size (p + K)(N + 1), then the clamp and softmax.

    Parameters
    ----------
    width, depth : int
        W and L.

    Examples
    --------
    >>> import torch
    >>> from sklearn_icl.nn import PaperMLP
    >>> PaperMLP(n_features=2, n_classes=3, n_context=3, epsilon=0.01)(torch.zeros(8, 20)).shape
    torch.Size([8, 3])
    """

    _coordinates = MLPCoordinates
    _has_one_length = True

    def __init__(
        self,
        *,
        n_features: int,
        n_classes: int,
        n_context: int,
        epsilon: float,
        width: int = 64,
        depth: int = 2,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(n_features, n_classes, RecoveringClamp(epsilon))
        n_in = (n_features + n_classes) * (n_context + 1)
        self.head = ShiftedReLUNetwork(n_in, n_classes, width, depth, generator)

    def logits(self, prompts: Prompts) -> Tensor:
        return self.head(prompts.tokens().flatten(1))[:, None]
