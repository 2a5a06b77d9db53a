"""Divergences between class probabilities, and scorers for model selection."""

from ._crps import crps_by_row, make_crps_scorer
from ._divergences import check_probabilities, check_truncation, squared_hellinger, truncated_kl
from ._scorer import make_truncated_kl_scorer

__all__ = ["make_crps_scorer", "make_truncated_kl_scorer", "squared_hellinger", "truncated_kl"]
