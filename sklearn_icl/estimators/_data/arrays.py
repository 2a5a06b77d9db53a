"""Prompts that are the rows of X."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from ..._core.inputs import check_weights
from ...prompts._labels import encode_labels, group_numbers
from .._job import Job
from .repeats import without_repeats
from .slots import slots_for
from .training_data import StoredPrompts, TrainingData, affordable, n_held_out

_MIN_PROMPTS_TO_HOLD_OUT, _FEW_PROMPTS = 4, 50
_LEAST_HELD_OUT, _MOST_FRACTION_OF_FEW = 12, 0.3  # fewer cannot tell learning from memorising
_FRACTION_FOR_CHOICES = 0.1  # of the prompts, where none are held out for validation
_MAX_L1_PENALTY = 1e-3  # a stronger one removes learned features before they can pay off
_MAX_HELD_OUT, _MAX_SAMPLE = 10_000, 8192


def data_from_arrays(
    job: Job, X: np.ndarray, y: np.ndarray, sample_weight: Any, groups: Any
) -> TrainingData:
    """Prepare the rows of X without copying it, so that it may be a memory map."""
    slots, rng = slots_for(job, X, y, job.settings.n_context), job.split_rng()
    y_slots, weights = encode_labels(y, slots.labels), check_weights(sample_weight, len(X))
    rows = np.flatnonzero(weights)
    given = None if groups is None else group_numbers(groups, len(X))[rows]
    pool = StoredPrompts(X, y_slots, weights / weights[rows].mean(), slots, rows)
    whole, groups = without_repeats(pool, given)
    if len(whole.rows) < _FEW_PROMPTS:  # sorted, so that weights are exactly equal to copies
        order = np.lexsort(np.c_[X[whole.rows], y_slots[whole.rows]].T[::-1])
        whole = replace(whole, rows=whole.rows[order])
        groups = None if groups is None else groups[order]
    n_tasks = len(whole.rows) if groups is None else len(np.unique(groups))

    fraction, training, held_out = job.settings.validation_fraction, whole, None
    if len(whole.rows) >= _MIN_PROMPTS_TO_HOLD_OUT and not job.single_pass:
        is_optional = fraction is None or len(whole.rows) < _FEW_PROMPTS
        groups = None if is_optional and n_tasks < 2 else groups
        held = _held_out(groups, whole, fraction or _FRACTION_FOR_CHOICES, rng)
        training = replace(whole, rows=whole.rows[~held])
        held_out = replace(whole, rows=whole.rows[held]).some(_MAX_HELD_OUT, rng)
    seed = int(job.rng.integers(2**31))
    training, whole = replace(training, seed=seed), replace(whole, seed=seed)
    return TrainingData(
        slots,
        draw=training,
        sample=training.some(_MAX_SAMPLE, rng),
        n_prompts=len(whole.rows),
        held_out=held_out,
        validates=bool(held_out and fraction),
        draw_all=whole if held_out and fraction is None else None,
        l1_penalty=min(1 / n_tasks, _MAX_L1_PENALTY),
        pool=pool,
    )


def _held_out(
    groups: np.ndarray | None, prompts: StoredPrompts, fraction: float, rng: Generator
) -> np.ndarray:
    n_rows = len(prompts.rows)
    fraction = max(fraction, min(_LEAST_HELD_OUT / n_rows, _MOST_FRACTION_OF_FEW))
    if groups is None:
        size = min(fraction * n_rows, affordable(_MAX_HELD_OUT, prompts.X.shape[1]))
        return rng.permutation(n_rows) < np.clip(round(size), 1, n_rows - 1)
    distinct, group_of = np.unique(groups, return_inverse=True)
    if len(distinct) < 2:
        raise ValueError(
            "groups has a single value, so no whole group can be held out. Leave groups out, or "
            "pass validation_fraction=None."
        )
    size = n_held_out(len(distinct), fraction)
    return np.isin(group_of, rng.choice(len(distinct), size, replace=False))
