"""The two in-context classifiers, and the paper's constraints on them."""

from .._constraints import PaperConstraints
from ._base import BaseICLClassifier as BaseICLClassifier
from ._mlp import ICLMLPClassifier
from ._report import ArchitectureReport, architecture_report
from ._transformer import ICLTransformerClassifier

__all__ = [
    "ArchitectureReport",
    "ICLMLPClassifier",
    "ICLTransformerClassifier",
    "PaperConstraints",
    "architecture_report",
]
