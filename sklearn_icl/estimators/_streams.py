"""Fresh prompts from anything with a task family's `sample`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_array

from ..prompts import (
    Examples,
    PromptLayout,
    Slots,
    check_finite,
    check_labels,
    check_layout,
    check_layout_size,
    check_stated_size,
    encode_labels,
)
from ._data import FreshPrompts, TrainingData, affordable
from ._slots import read_slots

FLOAT32_LIMIT = 1e37
_MAX_STREAM_SAMPLE = 4096


def from_tasks(
    tasks: Any, n_context: int, classes: Any, *, validate: bool, rng: np.random.Generator
) -> TrainingData:
    if not callable(getattr(tasks, "sample", None)):
        raise ValueError(
            f"tasks needs a method sample(n_tasks, n_context, random_state); got {tasks!r}."
        )
    stated = [getattr(tasks, name, 1) for name in ("n_features", "n_classes")]
    if all(isinstance(each, int) for each in stated):
        check_layout_size(PromptLayout(stated[0], stated[1], n_context))
    seeds = rng.integers(2**31, size=3).tolist()
    n_columns = _sample(tasks, 1, n_context, seeds[0])[0].shape[1]
    check_stated_size(n_columns, n_context, None)
    size = affordable(_MAX_STREAM_SAMPLE, n_columns)
    X, y = _sample(tasks, size, n_context, seeds[0])
    draw = _Family(tasks, read_slots(X, check_labels(y), n_context, classes))
    validation = draw(size, seeds[1]) if validate else None
    sample = draw(size, seeds[0])
    return TrainingData(draw.slots, FreshPrompts(draw, seeds[2]), sample, validation, None)


@dataclass(frozen=True)
class _Family:
    tasks: Any
    slots: Slots

    def __call__(self, size: int, seed: int) -> Examples:
        X, y = _sample(self.tasks, size, self.slots.layout.n_context, seed)
        check_layout(X, self.slots.layout)
        return self.slots.examples(X, encode_labels(y, self.slots.labels), np.ones(size))

    def __getstate__(self) -> Slots:
        """A checkpoint knows a family by the sample drawn from it: it may be any user's object."""
        return self.slots


def _sample(tasks: Any, size: int, n_context: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    X, y = tasks.sample(size, n_context, seed)
    X = check_array(X, ensure_all_finite=False)
    check_finite(X, limit=FLOAT32_LIMIT)
    return X, np.asarray(y)
