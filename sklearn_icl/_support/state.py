"""All that a fitted classifier is made from, and so all that it stores."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from .._core.warnings import warn
from .distinct import DistinctSupport
from .gating.weights import BASE_SCORES_VERSION
from .interfaces import SupportPredictor
from .predictor import OneClassPredictor, PretrainedPredictor
from .priors import ClassPriors
from .support import Support

_MOST_CLASSES = 10_000


@dataclass(frozen=True)
class FittedState:
    support: Support
    model: Any  # a fitted classifier of prompts, or None
    as_prompt: bool  # whether the model takes the support as a prompt
    classes: np.ndarray  # the support's labels, and any more that `partial_fit` was told of
    priors: str | np.ndarray
    other: Any
    other_share: float

    def predictor(self) -> SupportPredictor:
        support, model = self.support, self.model and self.model._trained_model()
        if len(self.classes) > _MOST_CLASSES:
            raise ValueError(
                f"y has {len(self.classes):,} classes, which is beyond the limit of "
                f"{_MOST_CLASSES:,}."
            )
        labels, codes = np.unique(support.labels, return_inverse=True)
        arguments = (self.classes, labels, self.priors, self.other, self.other_share)
        priors_of = partial(ClassPriors.of, *arguments)
        if self.as_prompt:
            return model.prompt_predictor(support, priors_of(np.bincount(codes)))
        rows, unlabelled = map(support.encode, (support.rows, support.unlabelled))
        distinct = DistinctSupport(rows, codes, support.weights, unlabelled, support.layout)
        if len(labels) == 1:
            return OneClassPredictor(distinct, priors_of(distinct.labels.counts))
        predictor = PretrainedPredictor(distinct, priors_of, model and model.metric(rows))
        predictor.relevance()  # so that the fit does the work, and not the first query
        return predictor

    def to_plain(self) -> dict[str, Any]:
        plain = vars(self) | {"support": self.support.to_plain()}
        plain["base_scores_version"] = None if plain.pop("as_prompt") else BASE_SCORES_VERSION
        return plain

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        fields: dict[str, Any] = plain | {"support": Support.from_plain(plain["support"])}
        version = fields.pop("base_scores_version")
        if version not in (None, BASE_SCORES_VERSION):
            warn(
                f"This InContextClassifier was stored with version {version} of the base scores, "
                f"and now predicts with version {BASE_SCORES_VERSION}. It has all its examples, "
                "but its probabilities differ. Check any thresholds on them, and save it again."
            )
        return cls(**fields, as_prompt=version is None)
