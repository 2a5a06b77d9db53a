"""An example's columns: its features, its answers to rules, and the labels before it."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from .._base import Prompts
from .._features import FeatureScaler
from .._layers import positive, zeros
from .._part import Shape
from .context import Context
from .order import LagEffects, earlier, target_lags
from .rules.part import Rules

N_LABEL_LAGS = 3  # this many earlier labels are columns
N_ECHO_LAGS = 8  # and this many are checked for plain repetition
_QUARTILE = 0.6745


class Columns(NamedTuple):
    """What is known of each example. F is p, or p + 3K where order matters."""

    scores: Tensor  # (B, M, p): normal scores
    z_scores: Tensor  # (B, M, p)
    features: Tensor  # (B, M, F): the curved features, then the one-hot labels before the example
    rules: Tensor | None  # (B, M, C)
    echoes: Tensor | None  # (B, Q, K, 16): the labels before a target, and how often they repeat


class Curves(nn.Module):
    """A learned curve for each feature, which can stretch the tails or turn into steps."""

    quartiles: Tensor

    def __init__(self, n_features: int) -> None:
        super().__init__()
        quartiles = _QUARTILE * torch.arange(-1.0, 2.0)[:, None]
        self.register_buffer("quartiles", quartiles, persistent=False)
        # Stored flat, since weight decay applies to matrices.
        self.smooth = zeros(3 * n_features)
        self.steps = zeros(3 * len(quartiles) * n_features)

    def forward(self, scores: Tensor, z_scores: Tensor) -> Tensor:
        slope, towards_z, cubic = (2 * self.smooth).view(3, -1)
        place, sharpness, height = self.steps.view(3, len(self.quartiles), -1)
        offsets = scores[..., None, :] - (self.quartiles + 0.3 * place)
        steps = nn.functional.hardtanh(offsets * positive(3 * sharpness + 1)) * (2 * height)
        smooth = scores * (1 + slope + 0.05 * cubic * scores.square())
        return smooth + towards_z * (z_scores - scores) + steps.sum(-2)


class ColumnMaker(nn.Module):
    """Turn prompts into columns, and into the weight of each example for each target."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.scaler = FeatureScaler(shape.n_features)
        self.curves = Curves(shape.n_features)
        self.recency = LagEffects(shape.n_context, 1) if shape.positions else None
        self.rules: Any = Rules(shape)

    def context(self, prompts: Prompts) -> Context:
        features, labels, targets, visible = prompts
        if self.recency is None:
            return Context.of(labels, targets, visible)
        # Later examples carry a target's label in their columns, so a target never reads them.
        lags = target_lags(labels, features.shape[1], targets)
        weights = visible * (lags > 0) * 2 * self.recency(lags)[..., 0].sigmoid()
        return Context.of(labels, targets, weights, lags)

    def forward(self, prompts: Prompts, with_rules: bool) -> tuple[Columns, Context]:
        labels, context = prompts.labels, self.context(prompts)
        scores, z_scores = self.scaler(prompts.features)
        features = self.curves(scores, z_scores)
        rules = self.rules(scores, z_scores, labels) if with_rules else None
        if self.recency is None:
            return Columns(scores, z_scores, features, rules, None), context
        before = earlier(labels - 1 / labels.shape[2], labels, scores.shape[1], N_ECHO_LAGS)
        features = torch.cat([features, 1.5 * before[:, :, :N_LABEL_LAGS].flatten(2)], dim=2)
        return Columns(scores, z_scores, features, rules, _echoes(before, context)), context


def _echoes(before: Tensor, context: Context) -> Tensor:
    """For each lag, a target's earlier label, alone and times the rate at which labels repeat."""
    examples, queries = context.split(before)  # (B, N or Q, lags, K)
    repeats = context.weights @ (examples * context.labels[:, :, None]).sum(3)
    rates = 3 * repeats / (context.total + 3)
    return torch.cat([queries, queries * rates[..., None]], dim=2).mT
