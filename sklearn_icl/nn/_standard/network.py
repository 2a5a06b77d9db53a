"""What the two default networks share: their columns, and the place of each optional part."""

from dataclasses import replace
from typing import ClassVar, Literal

import torch
from torch import Tensor

from ..._core.parameters import check_option
from .._base import PromptNetwork, Prompts, TrainingDefaults
from .._floor import ProbabilityFloor
from .._part import Shape, parts_of
from .bank.part import Bank
from .columns import ColumnMaker, Columns
from .context import Context
from .metric.cross_fitting import CrossFitted
from .metric.discriminant import Trial
from .metric.part import Metric
from .rules.part import Rules

MetricUse = Literal["none", "added", "alone"]

_MOST_FEATURES_AT_FULL_RATE = 64
_OF_THE_METRIC_ALONE = TrainingDefaults(
    learning_rate=0.004, scale_rate_factor=6, steps_per_root_prompt=9, weight_decay=1.0
)


class EvidenceNetwork(PromptNetwork):
    """The logits are those that a subclass reads from the columns, as its parts amend them."""

    many_targets = True
    every_position = True
    symmetries = "built in"
    _parts: ClassVar = {each.name: each for each in (Rules, Metric, Bank)}

    def __init__(self, shape: Shape, epsilon: float, metric: MetricUse, bank: bool) -> None:
        super().__init__(shape.n_features, shape.n_classes, ProbabilityFloor(epsilon))
        check_option("metric", metric, ("none", "added", "alone"))
        self._any_classes, self.has_columns = not shape.class_identity, metric != "alone"
        self.metric = None if metric == "none" else Metric(shape)
        if self.has_columns:
            self.columns = ColumnMaker(shape)
            self._build_readers(shape)
        self.bank = Bank(shape, self.floor) if bank and self.has_columns else None
        if not self.has_columns:
            self.training_defaults = _OF_THE_METRIC_ALONE
        elif (p := shape.n_features) > _MOST_FEATURES_AT_FULL_RATE:  # a step moves all their votes
            rate = self.training_defaults.learning_rate * _MOST_FEATURES_AT_FULL_RATE / p
            self.training_defaults = replace(self.training_defaults, learning_rate=rate)

    def logits(self, prompts: Prompts) -> Tensor:
        if self.metric is not None and not self.has_columns:
            features, labels, targets, visible = prompts
            return self.metric(features, Context.of(labels, targets, visible))
        columns, context = self.columns(prompts)
        logits = self._read_columns(prompts, columns, context)
        for part in parts_of(self):
            logits = part.amend(logits, prompts, columns, context)
        return logits

    def calibrate(self, examples: Tensor) -> None:
        if self.has_columns:
            self.columns.scaler.fit(examples)
        for part in parts_of(self):
            part.calibrate(examples)

    def choose_start(self, features: Tensor, labels: Tensor, generator: torch.Generator) -> None:
        scaled = self.columns.scaler(features) if self.has_columns else (features, features)
        for part in parts_of(self):
            part.start(scaled, labels, generator)

    def penalised_weights(self) -> list[Tensor]:
        return self._weights_of_features() if self.has_columns else []

    def cost(self, length: int, n_targets: int) -> int:
        cost = self._cost_of_columns(length, n_targets) if self.has_columns else 0
        for part in parts_of(self):
            cost = part.added_to(cost, length, n_targets, self.n_classes)
        return cost

    def _with_folds(self, rows: Tensor, classes: Tensor, trials: list[Trial]) -> CrossFitted:
        """Return what trains the metric alone on a pool of rows."""
        return CrossFitted(self, rows, classes, trials)

    def _build_readers(self, shape: Shape) -> None:
        raise NotImplementedError

    def _read_columns(self, prompts: Prompts, columns: Columns, context: Context) -> Tensor:
        raise NotImplementedError

    def _weights_of_features(self) -> list[Tensor]:
        raise NotImplementedError

    def _cost_of_columns(self, length: int, n_targets: int) -> int:
        raise NotImplementedError
