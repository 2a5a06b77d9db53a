"""Tell real examples from pieces of wider ones.

If m examples in a row are merged, the earlier labels become one-hot features, and the result is a
valid prompt too. So every m-th example is undisputed, and only the data can vouch for the others.
"""

import numpy as np

from .._core.arrays import one_hot, spread_rows
from ._layout import PADDING, PromptLayout, unflatten

_MAX_ROWS, _MAX_POSITIONS, _MAX_NUMBERS = 2000, 48, 2**20
_CLEARLY_DIFFERENT, _CLEARLY_RELATED = 6.0, 3.7  # in standard errors


class Contexts:
    """The first examples of a sample of distinct contexts."""

    def __init__(self, X: np.ndarray, layout: PromptLayout) -> None:
        length = min(layout.n_context, _MAX_POSITIONS)
        n_rows = np.clip(_MAX_NUMBERS // (length * (layout.n_features + length)), 50, _MAX_ROWS)
        features, labels = unflatten(X[spread_rows(len(X), n_rows)], layout)
        features = np.nan_to_num(features[:, :length].astype(np.float64)).clip(-1e100, 1e100)
        contents = np.concatenate([features, labels[:, :length, None]], axis=2)
        distinct = list({each.tobytes(): row for row, each in enumerate(contents)}.values())
        features, self.labels = features[distinct], labels[distinct, :length]
        self.features = (features - features.mean((0, 1))) / (features.std((0, 1)) + 1e-100)
        self.n_numeric = np.count_nonzero(~np.isin(features, (0, 1)).all((0, 1)))
        self.n_classes, self.positions = layout.n_classes, np.arange(length)

    def are_real(self, m: int) -> bool | None:
        """Whether the examples that merging m would dispute are real; None if nothing tells."""
        undisputed = self.labels[:, m - 1 :: m]
        if (undisputed == undisputed[0]).all():  # merging would leave labels that never vary
            return True
        return False if self._differ_in_turn(m) else self._share_a_task(m)

    def _differ_in_turn(self, m: int) -> bool:
        """Whether some feature, or the label, follows a pattern that repeats every m positions."""
        if len(self.positions) <= m:
            return False
        parts = [self.features, self.features**2, self.labels, self.labels == PADDING]
        values = np.dstack(parts)
        means = values.mean(0)
        # A drift or a sorted context differs more at a distance than between neighbours.
        neighbours, turns = (((means[lag:] - means[:-lag]) ** 2).mean(0) for lag in (1, m))
        undisputed = values[:, m - 1 :: m].mean(1)
        gaps = [_z_scores(values[:, turn::m].mean(1) - undisputed) for turn in range(m - 1)]
        return bool(((np.abs(gaps) > _CLEARLY_DIFFERENT) & (neighbours > 2 * turns)).any())

    def _share_a_task(self, m: int) -> bool | None:
        """Whether the disputed examples predict the undisputed labels as those do each other."""
        members = one_hot(self.labels, self.n_classes)
        centred = members - members.mean(0)
        undisputed = self.positions % m == m - 1
        agreement = centred @ centred[:, undisputed].swapaxes(1, 2)
        squares = (self.features**2).sum(2)
        products = self.features @ self.features[:, undisputed].swapaxes(1, 2)
        distances = squares[..., None] + squares[:, None, undisputed] - 2 * products
        nearness = [np.exp(-rate * distances / self.features.shape[2]) for rate in (0.5, 2)]
        before = np.pad(centred[:, :-1], ((0, 0), (1, 0), (0, 0)))
        same_label_before = before @ before[:, undisputed].swapaxes(1, 2)
        kernels = [1, same_label_before, *(each - each.mean() for each in nearness)]
        apart = self.positions[:, None] // m != self.positions[undisputed] // m
        relations = np.stack([agreement * kernel for kernel in kernels], axis=1)
        theirs, ours = (
            relations[..., pairs].sum(2) / max(1, pairs.sum())
            for pairs in (apart & ~undisputed[:, None], apart & undisputed[:, None])
        )
        related = _z_scores(theirs) > _CLEARLY_RELATED
        weaker = _z_scores(ours / 3 - theirs) > _CLEARLY_RELATED
        if related.any():
            return True if (related & ~weaker).any() else None
        return False if (weaker & (_z_scores(ours) > _CLEARLY_DIFFERENT)).any() else None


def _z_scores(values: np.ndarray) -> np.ndarray:
    """Of the mean over rows. The second term keeps a handful of rows from proving anything."""
    variance = values.var(0) + (values**2).mean(0) / len(values)
    return values.mean(0) / np.sqrt(variance / len(values) + 1e-24)
