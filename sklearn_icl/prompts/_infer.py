"""Work out the layout of a matrix from its values."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import groupby

import numpy as np

from .._utils import row_chunks, spread_rows
from ._layout import (
    PADDING,
    SCALER_ADVICE,
    PromptLayout,
    as_tokens,
    faulty_examples,
    find_fault,
    unflatten,
)

_SAMPLE_ROWS = 256
_MIN_ROWS_FOR_PATTERNS = 20
_PLAIN_ADVICE = "If X holds plain rows and no prompts, pass n_context=0."


def infer_layout(
    X: np.ndarray,
    *,
    n_context: int | None = None,
    n_classes: int | None = None,
    n_labels: int | None = None,
) -> PromptLayout | None:
    """Return the finest layout that all rows fit, or None if X shows no trace of one.

    `n_context` and `n_classes` are requirements. `n_labels`, the number of distinct labels in y,
    only settles a tie. X that comes close to a layout, or fits none with the given `n_context`,
    is an error.
    """
    evidence = _Evidence(X)
    try:
        if layout := _search(evidence, n_context, n_classes, n_labels):
            return layout
    except ValueError:
        _refuse_wrong_class_count(evidence, n_context, n_classes)
        raise
    _refuse_wrong_class_count(evidence, n_context, n_classes)
    return None


def _search(
    evidence: "_Evidence", n_context: int | None, n_classes: int | None, n_labels: int | None
) -> PromptLayout | None:
    X = evidence.X
    candidates = list(_candidates(X.shape[1], n_context, n_classes))
    if n_context is not None and not candidates:
        slots = "K >= 2" if n_classes is None else f"K = {n_classes}"
        raise ValueError(
            f"X has {X.shape[1]} columns, which does not fit n_context={n_context}: a prompt has "
            f"(p + K) * {n_context + 1} columns, with p >= 1 features and {slots} label slots. "
            "Correct n_context, or build X with make_prompts."
        )
    plausible = [layout for layout in candidates if evidence.could_hold_labels(layout)]
    for _, group in groupby(plausible, key=lambda layout: (layout.n_context, layout.order)):
        readings = [evidence.best_reading(layout) for layout in group]
        # Checked before any coarser layout, which would hide a bad label among its features.
        close = [layout for share, layout in readings if share > 0.5]
        faults = [find_fault(X, layout) for layout in close]
        fitting = [layout for layout, fault in zip(close, faults, strict=True) if not fault]
        if n_context is None:
            fitting = [layout for layout in fitting if not _has_idle_positions(X, layout)]
        if fitting:
            chosen = _settle_tie(fitting, n_labels)
            _refuse_hidden_labels(evidence, chosen, candidates)
            return chosen
        if close and all(faults):
            likeliest = max(readings, key=lambda reading: reading[0])[1]
            raise ValueError(find_fault(X, likeliest))
    _refuse_traces(evidence, plausible, n_context)
    if n_context is not None:
        raise ValueError(
            f"X does not hold prompts with n_context={n_context}: cut into {n_context + 1} "
            "examples, its rows show no one-hot label slots. Correct n_context, leave it at "
            "'auto', or build X with make_prompts."
        )
    return None


def require_layout(
    X: np.ndarray, n_context: int | None, n_classes: int | None, n_labels: int | None = None
) -> PromptLayout:
    """Like `infer_layout`, where plain rows will not do."""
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


def _candidates(d: int, n_context: int | None, n_classes: int | None) -> Iterator[PromptLayout]:
    """Yield every layout of width d, finest first."""
    for size in range(2, d // 2 + 1):
        if d % size == 0 and n_context in (None, d // size - 1):
            for order in ("examples", "rows"):
                for k in range(2, size) if n_classes is None else [n_classes]:
                    if k < size:
                        yield PromptLayout(size - k, k, d // size - 1, order)


class _Evidence:
    """What a sample of rows and the range of each column say about candidate layouts."""

    def __init__(self, X: np.ndarray) -> None:
        self.X = X
        self.sample = X[spread_rows(len(X), _SAMPLE_ROWS)].astype(np.float64)
        ordered = np.sort(self.sample, axis=0)
        self.few_values = (ordered[1:] != ordered[:-1]).sum(0) < 2
        # Loose on purpose: slots with a few wrong values, or soft labels, are still traces.
        in_unit_range = ((self.sample >= 0) & (self.sample <= 1)).mean(0) > 0.5
        self.binary = np.isin(self.sample, (0, 1)).mean(0) > 0.5
        self.label_like = np.stack([self.few_values | self.binary, in_unit_range])

    @cached_property
    def levels(self) -> np.ndarray:
        """The lowest and highest value of each column."""
        return np.stack([self.X.min(0), self.X.max(0)]).astype(np.float64)

    def could_hold_labels(self, layout: PromptLayout) -> bool:
        coded, soft = _slots(self.label_like, layout)
        return bool(coded.mean() > 0.75 or (soft.all() and coded[-1].all()))

    def scaled(self, layout: PromptLayout) -> PromptLayout | None:
        """The layout with a scaler's coding, if every context slot takes just two values."""
        levels = _slots(self.levels, layout).copy()
        varies = levels[0] < levels[1]
        if not _slots(self.few_values[None], layout).all() or varies[-1].any():
            return None
        if not varies[:-1].all() or np.isin(levels, (0, 1)).all():
            return None
        levels[1, -1] += 1
        return replace(layout, label_levels=levels)

    def best_reading(self, layout: PromptLayout) -> tuple[float, PromptLayout]:
        """The share of sampled rows that fit, literally or once a scaler is undone."""
        share = self._share(layout)
        if share <= 0.5 and (scaled := self.scaled(layout)) and self._share(scaled) == 1:
            return 1.0, scaled
        return share, layout

    def _share(self, layout: PromptLayout) -> float:
        return float(1 - faulty_examples(self.sample, layout).any(1).mean())

    def one_hot_shares(self, layout: PromptLayout) -> np.ndarray:
        """For each position, the share of sampled examples, padding aside, with one raised slot."""
        slots, real = _slots(self.sample, layout), as_tokens(self.sample, layout).any(2)
        raised = ((slots > slots.min(0)).sum(2) == 1) & real
        two_valued = _slots(self.few_values[None], layout)[0].all(1)
        # A position with few real examples says nothing either way.
        informative = real.sum(0) >= _MIN_ROWS_FOR_PATTERNS
        return np.where(informative, two_valued * raised.sum(0) / real.sum(0).clip(1), 0.95)

    def labelled_share(self, layout: PromptLayout) -> float:
        """The share of sampled context examples, padding aside, whose slots sum to one."""
        context = as_tokens(self.sample, layout)[:, :-1]
        slots = context[..., layout.n_features :]
        labelled = np.isclose(slots.sum(2), 1, rtol=0, atol=1e-6) & (slots >= 0).all(2)
        return float(labelled.sum() / max(1, context.any(2).sum()))


