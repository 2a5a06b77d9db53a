"""Copies of a metric that each lack some of the classes, and train beside it.

An embedding soon memorises its classes, and PLDA too looks better on its own classes than on new
ones. So the weights of the scores learn only from the copies, on the classes that each one lacks.
"""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ..context import Context
from .discriminant import ValidationEpisodes, choose_setting
from .part import Embeddings, Metric


class Folds(nn.ModuleList):
    """A copy for each set of validation episodes. Making them also starts the metric."""

    def __init__(
        self,
        metric: Metric,
        rows: Tensor,
        classes: Tensor,
        validations: Sequence[ValidationEpisodes],
    ) -> None:
        super().__init__()
        choice = choose_setting(validations)
        metric.start_from(rows, classes, choice)
        for validation in validations:
            fold = copy.deepcopy(metric)
            fold.mixing = metric.mixing
            fold.start_from(validation.rows, validation.classes, choice)
            self.append(fold)

    def follow(self, metric: Metric) -> None:
        """What a callback has frozen in the metric stays as it is in the copies too."""
        for fold in self:
            for own, original in zip(fold.parameters(), metric.parameters(), strict=True):
                own.requires_grad_(original.requires_grad)

    def contrast(self, metric: Metric, features: Tensor, real: Tensor, seed: int) -> Tensor:
        """Return the embeddings' mean loss on (folds + 1, C, n, p) rows, the metric's last."""
        noise = torch.randn(features.shape[1:], generator=torch.Generator().manual_seed(seed))
        metrics: list[Any] = [*self, metric]
        parts = zip(metrics, features, real, strict=True)
        return torch.stack([each.contrast(x, r, noise.to(x)) for each, x, r in parts]).mean()

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        """Map each fold's (B, N + Q, p) features and (B, N, K) labels to (folds, B, Q, K)."""
        logits, n_context = [], labels.shape[2]
        for fold, x, y in zip(self, features, labels, strict=True):
            assert isinstance(fold, Metric)
            with torch.no_grad():
                rows = fold.describe(x)
            examples = Embeddings(*(each[:, :n_context] for each in rows))
            support = fold.summarise(examples, Context.whole(y))
            logits.append(fold.score(support, Embeddings(*(each[:, n_context:] for each in rows))))
        return torch.stack(logits)
