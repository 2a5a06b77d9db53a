"""Work out how to read the prompts that arrays and task families give."""

from typing import Any

import numpy as np

from .._utils import spread_rows
from .._warnings import warn
from ..prompts import (
    PromptLayout,
    Slots,
    check_classes,
    check_layout_size,
    check_stated_size,
    infer_layout,
    name_slots,
    origin_of,
    some_examples,
    unflatten,
)

TABLE_ADVICE = "If X is an ordinary table whose rows fall into groups, use FewShotClassifier."
_SURELY_SEEN = 12  # a label expected this often in y is absent once in 100,000 times


def read_slots(X: np.ndarray, y: np.ndarray, n_context: int | None, classes: Any) -> Slots:
    """Infer the layout of X, and name its label slots."""
    classes = None if classes is None else check_classes(classes)
    n_classes, n_labels = None if classes is None else len(classes), len(np.unique(y))
    layout = None
    check_stated_size(None, n_context, n_labels)
    if n_context != 0:
        layout = infer_layout(X, n_context=n_context, n_classes=n_classes, n_labels=n_labels)
    if layout is None:
        if n_context is None:
            warn(
                f"X holds no prompt layout, so its {X.shape[1]} columns are fitted as plain rows "
                "with no context. Build prompts with make_prompts, or pass n_context=0 to confirm. "
                f"{TABLE_ADVICE}"
            )
        layout = PromptLayout(X.shape[1], n_classes or n_labels, 0, "plain")
    check_layout_size(layout)
    origin = origin_of(some_examples(X, layout))
    slots = Slots(layout, name_slots(y, layout.n_classes, classes), origin)
    if layout.n_context:
        warn_if_unsorted(slots.labels, classes)
    if n_labels < layout.n_classes and layout.n_context:
        _warn_of_slots_never_asked(X, y, slots)
    return slots


def slot_names(n_slots: int, classes: Any) -> np.ndarray:
    """Name the slots of a family whose labels are their numbers."""
    if classes is not None and len(check_classes(classes)) != n_slots:
        raise ValueError(f"classes must name the family's {n_slots} slots; got {classes!r}.")
    classes = None if classes is None else check_classes(classes)
    return name_slots(np.arange(n_slots), n_slots, classes)


def warn_if_unsorted(labels: np.ndarray, classes: np.ndarray | None) -> None:
    if classes is not None and labels is classes and (np.sort(classes) != classes).any():
        warn(
            f"classes={classes.tolist()} is not sorted, but classes_ will be, as scikit-learn "
            "requires. Prompts made with classes=model.classes_ would have their labels swapped: "
            "make them with this same list, or sort it both here and in make_prompts."
        )


def _warn_of_slots_never_asked(X: np.ndarray, y: np.ndarray, slots: Slots) -> None:
    """A small fold may lack a class by chance, but not one that is common among the examples."""
    _, examples = unflatten(X[spread_rows(len(X), 256)], slots.layout)
    counts = np.bincount(examples[examples >= 0], minlength=slots.layout.n_classes)
    expected = len(y) * counts / max(1, counts.sum()) * ~np.isin(slots.labels, y)
    if expected.max() > _SURELY_SEEN:
        slot = expected.argmax()
        warn(
            f"Slot {slot} is common among the examples in X, but no query in y has its label, "
            f"{slots.labels.tolist()[slot]!r}. y must name the same classes as the slots. Wrappers "
            "such as OneVsRestClassifier recode y and break that; they are not needed here."
        )
