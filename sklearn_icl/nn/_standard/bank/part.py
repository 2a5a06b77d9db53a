"""The bank: a network that learns its guesses at a task's rule from nothing."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from ...._core.arrays import ceil_divide
from ..._base import Prompts, TrainingDefaults
from ..._features import FeatureScaler
from ..._floor import ProbabilityFloor
from ..._part import Shape, Voter
from ..context import Context
from ..order import target_lags
from .encoder import BankEncoder, Recurrence, Window
from .hypotheses import Guesses, Hypotheses, Partitions, Regions

_MOST_WIDTH = 128


class Bank(Voter):
    """An encoder, and the G kinds of guess that suit the symmetries of the data."""

    name = "bank"
    included: ClassVar = {"bank": True}
    left_out: ClassVar = {"bank": False}
    training_defaults = TrainingDefaults(
        learning_rate=0.012, scale_rate_factor=2, steps_per_root_prompt=10, weight_decay=0.3
    )

    def __init__(self, shape: Shape, floor: ProbabilityFloor) -> None:
        super().__init__()
        self.n_features, self.n_classes, self.floor = shape.n_features, shape.n_classes, floor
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
        self.shares = nn.Parameter(torch.full((1 + len(kinds),), 1 / (1 + len(kinds))))

    def calibrate(self, examples: Tensor) -> None:
        self.scaler.fit(examples)

    def votes(self, prompts: Prompts, columns: Any) -> Tensor:
        features, labels, targets, visible = prompts
        if self.encoder.past is not None:  # a later example's past holds the target's label
            visible = visible * (target_lags(labels, features.shape[1], targets) > 0)
        context = Context.of(labels, targets, visible)
        described = self.encoder(*self.scaler(features), labels, self.by_class)
        proba = torch.stack([kind(described, context) for kind in self.kinds], dim=3)
        return (proba / proba.sum(2, keepdim=True)).log()

    def amended(self, logits: Tensor, votes: Tensor, shares: Tensor) -> Tensor:
        return super().amended(self.floor(logits), votes, shares)  # votes too are bounded

    def training_batch(self, prompts: Prompts, generator: torch.Generator) -> Prompts:
        """Short contexts leave many guesses in doubt, so that every guess gets a gradient."""
        features, labels, targets, visible = prompts
        if self.encoder.past is not None:  # each example is already read in its turn
            return prompts
        turns = torch.randperm(features.shape[1], generator=generator).to(targets.device)
        is_earlier = turns[: labels.shape[1]] < turns[targets, None]
        return prompts._replace(visible=visible * is_earlier)

    def added_to(self, cost: int, length: int, n_targets: int, n_classes: int) -> int:
        example = 6 * self.encoder.size + 6 * self.n_logits
        examples = length * example * (self.n_classes if self.by_class else 1)
        return max(cost, examples + n_targets * 4 * self.n_classes * self.n_logits)
