"""A Gaussian process for what is left of a group's targets once the pooled part is taken off.

With the Cholesky factor of a history's covariance, what its first m times say about a query is a
sum of m terms. One factor therefore serves the queries of every origin and horizon.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ..._tables.order import elapsed
from .timeline import Spans, Timeline, batches

_JITTER = 1e-11  # of the total variance
_ENDLESS = 1000  # typical gaps, over which an exponential kernel is a random walk
_FARTHEST = 1e12  # in typical gaps
_MEAN_ABSOLUTE = math.sqrt(2 / math.pi)  # of a standard normal
_RECENT_TIMES = 6
_OUTLIER, _MOST_DOUBT = 3.0, 100.0  # in mean errors, and in variances of a forecast
_FAR_LEVEL = (4.0, 6.0)  # deviations from the usual groups: following starts, and is complete


class Kernel(NamedTuple):
    """Time is in typical gaps. A `step` is the variance that a part adds in one of them."""

    noise: Tensor
    level: Tensor
    quick_step: Tensor
    quick_time: Tensor
    slow_step: Tensor
    slow_time: Tensor
    trend_step: Tensor
    trend_time: Tensor
    season_time: Tensor
    prior_rows: Tensor  # what the pooled noise is worth against a group's own
    seasons: Tensor  # the variance of each cycle
    sharpness: Tensor  # and how sharp its peaks are

    @classmethod
    def of(cls, logarithms: Tensor) -> "Kernel":
        values, n_single = logarithms.exp(), len(cls._fields) - 2
        return cls._make([*values[:n_single], *values[n_single:].view(2, -1)])

    def __call__(self, lags: Tensor, true_lags: Tensor, periods: list[float]) -> Tensor:
        """Two exponential kernels, a Matérn 3/2 one, and periodic ones that slowly change."""
        total = self.level + self.quick_step * self.quick_time / 2 * (lags / -self.quick_time).exp()
        total = total + self.slow_step * self.slow_time / 2 * (lags / -self.slow_time).exp()
        far = lags / self.trend_time
        total = total + self.trend_step * self.trend_time**2 * (1 + far) * (-far).exp()
        for index, period in enumerate(periods):
            apart = (true_lags * (math.pi / period)).sin().square()
            exponent = apart * -self.sharpness[index] - lags / self.season_time
            total = total + self.seasons[index] * exponent.exp()
        return total


class Posterior(NamedTuple):
    """A row for each query. Errors are those of its group's earlier forecasts, one step ahead."""

    mean: Tensor  # (Q, K)
    variance: Tensor  # for a group with the pooled noise
    unforeseen_age: Tensor  # what a drift of 1 adds to the mean
    n_errors: Tensor
    errors: Tensor  # their summed sizes, each 1 on average for a group with the pooled noise
    n_recent: Tensor
    recent_errors: Tensor


class _Whitened(NamedTuple):
    """Columns over the lines, multiplied by the inverse of the Cholesky factor: (B, n, ...)."""

    queries: Tensor
    values: Tensor
    ages: Tensor
    ones: Tensor

    def level(self) -> tuple[Tensor, Tensor]:
        """Return the group's level as the lines so far tell it, and its precision."""
        precision = self.ones.square().cumsum(1)
        return (self.ones * self.values).cumsum(1) / precision, precision

    def errors(self) -> Tensor:
        """Return the sizes of the recursive residuals, which do not depend on the level."""
        (level, precision), ones = self.level(), self.ones[:, 1:]
        spread = (1 + ones.square() / precision[:, :-1]).sqrt()
        errors = (self.values[:, 1:] - ones * level[:, :-1]) / spread
        return pad(errors.abs().mean(2) / _MEAN_ABSOLUTE, (1, 0))


