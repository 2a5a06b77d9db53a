"""The way from a table to the loop, for members that read a group's whole history."""

import math
from collections.abc import Callable
from dataclasses import astuple, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from .._core.arrays import row_chunks
from .._tables.known_rows import KnownRows
from .._tables.reader import TableReader
from .._training.net import Criterion
from .._training.plan import VALIDATION_BATCH_FACTOR, Plan, TrainingSetup
from .._training.trained import Trained
from .._training.trainer import train
from ..estimators._classifier import BaseICLClassifier
from ..estimators._fitted import PromptFit, Symmetries
from ..nn._spec import NetworkSpec
from ..prompts._examples import Slots
from ..prompts._layout import PromptLayout
from .forecast.estimate import estimate_forecaster
from .forecast.forecaster import Forecaster
from .members import Assignment
from .mixed_model.classes import start_classes
from .mixed_model.numbers import start_numbers
from .model.criteria import RowLogLoss, RowPinballLoss
from .model.heads import HistoryClassifier, HistoryQuantiles
from .windows import LONGEST_WINDOW, Code, WindowBatches, WindowSampler

# Below the upper bound, a step costs mostly overhead. With many classes or columns, rows are dear.
_ROWS_OF_A_STEP, _NUMBERS_OF_A_STEP = (128, 1024), 2**22
_STEPS_A_FOURTH_ROOT = 18  # rows of one group repeat each other, so steps grow slowly with rows
# A network that starts from a fitted model has no plateau to cross, and often nothing to add.
_PACE: dict[str, Any] = {"least_epoch_steps": 12, "patience": 3, "least_gain": 0.002}
_NOISY = {"patience": 4, "averaging_lag": 2}  # a label tells less than a number does
_L1_PENALTY = 2.0  # divided by the number of groups
_L1_FACTORS = (0.025, 0.0, 0.1, 0.01)  # members differ in how freely they learn, since tables do
_ROWS_OF_THE_START, _NUMBERS_OF_THE_START = 30_000, 2**27
_WINDOW_OF_THE_FORECAST, _NUMBERS_OF_THE_FORECAST = 96, 2**21
# Shares of the targets. Far horizons are mostly the forecast's work, and cost accuracy nearby.
_AHEAD_OF_THE_FORECAST, _AHEAD_OF_THE_NETWORK = 0.5, 0.25
_HELD_OUT_STEPS, _MIN_HELD_OUT_STEPS = 8, 2  # the held-out rows, in those of a step


class _Target(NamedTuple):
    """What differs between classes and numbers."""

    network: Callable[..., Any]
    start: Callable[..., None]
    criterion: Callable[[Any], Criterion]
    late_share: float
    pace: dict[str, Any]  # fields of the plan


# A group that is new to the model may be late in its life, when groups have drifted further apart.
# Intervals need to learn that; for classes, it costs more than it gains.
_CLASSES = _Target(HistoryClassifier, start_classes, RowLogLoss, late_share=0, pace=_PACE | _NOISY)
_NUMBERS = _Target(HistoryQuantiles, start_numbers, RowPinballLoss, late_share=0.25, pace=_PACE)


def reads_histories(estimator: BaseICLClassifier) -> bool:
    """The network for tables learns what each class means, so cannot treat classes alike."""
    return estimator.architecture == "standard" and not estimator._settings().symmetric_classes


