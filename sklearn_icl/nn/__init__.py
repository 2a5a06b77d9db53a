"""The torch modules behind the estimators, usable on their own.

Each network maps flattened prompts of shape (B, d) to log-probabilities of shape (B, K).
"""

import sys

from ._base import Aids, Network, PromptNetwork, Prompts, TrainingDefaults
from ._copies import PrivateCopy, device_fault
from ._custom import can_read, seeded
from ._features import ExampleEmbedding, FeatureScaler
from ._floor import ProbabilityFloor
from ._layers import linear, positive, random_weight, zeros
from ._spec import MLPS, TRANSFORMERS, NetworkSpec
from .first_generation import StandardMLP, StandardTransformer
from .paper import PaperMLP, PaperTransformer
from .standard import EvidenceMLP, EvidenceTransformer, Trial
from .vanilla import InterleavedTransformer, VanillaMLP, VanillaTransformer

# A pickle of version 0.2 whose `architecture` is a class looks for it in one of these modules.
for _module in ("_mlp", "_paper", "_transformer", "_vanilla"):
    sys.modules[f"{__name__}.{_module}"] = sys.modules[__name__]

__all__ = [
    "EvidenceMLP",
    "EvidenceTransformer",
    "InterleavedTransformer",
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
