"""The examples nearest to a target, in an order that does not depend on the prompt's."""

import math

import torch
from torch import Tensor, nn

from .._base import Prompts
from .order import N_LAG_FEATURES, lag_features, target_lags

_MAX_OWN, _MAX_OTHERS = 16, 8


class NearestExamples(nn.Module):
    """For each class, its nearest examples and then the others', as seen from the target."""

    lag_table: Tensor | None

    def __init__(self, n_features: int, n_classes: int, n_context: int, *, positions: bool) -> None:
        super().__init__()
        self.n_own = min(n_context, math.ceil(2 * n_context / n_classes), _MAX_OWN)
        self.n_others = min(n_context, _MAX_OTHERS)
        table = lag_features(n_context) if positions else None
        self.register_buffer("lag_table", table, persistent=False)
        slot_size = 2 * n_features + 2 + (N_LAG_FEATURES * 2 if positions else 0)
        self.size = (self.n_own + self.n_others) * slot_size

    def forward(self, curved: Tensor, prompts: Prompts, visible: Tensor) -> Tensor:
        """Map features (B, M, p) to (B, Q, K, size), using the examples with `visible` above 0."""
        n_labelled = prompts.labels.shape[1]
        examples = curved[:, None, :n_labelled]
        queries = curved.index_select(1, prompts.targets)[:, :, None]
        offsets = examples - queries  # (B, Q, N, p)
        distances = offsets.square().mean(3, keepdim=True)
        closeness = (-distances.clamp(max=30)).exp()
        parts = [0.7 * offsets, examples.tanh() * queries.tanh(), closeness]
        parts.append(torch.ones_like(closeness))
        if self.lag_table is not None:
            lags = target_lags(prompts.labels, curved.shape[1], prompts.targets)
            described_lags = self.lag_table[lags.clamp(0, len(self.lag_table) - 1)]
            parts += [described_lags, described_lags * closeness]
        # Enough all-zero examples to fill the slots of a class that has none.
        n_empty = max(self.n_own, self.n_others)
        described = nn.functional.pad(torch.cat(parts, dim=3), (0, 0, 0, n_empty))

        own = prompts.labels.mT[:, None] * visible[:, :, None] > 0  # (B, Q, K, N)
        others = (visible[:, :, None] > 0) & ~own
        nearest = []
        for members, n_slots in ((own, self.n_own), (others, self.n_others)):
            keys = distances.detach().mT.where(members, torch.inf)
            keys = nn.functional.pad(keys, (0, n_slots), value=torch.finfo(keys.dtype).max)
            nearest.append(keys.topk(n_slots, dim=3, largest=False).indices)
        order = torch.cat(nearest, dim=3)  # (B, Q, K, slots)
        size = described.shape[3]
        picked = described.gather(2, order.flatten(2)[..., None].expand(-1, -1, -1, size))
        return picked.view(*order.shape[:3], order.shape[3] * size)
