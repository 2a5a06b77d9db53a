"""In-context learning as scikit-learn estimators."""

from . import experiments, tasks, theory
from ._version import __version__
from .estimators import (
    ICLMLPClassifier,
    ICLTransformerClassifier,
    InContextClassifier,
    PaperConstraints,
    architecture_report,
)
from .few_shot import FewShotClassifier, FewShotRegressor, FewShotSplit, ForwardSplit
from .metrics import make_crps_scorer, make_truncated_kl_scorer, squared_hellinger, truncated_kl
from .prompts import PromptPreprocessor, make_prompts, split_prompts
from .storage import _blank, load, save

__all__ = [
    "FewShotClassifier",
    "FewShotRegressor",
    "FewShotSplit",
    "ForwardSplit",
    "ICLMLPClassifier",
    "ICLTransformerClassifier",
    "InContextClassifier",
    "PaperConstraints",
    "PromptPreprocessor",
    "__version__",
    "architecture_report",
    "experiments",
    "load",
    "make_crps_scorer",
    "make_prompts",
    "make_truncated_kl_scorer",
    "save",
    "split_prompts",
    "squared_hellinger",
    "tasks",
    "theory",
    "truncated_kl",
]
