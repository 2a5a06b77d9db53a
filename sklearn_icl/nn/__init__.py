"""The torch modules behind the estimators, usable on their own.

Each network maps flattened prompts of shape (B, d) to log-probabilities of shape (B, K).
"""

from ._base import PromptNetwork, Prompts, TrainingDefaults
from ._custom import can_read as can_read, seeded as seeded, trial_logits as trial_logits
from ._floor import ProbabilityFloor
from ._mlp import EvidenceMLP
from ._paper import PaperMLP, PaperNetwork as PaperNetwork, PaperTransformer
from ._spec import MLPS as MLPS, TRANSFORMERS as TRANSFORMERS, NetworkSpec as NetworkSpec
from ._transformer import EvidenceTransformer
from ._vanilla import VanillaMLP, VanillaTransformer
from .first_generation import StandardMLP, StandardTransformer
from .history import (
    KNOTS as KNOTS,
    N_TRAITS as N_TRAITS,
    Evidence as Evidence,
    Histories as Histories,
    HistoryMLP as HistoryMLP,
    HistoryNetwork as HistoryNetwork,
    HistoryQuantiles as HistoryQuantiles,
    HistoryTransformer as HistoryTransformer,
    Sums as Sums,
)

__all__ = [
    "EvidenceMLP",
    "EvidenceTransformer",
    "PaperMLP",
    "PaperTransformer",
    "ProbabilityFloor",
    "PromptNetwork",
    "Prompts",
    "StandardMLP",
    "StandardTransformer",
    "TrainingDefaults",
    "VanillaMLP",
    "VanillaTransformer",
]
