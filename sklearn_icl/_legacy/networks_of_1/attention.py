"""Attention from a target to the examples of each class, and the block built on it.

Keys and values come from each example's own embedding, never from an updated state. A target
that cannot see its own label therefore cannot get it back through a neighbour in a later block.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...nn._layers import linear, positive, zeros
from ...nn._standard.context import weighted_outer


class Context(NamedTuple):
    """The embedded examples that every block reads."""

    examples: Tensor  # (B, N, E)
    labels: Tensor  # (B, N, K)
    queries: Tensor  # (B, Q, E)
    weights: Tensor  # (B, Q or 1, N): zero where a target may not look
    counts: Tensor  # (B, Q or 1, K): the weight of each class


def _sum_by_class(attention: Tensor, context: Context) -> Tensor:
    """Add up (B, H, Q, N) attention over the visible examples of each class: (B, Q, K, H)."""
    weighted = (attention * context.weights[:, None]).flatten(1, 2)
    return (weighted @ context.labels).unflatten(1, attention.shape[1:3]).permute(0, 2, 3, 1)


class HeadProjection(nn.Module):
    """A learned map of the embedding, plus the scaled features themselves, dealt out to the heads.

    Attention thus starts from plain distances, and weight decay pulls it back towards them.
    """

    dealt: Tensor

    def __init__(
        self, n_features: int, size: int, n_out: int, gain: float, generator: torch.Generator | None
    ) -> None:
        super().__init__()
        self.learned = linear(size, n_out, generator, 0.3 * gain)
        self.scales = nn.Parameter(torch.full((n_out,), gain))
        dealt = torch.arange(n_out)[:, None] % n_features == torch.arange(size)
        self.register_buffer("dealt", dealt.float(), persistent=False)

    def forward(self, embedded: Tensor) -> Tensor:
        weight = torch.addcmul(self.learned.weight, self.scales[:, None], self.dealt)
        return nn.functional.linear(embedded, weight, self.learned.bias)


class NeighbourAttention(nn.Module):
    """Gaussian-kernel attention: how much of each class lies near the target, for each head."""

    def __init__(
        self, n_features: int, size: int, heads: tuple[int, int], generator: torch.Generator | None
    ) -> None:
        super().__init__()
        self.heads = n_heads, head_size = heads
        self.keys = HeadProjection(
            n_features, size, n_heads * head_size, head_size**-0.5, generator
        )
        self.prior_mass = zeros(n_heads)

    def forward(self, context: Context) -> list[Tensor]:
        keys, queries = (
            self.keys(x).unflatten(2, self.heads).transpose(1, 2)  # (B, H, N or Q, size)
            for x in (context.examples, context.queries)
        )
        scores = 2 * queries @ keys.mT - keys.square().sum(3)[:, :, None]
        scores = scores - queries.square().sum(3, keepdim=True)
        # The lower limit keeps out subnormal numbers, which are very slow on CPUs.
        mass = _sum_by_class(scores.clamp(-30, 0).exp(), context)
        mass = mass + positive(2 * self.prior_mass - 1)
        log_total = mass.mean(2, keepdim=True).log()
        return [mass.log() - log_total, log_total.expand_as(mass)]


class ClassMeanAttention(nn.Module):
    """Uniform attention within each class: how far the target is from its shrunken mean."""

    def __init__(
        self, n_features: int, size: int, heads: tuple[int, int], generator: torch.Generator | None
    ) -> None:
        super().__init__()
        self.heads = n_heads, head_size = heads
        self.values = HeadProjection(n_features, size, n_heads * head_size, 1.0, generator)
        self.prior_count = zeros(n_heads)

    def forward(self, context: Context) -> list[Tensor]:
        values = self.values(context.examples)
        queries = self.values(context.queries).unflatten(2, self.heads)  # (B, Q, H, size)
        counts = context.counts[..., None] + positive(2 * self.prior_count)  # (B, Q, K, H)
        # The squared distance is expanded, so that only `sums` has a vector for each class.
        sums = weighted_outer(context.weights, context.labels, values).unflatten(3, self.heads)
        norms = torch.linalg.vector_norm(sums, dim=4).square() / counts.square()
        scores = queries.transpose(1, 2) @ values.unflatten(2, self.heads).permute(0, 2, 3, 1)
        products = _sum_by_class(scores, context) / counts
        distance = queries.square().sum(3)[:, :, None] - 2 * products + norms
        # Differences between classes stay in units of log-likelihood, however large the head.
        contrast = (distance - distance.mean(2, keepdim=True)) / 4
        return [contrast, distance / self.heads[1], norms.expand_as(distance) / self.heads[1]]


class AttentionBlock(nn.Module):
    """Add what the heads read to each (target, class) state, then let the classes compare."""

    def __init__(
        self,
        *,
        n_features: int,
        size: int,
        width: int,
        n_heads: int,
        n_evidence: int,
        generator: torch.Generator | None,
    ) -> None:
        super().__init__()
        heads = (n_heads, max(4, min(n_features, width // 2)))
        self.neighbours = NeighbourAttention(n_features, size, heads, generator)
        self.class_means = ClassMeanAttention(n_features, size, heads, generator)
        self.read = linear(5 * n_heads + n_evidence, width, generator)
        self.own_class = linear(width, 2 * width, generator)
        self.all_classes = linear(width, 2 * width, generator, 0.5, bias=False)
        self.write = linear(width, width, generator, 0.3)

    def forward(self, state: Tensor, context: Context, evidence: Tensor) -> Tensor:
        reads = [*self.neighbours(context), *self.class_means(context), evidence]
        state = state + self.read(torch.cat(reads, dim=3))  # (B, Q, K, W)
        mixed = self.own_class(state) + self.all_classes(state.mean(2, keepdim=True))
        gate, value = mixed.chunk(2, dim=3)
        return state + self.write(gate.tanh() * value)
