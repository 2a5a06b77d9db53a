"""The layers of equations 2 and 4."""

import torch
from torch import Tensor, nn

from .._layers import random_weight, zeros

_SURROGATE_TEMPERATURE = 0.2  # as a share of how far a typical score lies below the best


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
        self.W_Q, self.W_K, self.W_V = (
            random_weight(n_heads, size, size, gain=gain, generator=generator)
            for gain in (0.5, 0.5, 1.0)
        )
        # A head starts by adding a little of the token that it reads.
        self.W_O = nn.Parameter(0.4 / n_heads * self.W_V.detach().mT.contiguous())
        self.W_F1 = random_weight(width, size, gain=1.0, generator=generator)
        self.W_F2 = random_weight(size, width, gain=0.1, generator=generator)

    def forward(self, tokens: Tensor, readers: slice = slice(None)) -> Tensor:
        """Return the new values of some tokens, which are the columns of Z: (B, N + 1, D)."""
        weights = self.attention(tokens, readers).transpose(1, 2)  # (B, reader, H, token)
        read = (weights.flatten(1, 2) @ tokens).unflatten(1, weights.shape[1:3])
        tokens = tokens[:, readers] + torch.einsum("hde,bnhe->bnd", self.W_O @ self.W_V, read)
        return tokens + (tokens @ self.W_F1.T).relu() @ self.W_F2.T

    def attention(self, tokens: Tensor, readers: slice = slice(None)) -> Tensor:
        """Return the scores times their hardmax: (B, H, reader, token)."""
        sought = torch.einsum("bnd,hde->bnhe", tokens[:, readers], self.W_Q.mT @ self.W_K)
        scores = tokens @ sought.flatten(1, 2).mT  # (B, token, reader * H)
        best = scores.amax(1, keepdim=True)
        winners = (scores == best).to(scores.dtype)
        choice = winners / winners.sum(1, keepdim=True)
        if self.surrogate and self.training:
            # Hardmax ignores the scale of the scores, so its stand-in has to as well.
            gaps = scores - best
            spread = 1e-3 * best.detach().abs() + 1e-12 - gaps.mean(1, keepdim=True)
            soft = (gaps / (_SURROGATE_TEMPERATURE * spread)).softmax(1)
            choice = choice + (soft - soft.detach())  # hardmax values, softmax gradients
        return (scores * choice).unflatten(2, sought.shape[1:3]).permute(0, 3, 2, 1)


class ShiftedReLUNetwork(nn.Module):
    """Equation 4: ``W_L relu(... W_1 relu(W_0 x - nu_1) ... - nu_L)``."""

    def __init__(
        self, n_in: int, n_out: int, width: int, depth: int, generator: torch.Generator | None
    ) -> None:
        super().__init__()
        sizes = [n_in, *[width] * depth, n_out]
        gains = [1.0, *[2**0.5] * (depth - 1), 0.1]
        self.weights = nn.ParameterList(
            random_weight(rows, columns, gain=gain, generator=generator)
            for columns, rows, gain in zip(sizes[:-1], sizes[1:], gains, strict=True)
        )
        # Logits near -1 start well inside the clamp, where they have a gradient.
        self.weights[-1].data -= 2 / max(2, width)
        self.shifts = nn.ParameterList(zeros(width) for _ in range(depth))

    def forward(self, x: Tensor) -> Tensor:
        first, *rest = self.weights
        x = x @ first.T
        for weight, shift in zip(rest, self.shifts, strict=True):
            x = (x - shift).relu() @ weight.T
        return x
