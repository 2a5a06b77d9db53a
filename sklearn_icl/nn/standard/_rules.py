"""Soft yes-or-no questions about an example, such as "x1 > 0.3 and x4 < 0.6"."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from .._layers import positive, zeros

N_CUTS = 3
MAX_RULES = 256
_MOST_FEATURES_WITH_ALL_VIEWS = 16
_EXAMPLES_AT_ONCE = 768  # their answers stay in the processor's cache, which is far faster


def n_views(n_features: int) -> int:
    return 4 if n_features <= _MOST_FEATURES_WITH_ALL_VIEWS else 1


def rule_inputs(scores: Tensor, z_scores: Tensor) -> Tensor:
    """Both scales of the features and their squares, so that a cut can be a plane or a ball."""
    if n_views(scores.shape[-1]) == 1:
        return scores
    views = [scores, (scores.square() - 1) / 2, z_scores, (z_scores.square() - 1) / 2]
    return torch.cat(views, dim=-1)


class RuleTable(NamedTuple):
    """C rules. Each is the conjunction or the parity of up to three cuts ``w . inputs + b > 0``."""

    weights: Tensor  # (3, C, inputs)
    biases: Tensor  # (3, C)
    used: Tensor  # (3, C): 1 for the cuts that count, and 0 for the others
    conjunction: Tensor  # (C,): 1 for a conjunction, and 0 for a parity

    def answers(self, inputs: Tensor) -> Tensor:
        """Map (..., inputs) to (..., C), from -1 for no to 1 for yes. Larger weights cut harder."""
        # A parity multiplies factors that run from -1 to 1, and a conjunction ones from 0 to 1.
        slopes = self.used * (1 - self.conjunction / 2)
        cuts = zip(self.weights, self.biases, slopes, 1 - slopes, strict=True)
        first, second, third = (
            torch.addcmul(offset, nn.functional.hardtanh(nn.functional.linear(inputs, w, b)), slope)
            for w, b, slope, offset in cuts
        )
        return torch.addcmul(-self.conjunction, first * second * third, 1 + self.conjunction)


class Rules(nn.Module):
    """A table of rules, which training then shifts, tilts and sharpens."""

    weights: Tensor
    biases: Tensor
    used: Tensor
    conjunction: Tensor
    log_prior: Tensor

    def __init__(self, n_features: int, n_rules: int) -> None:
        super().__init__()
        self.n_features, self.n_rules = n_features, n_rules
        # Until `start_from` is called, the rules are thresholds spread over the features.
        n_inputs, rule = n_features * n_views(n_features), torch.arange(n_rules)
        axes = (rule[:, None] % n_features == torch.arange(n_inputs)).float()
        first_only = (torch.arange(N_CUTS)[:, None] == 0).float()
        self.register_buffer("weights", axes.repeat(N_CUTS, 1, 1))
        self.register_buffer("biases", torch.linspace(-1, 1, n_rules).repeat(N_CUTS, 1))
        self.register_buffer("used", first_only.repeat(1, n_rules))
        self.register_buffer("conjunction", torch.zeros(n_rules))
        self.register_buffer("log_prior", torch.zeros(n_rules))
        self.tilt = zeros(N_CUTS, n_rules, n_inputs)
        # Stored flat, since weight decay applies to matrices.
        self.shift = zeros(N_CUTS * n_rules)
        self.sharpness = zeros(N_CUTS * n_rules)
        self.shared_sharpness = zeros(1)

    def start_from(self, table: RuleTable, log_prior: Tensor) -> None:
        for name, values in (table._asdict() | {"log_prior": log_prior}).items():
            self.get_buffer(name).copy_(values)

    def forward(self, inputs: Tensor) -> Tensor:
        # The small factors slow learning down: the optimiser's noise would blur a sharp cut.
        weights = self.weights + 0.2 / self.n_features**0.5 * self.tilt
        biases = self.biases + 0.3 * self.shift.view(N_CUTS, -1)
        sharpness = positive(2 + self.sharpness + 3 * self.shared_sharpness).view(N_CUTS, -1)
        table = RuleTable(
            weights * sharpness[..., None], biases * sharpness, self.used, self.conjunction
        )
        parts = inputs.flatten(0, 1).split(_EXAMPLES_AT_ONCE)
        return torch.cat([table.answers(part) for part in parts]).unflatten(0, inputs.shape[:2])
