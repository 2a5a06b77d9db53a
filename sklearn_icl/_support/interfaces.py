"""What the classifier asks of a predictor, and of a model that the user has trained."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from .examples import WeightedExamples
from .geometry.views import ScaledRows
from .priors import ClassPriors
from .review import LeftOut
from .support import Support


class SupportPredictor(Protocol):
    """A support, ready for queries: by the pretrained mixture, or as the prompt of a model."""

    priors: ClassPriors

    @property
    def trust(self) -> float | None:
        """That in the descriptions, if there are any."""

    @property
    def left_out(self) -> LeftOut: ...

    def relevance(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the column that each part of a row comes from, and the parts' weights."""

    def log_proba(self, queries: Any) -> np.ndarray: ...

    def influences(self, queries: Any, log_proba: Any, n_rows: int) -> tuple[Any, Any]:
        """Return for each query the examples that move its best class most, and how far."""

    def suggestions(self, rows: Any, counts: np.ndarray, n: int) -> np.ndarray:
        """Choose `n` of these distinct rows, each of which stands for `counts` of them."""


class TrainedMetric(Protocol):
    """The metric of a model of episodes, with how well it suits the rows of one support."""

    familiarity: float  # 0 if they come from another domain

    def embed(self, rows: ScaledRows) -> np.ndarray: ...

    def classifier(self, rows: Any, examples: WeightedExamples) -> Callable[..., np.ndarray]:
        """Return a function from scaled queries, and any row to leave out for each, to logits."""


class TrainedModel(Protocol):
    """What a fitted classifier of prompts offers through its method `_trained_model`."""

    @property
    def is_metric(self) -> bool: ...

    def check_features(self, n_features: int, names: list[str] | None) -> None: ...

    def check_range(self, rows: Any) -> None: ...

    def metric(self, rows: Any) -> TrainedMetric | None: ...

    def prompt_predictor(self, support: Support, priors: ClassPriors) -> SupportPredictor: ...
