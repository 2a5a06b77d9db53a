"""What the two default networks share: their columns, metric and bank, and which a fit needs."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

import torch
from torch import Tensor

from ..._utils import check_option
from .._base import PromptNetwork, Prompts, TrainingDefaults
from .._features import FeatureScaler
from .._floor import ProbabilityFloor
from ._bank import Bank
from ._columns import ColumnMaker, Columns
from ._context import Context
from ._cross_fitting import CrossFitted
from ._discriminant import Trial, choose_setting
from ._metric import Metric

MetricUse = Literal["none", "added", "alone"]

_MOST_FEATURES_WITHOUT_METRIC = 16  # so few, the columns' own weights soon learn to combine
_MOST_FEATURES_AT_FULL_RATE = 64
_WORTHWHILE_GAIN = 0.97  # PLDA's held-out loss over that of plain distances
_LEAST_PROMPTS, _MOST_PROMPTS = 100, 3000
_OF_THE_METRIC_ALONE = TrainingDefaults(
    learning_rate=0.004, scale_rate_factor=6, steps_per_root_prompt=9, weight_decay=1.0
)


class EvidenceNetwork(PromptNetwork):
    """The logits are those that a subclass reads from the columns, plus the metric's or bank's."""

    many_targets = True
    every_position = True
    symmetries = "built in"
    _can_have_a_metric = True

    columns: ColumnMaker

    def __init__(self, n_features: int, n_classes: int, epsilon: float, metric: MetricUse) -> None:
        super().__init__(n_features, n_classes, ProbabilityFloor(epsilon))
        check_option("metric", metric, ("none", "added", "alone"))
        self.metric: Metric | None = None
        self.bank: Bank | None = None
        self.has_columns = metric != "alone"
        if not self.has_columns:
            self.training_defaults = _OF_THE_METRIC_ALONE
        elif n_features > _MOST_FEATURES_AT_FULL_RATE:  # every step moves the votes of them all
            rate = self.training_defaults.learning_rate * _MOST_FEATURES_AT_FULL_RATE / n_features
            self.training_defaults = replace(self.training_defaults, learning_rate=rate)

    def logits(self, prompts: Prompts) -> Tensor:
        if self.metric is not None and not self.has_columns:
            features, labels, targets, visible = prompts
            return self.metric(features, Context.of(labels, targets, visible))
        columns, context = self.columns(prompts)
        logits = self._read_columns(prompts, columns, context)
        if self.metric is not None:
            logits = logits + self.metric(columns.scores, context)
        if self.bank is not None:
            logits = self.bank.share_of_columns * self.floor(logits) + self.bank.logits(prompts)
        return logits

    def calibrate(self, examples: Tensor) -> None:
        if self.has_columns:
            self.columns.scaler.fit(examples)
        if self.bank is not None:
            self.bank.scaler.load_state_dict(self.columns.scaler.state_dict())

    def choose_start(self, features: Tensor, labels: Tensor, generator: torch.Generator) -> None:
        if self.has_columns:
            self.columns.choose_rules(features, labels, generator)
            features = self.columns.scaler(features)[0]
        if self.metric is not None:
            choice = choose_setting([_trial(features, labels)])
            self.metric.start_from(*_rows_by_class(features, labels), choice)

    def penalised_weights(self) -> list[Tensor]:
        return self._weights_of_features() if self.has_columns else []

    def cost(self, length: int, n_targets: int) -> int:
        cost = self._cost_of_columns(length, n_targets) if self.has_columns else 0
        if self.metric is not None:
            cost += self.metric.cost(length, n_targets, self.n_classes)
        return cost if self.bank is None else max(cost, self.bank.cost(length, n_targets))

    def _optional_parts(self, features: Tensor, labels: Tensor) -> dict[str, Any]:
        """Add the metric if directions that tasks share tell classes apart, or else the bank."""
        if self.n_features <= _MOST_FEATURES_WITHOUT_METRIC or len(labels) < _LEAST_PROMPTS:
            return {"bank": True}
        features, labels = features[:_MOST_PROMPTS], labels[:_MOST_PROMPTS]
        scaler = FeatureScaler(self.n_features).fit(features[labels.any(2)])
        choice = choose_setting([_trial(scaler(features)[0], labels)])
        is_worthwhile = choice.loss < _WORTHWHILE_GAIN * choice.plain_loss
        return {"metric": "added"} if is_worthwhile else {"bank": True}

    def _with_folds(self, rows: Tensor, classes: Tensor, trials: list[Trial]) -> CrossFitted:
        """Return what trains the metric alone on a pool of rows."""
        return CrossFitted(self, rows, classes, trials)

    def _reader(self, features: Tensor, labels: Tensor) -> Callable[[Tensor], Tensor]:
        if (metric := self.metric) is None or self.has_columns:
            return super()._reader(features, labels)
        support = metric.summarise(metric.describe(features), Context.whole(labels))
        return lambda queries: self.floor(metric.read(support, metric.describe(queries)))

    def _read_columns(self, prompts: Prompts, columns: Columns, context: Context) -> Tensor:
        raise NotImplementedError

    def _weights_of_features(self) -> list[Tensor]:
        raise NotImplementedError

    def _cost_of_columns(self, length: int, n_targets: int) -> int:
        raise NotImplementedError


def _rows_by_class(features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Each slot of each prompt is a class of its own."""
    prompt, position, slot = labels.nonzero().unbind(1)
    return features[prompt, position], prompt * labels.shape[2] + slot


def _trial(features: Tensor, labels: Tensor) -> Trial:
    """Hold out a third of the prompts, and predict the last quarter of each from the rest."""
    held, n_queries = len(labels) // 3 + 1, labels.shape[1] // 4 + 1
    x, y = features[:held], labels[:held]
    rest = slice(held if held < len(labels) else 0, None)
    episodes = x[:, :-n_queries], y[:, :-n_queries], x[:, -n_queries:], y[:, -n_queries:]
    return Trial(*_rows_by_class(features[rest], labels[rest]), *episodes)
