"""A learned metric: how near a target is to each class, in directions that tell classes apart.

Four scores are added up. PLDA gives a log-ratio and a cosine with the class's mean. A learned
embedding gives another such cosine, and the attention to the class's single examples.
"""

import itertools
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from ..._base import Prompts, TrainingDefaults
from ..._layers import linear, zeros
from ..._part import Shape, Voter
from ..context import Context, inner, weighted_outer
from .discriminant import (
    Choice,
    Covariances,
    Discriminant,
    ValidationEpisodes,
    choose_setting,
    rows_by_class,
)

_EMBEDDING_SIZE = 128
_UNITS_A_UNIT = 6  # of the network's width; the transformer has twice as many
_SHARPNESS = 12.0  # turns a cosine into a logit
_NOISE = 0.75  # on training rows, in deviations within a class; it delays memorising
_N_FACTS, _N_WEIGHTS = 4, 5
_EMPTY = 1e-3
_MANY = 32  # examples; further ones do not make a class any likelier


class Embeddings(NamedTuple):
    """All that depends on one example's features alone; each is (B, M, size)."""

    z: Tensor  # PLDA's coordinates
    direction: Tensor  # the same as a unit vector, with each axis as long as it is reliable
    embedded: Tensor  # a unit vector


class ClassSummaries(NamedTuple):
    """A context, summed up by class. The first four are weighted, and (B, Q or 1, K, .)."""

    linear: Tensor
    direction: Tensor
    embedded: Tensor
    quadratic: Tensor
    constant: Tensor
    attention_weight: Tensor
    keys: Tensor  # (B, N, size)
    context: Context


