"""From checked user input to what a fit trains on: a layout, a source and held-out prompts."""

import warnings
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from .._training.sources import Examples, PromptSource, RowSource, StreamSource
from .._utils import check_weights, is_missing
from ..prompts._infer import infer_layout
from ..prompts._labels import check_classes, encode_labels, name_slots
from ..prompts._layout import PromptLayout, check_finite, check_layout, unflatten
from ._networks import check_layout_size

FLOAT32_LIMIT = 1e37
_MIN_ROWS_TO_HOLD_OUT = 50
_MAX_SPARSITY_PRIOR = 1e-3  # a stronger one removes learned features before they can pay off
_MAX_HELD_OUT, _MAX_SAMPLE, _MAX_STREAM_SAMPLE = 10_000, 8192, 4096
_MAX_NUMBERS = 2**23  # in any set of prompts that a fit keeps in memory


@dataclass(frozen=True)
class Slots:
    """How to read X, and the label that each slot stands for."""

    layout: PromptLayout
    labels: np.ndarray

    def examples(self, X: np.ndarray, y_slots: np.ndarray, weights: np.ndarray) -> Examples:
        features, labels = unflatten(X, self.layout)
        return Examples(features.astype(np.float32), np.c_[labels, y_slots], weights)


@dataclass(frozen=True)
class TrainingData:
    slots: Slots
    source: PromptSource
    sample: Examples  # of training prompts, for the feature scaler and the symmetry tests
    validation: Examples | None
    n_prompts: int | None  # None for a stream
    contents: tuple[np.ndarray, ...] = ()  # all that the source reads, to identify a checkpoint
    sparsity_prior: float = 0.0  # the strength of an L1 penalty; fresh prompts need none


