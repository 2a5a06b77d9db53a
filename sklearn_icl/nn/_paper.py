"""The paper's networks, to the letter: equations 2, 4, 6 and 9."""

import torch
from torch import Tensor, nn

from ._base import PromptNetwork, Prompts, TrainingDefaults
from ._floor import ProbabilityFloor
from ._layers import random_weight, zeros


class PaperBlock(nn.Module):
    """Hardmax self-attention, then a ReLU feed-forward layer; both residual, without biases."""

    def __init__(
        self,
        size: int,
        width: int,
        n_heads: int,
        surrogate: bool,
        generator: torch.Generator | None,
    ) -> None:
        super().__init__()
        self.surrogate = surrogate
        self.W_Q, self.W_K, self.W_V, self.W_O = (
            random_weight(n_heads, size, size, gain=gain, generator=generator)
            for gain in (1.0, 1.0, 1.0, 0.3 / n_heads**0.5)
        )
        self.W_F1 = random_weight(width, size, gain=1.0, generator=generator)
        self.W_F2 = random_weight(size, width, gain=0.1, generator=generator)

    def forward(self, tokens: Tensor) -> Tensor:
        # Tokens are the columns of Z: (B, N + 1, D).
        read = self.attention(tokens) @ _per_head(self.W_V, tokens)
        tokens = tokens + torch.einsum("hde,bhne->bnd", self.W_O, read)
        return tokens + (tokens @ self.W_F1.T).relu() @ self.W_F2.T

    def attention(self, tokens: Tensor) -> Tensor:
        """Return the scores times their hardmax: (B, H, query, key)."""
        scores = _per_head(self.W_Q, tokens) @ _per_head(self.W_K, tokens).mT
        winners = (scores == scores.amax(-1, keepdim=True)).to(scores.dtype)
        choice = winners / winners.sum(-1, keepdim=True)
        if self.surrogate and self.training:
            soft = scores.softmax(-1)
            choice = choice + (soft - soft.detach())  # hardmax values, softmax gradients
        return scores * choice


def _per_head(weight: Tensor, tokens: Tensor) -> Tensor:
    return torch.einsum("hed,bnd->bhne", weight, tokens)


class ShiftedReLUNetwork(nn.Module):
    """Equation 4: ``W_L relu(... W_1 relu(W_0 x - nu_1) ... - nu_L)``."""

    def __init__(
        self, n_in: int, n_out: int, width: int, depth: int, generator: torch.Generator | None
    ) -> None:
        super().__init__()
        sizes = [n_in, *[width] * depth, n_out]
        # A small last layer starts the logits inside the clamp, where they have a gradient.
        gains = [*[2**0.5] * depth, 0.1]
        self.weights = nn.ParameterList(
            random_weight(rows, columns, gain=gain, generator=generator)
            for columns, rows, gain in zip(sizes[:-1], sizes[1:], gains, strict=True)
        )
        self.shifts = nn.ParameterList(zeros(width) for _ in range(depth))

    def forward(self, x: Tensor) -> Tensor:
        first, *rest = self.weights
        x = x @ first.T
        for weight, shift in zip(rest, self.shifts, strict=True):
            x = (x - shift).relu() @ weight.T
        return x


class PaperNetwork(PromptNetwork):
    """What the two share: a ReLU network as their head, and training without any help."""

    symmetries = "unused"
    precision = "float64"  # hardmax can turn a rounding error into a jump
    training_defaults = TrainingDefaults(
        learning_rate=0.01, steps_per_root_prompt=25, weight_decay=0.0, average_weights=False
    )

    head: ShiftedReLUNetwork

    def _transformer_parameters(self) -> list[nn.Parameter]:
        """The weights that count towards S1; the head's count towards S."""
        return [each for name, each in self.named_parameters() if not name.startswith("head.")]

    def _bounded_parameters(self) -> list[nn.Parameter]:
        """Those that equation 5 bounds: layers 1 to L, but not W_0."""
        return [*list(self.head.weights)[1:], *self.head.shifts]

    def cost(self, length: int, n_targets: int) -> int:
        n_units = sum(len(shift) for shift in self.head.shifts)
        return length * (self.n_features + self.n_classes) + 3 * n_units


class PaperTransformer(PaperNetwork):
    """Equation 6: hardmax transformer, ReLU network, clamp and softmax.

    There is no embedding, normalisation or position, and padding is an ordinary all-zero token.

    Parameters
    ----------
    n_features, n_classes : int
        p and K; tokens have size D = p + K.
    epsilon : float
        The floor.
    width, depth, n_heads : int
        D', M and H.
    head_width, head_depth : int
        W and L of the ReLU network that follows the transformer.
    output_bound : float, default=None
        B1. The transformer's output is projected onto the ball of this radius.
    surrogate : bool, default=False
        In training mode, give the choice of token the gradient of a softmax. Outputs do not change.
    generator : torch.Generator, default=None
        The source of the initial weights.

    Examples
    --------
    >>> import torch
    >>> from sklearn_icl.nn import PaperTransformer
    >>> PaperTransformer(n_features=2, n_classes=3, epsilon=0.01)(torch.zeros(8, 20)).shape
    torch.Size([8, 3])
    """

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
        super().__init__(n_features, n_classes, ProbabilityFloor(epsilon, smooth=False))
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
        output = self.blocks(tokens)[:, -1] @ self.A_out.T + self.b_out
        if self.output_bound is None:
            return output
        length = output.norm(dim=-1, keepdim=True)
        return output * (self.output_bound / length.clamp(min=self.output_bound))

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

    def cost(self, length: int, n_targets: int) -> int:
        block = 4 * self.n_heads * (length + self.n_features + self.n_classes) + 2 * self.width
        return super().cost(length, n_targets) + len(self.blocks) * length * block


class PaperMLP(PaperNetwork):
    """Equation 9: a ReLU network on vec(Z), then the clamp and softmax.

    Parameters
    ----------
    n_features, n_classes, n_context : int
        p, K and N; the input has size (p + K)(N + 1).
    epsilon : float
        The floor.
    width, depth : int
        W and L.
    generator : torch.Generator, default=None
        The source of the initial weights.

    Examples
    --------
    >>> import torch
    >>> from sklearn_icl.nn import PaperMLP
    >>> PaperMLP(n_features=2, n_classes=3, n_context=3, epsilon=0.01)(torch.zeros(8, 20)).shape
    torch.Size([8, 3])
    """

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
        super().__init__(n_features, n_classes, ProbabilityFloor(epsilon, smooth=False))
        n_in = (n_features + n_classes) * (n_context + 1)
        self.head = ShiftedReLUNetwork(n_in, n_classes, width, depth, generator)

    def logits(self, prompts: Prompts) -> Tensor:
        return self.head(prompts.tokens().flatten(1))[:, None]
