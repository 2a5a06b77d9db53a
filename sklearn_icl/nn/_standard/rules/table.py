"""Soft yes-or-no questions about an example, such as "x1 > 0.3 and x4 < 0.6"."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

N_CUTS = 3
_MOST_FEATURES_WITH_ALL_VIEWS = 16


def n_views(n_features: int) -> int:
    return 4 if n_features <= _MOST_FEATURES_WITH_ALL_VIEWS else 1


def rule_inputs(scores: Tensor, z_scores: Tensor) -> Tensor:
    """Both scales of the features and their squares, so that a cut can be a plane or a ball."""
    if n_views(scores.shape[-1]) == 1:
        return scores
    views = [scores, (scores.square() - 1) / 2, z_scores, (z_scores.square() - 1) / 2]
    return torch.cat(views, dim=-1)


class RuleTable(NamedTuple):
    """C rules. Each is the conjunction or the parity of up to three cuts ``w . inputs + b > 0``."""

    weights: Tensor  # (3, C, inputs)
    biases: Tensor  # (3, C)
    used: Tensor  # (3, C): 1 for the cuts that count, and 0 for the others
    conjunction: Tensor  # (C,): 1 for a conjunction, and 0 for a parity

    def answers(self, inputs: Tensor) -> Tensor:
        """Map (..., inputs) to (..., C), from -1 for no to 1 for yes. Larger weights cut harder."""
        # A parity multiplies factors that run from -1 to 1, and a conjunction ones from 0 to 1.
        slopes = self.used * (1 - self.conjunction / 2)
        cuts = zip(self.weights, self.biases, slopes, 1 - slopes, strict=True)
        first, second, third = (
            torch.addcmul(offset, nn.functional.hardtanh(nn.functional.linear(inputs, w, b)), slope)
            for w, b, slope, offset in cuts
        )
        return torch.addcmul(-self.conjunction, first * second * third, 1 + self.conjunction)