def check_labels(y: Any, name: str = "y") -> np.ndarray:
    """Return class labels as a vector, naming the row of a missing one."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    # Left to NumPy, a NaN among strings would become text, and nullable integers floats.
    if hasattr(y, "to_list") and not isinstance(y.dtype, np.dtype):
        y = y.to_list()
    labels = column_or_1d(
        np.array(y, dtype=object) if isinstance(y, list | tuple) else y, warn=True
    )
    check_present(labels, name, "label")
    if labels.dtype == object and not all(isinstance(label, str) for label in labels):
        if not all(isinstance(label, Real | np.bool_) for label in labels):
            kinds = sorted({type(label).__name__ for label in labels})
            raise ValueError(
                f"Unknown label type: {name} mixes text and other labels, or has neither text nor "
                f"numbers: it has {kinds}. Convert all labels to text or to integers."
            )
        labels = np.array(labels.tolist())
        check_present(labels, name, "label")
    check_classification_targets(labels)
    return labels


def check_present(values: np.ndarray, name: str, what: str) -> None:
    if values.dtype.kind == "f":
        missing = ~np.isfinite(values)
    elif values.dtype == object:
        missing = np.array([is_missing(value) for value in values])
    else:
        return
    if missing.any():
        row = missing.argmax()
        raise ValueError(
            f"Input {name} contains NaN, infinity or a missing value: row {row} is {values[row]}. "
            f"Give the row a {what} or drop it."
        )


def read_slots(X: np.ndarray, y: np.ndarray, n_context: int | None, classes: Any) -> Slots:
    """Infer the layout of X, and name its label slots."""
    classes = None if classes is None else check_classes(classes)
    n_classes, n_labels = None if classes is None else len(classes), len(np.unique(y))
    layout = None
    if n_context != 0:
        layout = infer_layout(X, n_context=n_context, n_classes=n_classes, n_labels=n_labels)
    if layout is None:
        if n_context is None:
            warnings.warn(
                f"X holds no prompt layout, so its {X.shape[1]} columns are fitted as plain rows "
                "with no context. Build prompts with make_prompts, or pass n_context=0 to confirm.",
                stacklevel=5,
            )
        layout = PromptLayout(X.shape[1], n_classes or n_labels, 0, "plain")
    check_layout_size(layout)
    return Slots(layout, name_slots(y, layout.n_classes, classes))


def from_arrays(
    X: np.ndarray,
    y: np.ndarray,
    slots: Slots,
    *,
    sample_weight: Any,
    groups: Any,
    validation_fraction: float | None,
    rng: np.random.Generator,
) -> TrainingData:
    """Prepare the rows of X without copying it, so that it may be a memory map."""
    y_slots, weights = encode_labels(y, slots.labels), check_weights(sample_weight, len(X))
    group_ids = None if groups is None else _group_numbers(groups, len(X))
    rows = np.flatnonzero(weights)
    if len(rows) < _MIN_ROWS_TO_HOLD_OUT:
        # With none held out, repeats can be merged, which makes them exactly equal to weights.
        table, inverse = np.unique(np.c_[X[rows], y_slots[rows]], axis=0, return_inverse=True)
        X, y_slots = table[:, :-1], table[:, -1].astype(np.int64)
        weights, rows = np.bincount(inverse.ravel(), weights[rows]), np.arange(len(table))
        validation_fraction = None
    weights = weights / weights[rows].mean()

    def read(chosen: np.ndarray) -> Examples:
        return slots.examples(X[chosen], y_slots[chosen], weights[chosen])

    def read_some(pool: np.ndarray, limit: int) -> Examples:
        size = min(len(pool), affordable(limit, slots.layout))
        return read(rng.choice(pool, size, replace=False))

    training, validation = rows, None
    if validation_fraction is not None:
        if group_ids is None:
            size = min(validation_fraction * len(rows), affordable(_MAX_HELD_OUT, slots.layout))
            held = rng.permutation(len(rows)) < np.clip(round(size), 1, len(rows) - 1)
        else:
            held = _hold_out_groups(group_ids[rows], validation_fraction, rng)
        training, validation = rows[~held], read_some(rows[held], _MAX_HELD_OUT)
    source = RowSource(read, training, int(rng.integers(2**31)))
    sample = read_some(training, _MAX_SAMPLE)
    contents = (X, y_slots, weights, training)
    n_tasks = len(rows) if group_ids is None else group_ids.max() + 1
    prior = min(1 / int(n_tasks), _MAX_SPARSITY_PRIOR)
    return TrainingData(slots, source, sample, validation, len(rows), contents, prior)


def from_tasks(
    tasks: Any, n_context: int, classes: Any, *, validate: bool, rng: np.random.Generator
) -> TrainingData:
    """Prepare a stream of prompts from anything with a task family's `sample`."""
    if not callable(getattr(tasks, "sample", None)):
        raise ValueError(
            f"tasks needs a method sample(n_tasks, n_context, random_state); got {tasks!r}."
        )

    def sample(size: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        X, y = tasks.sample(size, n_context, seed)
        X = check_array(X, ensure_all_finite=False)
        check_finite(X, limit=FLOAT32_LIMIT)
        return X, np.asarray(y)

    seeds = rng.integers(2**31, size=3).tolist()
    n_columns = sample(1, seeds[0])[0].shape[1]
    size = max(256, min(_MAX_STREAM_SAMPLE, _MAX_NUMBERS // n_columns))
    X, y = sample(size, seeds[0])
    slots = read_slots(X, check_labels(y), n_context, classes)

    def draw(size: int, seed: int) -> Examples:
        X, y = sample(size, seed)
        check_layout(X, slots.layout)
        return slots.examples(X, encode_labels(y, slots.labels), np.ones(size))

    validation = draw(size, seeds[1]) if validate else None
    return TrainingData(slots, StreamSource(draw, seeds[2]), draw(size, seeds[0]), validation, None)


def affordable(n_prompts: int, layout: PromptLayout) -> int:
    return max(256, min(n_prompts, _MAX_NUMBERS // layout.n_columns))


def _group_numbers(groups: Any, n_rows: int) -> np.ndarray:
    ids = np.asarray(groups)
    if ids.shape != (n_rows,):
        raise ValueError(f"groups must have shape ({n_rows},), like y; got {ids.shape}.")
    check_present(ids, "groups", "group")
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(each, len(numbers)) for each in ids.tolist()])


def _hold_out_groups(groups: np.ndarray, fraction: float, rng: np.random.Generator) -> np.ndarray:
    distinct = np.unique(groups)
    if len(distinct) < 2:
        raise ValueError(
            "groups has a single value, so no whole group can be held out. Leave groups out, or "
            "pass validation_fraction=None."
        )
    n_held = np.clip(round(fraction * len(distinct)), 1, len(distinct) - 1)
    return np.isin(groups, rng.choice(distinct, n_held, replace=False))