def fit_forecaster(
    reader: TableReader, rows: KnownRows, weights: np.ndarray, code: Code
) -> Forecaster | None:
    """Fit the forecast that all members share, if the table has an order."""
    if reader.order_features is None:
        return None
    groups, rng = np.flatnonzero(np.bincount(rows.groups, weights)), np.random.default_rng(0)
    sampler = WindowSampler(
        rows,
        weights,
        groups,
        code=code,
        ordered=True,
        share_ahead=_AHEAD_OF_THE_FORECAST,
        longest=_WINDOW_OF_THE_FORECAST,
    )
    n_rows = min(_ROWS_OF_THE_START, _NUMBERS_OF_THE_FORECAST // rows.features.shape[1])
    chosen = sampler.distinct(n_rows, rng)
    # Further windows of a few long groups take the place of more groups.
    n_copies = min(n_rows, len(rows)) // sampler.lengths[chosen].sum()
    sample = sampler.windows_of(np.tile(chosen, max(1, n_copies)), rng)
    periods = reader.order_features["periods"]
    n_features = rows.features.shape[1] - 2 * len(periods) - 1
    weights = sample.weights / sample.weights.mean()
    ranges = rows.feature_ranges()[:, :n_features]
    return estimate_forecaster(sample.stretch, sample.fields["latest"], weights, ranges, periods)


def fit_numbers(estimator: BaseICLClassifier, job: Assignment) -> Trained:
    has_features = job.forecaster is None or job.forecaster.ranges.size > 0
    return _fit(_NUMBERS, estimator, job, has_features=has_features)


def fit_classes(estimator: BaseICLClassifier, job: Assignment, classes: np.ndarray) -> Any:
    """Return the member inside `estimator`, which lets a user give it prompts."""
    k, (n_rows, p) = len(classes), job.rows.features.shape
    epsilon = estimator._settings().floor(n_rows, k)
    trained = _fit(_CLASSES, estimator, job, n_classes=k, epsilon=epsilon)
    slots = Slots(PromptLayout(p, k, job.n_context or LONGEST_WINDOW - 1), classes)
    return estimator._adopt(PromptFit(trained, slots, Symmetries(not job.ordered), n_rows))


def _fit(target: _Target, estimator: BaseICLClassifier, job: Assignment, **head: Any) -> Trained:
    """Start from a mixed-effects model, and keep it unless training beats it on held-out groups."""
    rows, settings, rng = job.rows, estimator._settings(), np.random.default_rng(job.seed)
    arguments = {
        "n_features": rows.features.shape[1],
        "width": int(estimator.width),
        "depth": int(estimator.depth),
        "n_heads": int(getattr(estimator, "n_heads", 0)),
        "ordered": job.ordered,
        "most_rows": job.n_context,
        "l1_factor": _L1_FACTORS[job.index % len(_L1_FACTORS)],
    }
    if (forecaster := job.forecaster) is not None:
        arguments["forecaster"] = tuple(each.shape for each in astuple(forecaster))
    spec = NetworkSpec(target.network, arguments | head)
    sampler = partial(
        WindowSampler,
        rows,
        job.weights,
        code=job.code,
        ordered=job.ordered,
        late_share=target.late_share,
        share_ahead=_AHEAD_OF_THE_NETWORK,
        forecaster=forecaster and replace(forecaster, hedge=0 * forecaster.hedge),
    )
    training = sampler(job.training_groups)
    length = round(training.mean_length)
    n_rows = np.clip(_NUMBERS_OF_A_STEP / spec.outline.cost(1, 1), *_ROWS_OF_A_STEP)
    usual_size = max(2, round(n_rows / training.mean_length))
    batch_size = settings.batch_size or usual_size
    spec.check_step_size(batch_size, spec.outline.cost(length, length), f"windows of {length} rows")

    validation = None
    if len(job.held_out_groups):
        validation = _held_out(sampler(job.held_out_groups), usual_size, int(n_rows), rng)
    n_start = min(_ROWS_OF_THE_START, _NUMBERS_OF_THE_START // spec.outline.cost(1, 1))
    start = training.windows_of(training.distinct(n_start, rng), rng)
    seed = int(rng.integers(2**31))
    network = spec.build(seed)
    network.describe.ranges.copy_(torch.from_numpy(rows.feature_ranges()))
    if forecaster is not None:
        network.start_from(forecaster)
    target.start(network, start.histories, start.weights)

    draw = partial(training.batch, batch_size, seed)
    sample = WindowBatches([training.draw(batch_size, rng)])
    plan = Plan.of(
        spec,
        settings,
        n_steps=settings.steps(_STEPS_A_FOURTH_ROOT * math.sqrt(math.isqrt(len(rows)))),
        batch_size=batch_size,
        seed=seed,
        l1_penalty=_L1_PENALTY / len(rows.ids),
        validates=validation is not None,
        **target.pace,
    )
    setup = TrainingSetup(draw, sample, validation, plan, target.criterion(network))
    return train(spec, network, setup, settings)


def _held_out(
    sampler: WindowSampler, batch_size: int, n_rows: int, rng: np.random.Generator
) -> WindowBatches:
    chosen = sampler.distinct(_HELD_OUT_STEPS * n_rows, rng)
    if not sampler.ordered or sampler.sizes.max() > sampler.lengths.max():
        # Further windows of the same groups take the luck of the draw out of the loss.
        chosen = np.tile(chosen, 1 + _MIN_HELD_OUT_STEPS * n_rows // sampler.lengths[chosen].sum())
    parts = row_chunks(len(chosen), 1, VALIDATION_BATCH_FACTOR * batch_size)
    return WindowBatches([sampler.windows_of(chosen[part], rng) for part in parts])
