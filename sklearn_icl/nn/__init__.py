"""The torch modules behind the estimators, usable on their own.

Each network maps flattened prompts of shape (B, d) to log-probabilities of shape (B, K).
"""

from ._base import PromptNetwork, Prompts, TrainingDefaults
from ._custom import can_read as can_read, seeded as seeded, trial_logits as trial_logits
from ._floor import ProbabilityFloor
from ._mlp import StandardMLP
from ._paper import PaperMLP, PaperNetwork as PaperNetwork, PaperTransformer
from ._spec import MLPS as MLPS, TRANSFORMERS as TRANSFORMERS, NetworkSpec as NetworkSpec
from ._transformer import StandardTransformer
from ._vanilla import VanillaMLP, VanillaTransformer

__all__ = [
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
