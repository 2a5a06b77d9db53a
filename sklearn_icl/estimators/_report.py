"""Measure which of the paper's classes a fitted model lies in."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._core.arrays import spread_rows
from .._core.class_names import StoredByName
from .._core.parameters import check_number
from .._core.references import related
from .._core.seeds import Seed, as_generator
from ..nn._torch_state import torch_defaults
from ..prompts._layout import check_layout, flatten, unflatten
from ._input import check_prompts


@related("sklearn_icl.architecture_report, sklearn_icl.PaperConstraints", "liu")
@dataclass(frozen=True, kw_only=True)
class ArchitectureReport(StoredByName):
    """The class that a fitted paper network lies in; the transformer's fields are None for an MLP.

    B1 and the two Lipschitz ratios are maxima over a sample, and so lower bounds on the suprema.

    Attributes
    ----------
    L, W, S : int
        The ReLU network's hidden layers, its widest layer, and its nonzero parameters. As in
        equation 4, the input and the output count as layers for W.
    max_weight : float
        The largest weight or shift in layers 1 to L; equation 5 needs at most 1.
    L1 : float
        The ReLU network's largest measured Lipschitz ratio in the max-norm (Assumption 1).
    M, H, D, W1, S1 : int
        The transformer's blocks, heads, token size, max(D, D') and nonzero parameters.
    B1 : float
        The largest Euclidean norm of the transformer's output.
    gamma : float
        The transformer's largest measured Lipschitz ratio. Hardmax jumps at ties, so this grows
        without limit as more and closer pairs are tried.
    """

    L: int
    W: int
    S: int
    max_weight: float
    L1: float
    M: int | None = None
    H: int | None = None
    D: int | None = None
    W1: int | None = None
    S1: int | None = None
    B1: float | None = None
    gamma: float | None = None


@torch_defaults()
def architecture_report(
    estimator: Any, X: ArrayLike, *, step: float = 0.01, random_state: Seed = 0
) -> ArchitectureReport:
    """Count and measure the quantities that define the paper's classes, for a fitted model.

    Parameters
    ----------
    estimator : ICLTransformerClassifier or ICLMLPClassifier
        Fitted with ``architecture="paper"``.
    X : array-like of shape (T, d)
        Prompts to measure on; up to 10,000 are used.
    step : float, default=0.01
        Lipschitz ratios compare each input with the next one, and with a copy moved by up to
        `step` in every coordinate.
    random_state : int, Generator, RandomState or None, default=0
        The source of those moves.

    Returns
    -------
    report : ArchitectureReport
        The measured class.

    Examples
    --------
    >>> from sklearn_icl import ICLMLPClassifier, PaperConstraints, architecture_report
    >>> from sklearn_icl.tasks import GaussianMixtureTasks
    >>> X, y = GaussianMixtureTasks().sample(200, n_context=4, random_state=0)
    >>> model = ICLMLPClassifier(
    ...     architecture="paper", constraints=PaperConstraints(max_nonzero=50), max_steps=20
    ... ).fit(X, y)
    >>> architecture_report(model, X).S <= 50
    True
    """
    check_is_fitted(estimator)
    if not hasattr(getattr(estimator, "module_", None), "_report"):
        raise ValueError("The report needs a classifier fitted with architecture='paper'.")
    check_number("step", step, 0)
    rng, layout = as_generator(random_state), estimator.layout_
    prompts = check_prompts(estimator, X, reset=False)
    check_layout(prompts, layout)
    prompts = prompts[spread_rows(len(prompts), 10_000)].astype(np.float64)
    inputs = torch.from_numpy(flatten(*unflatten(prompts, layout), layout.n_classes))
    module = copy.deepcopy(estimator.module_).double().requires_grad_(False)

    def largest_ratio(function: Any, points: torch.Tensor, norm: float) -> float:
        nearby = points + torch.from_numpy(rng.uniform(-step, step, points.shape))
        others = torch.cat([nearby, points.roll(1, 0)])
        moved = (others - points.repeat(2, 1)).norm(norm, dim=1)
        changed = (function(others) - function(points).repeat(2, 1)).norm(norm, dim=1)
        return float((changed / moved)[moved > 0].max())

    return ArchitectureReport(**module._report(inputs, largest_ratio))
