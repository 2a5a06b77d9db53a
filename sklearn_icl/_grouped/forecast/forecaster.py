"""From a group's known rows to a forecast, in the form that the network reads."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..._core.arrays import row_chunks
from .process import Kernel, Posterior, Process
from .timeline import Spans, Timeline, lines_and_spans

N_HARMONICS = 6
_MANY_CYCLES = 8
_LEAST_SHARE = 0.03  # of a class's pooled probability, that its forecast keeps


class Stretch(NamedTuple):
    """Rows with their times. A known row also has a target, and a place in its history."""

    features: np.ndarray
    times: np.ndarray  # (n, 2)
    values: np.ndarray = np.empty((0, 0))  # (n, K): a number, or one-hot classes
    place: np.ndarray = np.empty(0, dtype=np.int64)


class Summaries(NamedTuple):
    """The last columns of a forecast. Its first K are a location, or changes to the logits."""

    log_scale: Tensor  # with the group's own noise, as far as that is known
    pooled_log_scale: Tensor
    own_noise: Tensor  # the log of its ratio to the pooled noise
    n_errors: Tensor  # that this ratio rests on
    recent_noise: Tensor  # the log of its ratio to the group's usual noise
    is_beyond: Tensor  # 1 if the query lies beyond the times that the model was fitted on

    @classmethod
    def of(cls, forecast: Tensor) -> "Summaries":
        return cls._make(forecast[:, -N_SUMMARIES:].split(1, 1))


N_SUMMARIES = len(Summaries._fields)


@dataclass(frozen=True)
class Forecaster:
    """A linear model of features, calendar and drift, and a Gaussian process for what it leaves.

    The fields are float32 arrays, which the networks keep among their weights.
    """

    kernel: np.ndarray  # logarithms, in the order of `Kernel`
    periods: np.ndarray
    calendar: np.ndarray  # (C, `N_HARMONICS`): the periods of the pooled seasons' waves, or inf
    ranges: np.ndarray  # (2, p) of the features that it reads, which come first
    slopes: np.ndarray  # (D, K), for the `design`
    drift: np.ndarray
    time_unit: np.ndarray
    longest_wait: np.ndarray
    hedge: np.ndarray  # for queries beyond the training times

    def __call__(self, known: Stretch, queries: Stretch, latest: np.ndarray) -> np.ndarray:
        """Forecast each query from the rows of one history up to `latest`, which may be -1."""
        if not len(known.times):  # the spans then point at this row, and read none of it
            one = queries.features[:1], queries.times[:1]
            known = Stretch(*one, self.drift[None], np.zeros(1, dtype=np.int64))
        opens, spans = lines_and_spans(known.times, known.place, latest)
        return self._of(Timeline.of(known.times, self._residuals(known), opens), spans, queries)

    def without_each(self, known: Stretch, query: Stretch) -> np.ndarray:
        """Forecast one query from one history, with each of its rows left out in turn."""
        n_rows = len(known.times)
        opens, spans = lines_and_spans(known.times, known.place, np.array([n_rows - 1]))
        residuals = self._residuals(known)
        lines = Timeline.of(known.times, residuals, opens)
        result = self._of(lines, spans, query).repeat(n_rows, axis=0)
        line, read = opens.cumsum() - 1, spans.first[0] + np.arange(spans.size[0])
        first_row = np.searchsorted(line, read[0])
        for part in row_chunks(n_rows - first_row, lines.sums[read].size + 4 * len(read)):
            rows = np.arange(first_row, n_rows)[part]
            copies = lines.take(np.tile(read, len(rows)))
            own = np.arange(len(rows)) * len(read) + line[rows] - read[0]
            copies.counts[own] -= 1
            copies.sums[own] -= residuals[rows]
            copies.squares[own] -= (residuals[rows] ** 2).sum(1)
            sizes = len(read) - (copies.counts[own] == 0)
            kept = copies.take(np.flatnonzero(copies.counts)) if sizes.any() else lines
            queries = Stretch(*(each.repeat(len(rows), axis=0) for each in query[:2]))
            result[rows] = self._of(kept, Spans(sizes.cumsum() - sizes, sizes), queries)
        return result

    def design(self, rows: Stretch) -> np.ndarray:
        """Return a constant, the features within their ranges, and the calendar's waves."""
        low, high = self.ranges.astype(np.float64)
        features = rows.features[:, : len(low)].clip(low, high)
        periods = self.calendar[np.isfinite(self.calendar)].astype(np.float64)
        phases = 2 * np.pi * rows.times.sum(1, keepdims=True) / periods
        return np.hstack([np.ones((len(features), 1)), features, np.sin(phases), np.cos(phases)])

    def is_undated(self) -> np.ndarray:
        """Say which features do not tell the date. The order's value does, and so does a phase of
        a cycle that has only come round a few times."""
        recurs = self.calendar[:, 0] * _MANY_CYCLES <= self.longest_wait
        return np.r_[np.ones(self.ranges.shape[1]), recurs, recurs, 0]

    @property
    def process(self) -> Process:
        kernel, drift = (torch.from_numpy(each).double() for each in (self.kernel, self.drift))
        unit, wait = float(self.time_unit), float(self.longest_wait)
        return Process(Kernel.of(kernel), self.periods.tolist(), drift, unit, wait, len(drift) == 1)

    def _residuals(self, known: Stretch) -> np.ndarray:
        return known.values - self.design(known) @ self.slopes

    def _of(self, lines: Timeline, spans: Spans, queries: Stretch) -> np.ndarray:
        is_beyond = queries.features[:, -1] >= 1
        result = np.empty((len(is_beyond), len(self.drift) + N_SUMMARIES))
        for own, hedge in ((~is_beyond, 0.0), (is_beyond, float(self.hedge))):
            if own.any():
                process = self.process._replace(hedge=hedge)
                asked = Stretch(*(each[own] for each in queries[:2]))
                posterior = process.posterior(
                    lines, Spans(*(each[own] for each in spans)), asked.times
                )
                result[own, :-1] = self._columns(posterior, asked, process.kernel)
        result[:, -1] = is_beyond
        return result

    def _columns(self, posterior: Posterior, queries: Stretch, kernel: Kernel) -> np.ndarray:
        pooled, change = self.design(queries) @ self.slopes, posterior.mean.numpy()
        location = pooled + change
        if pooled.shape[1] > 1:
            pooled = pooled.clip(0.1 / pooled.shape[1])
            location = np.log((1 + change / pooled).clip(_LEAST_SHARE))
        return np.hstack([location, torch.stack(summarise(posterior, kernel)[:-1], 1)])


def summarise(posterior: Posterior, kernel: Kernel) -> Summaries:
    n, prior, pooled = posterior.n_errors, kernel.prior_rows, posterior.variance.log() / 2
    shrunk = (posterior.errors + prior) / (n + prior)
    own = (posterior.errors + 1e-9) / (n + 1e-9)
    recent = (posterior.recent_errors / shrunk + 2) / (posterior.n_recent + 2)
    return Summaries(pooled + shrunk.log(), pooled, own.log(), n, recent.log(), 0 * n)
