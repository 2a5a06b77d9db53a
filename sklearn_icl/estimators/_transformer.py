"""The transformer classifier."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import ArrayLike

from .._constraints import PaperConstraints
from .._utils import Seed, check_integer, check_option, row_chunks
from ..nn import TRANSFORMERS
from ..storage import FilePath
from ._base import BaseICLClassifier
from ._docs import ATTRIBUTES, OWN_ARCHITECTURE, PARAMETERS
from ._predict import Predictor

_MAX_ATTENTION_WEIGHTS = 5 * 10**8  # 4 GB


class ICLTransformerClassifier(BaseICLClassifier):
    __doc__ = f"""A transformer that predicts a query's class from the examples in its prompt.

    Parameters
    ----------
    architecture : {{"standard", "vanilla", "paper"}} or callable, default="standard"
        "standard" is :class:`~sklearn_icl.nn.EvidenceTransformer`, which learns well. "vanilla"
        is the textbook causal transformer. "paper" is equations 2 to 6 to the letter, trained
        without augmentation.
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

    def __init__(
        self,
        *,
        architecture: Literal["standard", "vanilla", "paper"]
        | Callable[..., torch.nn.Module] = "standard",
        width: int = 32,
        depth: int = 2,
        n_heads: int = 4,
        attention_gradient: Literal["hardmax", "softmax"] = "softmax",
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
        device: str = "cpu",
        skorch_callbacks: list[Any] | None = None,
        checkpoint: FilePath | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.architecture = architecture
        self.width = width
        self.depth = depth
        self.n_heads = n_heads
        self.attention_gradient = attention_gradient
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
        self.device = device
        self.skorch_callbacks = skorch_callbacks
        self.checkpoint = checkpoint
        self.verbose = verbose
        self.random_state = random_state

    def attention_maps(self, X: ArrayLike) -> np.ndarray:
        """Return the attention weights of the vanilla or the paper's transformer.

        Parameters
        ----------
        X : array-like of shape (T, d)
            Flattened prompts of any context length.

        Returns
        -------
        maps : ndarray of shape (T, depth, n_heads, N + 1, N + 1)
            ``maps[t, block, head, i, j]`` is the weight with which token i reads token j; the
            query is the last token. For "vanilla", a token's weights are a softmax over itself and
            the earlier tokens. For "paper", they are its scores times their hardmax: zero except
            at the highest score, and not normalised.
        """
        prompts, layout = self._check_queries(X)
        predictor, length = Predictor(self.module_, self.device), layout.n_context + 1
        network: Any = predictor.module
        if not hasattr(network, "attention_maps"):
            raise ValueError(
                "Attention maps need architecture='vanilla' or 'paper', or a PromptNetwork with a "
                f"method attention_maps; {type(network).__name__} has none."
            )

        def maps(rows: slice) -> np.ndarray:
            features, slots = self._fit.slots.read(prompts[rows], layout)
            with torch.inference_mode():
                weights = network.attention_maps(predictor.prompts(features, slots[:, :-1]))
            return weights.cpu().numpy()

        first = maps(slice(1))
        if len(prompts) * first.size > _MAX_ATTENTION_WEIGHTS:
            raise ValueError(
                f"The maps of {len(prompts):,} prompts have {len(prompts) * first.size:,} weights; "
                f"the limit is {_MAX_ATTENTION_WEIGHTS:,}. Pass fewer prompts at a time."
            )
        result = np.empty((len(prompts), *first.shape[1:]))
        for rows in row_chunks(len(prompts), network.cost(length, 1)):
            result[rows] = maps(rows)
        return result

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_heads", self.n_heads, 1)
        check_option("attention_gradient", self.attention_gradient, ("hardmax", "softmax"))

    def _further_arguments(self) -> dict[str, Any]:
        constraints = self.constraints or PaperConstraints()
        return {
            "n_heads": int(self.n_heads),
            "head_width": int(constraints.head_width or 32),
            "head_depth": int(constraints.head_depth or 1),
            "output_bound": constraints.output_bound and float(constraints.output_bound),
            "surrogate": self.attention_gradient == "softmax",
        }
