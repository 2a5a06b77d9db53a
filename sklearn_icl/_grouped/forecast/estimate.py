"""Fit the forecast to a table, by how well it predicts rows at all distances."""

from dataclasses import replace

import numpy as np
import torch
from sklearn.linear_model import RidgeCV
from torch import Tensor

from ..._tables.order import elapsed
from ..minimise import logistic_losses, minimise
from .cycles import find_cycles
from .forecaster import N_HARMONICS, Forecaster, Stretch, summarise
from .process import Kernel
from .timeline import BLOCK, Timeline, lines_and_spans

_COST_OF_THE_KERNEL = 400_000  # the squared lengths of the histories that it is fitted on
_MOST_CLASSES = 8  # that it is fitted on
_ITERATIONS = (8, 20)  # the slopes are refitted between them
_PULL = 0.02  # of the kernel's logarithms to their start, against the loss summed over rows
_MOST_CHANGE = 14.0
_RIDGES = np.logspace(-5, 2, 15)
_SHARE_WITHIN_REACH = 0.999
_N_ERAS = 6
_HEDGE, _LARGEST_SHOCK = 20.0, 3.0


def estimate_forecaster(
    rows: Stretch,
    latest: np.ndarray,
    weights: np.ndarray,
    ranges: np.ndarray,
    calendar: list[float],
) -> Forecaster:
    """Each of the `rows` is forecast from those up to `latest`, and the features of `ranges`."""
    gaps = elapsed(rows.times[:-1], rows.times[1:])[rows.place[1:] > 0]
    unit = float(np.median(gaps[gaps > 0]).clip(1e-30, 1e30)) if (gaps > 0).any() else 1.0
    waits = elapsed(rows.times[latest], rows.times)[latest >= 0].clip(0, 1e30)
    periods = [each / unit for each in calendar] or find_cycles(rows, unit)
    waves = np.array(calendar)[:, None] / np.arange(1, N_HARMONICS + 1)
    finest = np.diff(np.unique(rows.times[:, 0])).min(initial=np.inf)
    k = rows.values.shape[1]
    fields = {
        "kernel": _first_kernel(rows, len(periods)),
        "periods": periods,
        "calendar": np.where(waves >= 2 * finest, waves, np.inf),  # faster ones are aliases
        "ranges": ranges,
        "slopes": np.zeros((0, k)),
        "drift": np.zeros(k),
        "time_unit": unit,
        "longest_wait": np.quantile(waits, _SHARE_WITHIN_REACH) if len(waits) else 0,
        "hedge": 0,
    }
    forecaster = Forecaster(**{name: np.array(each, np.float32) for name, each in fields.items()})
    start = forecaster.kernel
    for n_iterations in _ITERATIONS:
        forecaster = _with_slopes(forecaster, rows, latest, weights)
        forecaster = _with_kernel(forecaster, rows, latest, weights, start, n_iterations)
    forecaster = _with_slopes(forecaster, rows, latest, weights)
    return replace(forecaster, hedge=np.array(_hedge(forecaster, rows, latest), np.float32))


def _hedge(forecaster: Forecaster, rows: Stretch, latest: np.ndarray) -> float:
    """Return the step of a random walk that all groups might share without the table showing it.

    However many groups there are, their shared shocks are one short series.
    """
    if rows.values.shape[1] > 1:
        return 0.0
    forecast, is_known = forecaster(rows, rows, latest), latest >= 0
    limit = _LARGEST_SHOCK * np.exp(forecast[:, 1])
    errors = (rows.values[:, 0] - forecast[:, 0]).clip(-limit, limit)[is_known]
    _, time, counts = np.unique(rows.times[is_known, 0], return_inverse=True, return_counts=True)
    products = np.bincount(time, errors) ** 2 - np.bincount(time, errors**2)
    n_pairs = counts @ (counts - 1) + 1
    shared = (products.sum() - 2 * np.linalg.norm(products)) / n_pairs  # a lower bound
    return _HEDGE * max(0.0, shared) / max(1, len(counts))


def _first_kernel(rows: Stretch, n_periods: int) -> np.ndarray:
    changes = np.diff(rows.values, axis=0)[rows.place[1:] > 0]
    level = rows.values.var(0).mean() + 1e-6
    step = np.square(changes).sum() / max(1, changes.size) + 1e-6 * level
    singles = [step / 6, level / 2, step / 6, 2, step / 20, 50, step / 300, 20, 300, 10]
    return np.log([*singles, *[step / 5] * n_periods, *[4] * n_periods])


