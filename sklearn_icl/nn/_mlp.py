"""The standard MLP: a plain network on the prompt in a canonical order."""

import math

import torch
from torch import Tensor, nn

from ._base import PromptNetwork, Prompts, TrainingDefaults
from ._features import N_LAG_FEATURES, FeatureScaler, SoftThresholds, context_lags, lag_features
from ._floor import ProbabilityFloor
from ._layers import linear, zeros

_MAX_OWN, _MAX_OTHERS = 16, 8


class StandardMLP(PromptNetwork):
    """An MLP without attention, run once for each class on a canonical form of the prompt.

    Each feature first passes through a learned curve. The input for a class is then the query,
    the class's count, its nearest examples (up to 16) and the nearest examples of other classes
    (up to 8), each sorted by distance and given relative to the query. The output is that class's
    logit. Padding is ignored.

    Parameters
    ----------
    n_features, n_classes, n_context : int
        p, K and N. Other context lengths are accepted too.
    epsilon : float
        The floor.
    width, depth : int
        Hidden units and hidden layers.
    positions : bool, default=False
        Tell each example how far it stands from the query.
    class_identity : bool, default=False
        Add parameters of each class's own. Without them, relabelling the classes of a prompt
        permutes its probabilities.
    generator : torch.Generator, default=None
        The source of the initial weights.

    Attributes
    ----------
    scaler : torch.nn.Module
        Call ``scaler.fit(examples)`` with an (n, p) sample of features before training.

    Examples
    --------
    >>> import torch
    >>> from sklearn_icl.nn import StandardMLP
    >>> StandardMLP(n_features=2, n_classes=3, n_context=3, epsilon=0.01)(torch.zeros(8, 20)).shape
    torch.Size([8, 3])
    """

    many_targets = True
    symmetries = "built in"
    training_defaults = TrainingDefaults(
        learning_rate=0.005, steps_per_root_prompt=20, target_cost=12
    )

    lag_table: Tensor | None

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
        self.n_own = min(n_context, math.ceil(2 * n_context / n_classes), _MAX_OWN)
        self.n_others = min(n_context, _MAX_OTHERS)
        self.scaler = FeatureScaler(n_features)
        self.thresholds = SoftThresholds(n_features)
        self.slope = nn.Parameter(torch.ones(n_features))
        self.step_heights = zeros(n_features, SoftThresholds.n_steps)
        table = lag_features(n_context) if positions else None
        self.register_buffer("lag_table", table, persistent=False)

        slot_size = 2 * n_features + 2 + (N_LAG_FEATURES * 2 if positions else 0)
        n_in = (self.n_own + self.n_others) * slot_size + 2 * n_features + 1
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
        slots = self._canonical_context(curved, prompts)  # (B, Q, K, slots * slot size)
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
        slots = 2 * k * min(2 * length, _MAX_OWN + _MAX_OTHERS) * (2 * p + 2)
        layers = 2 * k * self.first.out_features * (len(self.hidden) + 1)
        return length * 20 * p + n_targets * (length * (8 * p + 6 * k) + slots + layers)

    def penalised_weights(self) -> list[Tensor]:
        return [self.first.weight, *([self.class_inputs.weight] if self.class_identity else [])]

    def _canonical_context(self, curved: Tensor, prompts: Prompts) -> Tensor:
        n_labelled = prompts.labels.shape[1]
        examples = curved[:, None, :n_labelled]
        queries = curved.index_select(1, prompts.targets)[:, :, None]
        offsets = examples - queries  # (B, Q, N, p)
        distances = offsets.square().mean(3, keepdim=True)
        closeness = (-distances.clamp(max=30)).exp()
        parts = [0.7 * offsets, examples.tanh() * queries.tanh(), closeness]
        parts.append(torch.ones_like(closeness))
        if self.lag_table is not None:
            lags = self.lag_table[context_lags(prompts.labels, n_labelled, len(self.lag_table) - 1)]
            parts += [lags[:, None] * parts[-1], lags[:, None] * closeness]
        # Enough all-zero examples to fill the slots of a class that has none.
        n_empty = max(self.n_own, self.n_others)
        described = nn.functional.pad(torch.cat(parts, dim=3), (0, 0, 0, n_empty))

        own = prompts.labels.mT[:, None] * prompts.visible[:, :, None] > 0  # (B, Q, K, N)
        others = (prompts.visible[:, :, None] > 0) & ~own
        nearest = []
        for members, n_slots in ((own, self.n_own), (others, self.n_others)):
            keys = distances.detach().mT.where(members, torch.inf)
            keys = nn.functional.pad(keys, (0, n_slots), value=torch.finfo(keys.dtype).max)
            nearest.append(keys.topk(n_slots, dim=3, largest=False).indices)
        order = torch.cat(nearest, dim=3)  # (B, Q, K, slots)
        size = described.shape[3]
        picked = described.gather(2, order.flatten(2)[..., None].expand(-1, -1, -1, size))
        return picked.view(*order.shape[:3], order.shape[3] * size)
