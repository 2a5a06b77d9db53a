"""The networks for tables as format 2 had them."""

from typing import Any

import torch
from torch import Tensor

from .._grouped.model.heads import HistoryClassifier, HistoryQuantiles
from .._grouped.model.number_evidence import NumberEvidence, Totals


def _with_all_thresholds(embedding: Any, arguments: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """These networks also read the thresholds of features that are closed off."""
    scores, z_scores, _ = arguments
    return scores, z_scores


class _NumberEvidenceOf2(NumberEvidence):
    """All groups have about the same noise, and levels are never far apart."""

    def _damped(self, by_effects: Tensor) -> Tensor:
        return by_effects

    def _own_estimate(self, *arguments: Any) -> None:
        return None

    def _wideness(self, totals: Totals) -> Tensor:
        return torch.zeros_like(totals.n_rows[:, :1])


class HistoryClassifierOf2(HistoryClassifier):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.describe.embedding.register_forward_pre_hook(_with_all_thresholds)


class HistoryQuantilesOf2(HistoryQuantiles):
    evidence_class = _NumberEvidenceOf2

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.describe.embedding.register_forward_pre_hook(_with_all_thresholds)
