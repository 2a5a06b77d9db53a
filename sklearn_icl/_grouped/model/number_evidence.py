"""What a group's known numbers say about a query, as a linear mixed model would work it out."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from ...nn._layers import positive, zeros
from ..forecast.forecaster import Summaries
from ..forecast.process import ramp
from .history_evidence import Evidence, SumsOfRows
from .memory import Sums
from .own_noise import OwnEstimate
from .rows import N_EFFECTS, Described, Sizes

_N_MOMENTS, _N_TOTALS = 3 + N_EFFECTS, 7 + N_EFFECTS
_ROWS_OF_A_SCALE = (3.0, 20.0)  # what the pooled noise is worth; each gives one estimate
_OUTLIER = 4.0  # in total deviations from the pooled prediction
_USUALLY_APART = 4.0  # groups' levels, in units of the noise
_STRANGE = (4.0, 6.0)  # deviations from the usual groups: following starts, and is complete
# The log of a group's scatter over the usual, beyond which its scale may not fall far below that.
# With an order the bar is higher, since scatter may be a trend that can be followed.
_WILD, _WILD_IN_TIME = 0.55, 1.2


class Moments(NamedTuple):
    """Sums that weigh each row by its precision. They are kept side by side in one tensor."""

    clipped: Tensor  # the residuals, with outliers clipped
    raw: Tensor
    weight: Tensor
    loadings: Tensor

    @classmethod
    def of(cls, packed: Tensor) -> "Moments":
        return cls._make([*packed[..., :-N_EFFECTS].unbind(-1), packed[..., -N_EFFECTS:]])


class Totals(NamedTuple):
    """What every sum over rows begins with."""

    n_rows: Tensor
    outliers: Tensor  # those above the pooled prediction, less those below
    clipped_squares: Tensor
    raw_squares: Tensor
    moments: Tensor

    @classmethod
    def of(cls, packed: Tensor) -> "Totals":
        return cls._make([*packed[..., :-_N_MOMENTS].unbind(-1), packed[..., -_N_MOMENTS:]])


class NumberStart(NamedTuple):
    """The prediction of the mixed model, or of the forecast."""

    location: Tensor
    log_scale: Tensor
    least_log_scale: Tensor
    own: OwnEstimate | None = None
    may_move: Tensor | float = 1.0  # 0 where the network is to leave the location alone


class NumberEvidence(SumsOfRows):
    """Has two channels in the place of classes: a location, and the log of a scale.

    The random effects give the exact posterior of a Gaussian mixed model. The other suggestions
    are what it leaves unexplained in all rows, in those like the query, and in each decaying sum.
    Everything is in units of the noise within a group.

    Residuals are summed twice, clipped and as they are. The latter count only as far as several
    rows agree, so that a group far from all others is followed, and a single outlier is not.
    """

    total_deviation: Tensor  # of the residuals from the pooled model
    rows_of_the_scale: Tensor
    noise_spread: Tensor  # how much groups differ in the log of their noise
    follows_forecast: Tensor  # 1 if it is the start: within the training times, and beyond them

    def __init__(self, sizes: Sizes, has_features: bool = True) -> None:
        super().__init__(sizes, 1, _N_TOTALS, sizes.width + 2)
        self.has_features = has_features
        self.register_buffer("noise_spread", torch.ones(()))
        self.register_buffer("follows_forecast", torch.zeros(2), persistent=self.forecasts)
        self.register_buffer("total_deviation", torch.ones(()))
        self.register_buffer("rows_of_the_scale", torch.tensor(_ROWS_OF_A_SCALE), persistent=False)
        n_means = 1 + (self.n_keys > 0) + self.memory.n_decaying
        self.priors = zeros(n_means)
        self.n_by_class = (n_means + 1) + (len(_ROWS_OF_A_SCALE) + 1 + self.memory.n_decaying) + 1
        self.n_by_class += self.forecasts

    def terms(self, rows: Described, labels: Tensor) -> Sums:
        """Return what each row adds to its group's memory; `labels` is (R, 1)."""
        loadings, weight = rows.loadings[:, 0], (-2 * _log_noise(rows)).exp()
        residual, one = labels - rows.pooled[:, :1], torch.ones_like(labels)
        limit = _OUTLIER * self.total_deviation
        clipped = residual.clamp(-limit, limit)
        side = residual.detach().sign() * (residual.abs() > limit)
        moments = weight * torch.cat(Moments(clipped, residual, one, loadings), 1)
        totals = Totals(one, side, weight * clipped**2, weight * residual**2, moments)
        seen = 3 * (torch.cat([residual, labels], 1) / (3 * self.total_deviation)).tanh()
        message = self.message(torch.cat([rows.hidden, seen], 1)).tanh()
        common = torch.cat([*totals, message, rows.scores], 1)
        by_effect = (loadings[:, :, None] * moments[:, None]).flatten(1)
        by_key = (rows.keys[:, :, None] * moments[:, None]).flatten(1)
        lasting = torch.cat([common, by_effect, by_key], 1)
        return Sums(lasting[None], common.expand(self.memory.n_decaying, -1, -1))

    def forward(self, queries: Described, sums: Sums, wait: Tensor, forecast: Tensor) -> Evidence:
        decayed = self.decayed(sums, wait)
        sizes = [sum(self.common_sizes), N_EFFECTS * _N_MOMENTS, self.n_keys * _N_MOMENTS]
        common, by_effect, by_key = sums.lasting[0].split(sizes, 1)
        packed = torch.cat([common[:, None, :_N_TOTALS], decayed], 1)  # the lasting sum first
        totals, n_memories = Totals.of(packed), packed.shape[1]
        belief, shift = self._belief_and_shift(Totals.of(packed.detach()))

        # Sums over all rows, each decaying sum, the rows like the query, and by random effect.
        parts = [totals.moments]
        if self.n_keys:
            parts.append(queries.keys[:, None] @ by_key.unflatten(1, (-1, _N_MOMENTS)))
        parts.append(by_effect.unflatten(1, (-1, _N_MOMENTS)))
        clipped, raw, weights, explained = Moments.of(torch.cat(parts, 1))
        residuals = clipped + belief * (raw - clipped)
        squares = totals.clipped_squares + belief * (totals.raw_squares - totals.clipped_squares)
        squares = squares - shift * (2 * residuals - shift * weights)[:, :n_memories]
        residuals = residuals - shift * weights

        gradient, loadings = residuals[:, -N_EFFECTS:], queries.loadings[:, 0]
        precision = explained[:, -N_EFFECTS:] + torch.eye(N_EFFECTS).to(wait)
        covariance = torch.linalg.inv_ex(precision).inverse  # MPS has no dependable solver
        solved = covariance @ torch.stack([gradient, loadings], 2)
        by_effects, posterior_variance = (loadings[:, :, None] * solved).sum(1).chunk(2, 1)
        effects, log_noise = solved[..., 0], _log_noise(queries)
        log_scale = ((2 * log_noise).exp() + posterior_variance.clamp(min=0)).log() / 2
        location = queries.pooled[:, :1] + shift + by_effects

        left = (residuals - (explained @ effects[..., None])[..., 0])[:, :-N_EFFECTS]
        means = left / (weights[:, :-N_EFFECTS] + positive(2 * self.priors))
        locations = torch.cat([means, self._damped(by_effects)], 1) / log_scale.exp()

        n = totals.n_rows
        unexplained = (squares[:, :1] - (gradient * effects).sum(1, keepdim=True)).clamp(min=0)
        overall = (self.rows_of_the_scale + unexplained) / (self.rows_of_the_scale + n[:, :1])
        scatter = squares - residuals[:, :n_memories] ** 2 / (weights[:, :n_memories] + 1e-3)
        scatter = scatter.clamp(min=0)
        ratios = torch.cat([overall, ((2 + scatter) / (1 + n.clamp(min=1)))[:, 1:]], 1).log() / 2
        scales = torch.cat([ratios.clamp(max=2 * _WILD_IN_TIME), log_scale - log_noise], 1)
        wild = _WILD_IN_TIME if self.memory.n_decaying else _WILD
        least_scale = log_noise + torch.minimum(ratios[:, :1] - 0.5, 10 * (ratios[:, :1] - wild))

        level = (location / self.total_deviation).clamp(-4, 4)
        by_class = [
            pad(locations, (0, scales.shape[1] + 1)),
            pad(torch.cat([scales, level], 1), (locations.shape[1], 0)),
        ]
        suggestions = torch.stack(by_class, 1)
        sight: Tensor | float = 1.0
        start = NumberStart(location[:, 0], log_scale[:, 0], least_scale[:, 0])
        if self.forecasts:
            is_known = n[:, 0] > 0
            start, suggestions, sight = self._with_forecast(start, suggestions, forecast, is_known)
        else:
            about_mean = squares[:, 0] - residuals[:, 0] ** 2 / (weights[:, 0] + 1e-20)
            about_mean = self._telling(about_mean, Totals.of(packed[:, 0]), belief[:, 0])
            own_squares = torch.minimum(unexplained[:, 0], about_mean)
            own_shift = left[:, 0] / (weights[:, 0] + 1e-9)
            start = start._replace(own=self._own_estimate(start, own_shift, own_squares, n[:, 0]))
        if start.own is not None:
            own = start.own.also_if_far(queries.pooled[:, 0], self.total_deviation)
            start = start._replace(own=own)
        facts = self.facts(queries, sums, decayed, wait, forecast, sight)
        return Evidence(start, suggestions, *facts)

    def _damped(self, by_effects: Tensor) -> Tensor:
        """A small step in the weight of this suggestion must not move the prediction far."""
        return by_effects / (self.total_deviation / _USUALLY_APART).clamp(min=1)

    def _own_estimate(
        self, start: NumberStart, shift: Tensor, squares: Tensor, n_rows: Tensor
    ) -> OwnEstimate | None:
        degrees, location = (n_rows - 1).clamp(min=0), start.location + shift
        ratio = (squares / degrees.clamp(min=1)).log() / 2
        return OwnEstimate.of(location, start.log_scale, ratio, degrees, self.noise_spread)

    def _telling(self, squares: Tensor, totals: Totals, belief: Tensor) -> Tensor:
        """Rid a group's squares of a lone outlier, and of what is only rounding error."""
        mean_weight = Moments.of(totals.moments).weight / totals.n_rows.clamp(min=1)
        n_doubted = (1 - belief) * totals.outliers.abs().clamp(max=1)
        squares = squares - n_doubted * mean_weight * (_OUTLIER * self.total_deviation) ** 2
        return squares * (squares > 100 * torch.finfo(squares.dtype).eps * totals.raw_squares)

    def _with_forecast(
        self, mixed: NumberStart, suggestions: Tensor, forecast: Tensor, is_known: Tensor
    ) -> tuple[NumberStart, Tensor, Tensor]:
        """Start from one of the two predictions; the other suggests a change to it.

        Beyond the training times, the mixed model has lost its trend, and what the network knows of
        particular dates is of no use. It then gets only the features and what the forecast says.
        Without features, a change of location could only repeat the shocks of the training times.
        """
        found = Summaries._make(each[:, 0] for each in Summaries.of(forecast))
        foreseen = torch.stack([forecast[:, 0], found.log_scale], 1)
        usual = torch.stack(mixed[:2], 1)
        within, beyond = self.follows_forecast.unbind()
        follows = is_known & (within.lerp(beyond, found.is_beyond) > 0)
        location, log_scale = foreseen.where(follows[:, None], usual).unbind(1)
        shift, stretch = ((foreseen - usual) * is_known[:, None]).unbind(1)
        other = torch.stack([shift / log_scale.exp(), stretch], 1)
        noise = found.own_noise, found.n_errors, self.noise_spread
        own = OwnEstimate.of(foreseen[:, 0], found.pooled_log_scale, *noise)
        least = mixed.least_log_scale.where(~follows, log_scale - 5)
        sight = 1 - (follows * found.is_beyond)[:, None]
        suggestions = torch.cat([3 * (other[..., None] / 3).tanh(), suggestions], 2)
        may_move = 1.0 if self.has_features else sight[:, 0]
        start = NumberStart(location, log_scale, least, own, may_move)
        return start, sight[..., None] * suggestions, sight

    def _belief_and_shift(self, totals: Totals) -> tuple[Tensor, Tensor]:
        """Return how far to believe the outlying rows, and where to recentre the group.

        A normal prior would pull back a group that lies far from all others. The group's own
        scatter counts against that verdict.
        """
        n, squares = totals.n_rows[:, :1], totals.raw_squares[:, :1]
        _, total, weight, _ = Moments.of(totals.moments[:, :1])
        mean = total / (weight + 1e-9)
        scatter = ((squares - mean * total) / (weight + 1e-9)).clamp(min=1)
        variance = self.total_deviation**2 - 1 + scatter / (n - 1).clamp(min=1)
        strange = ramp(mean.abs() / variance.sqrt(), *_STRANGE)
        # In any memory, the share of the rows that lie out on one side, beyond the first such row.
        shares = (totals.outliers.abs() - 1) / totals.n_rows.clamp(min=1)
        agreed = (10 * shares.amax(1, keepdim=True) - 1).clamp(0, 1)
        return strange.maximum(agreed.maximum(self._wideness(totals))), mean * strange

    def _wideness(self, totals: Totals) -> Tensor:
        """Many outliers on both sides are a wide noise."""
        n, weight = totals.n_rows[:, :1], Moments.of(totals.moments[:, :1]).weight
        at_the_limit = totals.clipped_squares[:, :1] / (_OUTLIER * self.total_deviation) ** 2
        share = (at_the_limit - weight / n.clamp(min=1)) / (weight + 1e-9)
        return (5 * share - 1).clamp(0, 1)


def _log_noise(rows: Described) -> Tensor:
    return 3 * (rows.pooled[:, 1:] / 3).tanh()
