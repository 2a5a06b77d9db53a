"""The network that a fit on episodes trains."""

from typing import Any

import torch
from torch import Tensor

from ...._core.references import related
from ..._base import PromptNetwork, Prompts
from ..._docs import network
from ..._floor import ProbabilityFloor
from ..._part import Shape
from ..context import Context
from .part import Metric


@network
@related("sklearn_icl.tasks.EpisodeTasks, sklearn_icl.InContextClassifier", "plda", "prototypes")
class MetricNetwork(PromptNetwork):
    """A learned metric on its own, for any number of classes and examples.

    On episodes, a classifier trains this in place of its default network.

    Parameters
    ----------
    n_heads : int, default=0
        Unless it is 0, the network also attends to single examples, and has twice the units.
    """

    many_targets = every_position = _any_classes = _is_metric = True
    symmetries = "built in"
    training_defaults = Metric.training_defaults

    def __init__(
        self,
        *,
        n_features: int,
        n_classes: int,
        n_context: int,
        epsilon: float,
        width: int = 32,
        depth: int = 2,
        n_heads: int = 0,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(n_features, n_classes, ProbabilityFloor(epsilon))
        sizes = n_features, n_classes, n_context, width, depth, n_heads
        self.metric = Metric(Shape(*sizes, False, False, generator))

    def logits(self, prompts: Prompts) -> Tensor:
        return self.metric(prompts.features, Context.of(*prompts[1:]))

    def choose_start(self, features: Tensor, labels: Tensor, generator: torch.Generator) -> None:
        self.metric.start((features, features), labels, generator)

    def cost(self, length: int, n_targets: int) -> int:
        return self.metric.added_to(0, length, n_targets, self.n_classes)

    def _parts(self) -> dict[str, Any]:
        return {"metric": self.metric}
