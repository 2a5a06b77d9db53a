"""The torch modules behind the estimators, usable on their own.

Each network maps flattened prompts of shape (B, d) to log-probabilities of shape (B, K).
"""

from ._base import PromptNetwork, Prompts, TrainingDefaults
from ._floor import ProbabilityFloor
from ._paper import PaperMLP, PaperTransformer
from ._standard.mlp import EvidenceMLP
from ._standard.transformer import EvidenceTransformer
from ._vanilla import VanillaMLP, VanillaTransformer
from ._vanilla.interleaved import InterleavedTransformer

__all__ = [
    "EvidenceMLP",
    "EvidenceTransformer",
    "InterleavedTransformer",
    "PaperMLP",
    "PaperTransformer",
    "ProbabilityFloor",
    "PromptNetwork",
    "Prompts",
    "TrainingDefaults",
    "VanillaMLP",
    "VanillaTransformer",
]
