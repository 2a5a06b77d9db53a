"""A fitted classifier of prompts, in the form of the interface `TrainedModel`."""

from dataclasses import dataclass
from typing import Any

from ..._core.arrays import dense, spread_rows
from ..._support.priors import ClassPriors
from ..._support.support import Support
from .._fitted import PromptFit
from .metric import FittedMetric
from .prompt import ROWS_CHECKED, PromptPredictor


@dataclass(frozen=True)
class FittedModel:
    fit: PromptFit
    device: str

    @property
    def is_metric(self) -> bool:
        return self.fit.trained.network._is_metric

    def check_features(self, n_features: int, names: list[str] | None) -> None:
        layout = self.fit.slots.layout
        if not layout.n_context:
            raise ValueError("The model was fitted on plain rows, so it cannot use any examples.")
        if n_features != layout.n_features:
            raise ValueError(
                f"X has {n_features} features, but the model was trained on examples of "
                f"{layout.n_features} features. Give it one example a row, encoded as in training."
            )
        for name, expected in zip(names or (), self.fit.feature_names or (), strict=False):
            if name != expected:
                raise ValueError(
                    f"X has the column {name!r} where the model was trained on {expected!r}. Give "
                    "it the same columns in the same order."
                )

    def check_range(self, rows: Any) -> None:
        """Every prediction rests on the support, and a network clips what it has never seen."""
        self.fit.check(dense(rows[spread_rows(rows.shape[0], ROWS_CHECKED)]), refuse=True)

    def metric(self, rows: Any) -> FittedMetric | None:
        metric = FittedMetric(self.fit, self.device, rows)
        return metric if metric.is_valid else None

    def prompt_predictor(self, support: Support, priors: ClassPriors) -> PromptPredictor:
        return PromptPredictor(self.fit, self.device, support, priors)
