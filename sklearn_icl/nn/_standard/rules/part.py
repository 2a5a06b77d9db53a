"""The rules as a part of the network: their answers are further columns of each example."""

from typing import Any, ClassVar

import torch
from torch import Tensor

from ..._layers import positive, zeros
from ..._part import Part, Shape
from ..order import earlier, places
from .search import search_rules
from .table import N_CUTS, RuleTable, n_views, rule_inputs

_RULES_A_UNIT, _MAX_RULES = 4, 256
_N_PLACE_FEATURES = 2
_EXAMPLES_AT_ONCE = 768  # their answers stay in the processor's cache, which is far faster


class Rules(Part):
    """A table of rules, which training then shifts, tilts and sharpens."""

    name = "rules"
    included: ClassVar = {"rules": True}
    left_out: ClassVar = {"rules": False}

    weights: Tensor
    biases: Tensor
    used: Tensor
    conjunction: Tensor
    log_prior: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        p, self.positions = shape.n_features, shape.positions
        n_features = self.n_features = 2 * p + _N_PLACE_FEATURES if shape.positions else p
        rules_a_unit = _RULES_A_UNIT if shape.n_heads else 1
        n_rules = self.n_rules = min(shape.width * rules_a_unit, _MAX_RULES)
        # Until `start` is called, the rules are thresholds spread over the features.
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

    def start(self, scaled: tuple[Tensor, Tensor], labels: Tensor, generator: Any) -> None:
        inputs = self._inputs(*scaled, labels)
        table, log_prior = search_rules(inputs, labels, self.n_features, self.n_rules, generator)
        for name, values in (table._asdict() | {"log_prior": log_prior}).items():
            self.get_buffer(name).copy_(values)

    def added_to(self, cost: int, length: int, n_targets: int, n_classes: int) -> int:
        return cost + length * 8 * self.n_rules

    def forward(self, scores: Tensor, z_scores: Tensor, labels: Tensor) -> Tensor:
        inputs = self._inputs(scores, z_scores, labels)
        # The small factors slow learning down: the optimiser's noise would blur a sharp cut.
        weights = self.weights + 0.2 / self.n_features**0.5 * self.tilt
        biases = self.biases + 0.3 * self.shift.view(N_CUTS, -1)
        sharpness = positive(2 + self.sharpness + 3 * self.shared_sharpness).view(N_CUTS, -1)
        weights, biases = weights * sharpness[..., None], biases * sharpness
        table = RuleTable(weights, biases, self.used, self.conjunction)
        parts = inputs.flatten(0, 1).split(_EXAMPLES_AT_ONCE)
        return torch.cat([table.answers(part) for part in parts]).unflatten(0, inputs.shape[:2])

    def _inputs(self, scores: Tensor, z_scores: Tensor, labels: Tensor) -> Tensor:
        """Where order matters, rules also read the previous example's features, and the place."""
        if not self.positions:
            return rule_inputs(scores, z_scores)
        n_examples, n_labelled = scores.shape[1], labels.shape[1]
        place = places(labels, n_examples).to(scores.dtype)
        where = torch.stack([2 * (place % 2) - 1, (place.log1p() - 2).clamp(max=3)], dim=2)

        def extended(values: Tensor) -> Tensor:
            previous = earlier(values[:, :n_labelled], labels, n_examples, 1)[:, :, 0]
            return torch.cat([values, previous, where], dim=2)

        return rule_inputs(extended(scores), extended(z_scores))
