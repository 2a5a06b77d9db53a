"""The MLP classifier."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch

from .._core.references import related
from ..nn._spec import MLPS
from ._classifier import BaseICLClassifier
from ._docs import ATTRIBUTES, OWN_ARCHITECTURE, PARAMETERS
from ._job import ClassifierSettings

_TRANSFORMER_ONLY = ("max_transformer_nonzero", "output_bound", "head_depth", "head_width")


@dataclass(eq=False, repr=False, kw_only=True)
class _Network:
    """The first parameters. The others are those of both classifiers."""

    architecture: Literal["standard", "vanilla", "paper"] | Callable[..., torch.nn.Module] = (
        "standard"
    )
    width: int = 64
    depth: int = 2


@related("ICLTransformerClassifier, InContextClassifier, make_prompts", "liu", "bayes")
@dataclass(eq=False, repr=False, kw_only=True)
class ICLMLPClassifier(BaseICLClassifier, _Network):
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

    def _settings(self) -> ClassifierSettings:
        settings = super()._settings()
        for name in _TRANSFORMER_ONLY:
            if getattr(self.constraints, name, None) is not None:
                raise ValueError(
                    f"constraints.{name} applies to the transformer only. For the MLP, use "
                    "weight_bound and max_nonzero, with depth and width as L and W."
                )
        return settings
