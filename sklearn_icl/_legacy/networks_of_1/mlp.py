"""The first standard MLP: a plain network on the prompt in a canonical order."""

import torch
from torch import Tensor, nn

from ...nn._base import PromptNetwork, Prompts, TrainingDefaults
from ...nn._docs import network
from ...nn._features import FeatureScaler, SoftThresholds
from ...nn._floor import ProbabilityFloor
from ...nn._layers import linear, zeros
from ...nn._standard.mlp import EvidenceMLP
from ...nn._standard.nearest import NearestExamples


@network
class StandardMLP(PromptNetwork):
    """The default MLP of the first release, which models stored by it still use.

    New fits use :class:`EvidenceMLP`. This one is run once for each class on a canonical form of
    the prompt.

    Each feature first passes through a learned curve. The input for a class is then the query,
    the class's count, its nearest examples (up to 16) and the nearest examples of other classes
    (up to 8), each sorted by distance and given relative to the query. The output is that class's
    logit. Padding is ignored.

    Parameters
    ----------
    positions : bool, default=False
        Tell each example how far it stands from the query.

    Attributes
    ----------
    scaler : torch.nn.Module
        Call ``scaler.fit(examples)`` with an (n, p) sample of features before training.
    """

    _successor = EvidenceMLP
    many_targets = True
    symmetries = "built in"
    training_defaults = TrainingDefaults(
        learning_rate=0.005, steps_per_root_prompt=20, target_cost=12
    )

    def __init__(
        self,
        *,
        n_features: int,
        n_classes: int,
        n_context: int,
        epsilon: float,
        width: int = 64,
        depth: int = 2,
        positions: bool = False,
        class_identity: bool = False,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(n_features, n_classes, ProbabilityFloor(epsilon))
        self._any_classes = not class_identity
        self.nearest = NearestExamples(n_features, n_classes, n_context, positions=positions)
        self.scaler = FeatureScaler(n_features)
        self.thresholds = SoftThresholds(n_features)
        self.slope = nn.Parameter(torch.ones(n_features))
        self.step_heights = zeros(n_features, SoftThresholds.n_steps)

        n_in = self.nearest.size + 2 * n_features + 1
        self.first = linear(n_in, width, generator)
        self.hidden = nn.ModuleList(linear(width, width, generator) for _ in range(depth - 1))
        self.readout = linear(width, 2 if class_identity else 1, generator, 0.1, bias=False)
        self.class_identity = class_identity
        if class_identity:
            self.class_inputs = linear(2 * n_features, n_classes * width, generator, 0.1)
            self.crosstalk = zeros(n_classes, n_classes)

    def logits(self, prompts: Prompts) -> Tensor:
        scores, z_scores = self.scaler(prompts.features)
        curved = self.slope * scores + (self.thresholds(scores) * self.step_heights).sum(3)
        query = torch.cat([scores, z_scores], dim=2).index_select(1, prompts.targets)  # (B, Q, 2p)
        slots = self.nearest(curved, prompts, prompts.visible)  # (B, Q, K, slots * slot size)
        counts = (prompts.visible @ prompts.labels).expand(slots.shape[:3])
        repeated = query[:, :, None].expand(-1, -1, self.n_classes, -1)

        hidden = self.first(torch.cat([slots, repeated, torch.log1p(counts)[..., None]], dim=3))
        if self.class_identity:
            hidden = hidden + self.class_inputs(query).view_as(hidden)
        for layer in self.hidden:
            hidden = layer(nn.functional.silu(hidden))
        output = self.readout(nn.functional.silu(hidden))
        if self.class_identity:
            return output[..., 0] + output[..., 1] @ self.crosstalk
        return output[..., 0]

    def calibrate(self, examples: Tensor) -> None:
        self.scaler.fit(examples)

    def cost(self, length: int, n_targets: int) -> int:
        p, k = self.n_features, self.n_classes
        slots = 2 * k * self.nearest.size
        layers = 2 * k * self.first.out_features * (len(self.hidden) + 1)
        return length * 20 * p + n_targets * (length * (8 * p + 6 * k) + slots + layers)

    def penalised_weights(self) -> list[Tensor]:
        return [self.first.weight, *([self.class_inputs.weight] if self.class_identity else [])]
