"""The two ends of the network for tables: class probabilities, and quantiles of a number."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from ...nn._base import PromptNetwork, Prompts, TrainingDefaults
from ...nn._floor import ProbabilityFloor
from ...nn._layers import linear
from ..forecast.forecaster import Stretch
from .class_evidence import ClassEvidence
from .history_evidence import Evidence
from .memory import Sums
from .network import HistoryNetwork
from .number_evidence import NumberEvidence, NumberStart
from .rows import Described

# The quantiles that a network gives, as normal scores: from 0.5% to 99.5%.
KNOTS = tuple(step * 0.26 for step in range(-10, 11))


class HistoryClassifier(HistoryNetwork, PromptNetwork):
    """Maps each row to log-probabilities. For ``estimators_``, it can also read a prompt."""

    evidence_class = ClassEvidence
    predicts_classes = True
    training_defaults = TrainingDefaults(
        learning_rate=0.02, scale_rate_factor=2, spare_share=1, weight_decay=0.05
    )
    _learns_from_prompts = False

    logit_offset: Tensor  # what class weights add

    def __init__(
        self,
        n_features: int,
        n_classes: int,
        epsilon: float,
        generator: Any = None,
        **settings: Any,
    ) -> None:
        super().__init__(n_features, n_classes, ProbabilityFloor(epsilon))
        self._build(n_features, n_classes, generator, **settings)
        self.n_outputs = n_classes
        self.register_buffer("logit_offset", torch.zeros(n_classes))

    def output(self, queries: Described, evidence: Evidence) -> Tensor:
        return self.floor(self._logits(queries, evidence))

    def logits(self, prompts: Prompts) -> Tensor:
        """Read each prompt as a history whose rows are one typical gap apart."""
        n_prompts, n_context, _ = prompts.labels.shape
        memory, labels = self.evidence.memory, prompts.labels.flatten(0, 1)
        real = labels.sum(1)
        terms = self.evidence.terms(self.describe(prompts.features[:, :-1].flatten(0, 1)), labels)
        terms = Sums(*(each * real[:, None] for each in terms))
        place = torch.arange(n_context, device=real.device).repeat(n_prompts)
        ends = torch.arange(1, n_prompts + 1, device=real.device) * n_context
        sums = memory(terms, place, real * memory.time_unit).after(ends - 1)
        queries = self.describe(prompts.features[:, -1])
        wait = memory.time_unit.expand(n_prompts)
        evidence = self._read(queries, sums, wait, self._forecast(prompts))
        return self._logits(queries, evidence)[:, None]

    def _forecast(self, prompts: Prompts) -> Tensor:
        """A prompt has no dates, so the seasons start afresh in each."""
        if (forecaster := self.forecaster()) is None:
            return prompts.features[:, 0, :0]
        features, labels = (each.detach().cpu().double().numpy() for each in prompts[:2])
        is_real = labels.any(2)
        place, sizes = (is_real.cumsum(1) - 1)[is_real], is_real.sum(1)
        times, query_times = (np.outer(each, [forecaster.time_unit, 0]) for each in (place, sizes))
        known = Stretch(features[:, :-1][is_real], times, labels[is_real], place)
        latest = np.where(sizes > 0, sizes.cumsum() - 1, -1)
        forecast = forecaster(known, Stretch(features[:, -1], query_times), latest)
        return torch.from_numpy(forecast).to(prompts.features)

    def _logits(self, queries: Described, evidence: Evidence) -> Tensor:
        return evidence.start + self.logit_offset + self.weigh(queries, evidence)[0]


class HistoryQuantiles(HistoryNetwork):
    """Maps each row to its quantiles at the `KNOTS`.

    A label is a row of three: the number, and whether it lies on the lower and the upper bound.
    """

    evidence_class: ClassVar[Any] = NumberEvidence
    predicts_classes = False
    training_defaults = TrainingDefaults(
        learning_rate=0.013, scale_rate_factor=2, spare_share=1, weight_decay=0.05
    )

    unit: Tensor  # the noise within a group
    start_shape: Tensor

    def __init__(self, n_features: int, generator: Any = None, **settings: Any) -> None:
        super().__init__()
        self._build(n_features, 2, generator, **settings)
        self.n_outputs = len(KNOTS)
        self.register_buffer("unit", torch.ones(()))
        self.register_buffer("start_shape", torch.tensor(KNOTS))
        self.shape = linear(self.width, len(KNOTS) - 1, generator, 0.0)

    def terms(self, rows: Described, labels: Tensor) -> Sums:
        return self.evidence.terms(rows, labels[:, :1] / self.unit)

    def read_sums(self, queries: Described, sums: Sums, wait: Tensor, forecast: Tensor) -> Evidence:
        if self.evidence.forecasts:  # into units of the noise
            location, scales, others = forecast.tensor_split([1, 3], 1)
            forecast = torch.cat([location / self.unit, scales - self.unit.log(), others], 1)
        return super().read_sums(queries, sums, wait, forecast)

    def output(self, queries: Described, evidence: Evidence) -> Tensor:
        changes, state = self.weigh(queries, evidence)
        stretches = (2 * (0.1 * self.shape(state[:, 1])).tanh()).exp()
        shape = nn.functional.pad((self.start_shape.diff() * stretches).cumsum(1), (1, 0))
        middle = len(KNOTS) // 2
        shape = shape - shape[:, middle, None] + self.start_shape[middle]
        location, log_scale = self.location_and_scale(evidence.start, changes)
        return self.unit * (location[:, None] + log_scale.exp()[:, None] * shape)

    @staticmethod
    def location_and_scale(start: NumberStart, changes: Tensor) -> tuple[Tensor, Tensor]:
        shift, stretch = changes.unbind(1)
        location = start.location + start.log_scale.exp() * shift * start.may_move
        log_scale = torch.maximum(start.log_scale + stretch.clamp(-5, 5), start.least_log_scale)
        if (own := start.own) is None:
            return location, log_scale
        return location.lerp(own.location, own.share), log_scale.lerp(own.log_scale, own.share)