class Metric(Voter):
    """Maps features to logits. Nothing in it depends on the number of classes."""

    name = "metric"
    included: ClassVar = {"metric": "added"}
    left_out: ClassVar = {"metric": "none"}
    training_defaults = TrainingDefaults(
        learning_rate=0.004, scale_rate_factor=6, steps_per_root_prompt=9, weight_decay=1.0
    )

    temperature: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        n_features, generator, self.attends = shape.n_features, shape.generator, shape.n_heads > 0
        self.discriminant = Discriminant(n_features)
        self.register_buffer("temperature", torch.ones(()))
        n_units = _UNITS_A_UNIT * (1 + self.attends) * shape.width
        sizes = [n_features, *[n_units] * (shape.depth - 1)]
        self.embedding = nn.Sequential()
        for n_in, n_out in itertools.pairwise(sizes):
            self.embedding.extend([linear(n_in, n_out, generator, 0.6), nn.GELU()])
        self.embedding.append(linear(sizes[-1], _EMBEDDING_SIZE, generator, 0.0))
        # Stored flat, since weight decay applies to matrices.
        self.mixing = zeros(_N_FACTS * _N_WEIGHTS + 1)
        self.shares = nn.Parameter(torch.full((2,), 0.5))

    def start(self, scaled: tuple[Tensor, Tensor], labels: Tensor, generator: Any) -> None:
        choice = choose_setting([ValidationEpisodes.of_prompts(scaled[0], labels)])
        self.start_from(*rows_by_class(scaled[0], labels), choice)

    def votes(self, prompts: Prompts, columns: Any) -> Tensor:
        return self(columns.scaler(prompts.features)[0], columns.context(prompts))[..., None]

    def start_from(self, rows: Tensor, classes: Tensor, choice: Choice) -> None:
        covariances = Covariances.of(rows, classes, standardise=choice.setting.standardise)
        self.discriminant.fit(covariances, choice.setting)
        self.temperature.fill_(choice.temperature)

    def forward(self, features: Tensor, context: Context) -> Tensor:
        examples, targets = zip(*map(context.split, self.describe(features)), strict=True)
        return self.score(self.summarise(Embeddings(*examples), context), Embeddings(*targets))

    def describe(self, features: Tensor) -> Embeddings:
        scaled = self.discriminant.scaled(features)
        z = scaled @ self.discriminant.axes
        direction = normalize(z * self._reliability(), dim=2)
        return Embeddings(z, direction, self._embed(scaled, direction[..., :_EMBEDDING_SIZE]))

    def summarise(self, examples: Embeddings, context: Context) -> ClassSummaries:
        sums = (weighted_outer(context.weights, context.labels, each) for each in examples)
        z, direction, embedded = sums
        counts = context.counts
        # The weight of each score depends on a class's count, and on how well its examples agree.
        fewness = 2 / (1 + counts) - 0.5
        agreement = direction.norm(dim=3) / counts.clamp(min=_EMPTY) - 0.7
        facts = torch.stack([torch.ones_like(counts), fewness, fewness.square(), agreement], dim=3)
        weights = facts @ self.mixing[:-1].view(_N_FACTS, _N_WEIGHTS)
        of_ratio, of_direction, of_embedded, of_attention, bias = weights.split(1, dim=3)
        of_ratio = self.temperature * (1 + of_ratio)
        linear, quadratic, constant = self.discriminant.predictive(z, counts)
        prior = 3 * bias[..., 0] + self.mixing[-1] * counts.clamp(max=_MANY).log1p()
        return ClassSummaries(
            linear=of_ratio * linear,
            quadratic=of_ratio * quadratic,
            direction=_SHARPNESS * of_direction * normalize(direction, dim=3, eps=_EMPTY),
            embedded=_SHARPNESS * of_embedded * normalize(embedded, dim=3, eps=_EMPTY),
            constant=of_ratio[..., 0] * constant + prior,
            attention_weight=of_attention[..., 0],
            keys=_SHARPNESS * examples.embedded,
            context=context,
        )

    def score(self, support: ClassSummaries, targets: Embeddings) -> Tensor:
        logits = inner(targets.z, support.linear) + support.constant
        logits += inner(targets.z.square(), support.quadratic)
        logits += inner(targets.direction, support.direction)
        logits += inner(targets.embedded, support.embedded)
        if not self.attends:
            return logits
        context = support.context
        attention = (support.keys @ targets.embedded.mT).exp_() * context.weights.mT  # (B, N, Q)
        mean = ((context.labels.mT @ attention).mT + _EMPTY) / (context.counts + _EMPTY)
        return logits.addcmul(support.attention_weight, mean.log())

    def contrast(self, features: Tensor, real: Tensor, noise: Tensor) -> Tensor:
        """Return the loss that teaches the embedding, from (C, n, p) rows of C classes.

        Each `real` row is to be nearer to the other rows of its class than to any other class.
        """
        scaled = self.discriminant.scaled(features) + _NOISE * self.discriminant.noise * noise
        leading = slice(_EMBEDDING_SIZE)
        start = scaled @ self.discriminant.axes[:, leading] * self._reliability()[leading]
        embedded = self._embed(scaled, start) * real[..., None]
        sums = embedded.sum(1)
        own = (embedded * normalize(sums[:, None] - embedded, dim=2, eps=_EMPTY)).sum(2)
        is_own = torch.eye(len(sums), dtype=torch.bool, device=sums.device)[:, None]
        cosines = torch.where(is_own, own[..., None], embedded @ normalize(sums, eps=_EMPTY).T)
        losses = (_SHARPNESS * cosines).logsumexp(2) - _SHARPNESS * own
        counted = real * (real.sum(1, keepdim=True) > 1)
        return (losses * counted).sum() / counted.sum().clamp(min=1)

    def added_to(self, cost: int, length: int, n_targets: int, n_classes: int) -> int:
        p, rank = self.discriminant.axes.shape
        units = sum(len(each) for each in self.embedding.parameters())
        row = p + 4 * rank + units
        return cost + length * (row + n_classes) + n_targets * (row + 2 * length + 6 * n_classes)

    def _reliability(self) -> Tensor:
        return (self.discriminant.spread / (1 + self.discriminant.spread)).sqrt()

    def _embed(self, scaled: Tensor, leading: Tensor) -> Tensor:
        """The leading axes of PLDA are the start, to which the layers add."""
        start = normalize(leading, dim=2) * _EMBEDDING_SIZE**0.5 / 4
        start = nn.functional.pad(start, (0, _EMBEDDING_SIZE - start.shape[2]))
        return normalize(start + self.embedding(scaled), dim=2)
