"""What every network takes, and what it tells the trainer about itself.

Shapes throughout this package: B prompts, M examples of which the first N may carry labels,
Q targets, K classes, p features and width W.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from .._core.class_names import StoredByName
from .._core.constraints import PaperConstraints
from .._core.references import related
from ..prompts._examples import Examples
from ._floor import ProbabilityFloor

UNTRAINED_EPSILON = 1e-6  # until a fit sets the floor


class _Fields(NamedTuple):
    features: Tensor
    labels: Tensor
    targets: Tensor
    visible: Tensor


@related("PromptNetwork", "liu")
class Prompts(StoredByName, _Fields):
    """A batch of examples, the ones to predict, and the labels that each of those may read.

    Unless a network declares ``many_targets``, there is one target, which is the last example and
    the only one without a label; :meth:`tokens` then holds everything.

    Attributes
    ----------
    features : Tensor of shape (B, M, p)
        The features of all examples.
    labels : Tensor of shape (B, N, K)
        The one-hot labels of the first N examples; all zero for padding.
    targets : Tensor of shape (Q,)
        The positions of the examples to predict.
    visible : Tensor of shape (B, Q, N), or (B, 1, N) when all targets read the same examples
        1 where a target may read an example, and 0 for its own label, hidden ones and padding.
    """

    __slots__ = ()

    @classmethod
    def from_context(cls, features: Tensor, labels: Tensor) -> "Prompts":
        """Make every example after the labelled ones a query that reads the whole context."""
        targets = torch.arange(labels.shape[1], features.shape[1], device=features.device)
        return cls(features, labels, targets, labels.sum(2)[:, None])

    def tokens(self) -> Tensor:
        """Return prompts of one query as (B, N + 1, p + K), with zeros in the query's slots."""
        return torch.cat([self.features, nn.functional.pad(self.labels, (0, 0, 0, 1))], dim=2)


@related("PromptNetwork", "adamw")
@dataclass(frozen=True, kw_only=True)
class TrainingDefaults(StoredByName):
    """What the classifiers' "auto" training parameters mean for a network.

    Attributes
    ----------
    learning_rate : float, default=0.003
        AdamW's peak rate up to width 64. Beyond that it falls with the root of the width.
    scale_rate_factor : float, default=1
        How many times faster than the matrices the other parameters learn, such as scales.
    steps_per_root_prompt : float, default=40
        A fit on T prompts makes this many steps times the square root of T.
    spare_share : float, default=0
        The fit may take this share of its steps again, for as long as the held-out loss is still
        falling or has yet to leave chance.
    weight_decay : float, default=0.1
        AdamW's decay of the weight matrices.
    average_weights : bool, default=True
        Whether the fitted network has a moving average of the weights, rather than the last.
    target_cost : float, default=0
        What a target costs for each class and feature, in attention weights. The dearer a target,
        the fewer of them a step has.
    """

    learning_rate: float = 0.003
    scale_rate_factor: float = 1
    steps_per_root_prompt: float = 40
    spare_share: float = 0
    weight_decay: float = 0.1
    average_weights: bool = True
    target_cost: float = 0


class Network(StoredByName, nn.Module):
    """What the training loop needs of any network, whether it reads prompts or tables."""

    precision: Literal["either", "float32", "float64"] = "either"
    training_defaults: TrainingDefaults = TrainingDefaults()
    _successor: ClassVar[type | None] = None  # the class that has taken over its architecture

    def _penalties(self) -> list[tuple[Tensor, float]]:
        """Return each matrix that gets the fit's L1 penalty, with its factor on it."""
        raise NotImplementedError

    def _parts(self) -> dict[str, Any]:
        """Return each optional `Part` that is in use, by its name."""
        return {}

    def _voters(self) -> dict[str, Any]:
        """Return those parts that learn from a loss of their own."""
        return {}