def _slots(X: np.ndarray, layout: PromptLayout) -> np.ndarray:
    return as_tokens(X, layout)[..., layout.n_features :]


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


def _refuse_wrong_class_count(
    evidence: _Evidence, n_context: int | None, n_classes: int | None
) -> None:
    try:
        other = None if n_classes is None else _search(evidence, n_context, None, None)
    except ValueError:
        return
    if other is not None and other.n_classes != n_classes:
        raise ValueError(
            f"{n_classes} classes were given, but the prompts in X have {other.n_classes} label "
            "slots. List one class for each slot."
        ) from None


def _refuse_hidden_labels(
    evidence: _Evidence, chosen: PromptLayout, candidates: list[PromptLayout]
) -> None:
    """Raise if `chosen` fits only because it takes a finer layout's faulty labels for features.

    Real features that look like labels do so in every example; stray labels only in some.
    """
    length = chosen.n_context + 1
    for finer in candidates if len(evidence.X) >= _MIN_ROWS_FOR_PATTERNS else []:
        alike = (finer.n_classes, finer.order) == (chosen.n_classes, chosen.order)
        if alike and finer.n_context > chosen.n_context and (finer.n_context + 1) % length == 0:
            hidden = evidence.one_hot_shares(finer).reshape(length, -1)[:, :-1]
            if ((hidden.max(0) == 1) & (hidden.min(0) < 0.9)).any():
                fault = find_fault(evidence.X, finer)
                if fault and chosen.label_levels is not None:
                    raise ValueError(
                        f"X looks like prompts with n_context={finer.n_context}, but scaling met "
                        f"padding or a slot that never varies. {SCALER_ADVICE}"
                    )
                if fault:
                    raise ValueError(f"{fault} If that reading is wrong, pass n_context.")


def _refuse_traces(
    evidence: _Evidence, plausible: list[PromptLayout], n_context: int | None
) -> None:
    """Raise if X looks like prompts, although most of its rows fit no layout."""
    advice = f" {_PLAIN_ADVICE}" if n_context is None else ""
    shares = [evidence.labelled_share(layout) for layout in plausible]
    if shares and max(shares) > 0.5:
        # The finest of the good ones, since coarser layouts skip some faulty examples.
        finest = next(each for each, share in zip(plausible, shares, strict=True) if share > 0.5)
        rivals = [i for i, each in enumerate(plausible) if each.n_context == finest.n_context]
        if fault := find_fault(evidence.X, plausible[max(rivals, key=shares.__getitem__)]):
            raise ValueError(fault + advice)
    for layout in plausible:
        low, high = _slots(evidence.levels, layout)
        if len(evidence.X) > 2 and _slots(evidence.few_values[None], layout).all():
            one_hot = (_slots(evidence.sample, layout) > low).sum(2) == 1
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
