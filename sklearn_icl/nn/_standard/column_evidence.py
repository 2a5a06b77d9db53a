"""How well each column explains a context's labels, and how it would vote on the target.

Everything here is a function of sums over examples, so its cost is linear in their number.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from .._layers import Scales, zeros
from .context import Context, weighted_outer

N_STATISTICS = 5


class FeatureEvidence(NamedTuple):
    statistics: Tensor  # (B, Q, F, 5); the first grows with the evidence that the feature matters
    nearness: Tensor  # (B, Q, K, F): how near the target is to each class's mean
    likelihood: Tensor  # (B, Q, K, F): the same as a log-ratio, with each class's own spread


class WeighFeatures(nn.Module):
    """Summarise each feature by its shrunken mean and variance in each class."""

    def __init__(self, n_features: int) -> None:
        super().__init__()
        self.n_features = n_features
        self.scales = Scales(mean_count=0.6, variance_count=2.7)
        self.shares = zeros(2)

    def forward(self, features: Tensor, context: Context) -> FeatureEvidence:
        examples, queries = context.split(features)
        scales, (task_mean_share, unit_variance_share) = self.scales(), (4 * self.shares).sigmoid()
        counts, total = context.counts[..., None], context.total[..., None]
        powers = torch.cat([examples, examples.square()], dim=2)
        sums, squares = weighted_outer(context.weights, context.labels, powers).chunk(2, dim=3)

        # The classes' means are pulled towards a centre between zero and the task's own mean.
        task_mean = sums.sum(2, keepdim=True) / (total + 0.5)
        centre = task_mean * task_mean_share
        sums, squares = sums - counts * centre, squares - centre * (2 * sums - counts * centre)
        mean_counts = counts + scales["mean_count"]
        offsets = sums / mean_counts
        scatter = (squares - offsets * sums).clamp(min=0)
        between = (offsets * sums).sum(2, keepdim=True)
        within = (scatter.sum(2, keepdim=True) + 0.2) / (total + 1)
        overall = within + between / (total + 1)
        separation = (overall / within).log()
        statistics = [
            (separation * total / 2).log1p(),
            2 * separation,
            within.log(),
            between.log1p(),
            task_mean.square(),
        ]

        centred = queries[:, :, None] - centre
        distances = (centred - offsets).square()
        freedom = counts + scales["variance_count"]
        prior_variance = within + unit_variance_share * (1 - within)
        spread = (scatter + scales["variance_count"] * prior_variance) * (1 + 1 / mean_counts)
        student = (freedom + 1) * (distances / spread).log1p() + (spread / freedom).log()
        classless = centred.square() / overall.clamp(min=0.1) + overall.log()
        return FeatureEvidence(
            statistics=self._shared_by_lag(torch.stack(statistics, dim=4)[:, :, 0], context),
            nearness=(distances.mean(2, keepdim=True) - distances) / 4,
            likelihood=(classless - student) / 2,
        )

    def _shared_by_lag(self, statistics: Tensor, context: Context) -> Tensor:
        """The K columns of an earlier label are one feature, and matter together or not at all."""
        if context.lags is None:
            return statistics
        own, of_labels = statistics.tensor_split([self.n_features], dim=2)
        by_lag = of_labels.unflatten(2, (-1, context.labels.shape[2]))
        shared = by_lag.mean(3, keepdim=True).expand_as(by_lag).flatten(2, 3)
        return torch.cat([own, shared], dim=2)


class RuleEvidence(NamedTuple):
    residuals: Tensor  # (B, Q, K, N): the examples' weighted labels, less the base rates
    sums: Tensor  # (B, Q, K, C): how far each class leans towards each rule's yes
    strength: Tensor  # (B, Q, C): the sums' length, which is the log-likelihood of a strict rule
    chi_square: Tensor  # (B, Q, C): that of a rule which only shifts the classes' odds


class WeighRules(nn.Module):
    """Correlate each rule's answers with the labels."""

    def __init__(self) -> None:
        super().__init__()
        self.centring = nn.Parameter(torch.tensor([-0.2]))

    def forward(self, rules: Tensor, context: Context) -> RuleEvidence:
        answers, _ = context.split(rules)
        n_classes, total = context.labels.shape[2], context.total + 1
        # Training decides whether a task's base rates are its own, or follow from its rule.
        own_share = (4 * self.centring).sigmoid()
        rates = (context.counts + 1 / n_classes) / total
        base_rates = 1 / n_classes + own_share * (rates - 1 / n_classes)
        centred = context.labels.mT[:, None] - base_rates[..., None]
        residuals = centred * context.weights[:, :, None]
        sums = (residuals.flatten(1, 2) @ answers).unflatten(1, residuals.shape[1:3])
        squares = (sums * sums).sum(2) + 0.3
        means = (context.weights * (own_share.sqrt() / total)) @ answers
        chi_square = squares * (n_classes / 4 / total) / (1 - means * means)
        return RuleEvidence(residuals, sums, squares.sqrt(), chi_square)
