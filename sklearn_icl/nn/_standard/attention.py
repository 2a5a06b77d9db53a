"""Attention across rules, across features and across examples, and the block made of them."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from .._layers import linear, positive, softmax_, zeros
from .._part import Shape
from .column_evidence import N_STATISTICS, FeatureEvidence, RuleEvidence
from .context import Context
from .order import LagEffects

N_RULE_READS = 3
_FEATURE_STATE = 16
_LEAST_SCORE = -30.0  # keeps out subnormal numbers, which are very slow on CPUs


class RuleAttention(nn.Module):
    """Weigh the rules by their evidence, in two ways.

    A softmax makes them compete, as the hypotheses of a Bayesian average do. Gates let several
    count at once, and so cut the examples into cells.
    """

    def __init__(self, n_rules: int) -> None:
        super().__init__()
        self.slopes = nn.Parameter(torch.tensor([1.0, 0.0, 0.5]))
        self.biases = zeros(2 * n_rules)
        self.openness = zeros(1)
        self.support = zeros(n_rules, n_rules)  # what one rule's evidence says about another

    def forward(
        self, rules: Tensor, log_prior: Tensor, evidence: RuleEvidence, context: Context
    ) -> tuple[Tensor, Tensor]:
        """Return votes (B, Q, K, 3), and how far the open rules part target and example."""
        examples, queries = context.split(rules)
        _, _, strength, chi_square = evidence
        for_strength, for_chi_square, for_gates = 2 * self.slopes
        score_bias, gate_bias = 3 * self.biases.view(2, -1) + log_prior
        scores = score_bias.addcmul(strength, for_strength).addcmul(chi_square, for_chi_square)
        support = (chi_square / (context.total + 1)) @ self.support
        gate_scores = (gate_bias + 3 * self.openness - 6).addcmul(chi_square, for_gates) + support
        attention = softmax_(scores.clone(), _LEAST_SCORE)
        gate_scores.detach().clamp_min_(_LEAST_SCORE)
        gated = gate_scores.sigmoid() * queries

        by_attention = (attention * queries / strength) @ examples.mT  # (B, Q, N)
        by_gates = gated @ examples.mT
        size = context.total + 4
        reads = [
            3 * (evidence.residuals * by_attention[:, :, None]).sum(3),
            ((evidence.residuals * by_gates[:, :, None]).sum(3) * (10 / size)).asinh(),
            (attention * scores).sum(2, keepdim=True) / size,
        ]
        apart = (gated * queries).sum(2, keepdim=True) - by_gates
        return torch.stack(torch.broadcast_tensors(*reads), dim=3), apart


class FeatureStates(nn.Module):
    """A small vector for each feature, from its statistics, and a first opinion of its worth."""

    def __init__(self, n_features: int, n_lags: int, generator: torch.Generator | None) -> None:
        super().__init__()
        self.n_features, self.n_lags = n_features, n_lags
        self.read = linear(N_STATISTICS, _FEATURE_STATE, generator)
        self.identity = zeros(n_features + n_lags, _FEATURE_STATE)
        self.worth = linear(_FEATURE_STATE, 1, generator, 0.3)

    def forward(self, statistics: Tensor) -> tuple[Tensor, Tensor]:
        """Return states (B, Q, F, 16) and log-odds (B, Q, F) that each feature matters."""
        # The K columns of an earlier label share their parameters, as the classes do.
        own, of_lags = self.identity.tensor_split([self.n_features])
        n_classes = (statistics.shape[2] - self.n_features) // max(1, self.n_lags)
        of_labels = of_lags[:, None].expand(-1, n_classes, -1).flatten(0, 1)
        states = self.read(statistics) + 2 * torch.cat([own, of_labels])
        return states, 2 * self.worth(nn.functional.silu(states))[..., 0] + statistics[..., 0] - 1


class Findings(NamedTuple):
    """What the first layer hands to every block."""

    features: Tensor  # (B, M, F)
    feature_states: Tensor  # (B, Q, F, 16)
    evidence: FeatureEvidence
    apart: Tensor | None  # (B, Q, N): the rules' distance between target and example


class FeatureGates(nn.Module):
    """How much each head attends to each feature, given the evidence and the target's state."""

    def __init__(self, width: int, n_heads: int, generator: torch.Generator | None) -> None:
        super().__init__()
        self.from_state = linear(width, _FEATURE_STATE, generator, 0.3, bias=False)
        self.to_heads = linear(_FEATURE_STATE, n_heads, generator, 0.3)
        self.slopes = nn.Parameter(torch.linspace(1, 0, n_heads))

    def forward(self, summary: Tensor, findings: Findings) -> Tensor:
        """Return (B, Q, F, H), between 0 and 2."""
        states = findings.feature_states + self.from_state(summary)
        evidence = findings.evidence.statistics[..., :1] - 1
        scores = self.to_heads(nn.functional.silu(states)).addcmul(evidence, self.slopes)
        return 2 * (2 * scores).sigmoid()


