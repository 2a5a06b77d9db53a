"""Prompts that are the rows of X."""

from functools import partial
from typing import Any

import numpy as np

from ..._core.inputs import check_weights
from ...prompts._labels import encode_labels, group_numbers
from .._job import Job
from .data import StoredPrompts, TrainingData, affordable, n_held_out
from .slots import slots_for

_MIN_ROWS_TO_HOLD_OUT = 50
_MAX_L1_PENALTY = 1e-3  # a stronger one removes learned features before they can pay off
_MAX_HELD_OUT, _MAX_SAMPLE = 10_000, 8192


def read_arrays(
    job: Job, X: np.ndarray, y: np.ndarray, sample_weight: Any, groups: Any
) -> TrainingData:
    """Prepare the rows of X without copying it, so that it may be a memory map."""
    slots, rng = slots_for(job, X, y, job.settings.n_context), job.split_rng()
    y_slots, weights = encode_labels(y, slots.labels), check_weights(sample_weight, len(X))
    group_ids = None if groups is None else group_numbers(groups, len(X))
    rows, fraction = np.flatnonzero(weights), job.settings.validation_fraction
    pool = None if np.ptp(weights[rows]) else StoredPrompts(X, y_slots, weights, slots, rows)
    if len(rows) < _MIN_ROWS_TO_HOLD_OUT:
        # With none held out, repeats can be merged, which makes them exactly equal to weights.
        table, inverse = np.unique(np.c_[X[rows], y_slots[rows]], axis=0, return_inverse=True)
        X, y_slots, fraction = table[:, :-1], table[:, -1].astype(np.int64), None
        weights, rows = np.bincount(inverse.ravel(), weights[rows]), np.arange(len(table))
    stored = partial(StoredPrompts, X, y_slots, weights / weights[rows].mean(), slots)
    training, validation = rows, None
    if fraction is not None:
        if group_ids is None:
            size = min(fraction * len(rows), affordable(_MAX_HELD_OUT, X.shape[1]))
            held = rng.permutation(len(rows)) < np.clip(round(size), 1, len(rows) - 1)
        else:
            held = _held_out_groups(group_ids[rows], fraction, rng)
        training, validation = rows[~held], stored(rows[held]).some(_MAX_HELD_OUT, rng)
    draw = stored(training, int(job.rng.integers(2**31)))
    n_tasks = len(rows) if group_ids is None else group_ids.max() + 1
    sample, penalty = draw.some(_MAX_SAMPLE, rng), min(1 / int(n_tasks), _MAX_L1_PENALTY)
    return TrainingData(slots, draw, sample, validation, len(rows), penalty, pool=pool)


def _held_out_groups(groups: np.ndarray, fraction: float, rng: np.random.Generator) -> np.ndarray:
    distinct, group_of = np.unique(groups, return_inverse=True)
    if len(distinct) < 2:
        raise ValueError(
            "groups has a single value, so no whole group can be held out. Leave groups out, or "
            "pass validation_fraction=None."
        )
    size = n_held_out(len(distinct), fraction)
    return np.isin(group_of, rng.choice(len(distinct), size, replace=False))
