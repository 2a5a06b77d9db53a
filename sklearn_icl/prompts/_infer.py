"""Work out the layout of a matrix from its values."""

import math
from typing import Any

import numpy as np

from .._core.arrays import row_chunks
from .._core.parameters import check_integer
from .._core.warnings import warn
from ._layout import PADDING, SCALER_ADVICE, PromptLayout, check_layout_size, find_fault, unflatten
from ._layout_clues import MIN_ROWS_FOR_PATTERNS, Clues, cuts, slots_of, with_slots
from ._merging import Contexts

_PLAIN_ADVICE = " If X holds plain rows and no prompts, pass n_context=0."
_READING_ADVICE = " If that reading is wrong, pass n_context."
# Features mimic more or wider examples than these so seldom, that only evidence raises a doubt.
_MOST_MIMICKED_EXAMPLES, _MOST_MIMICKED_NUMBERS = 3, 4


def infer_layout(
    X: np.ndarray,
    *,
    n_context: int | None = None,
    n_classes: int | None = None,
    n_labels: int | None = None,
) -> PromptLayout | None:
    """Return the finest layout that all rows fit, or None if X shows no trace of one.

    `n_context` and `n_classes` are requirements. `n_labels`, the number of distinct labels in y,
    only settles a tie. X that comes close to a layout, fits none with the given `n_context`, or is
    as likely to have another one, is an error.
    """
    clues = Clues(X)
    try:
        layout = _search(clues, n_context, n_classes, n_labels)
    except ValueError:
        _refuse_wrong_class_count(clues, n_context, n_classes)
        raise
    if layout is None:
        _refuse_wrong_class_count(clues, n_context, n_classes)
    elif n_context is None:
        check_layout_size(layout)
        _question_other_lengths(clues, layout, n_classes, n_labels)
    return layout


def _search(
    clues: Clues, n_context: int | None, n_classes: int | None, n_labels: int | None
) -> PromptLayout | None:
    X, near_miss = clues.X, None
    candidates = [cut for cut in cuts(X.shape[1], n_context) if cut.n_features > (n_classes or 2)]
    if n_context is not None and not candidates:
        slots = "K >= 2" if n_classes is None else f"K = {n_classes}"
        raise ValueError(
            f"X has {X.shape[1]} columns, which does not fit n_context={n_context}: a prompt has "
            f"(p + K) * {n_context + 1} columns, with p >= 1 features and {slots} label slots. "
            "Correct n_context, or build X with make_prompts."
        )
    for cut in candidates:
        readings = clues.close_readings(cut, n_classes)
        close = [layout for _, layout in readings] or clues.scaled_readings(cut, n_classes)
        # Checked before any coarser layout, which would hide a bad label among its features.
        faults = [find_fault(X, layout) for layout in close]
        fitting = [layout for layout, fault in zip(close, faults, strict=True) if not fault]
        if n_context is None:
            fitting = [layout for layout in fitting if not _has_idle_positions(X, layout)]
        if fitting:
            chosen = _settle_tie(fitting, n_labels)
            _refuse_hidden_labels(clues, chosen, candidates)
            return chosen
        if close and all(faults):
            likeliest = int(np.argmax([share for share, _ in readings] or [1]))
            near_miss = f"{faults[likeliest]}{_READING_ADVICE if n_context is None else ''}"
            if n_context is not None or not clues.has_scattered_padding(close[likeliest]):
                break
    if near_miss:
        raise ValueError(near_miss)
    plausible = [
        with_slots(cut, count)
        for cut in candidates
        for count in clues.slot_counts(cut, n_classes).tolist()
    ]
    _refuse_traces(clues, plausible, n_context)
    if n_context is not None:
        raise ValueError(
            f"X does not hold prompts with n_context={n_context}: cut into {n_context + 1} "
            "examples, its rows show no one-hot label slots. Correct n_context, leave it at "
            "'auto', or build X with make_prompts."
        )
    return None


def require_layout(
    X: np.ndarray, n_context: Any, n_classes: Any, n_labels: int | None = None
) -> PromptLayout:
    """Like `infer_layout`, from a user's parameters and where plain rows will not do."""
    n_context = check_integer("n_context", n_context, 0, auto=True)
    n_classes = check_integer("n_classes", n_classes, 1, auto=True)
    if n_context == 0 and n_classes is not None and X.shape[1] > n_classes:
        layout = PromptLayout(X.shape[1] - n_classes, n_classes, 0)
        if fault := find_fault(X, layout):
            raise ValueError(fault)
        return layout
    inferred = infer_layout(X, n_context=n_context, n_classes=n_classes, n_labels=n_labels)
    if inferred is None:
        raise ValueError(
            f"No prompt layout was found in the {X.shape[1]} columns of X. Build X with "
            "make_prompts, or pass n_context and n_classes."
        )
    return inferred


