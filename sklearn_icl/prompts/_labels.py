"""Check labels, and work out which of them each slot of a prompt stands for."""

from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from .._utils import is_missing
from ._layout import PADDING, from_tensor


def check_labels(y: Any, name: str = "y") -> np.ndarray:
    """Return class labels as a vector, naming the row of a missing one."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = from_tensor(y)
    if np.ma.is_masked(y):
        y = y.tolist()  # which has None in the masked rows
    series = nw.from_native(y, series_only=True, pass_through=True)
    declared = isinstance(series, nw.Series) and isinstance(series.dtype, nw.Categorical | nw.Enum)
    # Left to NumPy, a NaN among strings would become text, and nullable integers floats.
    if isinstance(series, nw.Series) and not isinstance(getattr(y, "dtype", None), np.dtype):
        y = series.to_list()
    labels = column_or_1d(
        np.array(y, dtype=object) if isinstance(y, list | tuple) else y, warn=True
    )
    check_present(labels, name, "label")
    if labels.dtype == object and not all(isinstance(label, str) for label in labels):
        kinds = sorted({type(label).__name__ for label in labels})
        if all(isinstance(label, Real | np.bool_) for label in labels):
            labels = np.array(labels.tolist())
            check_present(labels, name, "label")
        elif declared or kinds == ["Interval"]:  # scikit-learn's metrics know only text and numbers
            labels = np.array([str(label) for label in labels])
        else:
            raise ValueError(
                f"Unknown label type: {name} mixes text and other labels, or has neither text nor "
                f"numbers: it has {kinds}. Convert all labels to text or to integers."
            )
    if labels.dtype.kind == "f" and (fractional := labels % 1 != 0).any():
        raise ValueError(
            f"Unknown label type: continuous. Row {fractional.argmax()} of {name} is "
            f"{labels[fractional][0]}, but a classifier needs classes. For a table with a numeric "
            "target, use FewShotRegressor."
        )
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


def check_classes(classes: Any) -> np.ndarray:
    checked = np.asarray(classes)
    if checked.ndim != 1 or not len(checked) or len(set(checked.tolist())) < len(checked):
        raise ValueError(f"classes must list each label once, in slot order; got {classes!r}.")
    return checked


def slot_numbers(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the index of each label in `classes`, or -1."""
    slot_of = {label: slot for slot, label in enumerate(classes.tolist())}
    slots = (slot_of.get(label, PADDING) for label in labels.tolist())
    return np.fromiter(slots, dtype=np.int64, count=len(labels))


def name_slots(y: np.ndarray, n_slots: int, classes: np.ndarray | None) -> np.ndarray:
    """Return the label of each slot, in the terms that `y` uses."""
    seen = np.unique(y)
    are_codes = seen.dtype.kind in "iuf" and np.isin(seen, np.arange(n_slots)).all()
    if classes is not None:
        if are_codes and (slot_numbers(seen, classes) == PADDING).any():
            # cross_val_predict and CalibratedClassifierCV replace labels by their sorted rank.
            return classes.argsort().argsort()
        return classes
    if len(seen) == n_slots:
        return seen
    if are_codes:
        return np.arange(n_slots, dtype=seen.dtype)
    remedy = (
        "Pass classes, the labels in slot order."
        if len(seen) < n_slots
        else "Correct y, or build the prompts with a slot for every class."
    )
    raise ValueError(
        f"The prompts in X have {n_slots} label slots, but y has {len(seen)} distinct labels: "
        f"{seen[:20].tolist()}. {remedy}"
    )


def encode_labels(y: np.ndarray, slot_labels: np.ndarray) -> np.ndarray:
    """Return the slot number of each label in `y`."""
    slots = slot_numbers(y, slot_labels)
    if (unknown := np.flatnonzero(slots == PADDING)).size:
        raise ValueError(
            f"Row {unknown[0]} of y has the label {y[unknown[:1]].tolist()[0]!r}, which is not in "
            f"classes={slot_labels.tolist()}. Correct it or add it to classes."
        )
    return slots


def group_numbers(groups: Any, n_rows: int) -> np.ndarray:
    ids = np.asarray(groups)
    if ids.shape != (n_rows,):
        raise ValueError(f"groups must have shape ({n_rows},), like y; got {ids.shape}.")
    check_present(ids, "groups", "group")
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(each, len(numbers)) for each in ids.tolist()])