class ExampleAttention(nn.Module):
    """Gaussian-kernel attention in the gated features and the open rules."""

    def __init__(self, n_features: int, n_heads: int, n_context: int, *, positions: bool) -> None:
        super().__init__()
        # The heads start with different bandwidths, and the last one mostly reads the rules.
        dilution = math.log(max(n_features / 4, 1))
        self.feature_scales = nn.Parameter(torch.linspace(0.2, -1.3, n_heads) - dilution / 2)
        self.rule_scales = nn.Parameter(torch.linspace(0, -2, n_heads).flip(0))
        self.prior_mass = zeros(n_heads)
        self.lag_effects = LagEffects(n_context, n_heads) if positions else None
        self.forgetting = nn.Parameter(torch.linspace(-0.5, -2.5, n_heads)) if positions else None

    def forward(self, gates: Tensor, findings: Findings, context: Context) -> Tensor:
        """Return (B, Q, K, 2H): each class's share of the attention, and its total."""
        examples, queries = context.split(findings.features)
        metric = gates.mT * positive(2 * self.feature_scales)[:, None]  # (B, Q, H, F)
        scaled = metric * queries[:, :, None]
        # The squared distance is expanded, so that no tensor has both an N and an F.
        left = torch.cat([2 * scaled, -metric], dim=3).flatten(1, 2)
        scores = left @ torch.cat([examples, examples.square()], dim=2).mT
        scores = scores.unflatten(1, metric.shape[1:3])  # (B, Q, H, N)
        scores = scores - (scaled * queries[:, :, None]).sum(3, keepdim=True)
        if findings.apart is not None:
            scores = scores - findings.apart[:, :, None] * positive(2 * self.rule_scales)[:, None]
        if self.lag_effects is not None and self.forgetting is not None:
            assert context.lags is not None
            decay = context.lags[..., None] * positive(2 * self.forgetting)
            scores = scores + (self.lag_effects(context.lags) - decay).mT
        attention = scores.clamp(_LEAST_SCORE, 5).exp() * context.weights[:, :, None]
        mass = (attention.flatten(1, 2) @ context.labels).unflatten(1, metric.shape[1:3]).mT
        mass = mass + positive(2 * self.prior_mass - 1)
        log_total = mass.mean(2, keepdim=True).log()
        return torch.cat([mass.log() - log_total, log_total.expand_as(mass)], dim=3)


class Block(nn.Module):
    """Choose features in the light of the state, read through them, and let the classes compare."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        n_features, _, n_context, width, _, n_heads, positions, _, generator = shape
        self.gates = FeatureGates(width, n_heads, generator)
        self.examples = ExampleAttention(n_features, n_heads, n_context, positions=positions)
        self.read = linear(3 * n_heads, width, generator, 0.7)
        self.own_class = linear(width, 2 * width, generator)
        self.all_classes = linear(width, 2 * width, generator, 0.5, bias=False)
        self.write = linear(width, width, generator, 0.3)

    def forward(self, state: Tensor, findings: Findings, context: Context) -> Tensor:
        gates = self.gates(state.mean(2, keepdim=True), findings)
        reads = [findings.evidence.nearness @ gates, self.examples(gates, findings, context)]
        state = state + self.read(torch.cat(reads, dim=3))  # (B, Q, K, W)
        mixed = self.own_class(state) + self.all_classes(state.mean(2, keepdim=True))
        gate, value = mixed.chunk(2, dim=3)
        return state + self.write((4 * gate.sigmoid() - 2) * value)
