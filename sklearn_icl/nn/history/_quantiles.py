"""The head for numeric targets: quantiles around a learned location and scale."""

from typing import Any

import torch
from torch import Tensor, nn

from .._layers import linear
from ._evidence import Evidence
from ._memory import Sums
from ._network import HistoryNetwork
from ._number_evidence import NumberEvidence
from ._rows import Described

# The quantiles that a network gives, as normal scores: from 0.5% to 99.5%.
KNOTS = tuple(step * 0.26 for step in range(-10, 11))


class HistoryQuantiles(HistoryNetwork):
    """Maps each row to its quantiles at the `KNOTS`. With no heads, it has no attention.

    A label is a row of three: the number, and whether it lies on the lower and the upper bound.
    """

    cells_a_head = 2
    evidence_class = NumberEvidence
    predicts_classes = False

    unit: Tensor  # the noise within a group
    start_shape: Tensor

    def __init__(
        self,
        *,
        n_features: int,
        width: int,
        depth: int,
        n_heads: int,
        epsilon: float,
        ordered: bool,
        most_rows: int | None,
        restraint: float,
        generator: torch.Generator | None = None,
    ) -> None:
        sizes: dict[str, Any] = {"n_features": n_features, "width": width, "depth": depth}
        sizes |= {"n_classes": 2, "n_heads": n_heads, "most_rows": most_rows}
        super().__init__(
            **sizes, epsilon=epsilon, ordered=ordered, restraint=restraint, generator=generator
        )
        self.n_outputs = len(KNOTS)
        self.register_buffer("unit", torch.ones(()))
        self.register_buffer("start_shape", torch.tensor(KNOTS))
        self.shape = linear(width, len(KNOTS) - 1, generator, 0.0)

    def terms(self, rows: Described, labels: Tensor) -> Sums:
        return self.evidence.terms(rows, labels[:, :1] / self.unit)

    def output(self, queries: Described, evidence: Evidence) -> Tensor:
        changes, state = self.weigh(queries, evidence)
        stretches = (2 * (0.1 * self.shape(state[:, 1])).tanh()).exp()
        shape = nn.functional.pad((self.start_shape.diff() * stretches).cumsum(1), (1, 0))
        middle = len(KNOTS) // 2
        shape = shape - shape[:, middle, None] + self.start_shape[middle]
        location, log_scale = self.location_and_scale(evidence.start, changes)
        return self.unit * (location[:, None] + log_scale.exp()[:, None] * shape)

    @staticmethod
    def location_and_scale(start: Tensor, changes: Tensor) -> tuple[Tensor, Tensor]:
        """`start` has the mixed model's location and log scale, and the least log scale allowed."""
        location = start[:, 0] + start[:, 1].exp() * changes[:, 0]
        return location, torch.maximum(start[:, 1] + changes[:, 1].clamp(-5, 5), start[:, 2])
