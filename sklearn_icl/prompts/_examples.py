"""Prompts as arrays of examples, which is the form that training works on."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ._layout import PromptLayout, features_and_slots


class Examples(NamedTuple):
    """Prompts with their queries' labels; the query comes last."""

    features: np.ndarray  # (B, N + 1, p)
    labels: np.ndarray  # (B, N + 1, K), one-hot booleans, all false for padding
    weights: np.ndarray  # (B,), or (B, N + 1) if examples have their own; 1 on average

    @property
    def real(self) -> np.ndarray:
        """A (B, N + 1) mask of the examples that are not padding."""
        return np.asarray(self.labels.any(2))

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

    def shuffled(self, rng: np.random.Generator) -> "Examples":
        """Shuffle each prompt's examples, query included; padding stays where it is."""
        real = self.real
        padding_then_shuffled = np.where(real, rng.random(real.shape), -1).argsort(1)
        padding_then_real = real.argsort(1, kind="stable")
        order = np.empty_like(padding_then_real)
        np.put_along_axis(order, padding_then_real, padding_then_shuffled, 1)
        return self.reordered(order)

    def renamed(self, rng: np.random.Generator) -> "Examples":
        """Shuffle each prompt's classes."""
        n_prompts, _, n_classes = self.labels.shape
        new_slots = rng.random((n_prompts, n_classes)).argsort(1)
        labels = np.take_along_axis(self.labels, new_slots.argsort(1)[:, None], 2)
        return Examples(self.features, labels, self.weights)


@dataclass(frozen=True)
class Slots:
    """How to read X, and the label that each slot stands for."""

    layout: PromptLayout
    labels: np.ndarray

    def examples(self, X: np.ndarray, query_slots: np.ndarray, weights: np.ndarray) -> Examples:
        features, slots = features_and_slots(X, self.layout)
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
        labels = np.zeros((*rows.shape, self.n_classes), dtype=bool)
        weights = np.zeros(rows.shape)
        features[real], weights[real] = self.features[rows[real]], self.weights[rows[real]]
        labels[real] = self.slots[rows[real], None] == np.arange(self.n_classes)
        return Examples(features, labels, weights)
