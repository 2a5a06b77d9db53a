"""The first standard transformer: a state for each (target, class), and attention blocks."""

import math

import torch
from torch import Tensor, nn

from ...nn._base import PromptNetwork, Prompts, TrainingDefaults
from ...nn._docs import network
from ...nn._features import ExampleEmbedding, FeatureScaler
from ...nn._floor import ProbabilityFloor
from ...nn._layers import linear, zeros
from ...nn._standard.order import N_LAG_FEATURES, lag_features
from ...nn._standard.regression import ClassIdentity
from ...nn._standard.transformer import EvidenceTransformer
from .attention import AttentionBlock, Context
from .latent import PerClassRegression


def context_lags(labels: Tensor, n_examples: int, n_context: int) -> Tensor:
    """Count, for each of M examples, the steps to the query; padding does not count. (B, M)"""
    lags = labels.sum(2).flip(1).cumsum(1).flip(1).long().clamp(max=n_context)
    return nn.functional.pad(lags, (0, n_examples - labels.shape[1]))


class Positions(nn.Module):
    """What an example's distance from the query adds to its embedding and does to its weight."""

    table: Tensor

    def __init__(self, n_context: int, size: int) -> None:
        super().__init__()
        self.register_buffer("table", lag_features(n_context), persistent=False)
        self.smooth = zeros(N_LAG_FEATURES, size + 1)
        self.individual = zeros(n_context + 1, size + 1)

    def forward(self, embedded: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        lags = context_lags(labels, embedded.shape[1], len(self.table) - 1)
        effects = nn.functional.embedding(lags, self.table @ self.smooth + self.individual)
        weights = 2 * torch.sigmoid(4 * effects[:, None, : labels.shape[1], 0])
        return embedded + effects[..., 1:], weights


@network
class StandardTransformer(PromptNetwork):
    """The default transformer of the first release, which models stored by it still use.

    New fits use :class:`EvidenceTransformer`.

    Each target keeps one state for each class, and all classes share the weights. The states read
    the context through kernel attention, class means and a latent softmax regression. Padding is
    ignored, and so is the order of the context unless `positions` is set.

    Parameters
    ----------
    width, depth, n_heads : int
        State size, attention blocks, and heads of each kind in a block.
    positions : bool, default=False
        Tell each example how far it stands from the query.

    Attributes
    ----------
    scaler : torch.nn.Module
        Call ``scaler.fit(examples)`` with an (n, p) sample of features before training.
    """

    _successor = EvidenceTransformer
    many_targets = True
    symmetries = "built in"
    training_defaults = TrainingDefaults(learning_rate=0.01, steps_per_root_prompt=10)

    def __init__(
        self,
        *,
        n_features: int,
        n_classes: int,
        n_context: int,
        epsilon: float,
        width: int = 32,
        depth: int = 2,
        n_heads: int = 4,
        positions: bool = False,
        class_identity: bool = False,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(n_features, n_classes, ProbabilityFloor(epsilon))
        self._any_classes = not class_identity
        self.width, self.n_heads = width, n_heads
        self.scaler = FeatureScaler(n_features)
        self.embedding = ExampleEmbedding(n_features, width, generator)
        size, n_steps = self.embedding.size, depth + 1
        rank = min(max(n_features + 1, 8), width)
        self.positions = Positions(n_context, size) if positions else None
        self.identity = (
            ClassIdentity(size, width, n_classes, n_steps, generator) if class_identity else None
        )
        self.regression = PerClassRegression(size, rank, n_steps, generator)
        self.initial_state = linear(size, width, generator, 0.3)
        self.blocks = nn.ModuleList(
            AttentionBlock(
                n_features=n_features,
                size=size,
                width=width,
                n_heads=n_heads,
                n_evidence=8 if class_identity else 5,
                generator=generator,
            )
            for _ in range(depth)
        )
        self.readout = linear(width, 1, generator, 0.1, bias=False)
        self.shortcuts = nn.Parameter(torch.tensor([0.3, 0.7]))

    def logits(self, prompts: Prompts) -> Tensor:
        context = self._embed(prompts)
        state = self.initial_state(context.queries)[:, :, None]  # (B, Q, 1, W)
        evidence = [torch.log1p(context.counts), 1 / (1 + context.counts)]  # each (B, Q, K)

        pooled = torch.zeros_like(context.labels)  # the examples' logits before any context
        logits: Tensor | float = 0.0
        if self.identity is not None:
            state = state + self.identity.vectors
            pooled = self.identity.pooled_logits(context.examples)
            query_pooled = self.identity.pooled_logits(context.queries)
            shift, spread = self.identity.regression(
                context.weights,
                context.labels,
                (context.examples, pooled),
                (context.queries, query_pooled),
            )
            evidence += [shift, spread, query_pooled.log_softmax(2) + math.log(self.n_classes)]
            logits = query_pooled + self.shortcuts[1] * shift
        shift, *details = self.regression(context, pooled)
        stacked = torch.stack(torch.broadcast_tensors(*evidence, shift, *details), dim=3)

        for block in self.blocks:
            state = block(state, context, stacked)  # (B, Q, K, W)
        if self.identity is not None:
            logits = logits + self.identity.message(state)[..., 0] @ self.identity.crosstalk
        return logits + self.shortcuts[0] * shift + self.readout(state)[..., 0]

    def calibrate(self, examples: Tensor) -> None:
        self.scaler.fit(examples)

    def penalised_weights(self) -> list[Tensor]:
        names = ["embedding.additive", "embedding.gated", "regression.basis", "initial_state"]
        if self.identity is not None:
            names += ["identity.pooled_logits", "identity.regression.basis"]
        for index in range(len(self.blocks)):
            names.append(f"blocks.{index}.neighbours.keys.learned")
            names.append(f"blocks.{index}.class_means.values.learned")
        return [self.get_parameter(f"{name}.weight") for name in names]

    def cost(self, length: int, n_targets: int) -> int:
        p, k, width, depth = self.n_features, self.n_classes, self.width, len(self.blocks)
        heads = self.n_heads * max(4, min(p, width // 2))
        example = 24 * p + 6 * width + 16 * k + 2 * depth * heads
        block = length * 4 * (k + self.n_heads) + k * (10 * width + 4 * heads)
        return length * example + n_targets * (depth + 1) * block

    def _embed(self, prompts: Prompts) -> Context:
        embedded, weights = self.embedding(*self.scaler(prompts.features)), prompts.visible
        if self.positions is not None:
            embedded, recency = self.positions(embedded, prompts.labels)
            weights = weights * recency
        return Context(
            examples=embedded[:, : prompts.labels.shape[1]].contiguous(),  # or each reader copies
            labels=prompts.labels,
            queries=embedded.index_select(1, prompts.targets),
            weights=weights,
            counts=weights @ prompts.labels,
        )