@related("Prompts, TrainingDefaults, ProbabilityFloor", "liu")
class PromptNetwork(Network):
    """A network that ends in the probability floor, and declares how it is to be trained.

    A subclass provides :meth:`logits`, and overrides whichever other methods and attributes it
    needs. As a classifier's `architecture`, it is called with the keywords ``n_features``,
    ``n_classes``, ``n_context``, ``width`` and ``depth``. It also gets ``n_heads``, ``positions``
    and ``class_identity`` if its constructor names them.

    Parameters
    ----------
    n_features, n_classes : int
        p and K.
    floor : ProbabilityFloor, default=None
        By default the smooth floor. A fit sets its ``epsilon``.

    Attributes
    ----------
    many_targets : bool, default=False
        Whether :meth:`logits` can predict several examples of a prompt at once, each from those
        that ``prompts.visible`` allows. Training then gets far more from each prompt.
    every_position : bool, default=False
        Whether, with `many_targets`, an ordered prompt may train every position at once, each from
        the examples before it.
    symmetries : {"shuffled", "built in", "unused"}, default="shuffled"
        How `exchangeable` and `symmetric_classes` reach the network: by shuffling the examples and
        classes of its training prompts, as its arguments ``positions`` and ``class_identity``, or
        not at all.
    precision : {"either", "float32", "float64"}, default="either"
        The type that it must predict in.
    training_defaults : TrainingDefaults
        What "auto" training parameters mean.
    """

    many_targets: bool = False
    every_position: bool = False
    symmetries: Literal["shuffled", "built in", "unused"] = "shuffled"
    _takes_constraints: ClassVar[bool] = False
    _is_metric: ClassVar[bool] = False  # whether it is a learned metric and nothing else
    _learns_from_prompts: ClassVar[bool] = True
    _kinds_of_part: ClassVar[dict[str, Any]] = {}  # those that it can have, by name
    _has_one_length: ClassVar[bool] = False  # whether it reads only the `n_context` that it got
    _scores_every_example = False  # whether training predicts each from those before it
    _any_classes = False  # whether its weights serve any K, once `n_classes` is set to that

    def __init__(
        self, n_features: int, n_classes: int, floor: ProbabilityFloor | None = None
    ) -> None:
        super().__init__()
        self.n_features = n_features
        self.n_classes = n_classes
        self.floor = floor or ProbabilityFloor(UNTRAINED_EPSILON)

    def forward(self, X: Tensor | Prompts) -> Tensor:
        """Return log-probabilities: (B, K) for flattened prompts, (B, Q, K) for `Prompts`."""
        if isinstance(X, Prompts):
            return self.floor(self.logits(X))
        size = self.n_features + self.n_classes
        if X.ndim != 2 or X.shape[1] % size:
            raise ValueError(f"Expected prompts of shape (B, {size} * (N + 1)); got {X.shape}.")
        tokens = X.to(next(self.parameters()).dtype).unflatten(1, (-1, size))
        features, labels = tokens.split([self.n_features, self.n_classes], dim=2)
        return self.floor(self.logits(Prompts.from_context(features, labels[:, :-1])))[:, 0]

    def logits(self, prompts: Prompts) -> Tensor:
        """Return the (B, Q, K) input of the floor."""
        raise NotImplementedError(f"{type(self).__name__} does not implement logits.")

    def calibrate(self, examples: Tensor) -> None:
        """Learn from an (n, p) sample of features before training. Keep the result in buffers."""

    def choose_start(self, features: Tensor, labels: Tensor, generator: torch.Generator) -> None:
        """Choose initial weights from training prompts, after :meth:`calibrate`.

        `features` is (T, N + 1, p), and `labels` (T, N + 1, K) includes the queries' labels. The
        longer the fit, the more prompts there are.
        """

    def _intercepts(self) -> Tensor | None:
        """Return the (K,) parameter that is added to the logits, if there is one."""
        return None

    def _start_from(self, log_frequencies: Tensor) -> None:
        if (intercepts := self._intercepts()) is not None:
            intercepts.data.copy_(log_frequencies)

    def _zero_output(self) -> None:
        """Leave only those intercepts in the logits, if the network knows its last layer."""

    def penalised_weights(self) -> list[Tensor]:
        """Return the matrices that decide which features matter; they get an L1 penalty."""
        return []

    def _penalties(self) -> list[tuple[Tensor, float]]:
        return [(weight, 1.0) for weight in self.penalised_weights()]

    def _standardise(
        self, sample: Examples, limits: PaperConstraints | None
    ) -> dict[str, np.ndarray]:
        """Adapt the initial weights to the data's scale, and return what `_callbacks` needs."""
        return {}

    def _callbacks(
        self, scaling: dict[str, np.ndarray], limits: PaperConstraints | None, n_steps: int
    ) -> list[Any]:
        """Return the skorch callbacks for a run of `n_steps`, which is 0 for one more pass."""
        return []

    def cost(self, length: int, n_targets: int) -> int:
        """Return roughly how many values a prompt of `length` examples makes the network hold."""
        matrices = (each for each in self.parameters() if not is_lazy(each) and each.ndim > 1)
        n_units = sum(map(len, matrices))
        return (length + n_targets) * (self.n_features + self.n_classes + 2 * n_units)
