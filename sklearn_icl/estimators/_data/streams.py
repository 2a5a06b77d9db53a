"""Fresh prompts from anything with a task family's `sample`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils import check_array

from ..._core.inputs import FLOAT32_LIMIT, check_finite, from_tensor
from ...prompts._examples import Examples, Slots
from ...prompts._labels import check_classes, check_labels, check_sorted, encode_labels, name_slots
from ...prompts._layout import PromptLayout, check_layout, check_layout_size, check_stated_size
from ...tasks._episodes import EpisodeTasks
from .._job import Job
from .slots import slots_for
from .training_data import FreshPrompts, TrainingData, affordable, n_held_out

_MAX_STREAM_SAMPLE = 4096


def data_from_tasks(job: Job, tasks: Any, n_context: int) -> TrainingData:
    fraction = job.settings.validation_fraction
    if not isinstance(tasks, EpisodeTasks):
        return _stream(job, tasks, tasks, n_context)
    fitted, names = job.previous and job.previous.feature_names, tasks._column_names
    if fitted and names and fitted != names:
        raise ValueError(
            f"A warm start needs the fitted features in their order, {fitted}; got {names}."
        )
    layout = PromptLayout(tasks.n_features, tasks.n_classes, n_context)
    if not job.takes_episodes(layout):
        data = _stream(job, *_split_classes(tasks, fraction, job.split_rng()), n_context)
        return replace(data, feature_names=names)
    labels = _slot_labels(tasks.n_classes, job.settings.classes)
    slots = Slots(layout, labels, tasks._origin)
    # The fit draws from the pool itself, and runs no test on a sample.
    draw = FreshPrompts(_Family(tasks, replace(slots, labels=np.arange(tasks.n_classes))), 0)
    return TrainingData(slots, draw, draw(0, 1), None, pool=tasks, feature_names=names)


def _slot_labels(n_slots: int, classes: Any) -> np.ndarray:
    """Name the slots of a family whose labels are their numbers."""
    names = None
    if classes is not None:
        names = check_classes(classes)
        if len(names) != n_slots:
            raise ValueError(f"classes must name the family's {n_slots} slots; got {classes!r}.")
        check_sorted(names)
    return name_slots(np.arange(n_slots), n_slots, names)


def _stream(job: Job, tasks: Any, held_out: Any, n_context: int) -> TrainingData:
    """Train on `tasks`, and validate on the family `held_out`."""
    if not callable(getattr(tasks, "sample", None)):
        raise ValueError(
            f"tasks needs a method sample(n_tasks, n_context, random_state); got {tasks!r}."
        )
    stated = [getattr(tasks, name, 1) for name in ("n_features", "n_classes")]
    if all(isinstance(each, int) for each in stated):
        check_layout_size(PromptLayout(stated[0], stated[1], n_context))
    seeds = job.rng.integers(2**31, size=3).tolist()
    n_columns = _sample(tasks, 1, n_context, seeds[0])[0].shape[1]
    check_stated_size(n_columns, n_context, None)
    size = affordable(_MAX_STREAM_SAMPLE, n_columns)
    X, y = _sample(tasks, size, n_context, seeds[0])
    draw = _Family(tasks, slots_for(job, X, check_labels(y), n_context))
    prompts = _Family(held_out, draw.slots)(size, seeds[1])
    stream, validates = FreshPrompts(draw, seeds[2]), job.settings.validation_fraction is not None
    return TrainingData(draw.slots, stream, draw(size, seeds[0]), None, prompts, validates)


def _split_classes(
    tasks: EpisodeTasks, fraction: float | None, rng: np.random.Generator
) -> tuple[EpisodeTasks, EpisodeTasks]:
    """Hold out a share of the classes, and at least enough for an episode."""
    if fraction is None:
        return tasks, tasks
    n_classes, k = len(tasks.classes), tasks.n_classes
    if n_classes < 2 * k:
        raise ValueError(
            f"Early stopping holds out classes, which for this network takes 2 * n_classes = "
            f"{2 * k}; there are {n_classes}. Lower n_classes, or pass validation_fraction=None."
        )
    return tasks.split(n_held_out(n_classes, fraction, k), random_state=rng)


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
