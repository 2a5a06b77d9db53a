"""Check labels, and work out which of them each slot of a prompt stands for."""

import unicodedata
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from .._core.inputs import from_tensor, is_missing
from .._core.warnings import warn
from ._layout import PADDING


def check_labels(y: Any, name: str = "y") -> np.ndarray:
    """Return class labels as a vector, naming the row of a missing one."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = _plain(y)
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
    labels = from_tensor(labels)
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
            f"{labels[fractional][0]}, but a classifier needs classes. For a numeric target, use "
            "InContextRegressor, or FewShotRegressor if the rows come in groups."
        )
    # Twice over, since mostly distinct labels would draw a warning that they look like numbers.
    check_classification_targets(np.tile(np.unique(labels), 2))
    return _in_one_form(labels, name) if labels.dtype.kind in "OU" else labels


def _plain(labels: Any) -> Any:
    """Neither scikit-learn nor a stored file knows NumPy's StringDType."""
    is_new_text = isinstance(labels, np.ndarray) and labels.dtype.kind == "T"
    return labels.astype(object) if is_new_text else from_tensor(labels)


def _composed(label: Any) -> Any:
    return unicodedata.normalize("NFC", label) if isinstance(label, str) else label


def _in_one_form(labels: np.ndarray, name: str) -> np.ndarray:
    """Texts that Unicode counts as equal get one spelling, which is among those given."""
    distinct = sorted(set(labels.tolist()))
    chosen = {_composed(each): each for each in distinct}
    if len(chosen) == len(distinct):
        return labels
    other = next(each for each in distinct if chosen[_composed(each)] != each)
    warn(
        f"{name} spells the label {other!r} in several Unicode forms, which count as one class. "
        "scikit-learn's metrics tell them apart, so apply unicodedata.normalize before scoring."
    )
    return np.array([chosen[_composed(each)] for each in labels.tolist()], dtype=labels.dtype)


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
    checked = np.array(_plain(classes))
    if checked.ndim != 1 or not 0 < len(set(checked.tolist())) == len(checked):
        raise ValueError(f"classes must list each label once, in slot order; got {classes!r}.")
    return checked


def check_sorted(classes: np.ndarray) -> None:
    """scikit-learn sorts ``classes_``. Were the slots in another order, labels would be swapped."""
    if (np.sort(classes) != classes).any():
        raise ValueError(
            f"classes={classes.tolist()} is not sorted, but the slots of a prompt follow the "
            "sorted labels. Give make_prompts and the estimator sorted(classes)."
        )


def slot_numbers(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the index of each label in `classes`, or -1."""
    exact = {label: slot for slot, label in enumerate(classes.tolist())}
    composed = {_composed(label): slot for label, slot in exact.items()}
    listed = labels.tolist()
    slot_of = {each: composed.get(_composed(each), PADDING) for each in set(listed)} | exact
    return np.fromiter(map(slot_of.get, listed), dtype=np.int64, count=len(labels))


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
        "Pass classes, the sorted labels."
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
    ids = from_tensor(np.asarray(_plain(groups)))
    if ids.shape != (n_rows,):
        raise ValueError(f"groups must have shape ({n_rows},), like y; got {ids.shape}.")
    check_present(ids, "groups", "group")
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(_composed(each), len(numbers)) for each in ids.tolist()])
