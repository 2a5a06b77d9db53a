"""How the default networks see one example's features."""

import torch
from torch import Tensor, nn

from ._layers import linear, positive, zeros

_N_KNOTS = 43
_MAX_SCORE = 3.5
_MAX_DEVIATIONS = 5.0


class FeatureScaler(nn.Module):
    """Give each feature two scale-free views: its normal score and its clipped z-score.

    The first ignores outliers and any monotone distortion; the second keeps linear effects linear.
    Until `fit` is called, features are taken to be standard normal.
    """

    knots: Tensor
    scores: Tensor
    mean: Tensor
    deviation: Tensor

    def __init__(self, n_features: int) -> None:
        super().__init__()
        grid = torch.linspace(-_MAX_SCORE, _MAX_SCORE, _N_KNOTS).repeat(n_features, 1)
        self.register_buffer("knots", grid)
        self.register_buffer("scores", grid.clone())
        self.register_buffer("mean", torch.zeros(n_features))
        self.register_buffer("deviation", torch.ones(n_features))

    def fit(self, examples: Tensor) -> "FeatureScaler":
        """Learn the distribution of each column of an (n, p) sample."""
        grid = torch.linspace(-_MAX_SCORE, _MAX_SCORE, _N_KNOTS)
        ranks = (torch.special.ndtr(grid) * (len(examples) - 1)).round().long()
        self.knots.copy_(examples.sort(dim=0).values[ranks].T)
        tied = (self.knots[:, :, None] == self.knots[:, None]).to(grid.dtype)
        self.scores.copy_(tied @ grid / tied.sum(2))
        deviation, mean = torch.std_mean(examples.double(), dim=0, correction=0)
        self.mean.copy_(mean)
        self.deviation.copy_(deviation.where(deviation.float() > 0, 1.0))
        return self

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        lowest, highest = self.knots[:, :1], self.knots[:, -1:]
        columns = features.flatten(0, -2).T.contiguous().clamp(lowest, highest)
        inner = self.knots[:, 1:-1].clone()  # under vmap, contiguous() may leave it strided
        segments = torch.searchsorted(inner, columns)
        widths, rises = self.knots.diff(), self.scores.diff()
        widths = widths.where(widths > 0, 1.0)
        share = (columns - self.knots.gather(1, segments)) / widths.gather(1, segments)
        scores = torch.addcmul(self.scores.gather(1, segments), share, rises.gather(1, segments))
        z_scores = (features - self.mean) / self.deviation
        scores = scores.T.contiguous().view(features.shape)  # strided, it would slow every reader
        return scores, z_scores.clamp(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)


class SoftThresholds(nn.Module):
    """Steps along each feature, whose place and sharpness are learned: (..., p) to (..., p, 4)."""

    n_steps = 4

    def __init__(self, n_features: int) -> None:
        super().__init__()
        levels = torch.arange(1, self.n_steps + 1) / (self.n_steps + 1)
        # Stored flat, since weight decay applies to matrices and would drag the steps together.
        self.place = nn.Parameter(torch.special.ndtri(levels).repeat(n_features))
        self.sharpness = zeros(n_features * self.n_steps)

    def forward(self, scores: Tensor) -> Tensor:
        # Flat, since broadcasting along a last dimension of four is slow.
        offset = torch.stack([scores] * self.n_steps, dim=-1).flatten(-2) - self.place
        steps = torch.tanh(offset * positive(3 * self.sharpness + 0.6))
        return steps.unflatten(-1, (-1, self.n_steps))


class ExampleEmbedding(nn.Module):
    """An example's scaled features, followed by W learned functions of them."""

    def __init__(self, n_features: int, width: int, generator: torch.Generator | None) -> None:
        super().__init__()
        n_steps = n_features * SoftThresholds.n_steps
        self.size = 2 * n_features + width
        self.thresholds = SoftThresholds(n_features)
        self.additive = linear(n_steps, width, generator, 0.5)
        self.gated = linear(2 * n_features + n_steps, 2 * width, generator)

    def forward(self, scores: Tensor, z_scores: Tensor, used: Tensor | None = None) -> Tensor:
        steps = self.thresholds(scores)
        steps = (steps if used is None else steps * used[:, None]).flatten(2)
        gate, value = self.gated(torch.cat([scores, z_scores, steps], dim=2)).chunk(2, dim=2)
        learned = torch.addcmul(self.additive(steps), nn.functional.silu(gate), value, value=0.5)
        return torch.cat([scores, z_scores, learned], dim=2)