def _question_other_lengths(
    clues: Clues, chosen: PromptLayout, n_classes: int | None, n_labels: int | None
) -> None:
    """Raise if X is as likely to have fewer, wider examples. Warn if its values cannot tell."""
    X, doubts = clues.X, []
    rivals = [
        rival
        for cut in cuts(X.shape[1], None)
        if cut.n_context < chosen.n_context
        for rival in _fitting_the_sample(clues, cut, n_classes)
        if rival.n_classes in (chosen.n_classes, n_labels)
    ]
    contexts = Contexts(X, chosen) if rivals else None
    for rival in rivals:
        length, rival_length = chosen.n_context + 1, rival.n_context + 1
        # Every m-th example ends where one of the rival's does.
        m = length // math.gcd(length, rival_length)
        readings = (
            f"n_context={e.n_context} with {e.n_features} features" for e in (chosen, rival)
        )
        problem = f"The layout of X is ambiguous: it could be read as {' or '.join(readings)}."
        if contexts and (rival.n_classes, rival.order) == (chosen.n_classes, chosen.order):
            verdict = contexts.are_real(m if m < length else 2)  # if none does, any will serve
            is_small = m <= _MOST_MIMICKED_EXAMPLES and contexts.n_numeric <= _MOST_MIMICKED_NUMBERS
            if verdict is None and (is_small or length % rival_length):
                doubts.append(problem)
            if verdict is not False:
                continue
        if not find_fault(X, rival) and not _has_idle_positions(X, rival):
            raise ValueError(f"{problem} Pass n_context.")
    if doubts:
        warn(f"{doubts[0]} The first was taken; pass n_context to choose.")


def _fitting_the_sample(
    clues: Clues, cut: PromptLayout, n_classes: int | None
) -> list[PromptLayout]:
    literal = [layout for share, layout in clues.close_readings(cut, n_classes) if share == 1]
    return literal or clues.scaled_readings(cut, n_classes)


def _has_idle_positions(X: np.ndarray, layout: PromptLayout) -> bool:
    """Whether positions that are always padding suggest all-zero features of a coarser layout.

    Those recur all along the prompt; spare room for longer contexts lies at one end.
    """
    used = np.zeros(layout.n_context, dtype=bool)
    for rows in row_chunks(*X.shape):
        used |= (unflatten(X[rows], layout)[1] != PADDING).any(0)
        if used.all():
            return False
    return np.count_nonzero(used[1:] != used[:-1]) != 1


def _settle_tie(fitting: list[PromptLayout], n_labels: int | None) -> PromptLayout:
    named = [layout for layout in fitting if layout.n_classes == n_labels]
    if len(fitting) == 1 or named:
        return (named or fitting)[0]
    options = " or ".join(f"({each.n_features}, {each.n_classes})" for each in fitting[:5])
    raise ValueError(
        f"The layout of X is ambiguous: (features, label slots) could be {options}, as some "
        "columns are always zero. Pass classes (n_classes to split_prompts and "
        "PromptPreprocessor), and n_context if the contexts are empty."
    )


def _refuse_wrong_class_count(clues: Clues, n_context: int | None, n_classes: int | None) -> None:
    try:
        other = None if n_classes is None else _search(clues, n_context, None, None)
    except ValueError:
        return
    if other is not None and other.n_classes != n_classes:
        raise ValueError(
            f"{n_classes} classes were given, but the prompts in X have {other.n_classes} label "
            "slots. List one class for each slot."
        ) from None


def _refuse_hidden_labels(
    clues: Clues, chosen: PromptLayout, candidates: list[PromptLayout]
) -> None:
    """Raise if `chosen` fits only because it takes a finer layout's faulty labels for features.

    Real features that look like labels do so in every example; stray labels only in some.
    """
    length = chosen.n_context + 1
    for cut in candidates if len(clues.X) >= MIN_ROWS_FOR_PATTERNS else []:
        finer = with_slots(cut, chosen.n_classes)
        alike = finer.order == chosen.order and finer.n_features > 0
        if alike and finer.n_context > chosen.n_context and (finer.n_context + 1) % length == 0:
            hidden = clues.one_hot_shares(finer).reshape(length, -1)[:, :-1]
            if ((hidden.max(0) == 1) & (hidden.min(0) < 0.9)).any():
                fault = find_fault(clues.X, finer)
                if fault and chosen.label_levels is not None:
                    raise ValueError(
                        f"X looks like prompts with n_context={finer.n_context}, but scaling met "
                        f"padding or a slot that never varies. {SCALER_ADVICE}"
                    )
                if fault:
                    raise ValueError(fault + _READING_ADVICE)


def _refuse_traces(clues: Clues, plausible: list[PromptLayout], n_context: int | None) -> None:
    """Raise if X looks like prompts, although most of its rows fit no layout."""
    advice = _READING_ADVICE + _PLAIN_ADVICE if n_context is None else ""
    shares = [clues.labelled_share(layout) for layout in plausible]
    if shares and max(shares) > 0.5:
        # The finest of the good ones, since coarser layouts skip some faulty examples.
        finest = next(each for each, share in zip(plausible, shares, strict=True) if share > 0.5)
        rivals = [i for i, each in enumerate(plausible) if each.n_context == finest.n_context]
        if fault := find_fault(clues.X, plausible[max(rivals, key=shares.__getitem__)]):
            raise ValueError(fault + advice)
    for layout in plausible:
        low, high = slots_of(clues.levels, layout)
        if len(clues.X) > 2 and slots_of(clues.few_values[None], layout).all():
            one_hot = (slots_of(clues.sample, layout) > low).sum(2) == 1
            label_left = one_hot.all() and (low < high).all()
            if label_left or (low[-1] == high[-1]).all():
                cause = (
                    "the query's slots are not empty. Set them to zero and pass the label in y."
                    if label_left
                    else "its labels cannot be recovered: contexts are empty, or scaling met "
                    "padding or a slot that never varies."
                )
                raise ValueError(
                    f"X looks like prompts with n_context={layout.n_context}, but {cause} "
                    f"{SCALER_ADVICE}{advice}"
                )
