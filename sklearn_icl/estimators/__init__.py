"""The two in-context classifiers, and the paper's constraints on them."""

from .._constraints import PaperConstraints
from ._base import BaseICLClassifier
from ._batches import SHORTENED_SHARE
from ._criterion import LogLoss
from ._data import FreshPrompts, TrainingData, affordable, hold_out
from ._fitting import PromptFit
from ._in_context import InContextClassifier
from ._mlp import ICLMLPClassifier
from ._plan import Symmetries
from ._predict import Predictor
from ._report import ArchitectureReport, architecture_report
from ._slots import read_slots
from ._transformer import ICLTransformerClassifier

__all__ = [
    "ArchitectureReport",
    "ICLMLPClassifier",
    "ICLTransformerClassifier",
    "InContextClassifier",
    "PaperConstraints",
    "architecture_report",
]
