"""The one check of whether later features are like those that a model was fitted on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from .warnings import warn

_DEVIATIONS_BEYOND, _SHARE_BEYOND = 3, 0.25  # how far out a value is strange, and how many must be
_WIDTHS_BEYOND = 20  # so far out, one value is enough
_SHARE_OF_ONE_VALUE = 0.8  # that makes a feature sparse, like a pixel at the edge of an image
_FEWEST_IF_SPARSE, _FEWEST_IF_SMALL = 8, 3


@dataclass(frozen=True)
class FeatureRanges:
    """Each field has an entry for each feature. They are stored under these names."""

    low: np.ndarray
    high: np.ndarray
    margin: np.ndarray  # beyond the range, a value is strange from here on
    least_size: np.ndarray  # hardly any value but 0 was nearer to 0 than ten times this
    is_sparse: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, *, may_be_sparse: bool = True) -> Self:
        """Learn from (n, p) finite values."""
        values = values.astype(np.float64).clip(-1e150, 1e150)
        sizes = np.sort(np.where(values == 0, np.inf, np.abs(values)), axis=0)
        small = sizes[np.count_nonzero(values, axis=0) // 50, np.arange(values.shape[1])]
        is_sparse = (values == np.median(values, axis=0)).mean(0) >= _SHARE_OF_ONE_VALUE
        return cls(
            low=values.min(0),
            high=values.max(0),
            margin=_DEVIATIONS_BEYOND * values.std(0) + 1e-6 * np.abs(values).min(0),  # float32
            least_size=np.where(np.isinf(small), 0, small / 10),
            is_sparse=is_sparse & may_be_sparse,
        )

    def joined(self, other: "FeatureRanges") -> "FeatureRanges":
        return FeatureRanges(
            low=np.minimum(self.low, other.low),
            high=np.maximum(self.high, other.high),
            margin=np.maximum(self.margin, other.margin),
            least_size=np.minimum(self.least_size, other.least_size),
            is_sparse=self.is_sparse & other.is_sparse,
        )

    def check(
        self,
        values: np.ndarray,
        name: Callable[[int], str],
        advice: str,
        origin: np.ndarray | float,
        *,
        refuse: bool = False,
    ) -> None:
        """Warn of the first strange feature in (n, p) values, which are measured from `origin`."""
        beyond = np.maximum(self.low - values, values - self.high) - self.margin  # NaN is neither
        n_far, n_values = (beyond > 0).sum(0), (values == values).sum(0)
        is_wild = (beyond > _WIDTHS_BEYOND * (self.high - self.low)).any(0)
        is_common = n_far > _SHARE_BEYOND * n_values
        is_far = np.where(
            self.is_sparse, is_common & (n_far >= _FEWEST_IF_SPARSE), is_common | is_wild
        )
        sizes = np.fmax(np.abs(values), 0)
        is_small = (sizes.max(0, initial=0) < self.least_size) & ~self.is_sparse
        is_small &= np.count_nonzero(sizes, axis=0) >= _FEWEST_IF_SMALL
        if not (is_far | is_small).any():
            return
        at = int((is_far | is_small).argmax())
        worst = values[np.nanargmax(beyond[:, at] if is_far[at] else sizes[:, at]), at]
        shift = np.broadcast_to(origin, self.low.shape)[at]
        low, high, worst = (f"{each + shift:.6g}" for each in (self.low[at], self.high[at], worst))
        problem = f"far outside the range that fit saw, {low} to {high}. Are the units the same?"
        if self.low[at] == self.high[at]:
            problem = f"but it was constant at {low} in fit, so the model cannot know its effect."
        elif not is_far[at]:
            problem = f"all far nearer to 0 than in fit, whose range was {low} to {high}."
            problem += " Are the units the same?"
        message = f"{name(at)} has values such as {worst}, {problem} {advice}"
        if refuse:
            raise ValueError(message)
        warn(message)
