"""In-context learning as scikit-learn estimators."""

from . import experiments, tasks, theory
from ._core.constraints import PaperConstraints
from ._core.storage import _blank as _blank  # pickles call these two
from ._core.storage import _named as _named
from ._core.storage import load, save
from ._grouped.classifier import FewShotClassifier
from ._grouped.forward_split import ForwardSplit
from ._grouped.regressor import FewShotRegressor
from ._grouped.split import FewShotSplit
from ._support.classifier import InContextClassifier
from ._training.report import FitReport
from ._version import __version__
from .estimators._mlp import ICLMLPClassifier
from .estimators._report import architecture_report
from .estimators._transformer import ICLTransformerClassifier
from .metrics._crps import make_crps_scorer
from .metrics._divergences import squared_hellinger, truncated_kl
from .metrics._scorer import make_truncated_kl_scorer
from .prompts._build import make_prompts, split_prompts
from .prompts._preprocess import PromptPreprocessor

__all__ = [
    "FewShotClassifier",
    "FewShotRegressor",
    "FewShotSplit",
    "FitReport",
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
