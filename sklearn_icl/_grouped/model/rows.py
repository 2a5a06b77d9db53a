"""A batch of histories, and what a network makes of a row's features."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...nn._features import ExampleEmbedding, FeatureScaler
from ...nn._layers import linear, zeros

N_EFFECTS = 8  # the random effects of a group
N_SPLINES = 10  # pieces of each feature's effect in the pooled model


class Histories(NamedTuple):
    """The rows of several groups, end to end. Each is predicted from the rows up to `latest`."""

    features: Tensor  # (R, p)
    labels: Tensor  # (R, K), one-hot; for numbers, see `HistoryQuantiles`
    place: Tensor  # (R,), how many rows of its history come before it
    gap: Tensor  # (R,), the time since the row before it
    latest: Tensor  # (R,), the last row that it may read, or -1
    wait: Tensor  # (R,), the time since that row
    forecast: Tensor  # as a `Forecaster` gives it; it has no columns if there is none


class Sizes(NamedTuple):
    """What the layers of a network for tables are built from."""

    n_features: int
    n_channels: int  # the numbers that are corrected: K logits, or a location and a scale
    width: int
    n_keys: int
    ordered: bool
    forecasts: bool
    generator: torch.Generator | None


class Described(NamedTuple):
    """All that depends on a row's features alone."""

    pooled: Tensor  # (R, K), log-probabilities if nothing is known; or a location and log scale
    loadings: Tensor  # (R, K, r), what each of a group's random effects adds to the logits
    keys: Tensor  # (R, C), its key and its query in the linear attention; they sum to 1
    scores: Tensor  # (R, p), its scaled features
    hidden: Tensor  # (R, W)

    def take(self, rows: slice) -> "Described":
        return Described(*(each[rows] for each in self))


class RowEncoder(nn.Module):
    """A fixed regression, and learned functions of the features that are `free`.

    A fit closes off features that would only serve to recognise a training group. The learned
    functions see z-scores up to 5, but straight effects go on to the ends of the training `ranges`.
    """

    free: Tensor
    ranges: Tensor  # (2, p)
    start_weight: Tensor
    start_bias: Tensor
    spline_knots: Tensor

    def __init__(self, sizes: Sizes, *, of_classes: bool) -> None:
        super().__init__()
        n_features, n_classes, width, self.n_keys, *_, generator = sizes
        self.scaler = FeatureScaler(n_features)
        self.register_buffer("free", torch.ones(n_features))
        self.register_buffer("ranges", torch.zeros(2, n_features))
        self.register_buffer("start_weight", torch.zeros(n_classes, (2 + N_SPLINES) * n_features))
        knots = 0.4 * (torch.arange(N_SPLINES) - N_SPLINES / 2)
        self.register_buffer("spline_knots", knots[:, None], persistent=False)
        self.register_buffer("start_bias", torch.zeros(n_classes))
        self.start_stretch = zeros(1) if of_classes else None
        self.embedding = ExampleEmbedding(n_features, width, generator)
        self.pooled = linear(self.embedding.size, n_classes, generator, 0.0)
        self.loadings = linear(self.embedding.size, n_classes * N_EFFECTS, generator, 0.03)
        self.keys = linear(self.embedding.size, max(1, self.n_keys), generator, 2.0)
        self.hidden = linear(self.embedding.size, width, generator)

    def scaled(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return normal scores, clipped z-scores, and the z-scores that straight effects read."""
        scores, clipped = self.scaler(features)
        within = (features.clamp(*self.ranges.unbind()) - self.scaler.mean) / self.scaler.deviation
        return scores, clipped, within.where(within.abs() > clipped.abs(), clipped)

    def start_columns(self, scores: Tensor, z_scores: Tensor) -> Tensor:
        """Return (R, 2 + `N_SPLINES`, p): each feature twice, and a spline basis in it."""
        splines = ((scores[:, None] - self.spline_knots) / 0.4).clamp(0, 1) - 0.5
        return torch.cat([scores[:, None], z_scores[:, None], splines], 1)

    def forward(self, features: Tensor) -> Described:
        scores, z_scores, straight = self.scaled(features)
        start = self.start_columns(scores, straight).flatten(1)
        start = nn.functional.linear(start, self.start_weight, self.start_bias)
        scores, z_scores, straight = (each * self.free for each in (scores, z_scores, straight))
        embedded = self.embedding(scores[None], z_scores[None], self.free)[0]
        pooled = start + self.pooled(embedded)
        if self.start_stretch is not None:
            pooled = (pooled + start * self.start_stretch).log_softmax(1)
        p = features.shape[1]
        loadings = self.loadings(torch.cat([scores, straight, embedded[:, 2 * p :]], 1))
        return Described(
            pooled=pooled,
            loadings=loadings.unflatten(1, (-1, N_EFFECTS)),
            keys=self.keys(embedded).softmax(1)[:, : self.n_keys],
            scores=z_scores,
            hidden=self.hidden(embedded),
        )
