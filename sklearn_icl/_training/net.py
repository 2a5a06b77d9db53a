"""The skorch net that trains a prompt network."""

from typing import Any

import torch
from skorch import NeuralNetClassifier
from skorch.callbacks import EarlyStopping
from skorch.utils import to_device
from torch import Tensor

from ..nn._base import Prompts
from .batches import Batches


class StopTraining(Exception):
    """Raised by a callback to end a fit normally."""


class PromptNet(NeuralNetClassifier):
    """A skorch classifier whose batches hold several targets a prompt.

    The module's output for a batch is a pair. Its first item, which is what skorch's scoring
    callbacks read, holds the true queries' log-probabilities; its second, those of all targets.
    """

    def fit_loop(self, X: Any, y: Any = None, epochs: int | None = None, **fit_params: Any) -> Any:
        self.interrupted_ = False
        try:
            super().fit_loop(X, y, epochs, **fit_params)
        except StopTraining:
            pass
        except KeyboardInterrupt:
            # skorch's EarlyStopping raises this too, so skorch swallows a real Ctrl-C.
            self.interrupted_ = not any(
                isinstance(callback, EarlyStopping) and callback.misses_ == callback.patience
                for _, callback in self.callbacks_
            )
        return self

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None, **fit_params: Any) -> Any:
        super().partial_fit(X, y, classes, **fit_params)
        if self.interrupted_:
            raise KeyboardInterrupt
        return self

    def check_data(self, X: Any, y: Any) -> None:
        if not isinstance(X, Batches):
            super().check_data(X, y)

    def get_iterator(self, dataset: Any, training: bool = False) -> Any:
        return dataset if isinstance(dataset, Batches) else super().get_iterator(dataset, training)

    def get_params_for_optimizer(self, prefix: str, named_parameters: Any) -> Any:
        """Decay the matrices only: scales, thresholds and biases have no reason to be small."""
        parameters = [parameter for _, parameter in named_parameters]
        groups = [
            {"params": [each for each in parameters if each.ndim > 1]},
            {"params": [each for each in parameters if each.ndim <= 1], "weight_decay": 0.0},
        ]
        return (groups,), {"lr": self.lr, **self.get_params_for(prefix)}

    def infer(self, x: Any, **fit_params: Any) -> Any:
        if not isinstance(x, dict):
            return super().infer(x, **fit_params)
        x = to_device(x, self.device)
        log_proba = self.module_(Prompts(x["features"], x["labels"], x["targets"][0], x["visible"]))
        return log_proba[:, 0], log_proba

    def get_loss(self, y_pred: Any, y_true: Any, X: Any = None, training: bool = False) -> Tensor:
        """The weighted cross-entropy of all targets."""
        if not isinstance(X, dict):
            return self.criterion_(y_pred, y_true.to(self.device))
        labels, weights = to_device((X["target_labels"], X["target_weights"]), self.device)
        hits = torch.gather(y_pred[1], 2, labels[..., None])[..., 0]
        return -(hits * weights).sum() / len(labels)
