"""A batch of histories, and what a network makes of a row's features."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from .._features import ExampleEmbedding, FeatureScaler
from .._layers import linear, zeros

N_TRAITS = 8
N_RAMPS = 10  # pieces of each feature's effect in the pooled model


class Histories(NamedTuple):
    """The rows of several groups, end to end. Each is predicted from the rows up to `latest`."""

    features: Tensor  # (R, p)
    labels: Tensor  # (R, K), one-hot; for numbers, see `HistoryQuantiles`
    place: Tensor  # (R,), how many rows of its history come before it
    gap: Tensor  # (R,), the time since the row before it
    latest: Tensor  # (R,), the last row that it may read, or -1
    wait: Tensor  # (R,), the time since that row


class Described(NamedTuple):
    """All that depends on a row's features alone."""

    pooled: Tensor  # (R, K), log-probabilities if nothing is known; or a location and log scale
    loadings: Tensor  # (R, K, r), what each of a group's hidden traits adds to the logits
    cells: Tensor  # (R, C), the row's shares of the cells that attention matches on
    scores: Tensor  # (R, p), its scaled features
    hidden: Tensor  # (R, W)

    def take(self, rows: slice) -> "Described":
        return Described(*(each[rows] for each in self))


class RowEncoder(nn.Module):
    """A fixed regression, and learned functions of the features that are `free`.

    A fit closes off features that would only serve to recognise a training group.
    """

    free: Tensor
    start_weight: Tensor
    start_bias: Tensor
    ramp_starts: Tensor

    def __init__(
        self,
        n_features: int,
        n_classes: int,
        width: int,
        n_cells: int,
        generator: torch.Generator | None,
        *,
        of_classes: bool,
    ) -> None:
        super().__init__()
        self.n_cells, self.of_classes = n_cells, of_classes
        self.scaler = FeatureScaler(n_features)
        self.register_buffer("free", torch.ones(n_features))
        self.register_buffer("start_weight", torch.zeros(n_classes, (2 + N_RAMPS) * n_features))
        starts = 0.4 * (torch.arange(N_RAMPS) - N_RAMPS / 2)
        self.register_buffer("ramp_starts", starts[:, None], persistent=False)
        self.register_buffer("start_bias", torch.zeros(n_classes))
        self.start_stretch = zeros(1)
        self.embedding = ExampleEmbedding(n_features, width, generator)
        self.pooled = linear(self.embedding.size, n_classes, generator, 0.0)
        self.loadings = linear(self.embedding.size, n_classes * N_TRAITS, generator, 0.03)
        self.cells = linear(self.embedding.size, max(1, n_cells), generator, 2.0)
        self.hidden = linear(self.embedding.size, width, generator)

    def start_columns(self, scores: Tensor, z_scores: Tensor) -> Tensor:
        """Return (R, 2 + `N_RAMPS`, p): each feature twice, and ramps that bend its effect."""
        ramps = ((scores[:, None] - self.ramp_starts) / 0.4).clamp(0, 1) - 0.5
        return torch.cat([scores[:, None], z_scores[:, None], ramps], 1)

    def forward(self, features: Tensor) -> Described:
        scores, z_scores = self.scaler(features)
        start = self.start_columns(scores, z_scores).flatten(1)
        start = nn.functional.linear(start, self.start_weight, self.start_bias)
        scores, z_scores = scores * self.free, z_scores * self.free
        embedded = self.embedding(scores[None], z_scores[None])[0]
        pooled = start + self.pooled(embedded)
        if self.of_classes:
            pooled = (pooled + start * self.start_stretch).log_softmax(1)
        return Described(
            pooled=pooled,
            loadings=self.loadings(embedded).unflatten(1, (-1, N_TRAITS)),
            cells=self.cells(embedded).softmax(1)[:, : self.n_cells],
            scores=z_scores,
            hidden=self.hidden(embedded),
        )
