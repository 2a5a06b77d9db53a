"""Prompts as arrays of examples, which is the form that training works on."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import one_hot, spread_rows
from .._core.warnings import warn
from ._layout import PromptLayout, features_and_slots

_MOST_OFFSET = 1000  # in widths of a feature's range; it leaves four digits


class Examples(NamedTuple):
    """Prompts with their queries' labels; the query comes last."""

    features: np.ndarray  # (B, N + 1, p)
    labels: np.ndarray  # (B, N + 1, K), one-hot booleans, all false for padding
    weights: np.ndarray  # (B,), or (B, N + 1) if examples have their own; 1 on average

    @property
    def real(self) -> np.ndarray:
        """A (B, N + 1) mask of the examples that are not padding."""
        return np.asarray(self.labels.any(2))

    @property
    def slots(self) -> np.ndarray:
        """The (B, N + 1) labels as numbers, with -1 for padding."""
        return np.where(self.real, self.labels.argmax(2), -1)

    def tokens(self, dtype: type | None = None) -> np.ndarray:
        """Return (B, N + 1, p + K), with zeros in the query's slots."""
        tokens = np.concatenate([self.features, self.labels], axis=2, dtype=dtype)
        tokens[:, -1, self.features.shape[2] :] = 0
        return tokens

    def take(self, rows: slice | np.ndarray) -> "Examples":
        return Examples(self.features[rows], self.labels[rows], self.weights[rows])

    def reordered(self, order: np.ndarray) -> "Examples":
        rows = np.arange(len(order))[:, None]
        weights = self.weights[rows, order] if self.weights.ndim == 2 else self.weights
        return Examples(self.features[rows, order], self.labels[rows, order], weights)

    def shuffled(self, rng: np.random.Generator, groups: np.ndarray) -> "Examples":
        """Shuffle each prompt's examples among the positions of equal (B, N + 1) `groups`."""
        order = np.empty(groups.shape, dtype=np.intp)
        shuffled = (groups + rng.random(groups.shape)).argsort(1)
        np.put_along_axis(order, groups.argsort(1, kind="stable"), shuffled, 1)
        return self.reordered(order)

    def with_shuffled_context(self, rng: np.random.Generator) -> "Examples":
        groups = self.real.astype(int)
        groups[:, -1] = 2
        return self.shuffled(rng, groups)

    def renamed(self, rng: np.random.Generator) -> "Examples":
        """Shuffle each prompt's classes."""
        n_prompts, _, n_classes = self.labels.shape
        new_slots = rng.random((n_prompts, n_classes)).argsort(1)
        labels = np.take_along_axis(self.labels, new_slots.argsort(1)[:, None], 2)
        return Examples(self.features, labels, self.weights)


def real_examples(labelled: Any) -> np.ndarray:
    """Extend a (T, N) mask of the examples that are not padding by the queries."""
    return np.c_[labelled, np.ones(len(labelled), dtype=bool)]


def some_examples(X: np.ndarray, layout: PromptLayout) -> np.ndarray:
    """Return the (n, p) features of examples and queries from all over X."""
    features, slots = features_and_slots(X[spread_rows(len(X), 1 + 2**20 // X.shape[1])], layout)
    return features[real_examples(slots[:, :-1].any(2))]


def origin_of(examples: np.ndarray) -> np.ndarray:
    """Return the centre of each feature whose offset would use up float32's digits, or else 0."""
    low, centre, high = np.quantile(examples.astype(np.float64), [0.01, 0.5, 0.99], axis=0)
    is_offset = (np.abs(centre) > _MOST_OFFSET * (high - low)) & (high > low)
    steps = np.spacing(np.abs(centre).astype(np.float32))
    if examples.dtype == np.float32 and (is_lost := (steps > 1) & (high - low < 16 * steps)).any():
        warn(
            f"Feature {is_lost.argmax()} lies near {centre[is_lost][0]:.3g}, where float32 has too "
            "few digits left for its variation. Subtract the offset first, or keep it in float64."
        )
    return centre * is_offset


@dataclass(frozen=True)
class Slots:
    """How to read X, and the label that each slot stands for."""

    layout: PromptLayout
    labels: np.ndarray
    origin: np.ndarray = field(default_factory=lambda: np.zeros(1))  # see `origin_of`

    def split(
        self, X: np.ndarray, layout: PromptLayout | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the features, from their origin, and the label slots. Padding stays zero."""
        features, slots = features_and_slots(X, layout or self.layout)
        if self.origin.any():
            features = features - self.origin * real_examples(slots[:, :-1].any(2))[..., None]
        return features, slots

    def examples(self, X: np.ndarray, query_slots: np.ndarray, weights: np.ndarray) -> Examples:
        features, slots = self.split(X)
        labels = slots > 0
        labels[np.arange(len(X)), -1, query_slots] = True
        return Examples(features.astype(np.float32), labels, weights)


@dataclass(frozen=True)
class Pool:
    """Labelled rows, from which prompts are given as row numbers; -1 stands for padding."""

    features: np.ndarray  # (n, p)
    slots: np.ndarray
    weights: np.ndarray
    n_classes: int

    def examples(self, rows: np.ndarray) -> Examples:
        real = rows >= 0
        features = np.zeros((*rows.shape, self.features.shape[1]), dtype=np.float32)
        slots, weights = np.full(rows.shape, -1), np.zeros(rows.shape)
        slots[real] = self.slots[rows[real]]
        features[real], weights[real] = self.features[rows[real]], self.weights[rows[real]]
        return Examples(features, one_hot(slots, self.n_classes, bool), weights)
