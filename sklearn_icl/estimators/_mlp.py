"""The MLP classifier."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch
from numpy.typing import ArrayLike

from .._core.constraints import PaperConstraints
from .._core.seeds import Seed
from .._core.storage.files import FilePath
from ..nn._spec import MLPS
from ._classifier import BaseICLClassifier
from ._docs import ATTRIBUTES, OWN_ARCHITECTURE, PARAMETERS
from ._job import ClassifierSettings

_TRANSFORMER_ONLY = ("max_transformer_nonzero", "output_bound", "head_depth", "head_width")


class ICLMLPClassifier(BaseICLClassifier):
    __doc__ = f"""An MLP that predicts a query's class from the examples in its prompt.

    Parameters
    ----------
    architecture : {{"standard", "vanilla", "paper"}} or callable, default="standard"
        "standard" is :class:`~sklearn_icl.nn.EvidenceMLP`, which sorts the context first.
        "vanilla" is a plain ReLU network on the standardised flat prompt. "paper" is equation 9 to
        the letter, trained without augmentation.
        {OWN_ARCHITECTURE}
    width : int, default=64
        The number of units in each hidden layer, W.
    depth : int, default=2
        The number of hidden layers, L.
    {PARAMETERS}

    Attributes
    ----------
    {ATTRIBUTES}

    Examples
    --------
    >>> from sklearn_icl import ICLMLPClassifier, truncated_kl
    >>> from sklearn_icl.tasks import GaussianMixtureTasks
    >>> tasks = GaussianMixtureTasks(n_features=2, n_classes=3)
    >>> X, y = tasks.sample(500, n_context=8, random_state=0)
    >>> model = ICLMLPClassifier(max_steps=80, random_state=0).fit(X, y)
    >>> X_new, _ = tasks.sample(500, n_context=8, random_state=1)
    >>> truncated_kl(tasks.bayes_proba(X_new), model.predict_proba(X_new)) < 0.1
    True
    """

    _architectures = MLPS

    def __init__(
        self,
        *,
        architecture: Literal["standard", "vanilla", "paper"]
        | Callable[..., torch.nn.Module] = "standard",
        width: int = 64,
        depth: int = 2,
        parts: Sequence[str] | Literal["auto"] = "auto",
        constraints: PaperConstraints | None = None,
        n_context: int | Literal["auto"] = "auto",
        classes: ArrayLike | None = None,
        epsilon: float | Literal["auto"] = "auto",
        exchangeable: bool | Literal["auto"] = "auto",
        symmetric_classes: bool | Literal["auto"] = "auto",
        max_steps: int | Literal["auto"] = "auto",
        batch_size: int | Literal["auto"] = "auto",
        learning_rate: float | Literal["auto"] = "auto",
        weight_decay: float | Literal["auto"] = "auto",
        validation_fraction: float | None = 0.1,
        early_stopping: bool = True,
        warm_start: bool = False,
        device: str = "cpu",
        skorch_callbacks: list[Any] | None = None,
        checkpoint: FilePath | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.architecture = architecture
        self.width = width
        self.depth = depth
        self.parts = parts
        self.constraints = constraints
        self.n_context = n_context
        self.classes = classes
        self.epsilon = epsilon
        self.exchangeable = exchangeable
        self.symmetric_classes = symmetric_classes
        self.max_steps = max_steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.validation_fraction = validation_fraction
        self.early_stopping = early_stopping
        self.warm_start = warm_start
        self.device = device
        self.skorch_callbacks = skorch_callbacks
        self.checkpoint = checkpoint
        self.verbose = verbose
        self.random_state = random_state

    def _settings(self) -> ClassifierSettings:
        settings = super()._settings()
        for name in _TRANSFORMER_ONLY:
            if getattr(self.constraints, name, None) is not None:
                raise ValueError(
                    f"constraints.{name} applies to the transformer only. For the MLP, use "
                    "weight_bound and max_nonzero, with depth and width as L and W."
                )
        return settings
