"""All that a fitted classifier is made from, and so all that it stores."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._core.warnings import warn
from .features import SupportFeatures
from .gating.weights import BASE_SCORES_VERSION, pretrained_network
from .interfaces import SupportPredictor
from .mixture import MixturePredictor
from .priors import ClassPriors
from .support import Support

_MOST_CLASSES = 10_000


@dataclass(frozen=True)
class FittedState:
    support: Support
    model: Any  # a fitted classifier of prompts, or None
    as_prompt: bool  # whether the model takes the support as a prompt
    priors: str | np.ndarray
    other: Any
    other_share: float

    def predictor(self) -> SupportPredictor:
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
        model = self.model and self.model._trained_model()
        if self.as_prompt:
            return model.prompt_predictor(self.support, self._priors(classes, np.bincount(codes)))
        metric = model and model.metric(rows)
        embed = metric and metric.embed
        features = SupportFeatures.of(rows, codes, weights, self.support.unlabelled, embed)
        priors = self._priors(classes, features.labels.counts)
        return MixturePredictor(features, pretrained_network(), priors, metric)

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

    def _priors(self, classes: np.ndarray, counts: np.ndarray) -> ClassPriors:
        return ClassPriors.of(classes, counts, self.priors, self.other, self.other_share)
