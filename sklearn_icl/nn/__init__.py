"""The torch modules behind the estimators, usable on their own.

Each network maps flattened prompts of shape (B, d) to log-probabilities of shape (B, K).
"""

from ._floor import ProbabilityFloor
from ._mlp import StandardMLP
from ._paper import PaperMLP, PaperTransformer
from ._transformer import StandardTransformer

__all__ = [
    "PaperMLP",
    "PaperTransformer",
    "ProbabilityFloor",
    "StandardMLP",
    "StandardTransformer",
]