def _with_slopes(
    forecaster: Forecaster, rows: Stretch, latest: np.ndarray, weights: np.ndarray
) -> Forecaster:
    """Regress what the process fails to foresee of the targets on the same of the design."""
    opens, spans = lines_and_spans(rows.times, rows.place, latest)
    design, k = forecaster.design(rows), rows.values.shape[1]
    centre = np.r_[0, design[:, 1:].mean(0)]
    columns = np.c_[rows.values, design - centre]
    process = forecaster.process._replace(drift=torch.zeros(()), is_robust=False)
    posterior = process.posterior(Timeline.of(rows.times, columns, opens), spans, rows.times)
    errors = np.c_[columns - posterior.mean.numpy(), posterior.unforeseen_age]
    log_scale = posterior.variance.log().numpy() / 2
    if k == 1 and len(forecaster.slopes):
        log_scale = forecaster(rows, rows, latest)[:, k]
    errors *= (np.sqrt(weights) * np.exp(-log_scale))[:, None]
    targets, columns = errors[:, :k], errors[:, k:]
    both = _ridge(columns, targets)
    drift = _steady(both[-1], columns[:, -1], targets - columns @ both, rows.times[:, 0])
    slopes = _ridge(columns[:, :-1], targets - columns[:, -1:] * drift)
    slopes[0] -= centre @ slopes
    return replace(forecaster, slopes=slopes.astype(np.float32), drift=drift.astype(np.float32))


def _ridge(columns: np.ndarray, targets: np.ndarray) -> np.ndarray:
    sizes = np.sqrt((columns**2).sum(0))
    sizes[sizes <= 1e-9 * sizes.max()] = np.inf
    sizes[0] /= 1000  # the constant is not to be shrunk
    ridge = RidgeCV(_RIDGES, fit_intercept=False).fit(columns / sizes, targets)
    return (ridge.coef_.reshape(targets.shape[1], -1) / sizes).T


def _steady(
    drift: np.ndarray, ages: np.ndarray, errors: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """Shrink the drift as far as it differs between eras. A shock to all groups is one event."""
    era = np.searchsorted(np.quantile(times, np.arange(1, _N_ERAS) / _N_ERAS), times)
    scores = np.eye(_N_ERAS)[era].T @ (ages[:, None] * errors) / (ages @ ages + 1e-30)
    variance = _N_ERAS * scores.var(0, ddof=1)
    return drift * (1 - (4 * variance / (drift**2 + 1e-60)) ** 2).clip(0)  # none within two errors


def _with_kernel(
    forecaster: Forecaster,
    rows: Stretch,
    latest: np.ndarray,
    weights: np.ndarray,
    start: np.ndarray,
    n_iterations: int,
) -> Forecaster:
    costs = np.cumsum(2 * rows.place.clip(0, 2 * BLOCK) + 24)
    used = slice(np.searchsorted(costs, _COST_OF_THE_KERNEL) + 1)
    common = np.argsort(-rows.values.mean(0), kind="stable")[:_MOST_CLASSES]
    rows = Stretch(*(each[used] for each in rows))
    residuals = (rows.values - forecaster.design(rows) @ forecaster.slopes)[:, common]
    opens, spans = lines_and_spans(rows.times, rows.place, latest[used])
    lines, process = Timeline.of(rows.times, residuals, opens), forecaster.process
    process = process._replace(drift=process.drift[common])
    first = torch.from_numpy(start).double()
    change = (torch.from_numpy(forecaster.kernel) - first).requires_grad_()

    def objective() -> Tensor:
        kernel = Kernel.of(first + change.clamp(-_MOST_CHANGE, _MOST_CHANGE))
        posterior = process._replace(kernel=kernel).posterior(lines, spans, rows.times)
        errors, scales = torch.from_numpy(residuals) - posterior.mean, summarise(posterior, kernel)
        if len(common) == 1:
            losses = logistic_losses(errors[:, 0], scales.log_scale)
        else:
            losses = scales.pooled_log_scale + errors.square().mean(1) / posterior.variance / 2
        total = losses @ torch.from_numpy(weights[used]) + _PULL * change.square().sum()
        return total / len(losses)

    minimise(objective, [change], n_iterations)
    kernel = first + change.detach().clamp(-_MOST_CHANGE, _MOST_CHANGE)
    return replace(forecaster, kernel=kernel.float().numpy())
