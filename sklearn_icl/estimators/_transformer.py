"""The transformer classifier."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import ArrayLike

from .._core.arrays import row_chunks
from .._core.constraints import PaperConstraints
from .._core.parameters import check_option
from .._core.references import related
from ..nn._predictor import Predictor
from ..nn._spec import TRANSFORMERS
from ..nn._torch_state import torch_defaults
from ._classifier import BaseICLClassifier
from ._docs import ATTRIBUTES, OWN_ARCHITECTURE, PARAMETERS
from ._input import check_queries
from ._parameters import COUNT

_MAX_NUMBERS = 5 * 10**8  # 4 GB


@dataclass(eq=False, repr=False, kw_only=True)
class _Network:
    """The first parameters. The others are those of both classifiers."""

    architecture: (
        Literal["standard", "vanilla", "interleaved", "paper"] | Callable[..., torch.nn.Module]
    ) = "standard"
    width: int = 32
    depth: int = 2
    n_heads: int = 4
    attention_gradient: Literal["hardmax", "softmax"] = "softmax"
    loss_at: Literal["all", "query"] = "all"


@related("ICLMLPClassifier, InContextClassifier, make_prompts", "liu", "bayes")
@dataclass(eq=False, repr=False, kw_only=True)
class ICLTransformerClassifier(BaseICLClassifier, _Network):
    __doc__ = f"""A transformer that predicts a query's class from the examples in its prompt.

    Parameters
    ----------
    architecture : {{"standard", "vanilla", "interleaved", "paper"}} or callable
        The default, "standard", is :class:`~sklearn_icl.nn.EvidenceTransformer`, which learns well.
        "vanilla" is the textbook causal transformer with one token an example. "interleaved" is
        the same with features and labels in separate tokens, as in most published work. "paper" is
        equations 2 to 6 to the letter, trained without augmentation.
        {OWN_ARCHITECTURE}
    width : int, default=32
        The state size, which for "standard" also sets the number of rules; for "paper", the
        feed-forward width D'.
    depth : int, default=2
        The number of attention blocks, M.
    n_heads : int, default=4
        The number of attention heads, H. It need not divide `width`.
    attention_gradient : {{"softmax", "hardmax"}}, default="softmax"
        For "paper" only. A hardmax does not change when its scores move a little, so its true
        gradient cannot teach a head which token to read. "softmax" uses the gradient of a softmax
        in its place, and "hardmax" the true one. The network's outputs are literal either way.
    loss_at : {{"all", "query"}}, default="all"
        For "interleaved" only: whether training scores every feature token, or the query alone.
        The held-out loss is always the query's, as is all loss in a table with an order.
    {PARAMETERS}

    Attributes
    ----------
    {ATTRIBUTES}

    Examples
    --------
    >>> from sklearn_icl import ICLTransformerClassifier, truncated_kl
    >>> from sklearn_icl.tasks import GaussianMixtureTasks
    >>> tasks = GaussianMixtureTasks(n_features=2, n_classes=3)
    >>> X, y = tasks.sample(500, n_context=8, random_state=0)
    >>> model = ICLTransformerClassifier(max_steps=80, random_state=0).fit(X, y)
    >>> X_new, _ = tasks.sample(500, n_context=8, random_state=1)
    >>> truncated_kl(tasks.bayes_proba(X_new), model.predict_proba(X_new)) < 0.1
    True
    """

    _architectures = TRANSFORMERS
    _others = BaseICLClassifier._others | {
        "n_heads": COUNT,
        "attention_gradient": partial(check_option, options=("hardmax", "softmax")),
        "loss_at": partial(check_option, options=("all", "query")),
    }

    def attention_maps(self, X: ArrayLike) -> np.ndarray:
        """Return the attention weights of the vanilla, interleaved or paper transformer.

        X is as for :meth:`predict_proba`.

        Returns
        -------
        maps : ndarray of shape (T, depth, n_heads, n_tokens, n_tokens)
            ``maps[t, block, head, i, j]`` is the weight with which token i reads token j. There
            are N + 1 tokens, or 2N + 1 for "interleaved", and the query is the last. A token's
            weights are a softmax over itself and the earlier tokens. For "paper", they are its
            scores times their hardmax: zero except at the highest score, and not normalised.
            Padding keeps its places, so leave its rows out of any average.
        """
        return self._look_inside("attention_maps", X)

    def hidden_states(self, X: ArrayLike) -> np.ndarray:
        """Return each token's state after each block, for networks with :meth:`attention_maps`.

        X is as for that method.

        Returns
        -------
        states : ndarray of shape (T, depth, n_tokens, width)
            The residual stream, before any final normalisation. For "paper", a state has p + K
            numbers.
        """
        return self._look_inside("hidden_states", X)

    @torch_defaults()
    def _look_inside(self, method: str, X: ArrayLike) -> np.ndarray:
        prompts, layout = check_queries(self, X)
        predictor = Predictor(self.module_, self.device)
        if not hasattr(predictor.module, method):
            raise ValueError(
                f"{method} needs architecture='interleaved', 'vanilla' or 'paper', or a "
                f"PromptNetwork with that method; {type(predictor.module).__name__} has none."
            )

        @torch.inference_mode()
        def of(rows: slice) -> np.ndarray:
            features, slots = self._fit.slots.split(prompts[rows], layout)
            found = getattr(predictor.module, method)(predictor.prompts(features, slots[:, :-1]))
            return found.cpu().numpy()

        first = of(slice(1))
        if len(prompts) * first.size > _MAX_NUMBERS:
            raise ValueError(
                f"The {method} of {len(prompts):,} prompts have {len(prompts) * first.size:,} "
                f"numbers; the limit is {_MAX_NUMBERS:,}. Pass fewer prompts at a time."
            )
        result = np.empty((len(prompts), *first.shape[1:]))
        for rows in row_chunks(len(prompts), predictor.module.cost(layout.n_context + 1, 1)):
            result[rows] = of(rows)
        return result

    def _further_arguments(self) -> dict[str, Any]:
        constraints = self.constraints or PaperConstraints()
        return {
            "n_heads": int(self.n_heads),
            "head_width": int(constraints.head_width or 32),
            "head_depth": int(constraints.head_depth or 1),
            "output_bound": constraints.output_bound and float(constraints.output_bound),
            "surrogate": self.attention_gradient == "softmax",
            "query_only": self.loss_at == "query",
        }
