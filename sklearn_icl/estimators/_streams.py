"""Fresh prompts from anything with a task family's `sample`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_array

from .._utils import from_tensor
from ..prompts import (
    FLOAT32_LIMIT,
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
from ..tasks import EpisodeTasks
from ._data import FreshPrompts, TrainingData, affordable

_MAX_STREAM_SAMPLE = 4096

ReadSlots = Callable[[np.ndarray, np.ndarray, int], Slots]  # from prompts, labels and n_context


def from_tasks(
    tasks: Any, held_out: Any, n_context: int, read_slots: ReadSlots, rng: np.random.Generator
) -> TrainingData:
    """Train on `tasks`, and validate on the family `held_out` unless that is None."""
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
    draw = _Family(tasks, read_slots(X, check_labels(y), n_context))
    validation = None if held_out is None else _Family(held_out, draw.slots)(size, seeds[1])
    sample = draw(size, seeds[0])
    return TrainingData(draw.slots, FreshPrompts(draw, seeds[2]), sample, validation, None)


def split_classes(
    tasks: EpisodeTasks, fraction: float | None, rng: np.random.Generator
) -> tuple[EpisodeTasks, EpisodeTasks | None]:
    """Hold out a share of the classes, and at least enough for an episode."""
    if fraction is None:
        return tasks, None
    n_classes, k = len(tasks.classes), tasks.n_classes
    if n_classes < 2 * k:
        raise ValueError(
            f"Early stopping holds out classes, which for this network takes 2 * n_classes = "
            f"{2 * k}; there are {n_classes}. Lower n_classes, or pass validation_fraction=None."
        )
    return tasks.split(min(max(k, round(fraction * n_classes)), n_classes - k), random_state=rng)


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
    X, y = map(from_tensor, tasks.sample(size, n_context, seed))
    X = check_array(X, ensure_all_finite=False)
    check_finite(X, limit=FLOAT32_LIMIT)
    return X, np.asarray(y)
