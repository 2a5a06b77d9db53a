"""Few-shot prediction for the groups of one table."""

from ._classifier import FewShotClassifier
from ._split import FewShotSplit

__all__ = ["FewShotClassifier", "FewShotSplit"]
