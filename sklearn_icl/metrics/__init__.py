"""Divergences between class probabilities, and a scorer for model selection."""

from ._divergences import squared_hellinger, truncated_kl
from ._scorer import make_truncated_kl_scorer

__all__ = ["make_truncated_kl_scorer", "squared_hellinger", "truncated_kl"]
