"""Labelled examples as a trained network reads them. A `fit` is a classifier's `PromptFit`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.arrays import one_hot, spread_rows
from ..nn._predictor import Predictor
from ..prompts._labels import encode_labels
from ..prompts._layout import PromptLayout, check_layout_size

_MIN_ROWS_FOR_FLOAT32 = 2000
_ROWS_CHECKED = 500
_MAX_NUMBERS = 2**28  # that a network holds of a support: 2 GB


class Support:
    """Examples that a model can read. They are encoded when the first query comes."""

    def __init__(self, model: Any, features: np.ndarray, labels: np.ndarray) -> None:
        self.model, self.features, self.labels = model, features, labels
        self.slot_labels = _slot_labels(model._fit, np.unique(labels))
        self.n_context = _room_for(model._fit, len(labels), len(self.slot_labels))
        self.readers: dict[bool, Callable[[np.ndarray], np.ndarray]] = {}

    def log_proba(self, queries: np.ndarray) -> np.ndarray:
        fast = len(queries) >= _MIN_ROWS_FOR_FLOAT32
        if fast not in self.readers:
            self.readers[fast] = self._reader(fast)
        result = self.readers[fast](queries[None])[0]
        if np.isnan(result).any():
            raise ValueError(
                f"The network overflowed on row {np.isnan(result).any(1).argmax()} of X. Give it "
                "features on the scale of those that it was trained on."
            )
        order = self.slot_labels.argsort()
        return result if (np.diff(order) == 1).all() else result[:, order]

    def _reader(self, fast: bool) -> Callable[[np.ndarray], np.ndarray]:
        predictor = Predictor(self.model.module_, self.model.device, fast=fast)
        k = len(self.slot_labels)
        # With more classes, the floor would otherwise take a larger share of the probability.
        predictor.module.floor.epsilon *= min(1, predictor.module.n_classes / k)
        predictor.module.n_classes = k
        labels = one_hot(encode_labels(self.labels, self.slot_labels), k, bool)
        padding = ((0, self.n_context - len(labels)), (0, 0))
        return predictor.reader(np.pad(self.features, padding)[None], np.pad(labels, padding)[None])


def from_origin(fit: Any, rows: np.ndarray) -> np.ndarray:
    fit.check(rows[spread_rows(len(rows), _ROWS_CHECKED)])
    return rows - fit.slots.origin if fit.slots.origin.any() else rows


def check_features(fit: Any, p: int, names: list[str] | None) -> None:
    layout = fit.slots.layout
    if not layout.n_context:
        raise ValueError("The model was fitted on plain rows, so it cannot read any examples.")
    if p != layout.n_features:
        raise ValueError(
            f"X has {p} features, but the model was trained on examples of {layout.n_features} "
            "features. Give it one example a row, encoded as in training."
        )
    for name, expected in zip(names or (), fit.feature_names or (), strict=False):
        if name != expected:
            raise ValueError(
                f"X has the column {name!r} where the model was trained on {expected!r}. Give it "
                "the same columns in the same order."
            )


def _slot_labels(fit: Any, classes: np.ndarray) -> np.ndarray:
    """Return the support's labels in the order of the slots that they get."""
    if len(classes) < 2:
        raise ValueError(
            f"The examples are all of one class, {classes.tolist()[0]!r}, which leaves nothing to "
            "choose. Add examples of another class."
        )
    fitted = fit.slots.labels
    if set(classes.tolist()) == set(fitted.tolist()):
        return classes[encode_labels(fitted, classes)]
    if fit.trained.network._any_classes:
        return classes
    if len(classes) != len(fitted):
        raise ValueError(
            f"y has {len(classes)} classes, but this network takes only the {len(fitted)} that it "
            "was fitted on. For any number of classes, fit the default architecture with "
            "symmetric_classes=True."
        )
    if not fit.symmetries.symmetric_classes:
        raise ValueError(
            f"This network may have learned what each of its classes means, so y must use their "
            f"labels, {fitted.tolist()}; got {classes.tolist()}. Rename them, or fit with "
            "symmetric_classes=True and an architecture other than 'paper'."
        )
    return classes


def _room_for(fit: Any, n_examples: int, n_classes: int) -> int:
    """Return the length of the prompts: a network of one input size gets padding."""
    network, layout = fit.trained.network, fit.slots.layout
    n_limited = 0 if network._any_classes else n_examples  # the others are limited by memory
    check_layout_size(PromptLayout(layout.n_features, n_classes, n_limited))
    if (numbers := network.cost(n_examples + 1, 1) + n_examples * n_classes) > _MAX_NUMBERS:
        raise ValueError(
            f"{n_examples:,} examples would take about {numbers * 8e-9:,.1f} GB of memory; the "
            f"limit is {_MAX_NUMBERS * 8e-9:.1f} GB. Use fewer."
        )
    if network._any_classes or fit.can_read(n_examples):
        return n_examples
    if n_examples > layout.n_context:
        raise ValueError(
            f"There are {n_examples} examples, but this network reads at most the "
            f"n_context={layout.n_context} that it was fitted on. Use fewer."
        )
    return layout.n_context