class Process(NamedTuple):
    kernel: Kernel
    periods: list[float]
    drift: Tensor  # (K,), in a typical gap
    time_unit: float
    longest_wait: float  # beyond it, only the seasons go on
    is_robust: bool  # it doubts outliers and follows far groups; if not, its mean is linear
    hedge: float = 0.0  # the step of a further random walk

    def posterior(self, lines: Timeline, spans: Spans, times: np.ndarray) -> Posterior:
        asked = list(batches(spans, lines.sums.shape[1]))
        parts = [self._of_batch(lines, spans, times, each) for each in asked]
        numbers, where = np.concatenate(asked, axis=None), np.empty(len(times), dtype=np.int64)
        where[numbers] = np.arange(len(numbers))
        columns, n_single = torch.cat(parts)[where], len(Posterior._fields) - 1
        return Posterior(columns[:, :-n_single], *columns[:, -n_single:].unbind(1))

    def _of_batch(
        self, lines: Timeline, spans: Spans, times: np.ndarray, asked: np.ndarray
    ) -> Tensor:
        """B histories of up to n lines, each with q queries."""
        sizes = spans.size[asked]
        steps = np.arange(max(1, sizes.max()))
        lines = lines.take(spans.first[asked[:, :1]] + np.minimum(steps, sizes[:, -1:] - 1).clip(0))
        first = lines.times[:, :1]
        age, true_age = self._age(first, lines.times), self._age(first, times[asked])
        reach = np.take_along_axis(age, (sizes - 1).clip(0), 1) + self.longest_wait / self.time_unit
        query_age = np.minimum(true_age, reach) * (sizes > 0)
        values = torch.from_numpy(lines.sums / lines.counts[..., None])
        values = values - torch.from_numpy(age[..., None]) * self.drift
        white, total = self._whiten(values, lines.counts, age, query_age, true_age)

        back = sizes[..., None] - 1 - steps  # (B, q, n)
        masks = np.array([back >= 0, back == 0, (back >= 0) & (back < _RECENT_TIMES)], dtype=float)
        is_read, is_last, is_recent = torch.from_numpy(masks)
        noise = self.kernel.noise + _JITTER * total
        scatter = (lines.squares - (lines.sums**2).sum(2) / lines.counts).clip(0)
        within = scatter * (lines.counts - 1)
        errors = white.errors() + torch.from_numpy(within**0.5) / noise.sqrt()
        n_errors = torch.from_numpy(lines.counts - (steps == 0))
        tallies = torch.stack([n_errors, errors], 2)
        overall, weights = is_read @ tallies, white.queries.mT * is_read

        mean = weights @ white.values
        if self.is_robust:  # a normal prior would pull back a group that lies far from all others
            level, precision = (is_last @ each for each in white.level())
            own_noise = ((overall[..., 1:] + 1) / (overall[..., :1] + 1)).clamp(min=1)
            is_far = ramp((level.abs() * precision.sqrt() / own_noise).detach(), *_FAR_LEVEL)
            mean = mean + is_far * level * (1 - weights @ white.ones)
        ages = torch.from_numpy(query_age[..., None])
        variance = (total - weights.square().sum(2, keepdim=True)).clamp(min=0) + noise
        results = [mean + ages * self.drift, variance, ages - weights @ white.ages]
        return torch.cat([*results, overall, is_recent @ tallies], 2).flatten(0, 1)

    def _whiten(
        self, values: Tensor, counts: np.ndarray, age: np.ndarray, *query_ages: np.ndarray
    ) -> tuple[_Whitened, Tensor]:
        """Also return the variance of a value, noise aside."""
        lags, true_lags = (
            torch.from_numpy(np.abs(age[..., None] - np.hstack([age, each])[:, None]))
            for each in query_ages
        )
        covariance = self.kernel(lags, true_lags, self.periods)
        if self.hedge:
            covariance = covariance + self.hedge * _ENDLESS / 2 * (lags / -_ENDLESS).exp()
        among, towards = covariance.tensor_split([age.shape[1]], 2)
        total, ages = among[0, 0, 0], torch.from_numpy(np.dstack([age, np.ones_like(age)]))
        columns, widths = torch.cat([towards, values, ages], 2), [towards.shape[2], values.shape[2]]

        def solved(noise: Tensor) -> tuple[_Whitened, Tensor]:
            factor = torch.linalg.cholesky(among + torch.diag_embed(noise))
            parts = torch.linalg.solve_triangular(factor, columns, upper=False)
            return _Whitened(*parts.split([*widths, 1, 1], 2)), factor.diagonal(0, 1, 2)

        noise = self.kernel.noise / torch.from_numpy(counts) + _JITTER * total
        if self.is_robust:  # a value far from its forecast may be an outlier, so it gets more noise
            with torch.no_grad():
                white, deviations = solved(noise)
                errors = white.errors()
                usual = (errors.cumsum(1) - errors + 2) / (torch.arange(age.shape[1]) + 1)
                doubt = ((errors / usual / _OUTLIER).square() - 1).clamp(0, _MOST_DOUBT)
            noise = noise + doubt * deviations.square()
        return solved(noise)[0], total

    def _age(self, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        return elapsed(earlier, later).clip(0, _FARTHEST * self.time_unit) / self.time_unit


def ramp(values: Tensor, low: float, high: float) -> Tensor:
    return ((values - low) / (high - low)).clamp(0, 1)
