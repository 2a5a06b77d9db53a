"""Work out how to read the prompts that arrays and task families give."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._core.arrays import spread_rows
from ..._core.warnings import warn
from ...prompts._examples import Slots, origin_of, some_examples
from ...prompts._infer import infer_layout
from ...prompts._labels import check_classes, check_sorted, name_slots
from ...prompts._layout import (
    PromptLayout,
    check_layout,
    check_layout_size,
    check_stated_size,
    layout_at_width,
    unflatten,
)
from .._fitted import PromptFit
from .._job import Job

TABLE_ADVICE = "If X is an ordinary table whose rows fall into groups, use FewShotClassifier."
_SURELY_SEEN = 12  # a label expected this often in y is absent once in 100,000 times


def slots_for(job: Job, X: np.ndarray, y: np.ndarray, n_context: int | None) -> Slots:
    if job.previous is None:
        return infer_slots(X, y, n_context, job.settings.classes)
    if job.is_warm_start:
        return _continued_slots(job.previous, X, y, n_context, job.settings.classes)
    check_layout(X, job.previous.slots.layout)
    job.previous.check(some_examples(X, job.previous.slots.layout))
    return job.previous.slots


def infer_slots(X: np.ndarray, y: np.ndarray, n_context: int | None, classes: Any) -> Slots:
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
                "To classify single rows from a few labelled ones, use InContextClassifier. "
                f"{TABLE_ADVICE}"
            )
        layout = PromptLayout(X.shape[1], n_classes or n_labels, 0, "plain")
    check_layout_size(layout)
    origin = origin_of(some_examples(X, layout))
    slots = Slots(layout, name_slots(y, layout.n_classes, classes), origin)
    if layout.n_context and classes is not None:
        check_sorted(classes)
    elif layout.n_context and n_labels < layout.n_classes and y.max() < n_labels:  # as if recoded
        _check_that_slots_are_asked(X, y, slots)
    return slots


def _check_that_slots_are_asked(X: np.ndarray, y: np.ndarray, slots: Slots) -> None:
    """A small fold may lack a class by chance, but not one that is common among the examples."""
    _, examples = unflatten(X[spread_rows(len(X), 256)], slots.layout)
    counts = np.bincount(examples[examples >= 0], minlength=slots.layout.n_classes)
    expected = len(y) * counts / max(1, counts.sum()) * ~np.isin(slots.labels, y)
    if expected.max() > _SURELY_SEEN:
        slot = expected.argmax()
        raise ValueError(
            f"Slot {slot} is common among the examples in X, but no query in y has its label, "
            f"{slots.labels.tolist()[slot]!r}. y must name the same classes as the slots. Wrappers "
            "such as OneVsRestClassifier recode y and break that; they are not needed here. "
            "If y is right, give classes."
        )


def _continued_slots(
    fit: PromptFit, X: np.ndarray, y: np.ndarray, n_context: int | None, classes: Any
) -> Slots:
    """Read X as prompts with the fitted features and classes, or say why that cannot be."""
    layout = _continued_layout(fit, X, n_context)
    fit.check(some_examples(X, layout))
    labels = _continued_labels(fit.slots, y, classes)
    pairs = zip(fit.slots.labels.tolist(), labels.tolist(), strict=True)
    moved = [old for old, new in pairs if old != new and old in labels.tolist()]
    if moved and not fit.symmetries.symmetric_classes:
        raise ValueError(
            f"The slots were {fit.slots.labels.tolist()} and are now {labels.tolist()}, so what "
            f"the network has learned of {moved[0]!r} would go to another class. Name the "
            "classes so that each keeps its place in the sorted order, or fit without warm_start."
        )
    return replace(fit.slots, layout=layout, labels=labels)


def _continued_layout(fit: PromptFit, X: np.ndarray, n_context: int | None) -> PromptLayout:
    fitted = layout = fit.slots.layout
    needs = f"A warm start needs the fitted features and classes, {fitted}"
    if X.shape[1] != layout.n_columns and layout.n_context:
        layout = layout_at_width(layout, X.shape[1], "a warm start")
        check_layout_size(layout)
    if X.shape[1] != layout.n_columns or n_context not in (None, layout.n_context):
        raise ValueError(
            f"{needs}, but {X.shape[1]} columns do not hold such prompts with "
            f"n_context={n_context or 'auto'}. For another length, change n_context too."
        )
    if fitted.n_context and not layout.n_context:
        raise ValueError("These prompts hold no examples, so a warm start cannot go on with them.")
    if not fit.can_read(layout.n_context):
        raise ValueError(
            f"This network reads only its fitted n_context={fitted.n_context}, so a warm "
            f"start cannot go on at {layout.n_context}. Pad shorter contexts with make_prompts."
        )
    try:
        check_layout(X, layout)
    except ValueError as error:
        raise ValueError(f"{needs}, but read like that, X is faulty. {error}") from error
    return layout


def _continued_labels(slots: Slots, y: np.ndarray, classes: Any) -> np.ndarray:
    """The network knows only slots, so each stage names them as a first fit would."""
    n_slots, seen = slots.layout.n_classes, np.unique(y)
    if classes is None and len(seen) < n_slots and set(seen.tolist()) <= set(slots.labels.tolist()):
        return slots.labels
    classes = None if classes is None else check_classes(classes)
    if classes is not None and len(classes) != n_slots:
        raise ValueError(f"A warm start needs the fitted {n_slots} classes; got classes={classes}.")
    if classes is not None and slots.layout.n_context:
        check_sorted(classes)
    return name_slots(y, n_slots, classes)


def slot_labels_of_a_pass(known: Any, classes: Any) -> Any:
    """Return the slots' labels, given any that are `known` and the `classes` of `partial_fit`."""
    if classes is None:
        return known
    classes = np.sort(check_classes(classes))
    if known is not None and sorted(check_classes(known).tolist()) != classes.tolist():
        raise ValueError(
            f"classes={classes.tolist()} is not the same as the estimator's, {known}. Classes "
            "cannot change between calls."
        )
    return classes if known is None else known
