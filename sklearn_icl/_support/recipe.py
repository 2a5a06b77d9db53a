"""All that a fitted classifier is made from, and so all that it stores."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .prompted import PromptReader
from .reading.metric import TrainedMetric
from .reading.reader import Reader
from .reading.study import Study
from .reading.weights import Pretrained
from .shares import Shares
from .support import Support

_MOST_CLASSES = 10_000


def shares_metric(model: Any) -> bool:
    """Whether the pretrained reader serves this model, which is so if it is a metric or None."""
    return model is None or model._fit.trained.spec.is_metric_alone


@dataclass(frozen=True)
class Recipe:
    support: Support
    model: Any
    pretrained: Pretrained | None  # None if the model reads the support as a prompt
    priors: str | np.ndarray
    other: Any
    other_share: float

    def reader(self) -> Reader | PromptReader:
        rows, labels, weights = self.support.counted()
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(
                f"The examples are all of one class, {classes.tolist()[0]!r}, which leaves nothing "
                "to choose. Add examples of another class."
            )
        if len(classes) > _MOST_CLASSES:
            raise ValueError(
                f"y has {len(classes):,} classes, which is beyond the limit of {_MOST_CLASSES:,}."
            )
        if self.pretrained is None:
            self._check_for_prompt(weights)
            return PromptReader(self.model, rows, labels, self._shares(classes, np.bincount(codes)))
        metric = self.model and TrainedMetric(self.model, rows)
        metric = metric if metric and metric.sense else None
        study = Study(
            rows, codes, weights, self.support.unlabelled, [metric.view] if metric else []
        )
        return Reader(study, self.pretrained, self._shares(classes, study.counts), metric)

    def to_plain(self) -> dict[str, Any]:
        weights = self.pretrained and self.pretrained.weights
        return vars(self) | {"support": self.support.to_plain(), "pretrained": weights}

    @classmethod
    def from_plain(cls, state: dict[str, Any]) -> Self:
        state = state | {"support": Support.from_plain(state["support"])}
        state["pretrained"] = state["pretrained"] and Pretrained(state["pretrained"])
        return cls(**state)

    def refusal(self, feature: str) -> ValueError:
        if shares_metric(self.model):
            return ValueError(
                f"This classifier was stored by a release without {feature}. Fit it again."
            )
        return ValueError(
            f"{feature} needs the pretrained model, which is model=None, or a default network that "
            "was fitted on episodes. This model reads its examples as a prompt."
        )

    def _shares(self, classes: np.ndarray, counts: np.ndarray) -> Shares:
        return Shares.of(classes, counts, self.priors, self.other, self.other_share)

    def _check_for_prompt(self, weights: np.ndarray) -> None:
        if self.other is not None:
            raise self.refusal("other")
        if self.support.unlabelled.shape[0]:
            raise self.refusal("X_unlabeled")
        if np.ptp(weights):
            raise self.refusal("An uneven sample_weight")
