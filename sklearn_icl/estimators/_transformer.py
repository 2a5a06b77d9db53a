"""The transformer classifier."""

from typing import Any, Literal

from numpy.typing import ArrayLike

from .._constraints import PaperConstraints
from .._files import FilePath
from .._utils import Seed, check_integer, check_option
from ..prompts import PromptLayout
from ._base import BaseICLClassifier
from ._docs import ATTRIBUTES, PARAMETERS
from ._settings import Pace


class ICLTransformerClassifier(BaseICLClassifier):
    __doc__ = f"""A transformer that predicts a query's class from the examples in its prompt.

    Parameters
    ----------
    architecture : {{"standard", "paper"}}, default="standard"
        "standard" is :class:`~sklearn_icl.nn.StandardTransformer`, which learns well. "paper" is
        equations 2 to 6 to the letter, trained on one target a prompt without augmentation.
    width : int, default=32
        The state size; for "paper", the feed-forward width D'.
    depth : int, default=2
        The number of attention blocks, M.
    n_heads : int, default=4
        The number of attention heads, H. It need not divide `width`.
    attention_gradient : {{"hardmax", "softmax"}}, default="hardmax"
        For "paper" only. Hardmax gives the choice of token no gradient; "softmax" lends it that
        of a softmax in training. Predictions are the literal network's either way.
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

    __module__ = "sklearn_icl"  # the name that pickles record

    def __init__(
        self,
        *,
        architecture: Literal["standard", "paper"] = "standard",
        width: int = 32,
        depth: int = 2,
        n_heads: int = 4,
        attention_gradient: Literal["hardmax", "softmax"] = "hardmax",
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
        self.device = device
        self.skorch_callbacks = skorch_callbacks
        self.checkpoint = checkpoint
        self.verbose = verbose
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_heads", self.n_heads, 1)
        check_option("attention_gradient", self.attention_gradient, ("hardmax", "softmax"))

    def _pace(self) -> Pace:
        return Pace(0.01, 10 if self.architecture == "standard" else 25)

    def _network(self, layout: PromptLayout) -> tuple[str, dict[str, Any]]:
        sizes = {"width": int(self.width), "depth": int(self.depth), "n_heads": int(self.n_heads)}
        if self.architecture == "standard":
            return "StandardTransformer", {**sizes, "n_context": layout.n_context}
        constraints = self.constraints or PaperConstraints()
        return "PaperTransformer", {
            **sizes,
            "head_width": int(constraints.head_width or 32),
            "head_depth": int(constraints.head_depth or 1),
            "output_bound": constraints.output_bound and float(constraints.output_bound),
            "surrogate": self.attention_gradient == "softmax",
        }
