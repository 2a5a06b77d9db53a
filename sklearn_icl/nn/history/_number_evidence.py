"""What a group's known numbers say about a query, as a linear mixed model would work it out."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._layers import positive, zeros
from ._evidence import Evidence, SumsOfRows
from ._memory import Sums
from ._rows import N_TRAITS, Described

_LINEAR = 1 + N_TRAITS  # a row's weight, and that times its loadings
_ROWS_OF_THE_SCALE = (3.0, 20.0)  # what the pooled noise is worth; each gives one estimate
_OUTLIER = 4.0  # in total deviations from the pooled prediction
_STRANGE = (4.0, 6.0)  # deviations from the usual groups: following starts, and is complete
# The log of a group's scatter over the usual, beyond which its scale may not fall far below that.
# With an order the bar is higher, since scatter may be a trend that can be followed.
_WILD, _WILD_IN_TIME = 0.55, 1.2


class NumberEvidence(SumsOfRows):
    """Has two channels in the place of classes: a location, and the log of a scale.

    The traits give the exact posterior of a Gaussian mixed model. The other suggestions are what
    that model leaves unexplained in all rows, in those like the query, and in each fading memory.
    Everything is in units of the noise within a group.

    Residuals are summed twice, clipped and as they are. The latter count only as far as several
    rows agree, so that a group far from all others is followed, and a single outlier is not.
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
            n_features, 1, 6 + _LINEAR, width + 2, ordered=ordered, generator=generator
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
        limit = _OUTLIER * self.total_deviation
        both = torch.cat([residual.clamp(-limit, limit), residual], 1)
        side = residual.detach().sign() * (residual.abs() > limit)
        linear = weight * torch.cat([both, one, loadings], 1)
        seen = 3 * (torch.cat([residual, labels], 1) / (3 * self.total_deviation)).tanh()
        message = self.message(torch.cat([rows.hidden, seen], 1)).tanh()
        common = torch.cat([one, side, weight * both**2, linear, message, rows.scores], 1)
        by_trait = (loadings[:, :, None] * linear[:, None]).flatten(1)
        by_cell = (rows.cells[:, :, None] * linear[:, None]).flatten(1)
        lasting = torch.cat([common, by_trait, by_cell], 1)
        return Sums(lasting[None], common.expand(self.memory.n_fading, -1, -1))

    def forward(self, queries: Described, sums: Sums, wait: Tensor) -> Evidence:
        size, faded = 2 + _LINEAR, self.faded(sums, wait)
        sizes = [sum(self.common_sizes), N_TRAITS * size, self.n_cells * size]
        common, by_trait, by_cell = sums.lasting[0].split(sizes, 1)
        totals = torch.cat([common[:, None, : self.common_sizes[0]], faded], 1)  # lasting first
        belief, shift = self._belief_and_shift(totals.detach())

        # Sums over all rows, each fading memory, the rows like the query, and by trait.
        parts = [totals[..., 4:]]
        if self.n_cells:
            parts.append(queries.cells[:, None] @ by_cell.unflatten(1, (-1, size)))
        blocks = torch.cat([*parts, by_trait.unflatten(1, (-1, size))], 1)
        weights, explained = blocks[..., 2], blocks[..., 3:]
        residuals = blocks[..., 0] + belief * (blocks[..., 1] - blocks[..., 0])
        n_memories = totals.shape[1]
        squares = totals[..., 2] + belief * (totals[..., 3] - totals[..., 2])
        squares = squares - shift * (2 * residuals - shift * weights)[:, :n_memories]
        residuals = residuals - shift * weights

        gradient, loadings = residuals[:, -N_TRAITS:], queries.loadings[:, 0]
        precision = explained[:, -N_TRAITS:] + torch.eye(N_TRAITS).to(wait)
        solved = torch.linalg.solve_ex(precision, torch.stack([gradient, loadings], 2))[0]
        by_traits, doubt = (loadings[:, :, None] * solved).sum(1).chunk(2, 1)
        traits, log_noise = solved[..., 0], _log_noise(queries)
        log_scale = ((2 * log_noise).exp() + doubt.clamp(min=0)).log() / 2
        location = queries.pooled[:, :1] + shift + by_traits

        left = (residuals - (explained @ traits[..., None])[..., 0])[:, :-N_TRAITS]
        means = left / (weights[:, :-N_TRAITS] + positive(2 * self.priors))
        locations = torch.cat([means, by_traits], 1) / log_scale.exp()

        n = totals[..., 0]
        unexplained = (squares[:, :1] - (gradient * traits).sum(1, keepdim=True)).clamp(min=0)
        overall = (self.rows_of_the_scale + unexplained) / (self.rows_of_the_scale + n[:, :1])
        scatter = (squares - (residuals**2 / (weights + 1e-3))[:, :n_memories]).clamp(min=0)
        ratios = torch.cat([overall, ((2 + scatter) / (1 + n.clamp(min=1)))[:, 1:]], 1).log() / 2
        scales = torch.cat([ratios.clamp(max=2 * _WILD_IN_TIME), log_scale - log_noise], 1)
        wild = _WILD_IN_TIME if self.memory.n_fading else _WILD
        least_scale = log_noise + torch.minimum(ratios[:, :1] - 0.5, 10 * (ratios[:, :1] - wild))

        level = (location / self.total_deviation).clamp(-4, 4)
        by_class = [
            pad(locations, (0, scales.shape[1] + 1)),
            pad(torch.cat([scales, level], 1), (locations.shape[1], 0)),
        ]
        start = torch.cat([location, log_scale, least_scale], 1)
        return Evidence(start, torch.stack(by_class, 1), *self.facts(queries, sums, faded, wait))

    def _belief_and_shift(self, totals: Tensor) -> tuple[Tensor, Tensor]:
        """Return how far to believe the outlying rows, and where to recentre the group.

        A normal prior would pull back a group that lies far from all others. The group's own
        scatter counts against that verdict.
        """
        n, _, _, squares, _, total, weight = totals[:, 0, :7].chunk(7, 1)
        mean = total / (weight + 1e-9)
        scatter = ((squares - mean * total) / (weight + 1e-9)).clamp(min=1)
        variance = self.total_deviation**2 - 1 + scatter / (n - 1).clamp(min=1)
        low, high = _STRANGE
        strange = ((mean.abs() / variance.sqrt() - low) / (high - low)).clamp(0, 1)
        # In any memory, the share of the rows that lie out on one side, beyond the first such row.
        shares = (totals[..., 1].abs() - 1) / totals[..., 0].clamp(min=1)
        agreed = (10 * shares.amax(1, keepdim=True) - 1).clamp(0, 1)
        return torch.maximum(strange, agreed), mean * strange


def _log_noise(rows: Described) -> Tensor:
    return 3 * (rows.pooled[:, 1:] / 3).tanh()
