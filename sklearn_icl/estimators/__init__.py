"""The two in-context classifiers, and the paper's constraints on them."""

from ._constraints import ArchitectureReport, PaperConstraints, architecture_report
from ._mlp import ICLMLPClassifier
from ._transformer import ICLTransformerClassifier

__all__ = [
    "ArchitectureReport",
    "ICLMLPClassifier",
    "ICLTransformerClassifier",
    "PaperConstraints",
    "architecture_report",
]
