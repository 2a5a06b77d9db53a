"""All that a fitted classifier is made from, and so all that it stores."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from .._core.warnings import warn
from .descriptions import Descriptions
from .distinct import DistinctSupport
from .gating.weights import BASE_SCORES_VERSION
from .interfaces import SupportPredictor
from .predictor import PretrainedPredictor, PriorPredictor
from .priors import ClassPriors
from .support import Support


@dataclass(frozen=True)
class FittedState:
    support: Support
    model: Any  # a fitted classifier of prompts, or None
    as_prompt: bool  # whether the model takes the support as a prompt
    classes: np.ndarray  # the support's labels, and any more that were declared or described
    priors: str | np.ndarray
    other: Any
    other_share: float
    descriptions: Descriptions | None = None
    declared: tuple[np.ndarray, ...] = ()  # the classes that `partial_fit` was told of

    @property
    def known_texts(self) -> dict[str, np.ndarray]:
        return self.support.known_texts or (self.descriptions.known if self.descriptions else {})

    def predictor(self) -> SupportPredictor:
        support, model = self.support, self.model and self.model._trained_model()
        labels, codes = np.unique(support.labels, return_inverse=True)
        described = np.flatnonzero(self.descriptions.vectors.any(1) if self.descriptions else [])
        settings = (self.priors, self.other, self.other_share)
        priors_of = partial(ClassPriors.of, self.classes, labels, described, *settings)
        if self.as_prompt:
            if self.descriptions:
                raise ValueError("descriptions need the pretrained model, which is model=None.")
            return model.prompt_predictor(support, priors_of(np.bincount(codes)))
        blocks = (
            self.descriptions.blocks(support) if self.descriptions and support.has_columns else []
        )
        rows, unlabelled = support.encoded_examples(), support.encode(support.unlabelled)
        if not len(labels):
            return PriorPredictor(rows, support.layout, priors_of(np.empty(0)), blocks, np.empty(0))
        distinct = DistinctSupport(rows, codes, support.weights, unlabelled, support.layout)
        if len(labels) == 1:
            priors, numbers = priors_of(distinct.labels.counts), distinct.duplicates.numbers
            weights = (distinct.examples.row_weights / np.bincount(numbers))[numbers]
            return PriorPredictor(rows, support.layout, priors, blocks, weights)
        return PretrainedPredictor(
            distinct, priors_of, model and model.metric(rows), blocks
        ).ready()

    def to_plain(self) -> dict[str, Any]:
        plain = vars(self) | {"support": self.support.to_plain()}
        plain["descriptions"] = self.descriptions and vars(self.descriptions)
        plain["base_scores_version"] = None if plain.pop("as_prompt") else BASE_SCORES_VERSION
        return plain

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        fields: dict[str, Any] = plain | {"support": Support.from_plain(plain["support"])}
        if descriptions := fields.get("descriptions"):
            fields["descriptions"] = Descriptions(**descriptions)
        version = fields.pop("base_scores_version")
        if version not in (None, BASE_SCORES_VERSION):
            warn(
                f"This InContextClassifier was stored with version {version} of the base scores, "
                f"and now predicts with version {BASE_SCORES_VERSION}. It has all its examples, "
                "but its probabilities differ. Check any thresholds on them, and save it again."
            )
        return cls(**fields, as_prompt=version is None)
