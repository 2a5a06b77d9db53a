"""Attention from a target to the examples of each class, and the block built on it.

Keys and values come from each example's own embedding, never from an updated state. A target
that cannot see its own label therefore cannot get it back through a neighbour in a later block.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ._base import linear, positive, zeros


class Context(NamedTuple):
    """The embedded examples that every block reads."""

    examples: Tensor  # (B, N, E)
    labels: Tensor  # (B, N, K)
    queries: Tensor  # (B, Q, E)
    weights: Tensor  # (B, Q or 1, N): zero where a target may not look
    counts: Tensor  # (B, Q or 1, K): the weight of each class


def weighted_outer(weights: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """Sum ``left_j right_j'`` over examples j: (B, Q, N), (B, N, m), (B, N, n) to (B, Q, m, n)."""
    n_targets, m, n = weights.shape[1], left.shape[2], right.shape[2]
    if n_targets < n:  # same result either way; take the smaller intermediate
        return ((weights[:, :, None] * left.mT[:, None]).flatten(1, 2) @ right).unflatten(
            1, (-1, m)
        )
    return (weights @ (left[..., None] * right[:, :, None]).flatten(2)).unflatten(2, (m, n))


class NeighbourAttention(nn.Module):
    """Gaussian-kernel attention: how much of each class lies near the target, for each head."""

    def __init__(
        self, size: int, n_heads: int, head_size: int, generator: torch.Generator | None
    ) -> None:
        super().__init__()
        self.n_heads = n_heads
        self.keys = linear(size, n_heads * head_size, generator, head_size**-0.5, bias=False)
        self.prior_mass = zeros(n_heads)

    def forward(self, context: Context) -> list[Tensor]:
        keys, queries = (
            self.keys(x).unflatten(2, (self.n_heads, -1)).transpose(1, 2)  # (B, H, N or Q, size)
            for x in (context.examples, context.queries)
        )
        scores = 2 * queries @ keys.mT - keys.square().sum(3)[:, :, None]
        scores = scores - queries.square().sum(3, keepdim=True)
        # The lower limit keeps out subnormal numbers, which are very slow on CPUs.
        attention = scores.clamp(-30, 0).exp() * context.weights[:, None]  # (B, H, Q, N)
        mass = (attention.flatten(1, 2) @ context.labels).unflatten(1, (self.n_heads, -1))
        mass = mass.permute(0, 2, 3, 1) + positive(2 * self.prior_mass - 1)  # (B, Q, K, H)
        log_total = mass.mean(2, keepdim=True).log()
        return [mass.log() - log_total, log_total.expand_as(mass)]


class ClassMeanAttention(nn.Module):
    """Uniform attention within each class: how far the target is from its shrunken mean."""

    def __init__(
        self, size: int, n_heads: int, head_size: int, generator: torch.Generator | None
    ) -> None:
        super().__init__()
        self.heads = (n_heads, head_size)
        self.values = linear(size, n_heads * head_size, generator)
        self.prior_count = zeros(n_heads)

    def forward(self, context: Context) -> list[Tensor]:
        sums = weighted_outer(context.weights, context.labels, self.values(context.examples))
        counts = context.counts[..., None] + positive(2 * self.prior_count)  # (B, Q, K, H)
        means = sums.unflatten(3, self.heads) / counts[..., None]
        queries = self.values(context.queries).unflatten(2, self.heads)[:, :, None]
        distance = (queries - means).square().mean(4)
        return [distance, means.square().mean(4).expand_as(distance)]


class AttentionBlock(nn.Module):
    """Add what the heads read to each (target, class) state, then let the classes compare."""

    def __init__(
        self,
        *,
        size: int,
        width: int,
        n_heads: int,
        head_size: int,
        n_evidence: int,
        generator: torch.Generator | None,
    ) -> None:
        super().__init__()
        self.neighbours = NeighbourAttention(size, n_heads, head_size, generator)
        self.class_means = ClassMeanAttention(size, n_heads, head_size, generator)
        self.read = linear(4 * n_heads + n_evidence, width, generator)
        self.own_class = linear(width, 2 * width, generator)
        self.all_classes = linear(width, 2 * width, generator, 0.5, bias=False)
        self.write = linear(width, width, generator, 0.3)

    def forward(self, state: Tensor, context: Context, evidence: Tensor) -> Tensor:
        reads = [*self.neighbours(context), *self.class_means(context), evidence]
        state = state + self.read(torch.cat(reads, dim=3))  # (B, Q, K, W)
        mixed = self.own_class(state) + self.all_classes(state.mean(2, keepdim=True))
        gate, value = mixed.chunk(2, dim=3)
        return state + self.write(gate.tanh() * value)
