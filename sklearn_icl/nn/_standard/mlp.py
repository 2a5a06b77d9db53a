"""The default MLP: a plain network on the prompt in a canonical order."""

from typing import Any

import torch
from torch import Tensor, nn

from .._base import Prompts, TrainingDefaults
from .._docs import network
from .._layers import linear, zeros
from .._part import Shape
from .column_evidence import N_STATISTICS, FeatureEvidence, WeighFeatures, WeighRules
from .columns import N_ECHO_LAGS, Columns
from .context import Context
from .nearest import NearestExamples
from .network import EvidenceNetwork, MetricUse

_N_BEST_RULES, _N_BEST_FEATURES = 8, 8
_RULE_SLOT, _FEATURE_SLOT = 3, 2 + N_STATISTICS


@network
class EvidenceMLP(EvidenceNetwork):
    """An MLP without attention, run once for each class on a sorted form of the prompt.

    Where the transformer weighs, this network sorts. Its input for a class holds the query, the
    class's nearest examples (up to 16) and those of other classes (up to 8) in order of distance,
    and the 8 features and 8 learned rules that best explain the context's labels, in order of
    evidence and each with its vote. The output is that class's logit. Padding is ignored, and any
    context length can be read.

    Parameters
    ----------
    width : int, default=64
        The number of hidden units, and of rules up to 256. It also sizes the bank.
    depth : int, default=2
        The number of hidden layers, here and in the bank's encoder.

    Notes
    -----
    To train it in a loop of your own, first call :meth:`calibrate` and :meth:`choose_start`.

    Examples
    --------
    >>> import torch
    >>> from sklearn_icl.nn import EvidenceMLP
    >>> EvidenceMLP(n_features=2, n_classes=3, n_context=3, epsilon=0.01)(torch.zeros(8, 20)).shape
    torch.Size([8, 3])
    """

    training_defaults = TrainingDefaults(
        learning_rate=0.005, steps_per_root_prompt=8, spare_share=0.5, target_cost=12
    )

    def __init__(
        self,
        *,
        n_features: int,
        n_classes: int,
        n_context: int,
        epsilon: float,
        width: int = 64,
        depth: int = 2,
        positions: bool = False,
        class_identity: bool = False,
        generator: torch.Generator | None = None,
        rules: bool = True,
        metric: MetricUse = "none",
        bank: bool = False,
    ) -> None:
        sizes = n_features, n_classes, n_context, width, depth, 0
        shape = Shape(*sizes, positions, class_identity, generator)
        super().__init__(shape, epsilon, rules, metric, bank)

    def _build_readers(self, shape: Shape) -> None:
        n_features, n_classes, n_context, width, depth, _, positions, _, generator = shape
        self.nearest = NearestExamples(n_features, n_classes, n_context, positions=positions)
        self.weigh_rules: Any = WeighRules()
        self.weigh_features = WeighFeatures(n_features)
        self.n_best_rules = min(self.columns.rules.n_rules, _N_BEST_RULES)
        self.n_best_features = min(n_features, _N_BEST_FEATURES)
        self.feature_worth = nn.Parameter(torch.ones(n_features))

        self.first = linear(self.nearest.size + 2 * n_features, width, generator, 0.5)
        n_sorted = _RULE_SLOT * self.n_best_rules + _FEATURE_SLOT * self.n_best_features + 3
        n_sorted += (2 * N_ECHO_LAGS + 3 * _FEATURE_SLOT) * positions
        self.first_of_columns = linear(n_sorted, width, generator, bias=False)
        self.hidden = nn.ModuleList(linear(width, width, generator) for _ in range(depth - 1))
        self.class_identity = shape.class_identity
        self.readout = linear(width, 2 if self.class_identity else 1, generator, 0.1, bias=False)
        if self.class_identity:
            self.class_inputs = linear(2 * n_features, n_classes * width, generator, 0.1)
            self.crosstalk, self.intercepts = zeros(n_classes, n_classes), zeros(n_classes)

    def _intercepts(self) -> Tensor | None:
        return self.intercepts if self.class_identity else None

    def _remove_readers_of_rules(self) -> None:
        self.weigh_rules = None
        self.first_of_columns.weight.data[:, 1 : 1 + _RULE_SLOT * self.n_best_rules] = 0

    def _read_columns(self, prompts: Prompts, columns: Columns, context: Context) -> Tensor:
        _, query = context.split(torch.cat([columns.scores, columns.z_scores], dim=2))
        nearest = self.nearest(columns.features[..., : self.n_features], prompts, context.weights)
        evidence = self.weigh_features(columns.features, context)
        of_columns = [
            context.counts.log1p()[..., None],
            *self._best_rules(columns, context),
            *self._best_features(evidence),
        ]
        if columns.echoes is not None:
            of_columns += [columns.echoes, *self._earlier_labels(evidence)]

        hidden = self.first(_joined([nearest, query[:, :, None]], nearest))  # (B, Q, K, W)
        hidden = hidden + self.first_of_columns(_joined(of_columns, nearest))
        if self.class_identity:
            hidden = hidden + self.class_inputs(query).view_as(hidden)
        for layer in self.hidden:
            hidden = layer(nn.functional.silu(hidden))
        output = self.readout(nn.functional.silu(hidden))
        if self.class_identity:
            return output[..., 0] + output[..., 1] @ self.crosstalk + self.intercepts
        return output[..., 0]

    def penalised_weights(self) -> list[Tensor]:
        return [self.first.weight, *([self.class_inputs.weight] if self.class_identity else [])]

    def _cost_of_columns(self, length: int, n_targets: int) -> int:
        p, k = self.n_features, self.n_classes
        n_rules = 0 if self.columns.rules is None else self.columns.rules.n_rules
        inputs = 2 * k * (self.first.in_features + self.first_of_columns.in_features)
        layers = 2 * k * self.first.out_features * (len(self.hidden) + 1)
        evidence = (2 * k + 6) * n_rules + 16 * k * p
        target = length * (8 * p + 8 * k) + inputs + layers + evidence
        return length * 32 * p + n_targets * target

    def _best_rules(self, columns: Columns, context: Context) -> list[Tensor]:
        """Each one's vote, its strength, and how far it trails the best."""
        if columns.rules is None:
            return [columns.scores.new_zeros(_RULE_SLOT * self.n_best_rules)]
        evidence = self.weigh_rules(columns.rules, context)
        _, answers = context.split(columns.rules)
        scores = evidence.strength + self.columns.rules.log_prior / 2
        scores, best = scores.topk(self.n_best_rules, dim=2)  # (B, Q, 8)
        strength = evidence.strength.gather(2, best)
        leaning = evidence.sums.take_along_dim(best[:, :, None], dim=3)
        votes = leaning * (1.5 * answers.take_along_dim(best, dim=2) / strength)[:, :, None]
        shares, lead = 3 * strength / (context.total + 4), (scores[..., :1] - scores).log1p()
        return [votes, shares[:, :, None], lead[:, :, None]]

    def _best_features(self, evidence: FeatureEvidence) -> list[Tensor]:
        """The votes and statistics of each, then the votes of all features added up."""
        own = slice(self.n_features)
        votes = [each * self.feature_worth for each in _votes(evidence, own)]
        statistics = evidence.statistics[:, :, own]
        best = statistics[..., 0].topk(self.n_best_features, dim=2).indices
        return [
            *(each.take_along_dim(best[:, :, None], dim=3) for each in votes),
            statistics.take_along_dim(best[..., None], dim=2).flatten(2)[:, :, None] / 2,
            *(each.sum(3, keepdim=True) for each in votes),
        ]

    def _earlier_labels(self, evidence: FeatureEvidence) -> list[Tensor]:
        """The same for the earlier labels, in order of lag. Each has K columns, which add up."""
        of_labels, k = slice(self.n_features, None), self.n_classes
        votes = [each.unflatten(3, (-1, k)).sum(4) for each in _votes(evidence, of_labels)]
        statistics = evidence.statistics[:, :, of_labels][:, :, ::k]
        return [*votes, statistics.flatten(2)[:, :, None] / 2]


def _votes(evidence: FeatureEvidence, columns: slice) -> list[Tensor]:
    likelihood = evidence.likelihood[..., columns]
    return [evidence.nearness[..., columns], (likelihood - likelihood.mean(2, keepdim=True)) / 2]


def _joined(parts: list[Tensor], like: Tensor) -> Tensor:
    """Concatenate (B, Q or 1, K or 1, size) parts, as (B, Q, K, sizes)."""
    return torch.cat([part.expand(*like.shape[:3], -1) for part in parts], dim=3)
