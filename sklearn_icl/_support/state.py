"""All that a fitted classifier is made from, and so all that it stores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from .descriptions import Descriptions
from .distinct import DistinctSupport
from .gating.weights import BASE_SCORES_VERSION
from .predictor import PriorPredictor, predictor_of
from .priors import ClassPriors
from .support import Support
from .suspicions import warn_of_version
from .tags import TagPredictor, blocks_of_tag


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
    tag_names: list[str] | None = None  # if the tags came in a data frame

    @property
    def known_texts(self) -> dict[str, np.ndarray]:
        return self.support.known_texts or (self.descriptions.known if self.descriptions else {})

    def predictor(self) -> Any:
        support, model = self.support, self.model and self.model._trained_model()
        if self.as_prompt:
            if self.descriptions or support.labels.ndim == 2:
                raise ValueError("Tags and descriptions cannot be used with a model of prompts.")
            labels, counts = np.unique(support.labels, return_counts=True)
            return model.prompt_predictor(
                support, self._priors_of(self.classes, labels, [])(counts)
            )
        rows, described = support.encoded_examples(), self.descriptions
        blocks = described.blocks(support) if described and support.has_columns else []
        places = np.flatnonzero(described.vectors.any(1) if described else [])
        if not len(support.labels) and support.labels.ndim == 1:
            priors = self._priors_of(self.classes, support.labels, places)(np.empty(0))
            return PriorPredictor(rows, support.layout, priors, blocks, np.empty(0))
        metric, unlabelled = model and model.metric(rows), support.encode(support.unlabelled)
        distinct_of = partial(DistinctSupport, rows, unlabelled=unlabelled, layout=support.layout)
        if support.labels.ndim == 1:
            labels, codes = np.unique(support.labels, return_inverse=True)
            priors_of = self._priors_of(self.classes, labels, places)
            return predictor_of(distinct_of(codes, support.weights), priors_of, metric, blocks)
        first, predictors = distinct_of(np.zeros(len(support.labels), int), support.weights), []
        for tag, column in enumerate(support.labels.T.astype(int)):
            labels, codes = np.unique(column, return_inverse=True)
            distinct = first.relabelled(codes, support.weights)
            priors_of = self._priors_of(np.arange(2), labels, [])
            predictors.append(predictor_of(distinct, priors_of, metric, blocks_of_tag(blocks, tag)))
        return TagPredictor(predictors, rows, support.layout)

    def _priors_of(self, classes: Any, labels: Any, described: Any) -> Callable[..., ClassPriors]:
        settings = (self.priors, self.other, self.other_share)
        return partial(ClassPriors.of, classes, labels, described, *settings)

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
        if version is not None:
            warn_of_version("InContextClassifier", version, BASE_SCORES_VERSION)
        return cls(**fields, as_prompt=version is None)
