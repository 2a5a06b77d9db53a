"""What a sample of a matrix's rows says about the layouts that it might have."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from .._core.arrays import spread_rows
from ._layout import MAX_CLASSES, PromptLayout, as_tokens, faulty_examples

MIN_ROWS_FOR_PATTERNS = 20
_MAX_SAMPLE_ROWS, _SAMPLE_NUMBERS = 256, 2**19


def cuts(n_columns: int, n_context: int | None) -> Iterator[PromptLayout]:
    """Yield each way to cut a row into examples, finest first, with no columns called slots yet."""
    lengths = np.arange(n_columns // 2, 1, -1)
    for length in lengths[n_columns % lengths == 0].tolist():
        if n_context in (None, length - 1):
            for order in ("examples", "rows"):
                yield PromptLayout(n_columns // length, 0, length - 1, order)


def with_slots(cut: PromptLayout, n_classes: int) -> PromptLayout:
    return replace(cut, n_features=cut.n_features + cut.n_classes - n_classes, n_classes=n_classes)


def slots_of(X: np.ndarray, layout: PromptLayout) -> np.ndarray:
    return as_tokens(X, layout)[..., layout.n_features :]


class Clues:
    """Where a method takes `n_classes`, a number is the only count of slots that it considers."""

    def __init__(self, X: np.ndarray) -> None:
        self.X = X
        n_rows = np.clip(_SAMPLE_NUMBERS // X.shape[1], MIN_ROWS_FOR_PATTERNS + 4, _MAX_SAMPLE_ROWS)
        self.sample = X[spread_rows(len(X), n_rows)].astype(np.float64)
        ordered = np.sort(self.sample, axis=0)
        self.few_values = (ordered[1:] != ordered[:-1]).sum(0) < 2
        self.filled, self.ones = self.sample != 0, self.sample == 1
        # Loose on purpose: slots with a few wrong values, or soft labels, are still traces.
        in_unit_range = ((self.sample >= 0) & (self.sample <= 1)).mean(0) > 0.5
        binary = (self.ones | ~self.filled).mean(0) > 0.5
        self.label_like = np.stack([self.few_values | binary, in_unit_range])

    @cached_property
    def levels(self) -> np.ndarray:
        """The lowest and highest value of each column."""
        return np.stack([self.X.min(0), self.X.max(0)]).astype(np.float64)

    def slot_counts(self, cut: PromptLayout, n_classes: int | None) -> np.ndarray:
        """Return each K for which the last K columns of the examples could hold labels."""
        coded, soft = as_tokens(self.label_like, cut)[..., :0:-1]
        counts = np.arange(1, cut.n_features)
        mostly_coded = coded.mean(0).cumsum() > 0.75 * counts
        could_be = mostly_coded | np.logical_and.accumulate(soft.all(0) & coded[-1])
        return counts[could_be & (counts > 1 if n_classes is None else counts == n_classes)]

    def close_readings(
        self, cut: PromptLayout, n_classes: int | None
    ) -> list[tuple[float, PromptLayout]]:
        """Return the layouts of this cut that most sampled rows fit, each with that share."""
        counts = self.slot_counts(cut, n_classes)
        if not len(counts):
            return []
        fewest, most = self._fitting_counts(cut)
        shares = ((fewest <= counts[:, None]) & (counts[:, None] <= most)).mean(1)
        close = zip(shares[shares > 0.5].tolist(), counts[shares > 0.5].tolist(), strict=True)
        return [(share, with_slots(cut, count)) for share, count in close]

    def _fitting_counts(self, cut: PromptLayout) -> tuple[np.ndarray, np.ndarray]:
        """Return the fewest and most slots that each row allows, which tests every K at once.

        Counted from an example's end, the slots must reach its last value other than 0, which must
        be 1, and stop short of the one before. The query's slots must stop short of its last.
        """
        filled = as_tokens(self.filled, cut)[..., ::-1].copy()
        is_real, last = filled.any(2), filled.argmax(2)[..., None]
        is_one = np.take_along_axis(as_tokens(self.ones, cut)[..., ::-1], last, 2)[..., 0]
        np.put_along_axis(filled[:, :-1], last[:, :-1], False, 2)
        filled[..., -1] = True  # at least one column is a feature
        fewest = np.where(is_one, last[..., 0] + 1, cut.n_features) * is_real
        return fewest[:, :-1].max(1), filled.argmax(2).min(1)

    def scaled_readings(self, cut: PromptLayout, n_classes: int | None) -> list[PromptLayout]:
        """Return the layouts of this cut that all sampled rows fit once a scaler is undone."""
        two_valued = as_tokens(self.few_values[None], cut)[0].all(0)[::-1]
        most = min(MAX_CLASSES, np.logical_and.accumulate(two_valued).sum())
        counts = self.slot_counts(cut, n_classes)
        layouts = (self._scaled(with_slots(cut, int(count))) for count in counts[counts <= most])
        return [each for each in layouts if each and not faulty_examples(self.sample, each).any()]

    def _scaled(self, layout: PromptLayout) -> PromptLayout | None:
        if np.isin(slots_of(self.sample[:2], layout), (0, 1)).all():
            return None
        levels = slots_of(self.levels, layout).copy()
        varies = levels[0] < levels[1]
        if varies[-1].any() or not varies[:-1].all():
            return None
        levels[1, -1] += 1
        return replace(layout, label_levels=levels)

    def one_hot_shares(self, layout: PromptLayout) -> np.ndarray:
        """For each position, the share of sampled examples, padding aside, with one raised slot."""
        slots, real = slots_of(self.sample, layout), as_tokens(self.filled, layout).any(2)
        raised = ((slots > slots.min(0)).sum(2) == 1) & real
        two_valued = slots_of(self.few_values[None], layout)[0].all(1)
        # A position with few real examples says nothing either way.
        informative = real.sum(0) >= MIN_ROWS_FOR_PATTERNS
        return np.where(informative, two_valued * raised.sum(0) / real.sum(0).clip(1), 0.95)

    def labelled_share(self, layout: PromptLayout) -> float:
        """The share of sampled context examples, padding aside, whose slots sum to one."""
        slots = slots_of(self.sample, layout)[:, :-1]
        labelled = np.isclose(slots.sum(2), 1, rtol=0, atol=1e-6) & (slots >= 0).all(2)
        return float(labelled.sum() / max(1, as_tokens(self.filled, layout)[:, :-1].any(2).sum()))

    def has_scattered_padding(self, layout: PromptLayout) -> bool:
        """Real padding lies at one end of a prompt; sparse features look like it all along."""
        real = np.count_nonzero(as_tokens(self.filled, layout)[:, :-1], axis=2) > 0
        return bool(((real[:, 1:] != real[:, :-1]).sum(1) > 1).mean() > 0.5)
