"""Divergences between class probabilities, and a scorer for model selection."""

from ._divergences import (
    check_probabilities as check_probabilities,
    check_truncation as check_truncation,
    squared_hellinger,
    truncated_kl,
)
from ._scorer import make_truncated_kl_scorer

__all__ = ["make_truncated_kl_scorer", "squared_hellinger", "truncated_kl"]
