"""What a group's known numbers say about a query, as a linear mixed model would work it out."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._layers import positive, zeros
from ._evidence import Evidence, SumsOfRows
from ._memory import Sums
from ._rows import N_TRAITS, Described

_LINEAR = 2 + N_TRAITS  # a row's weight, and that times its residual and its loadings
_ROWS_OF_THE_SCALE = (3.0, 20.0)  # what the pooled noise is worth; each gives one estimate
_STRANGE = (
    4.0,
    6.0,
)  # standard deviations from the usual groups: following starts, and is complete


class NumberEvidence(SumsOfRows):
    """Has two channels in the place of classes: a location, and the log of a scale.

    The traits give the exact posterior of a Gaussian mixed model. The other suggestions are what
    that model leaves unexplained in all rows, in those like the query, and in each fading memory.
    Everything is in units of the noise within a group.
    """

    total_deviation: Tensor  # of the residuals from the pooled model
    rows_of_the_scale: Tensor

    def __init__(
        self,
        n_features: int,
        n_classes: int,
        width: int,
        n_cells: int,
        *,
        ordered: bool,
        generator: torch.Generator | None,
    ) -> None:
        super().__init__(
            n_features, 1, 2 + _LINEAR, width + 2, ordered=ordered, generator=generator
        )
        self.n_cells = n_cells
        self.register_buffer("total_deviation", torch.ones(()))
        self.register_buffer(
            "rows_of_the_scale", torch.tensor(_ROWS_OF_THE_SCALE), persistent=False
        )
        n_means = 1 + (n_cells > 0) + self.memory.n_fading
        self.priors = zeros(n_means)
        self.n_by_class = (n_means + 1) + (len(_ROWS_OF_THE_SCALE) + 1 + self.memory.n_fading) + 1

    def terms(self, rows: Described, labels: Tensor) -> Sums:
        """Return what each row adds to its group's memory; `labels` is (R, 1)."""
        loadings, weight = rows.loadings[:, 0], (-2 * _log_noise(rows)).exp()
        residual, one = labels - rows.pooled[:, :1], torch.ones_like(labels)
        linear = weight * torch.cat([one, residual, loadings], 1)
        seen = 3 * (torch.cat([residual, labels], 1) / (3 * self.total_deviation)).tanh()
        message = self.message(torch.cat([rows.hidden, seen], 1)).tanh()
        common = torch.cat([one, weight * residual**2, linear, message, rows.scores], 1)
        by_trait = (loadings[:, :, None] * linear[:, None, 1:]).flatten(1)
        by_cell = (rows.cells[:, :, None] * linear[:, None]).flatten(1)
        lasting = torch.cat([common, by_trait, by_cell], 1)
        return Sums(lasting[None], common.expand(self.memory.n_fading, -1, -1))

    def forward(self, queries: Described, sums: Sums, wait: Tensor) -> Evidence:
        sizes = [sum(self.common_sizes), N_TRAITS * (1 + N_TRAITS), _LINEAR * self.n_cells]
        common, by_trait, by_cell = sums.lasting[0].split(sizes, 1)
        n, squares, linear = common[:, :1], common[:, 1:2], common[:, 2 : 2 + _LINEAR]
        weight, total = linear[:, :1], linear[:, 1:2]
        shift = self._shift_of_a_strange_group(n, weight, total, squares)
        squares = squares - shift * (2 * total - shift * weight)

        gradient, curvature = by_trait.unflatten(1, (N_TRAITS, -1)).split([1, N_TRAITS], 2)
        gradient, loadings = gradient[..., 0] - shift * linear[:, 2:], queries.loadings[:, 0]
        precision = curvature + torch.eye(N_TRAITS).to(n)
        solved = torch.linalg.solve_ex(precision, torch.stack([gradient, loadings], 2))[0]
        by_traits, doubt = (loadings[:, :, None] * solved).sum(1).chunk(2, 1)
        traits, log_noise = solved[..., 0], _log_noise(queries)
        log_scale = ((2 * log_noise).exp() + doubt.clamp(min=0)).log() / 2
        location = queries.pooled[:, :1] + shift + by_traits

        blocks = [linear[:, None]]
        if self.n_cells:
            blocks.append(queries.cells[:, None] @ by_cell.unflatten(1, (self.n_cells, -1)))
        faded = self.faded(sums, wait)
        weights, totals, explained = torch.cat([*blocks, faded[..., 2:]], 1).split(
            [1, 1, N_TRAITS], 2
        )
        weights, totals = weights[..., 0], totals[..., 0]
        left = totals - shift * weights - (explained @ traits[..., None])[..., 0]
        means = left / (weights + positive(2 * self.priors))
        locations = torch.cat([means, by_traits], 1) / log_scale.exp()

        unexplained = (squares - (gradient * traits).sum(1, keepdim=True)).clamp(min=0)
        ratios = (self.rows_of_the_scale + unexplained) / (self.rows_of_the_scale + n)
        lately = (faded[..., 1] - faded[..., 3] ** 2 / (faded[..., 2] + 1e-3)).clamp(min=0)
        lately = (2 + lately) / (1 + faded[..., 0].clamp(min=1))
        scales = torch.cat([ratios.log() / 2, lately.log() / 2, log_scale - log_noise], 1)

        level = (location / self.total_deviation).clamp(-4, 4)
        by_class = [
            pad(locations, (0, scales.shape[1] + 1)),
            pad(torch.cat([scales, level], 1), (locations.shape[1], 0)),
        ]
        start = torch.cat([location, log_scale], 1)
        return Evidence(start, torch.stack(by_class, 1), *self.facts(queries, sums, faded, wait))

    def _shift_of_a_strange_group(
        self, n: Tensor, weight: Tensor, total: Tensor, squares: Tensor
    ) -> Tensor:
        """A normal prior would pull a group back that lies far from all others, so it is recentred.

        The group's own scatter counts against this, so that one outlier does not move it.
        """
        mean = total / (weight + 1e-9)
        scatter = ((squares - mean * total) / (weight + 1e-9)).clamp(min=1)
        variance = self.total_deviation**2 - 1 + scatter / (n - 1).clamp(min=1)
        low, high = _STRANGE
        return (mean * ((mean.abs() / variance.sqrt() - low) / (high - low)).clamp(0, 1)).detach()


def _log_noise(rows: Described) -> Tensor:
    return 3 * (rows.pooled[:, 1:] / 3).tanh()
