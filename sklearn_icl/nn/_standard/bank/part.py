"""The bank: a network that learns its guesses at a task's rule from nothing."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from ...._core.arrays import ceil_divide
from ..._base import PromptNetwork, Prompts, TrainingDefaults
from ..._features import FeatureScaler
from ..._floor import ProbabilityFloor
from ..._part import Part, Shape
from ..context import Context
from ..order import target_lags
from .encoder import BankEncoder, Recurrence, Window
from .hypotheses import Guesses, Hypotheses, Partitions, Regions

_MOST_WIDTH = 128


class Bank(Part, PromptNetwork):
    """An encoder, and the G kinds of guess that suit the symmetries of the data.

    Its logits add up the kinds' log-probabilities, each times its share.
    """

    share_of_columns: Tensor  # in the whole network's logits

    name = "bank"
    included: ClassVar = {"bank": True}
    left_out: ClassVar = {"bank": False}
    trains_apart = True
    many_targets = every_position = True
    training_defaults = TrainingDefaults(
        learning_rate=0.012, scale_rate_factor=2, steps_per_root_prompt=10, weight_decay=0.3
    )

    def __init__(self, shape: Shape, floor: ProbabilityFloor) -> None:
        super().__init__(shape.n_features, shape.n_classes, floor)
        *_, width, depth, n_heads, positions, class_identity, generator = shape
        width = min(width if n_heads else ceil_divide(width, 2), _MOST_WIDTH)
        past: Recurrence | Window | None = None
        if positions:
            n_inputs = self.n_features + (self.n_classes if class_identity else 1)
            n_states = width + width // 2
            past = Recurrence(n_inputs, n_states, generator) if n_heads else Window(n_inputs)
        self.scaler = FeatureScaler(self.n_features)
        self.encoder = BankEncoder(self.n_features, width, depth, past, generator)
        self.by_class = positions and not class_identity

        size = self.encoder.size
        kinds: list[Guesses] = [Partitions(size, width, generator)]
        if class_identity:
            kinds.append(Hypotheses(size, 4 * width, self.n_classes, generator))
        else:
            kinds.append(Regions(size, 8 * width, generator))
        if self.by_class:
            kinds.append(Hypotheses(size, 2 * width, 1, generator))
        self.kinds = nn.ModuleList(kinds)
        self.n_logits = sum(kind.linear.out_features for kind in kinds)
        self.shares = nn.Parameter(torch.full((len(kinds),), 1 / len(kinds)))
        self.register_buffer("share_of_columns", torch.ones(()))

    @staticmethod
    def is_called_for(features: Tensor, labels: Tensor, chosen: list[str]) -> bool:
        return "metric" not in chosen

    def calibrate(self, examples: Tensor) -> None:
        self.scaler.fit(examples)

    def amend(self, logits: Tensor, prompts: Prompts, columns: Any, context: Any) -> Tensor:
        return self.share_of_columns * self.floor(logits) + self.logits(prompts)

    @torch.no_grad()
    def share(self, shares: Tensor) -> None:
        """Set the share of the rest of the network, which comes first, and of each vote."""
        self.share_of_columns.copy_(shares[0])
        self.shares.copy_(shares[1:])

    def votes(self, prompts: Prompts) -> Tensor:
        """Return each kind's log-probabilities: (B, Q, K, G)."""
        features, labels, targets, visible = prompts
        if self.encoder.past is not None:  # a later example's past holds the target's label
            visible = visible * (target_lags(labels, features.shape[1], targets) > 0)
        context = Context.of(labels, targets, visible)
        described = self.encoder(*self.scaler(features), labels, self.by_class)
        proba = torch.stack([kind(described, context) for kind in self.kinds], dim=3)
        return (proba / proba.sum(2, keepdim=True)).log()

    def logits(self, prompts: Prompts) -> Tensor:
        return self.votes(prompts) @ self.shares

    def forward(self, X: Tensor | Prompts) -> Tensor:
        """On its own, each kind gets the gradient of its own loss, or the quickest would do all."""
        if not isinstance(X, Prompts):
            return super().forward(X)
        votes = self.votes(X)
        return self.floor(votes.detach() @ self.shares) + (votes - votes.detach()).sum(3)

    def added_to(self, cost: int, length: int, n_targets: int, n_classes: int) -> int:
        example = 6 * self.encoder.size + 6 * self.n_logits
        examples = length * example * (self.n_classes if self.by_class else 1)
        return max(cost, examples + n_targets * 4 * self.n_classes * self.n_logits)
