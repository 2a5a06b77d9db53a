"""Train a metric beside copies of it that each lack some of the classes.

An embedding soon memorises its classes, and PLDA too looks better on its own classes than on new
ones. So the weights of the reads learn only from the copies, on the classes that each one lacks.
"""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ..._base import Network
from ..context import Context
from .discriminant import Trial, choose_setting
from .part import Metric, Views


class CrossFitted(Network):
    """Holds `network`, whose metric learns from all classes, and a copy for each trial's rows."""

    def __init__(
        self, network: Any, rows: Tensor, classes: Tensor, trials: Sequence[Trial]
    ) -> None:
        super().__init__()
        self.network, self.training_defaults = network, network.training_defaults
        choice = choose_setting(trials)
        network.metric.start_from(rows, classes, choice)
        self.folds = nn.ModuleList()
        for trial in trials:
            fold: Metric = copy.deepcopy(network.metric)
            fold.mixing = network.metric.mixing
            fold.start_from(trial.rows, trial.classes, choice)
            self.folds.append(fold)

    def contrast(self, features: Tensor, real: Tensor, seed: int) -> Tensor:
        """Return the embeddings' mean loss on (folds + 1, C, n, p) rows, the network's last."""
        noise = torch.randn(features.shape[1:], generator=torch.Generator().manual_seed(seed))
        metrics: list[Any] = [*self.folds, self.network.metric]
        parts = zip(metrics, features, real, strict=True)
        return torch.stack([each.contrast(x, r, noise.to(x)) for each, x, r in parts]).mean()

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        """Map each fold's (B, N + Q, p) features and (B, N, K) labels to (folds, B, Q, K)."""
        logits, n_context = [], labels.shape[2]
        for fold, x, y in zip(self.folds, features, labels, strict=True):
            assert isinstance(fold, Metric)
            with torch.no_grad():
                rows = fold.describe(x)
            support = fold.summarise(
                Views(*(each[:, :n_context] for each in rows)), Context.whole(y)
            )
            logits.append(fold.read(support, Views(*(each[:, n_context:] for each in rows))))
        return self.network.floor(torch.stack(logits))
