"""Few-shot prediction for the groups of one table."""

from ._base import BaseFewShot
from ._classifier import FewShotClassifier
from ._forward_split import ForwardSplit
from ._regressor import FewShotRegressor
from ._split import FewShotSplit

__all__ = ["FewShotClassifier", "FewShotRegressor", "FewShotSplit", "ForwardSplit"]
