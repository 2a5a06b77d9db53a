"""A support as the context of a prompt. A `fit` is a classifier's `PromptFit`."""

from typing import Any

import numpy as np
from scipy.special import log_softmax

from .._core.arrays import one_hot, spread_rows
from ..nn._predictor import Predictor
from ..prompts._labels import encode_labels
from ..prompts._layout import PromptLayout, check_layout_size
from .reading.columns import dense
from .shares import Shares

_MIN_ROWS_FOR_FLOAT32 = 2000
_ROWS_CHECKED = 500
_MAX_NUMBERS = 2**29  # that a network holds of a support and its queries: 4 GB


class PromptReader:
    """Reads with the model's own network."""

    def __init__(self, model: Any, rows: Any, labels: np.ndarray, shares: Shares) -> None:
        self.model, self.shares = model, shares
        self.slot_labels = _slot_labels(model._fit, shares.classes)
        k = len(self.slot_labels)
        padding = ((0, _room_for(model._fit, len(labels), k) - len(labels)), (0, 0))
        self.features = np.pad(_from_origin(model._fit, rows).astype(np.float32), padding)
        self.labels = np.pad(one_hot(encode_labels(labels, self.slot_labels), k, bool), padding)

    def log_proba(self, rows: Any) -> np.ndarray:
        queries, k = _from_origin(self.model._fit, rows), len(self.slot_labels)
        fast = len(queries) >= _MIN_ROWS_FOR_FLOAT32
        predictor = Predictor(self.model.module_, self.model.device, fast=fast)
        # With more classes, the floor would otherwise take a larger share of the probability.
        predictor.module.floor.epsilon *= min(1, predictor.module.n_classes / k)
        predictor.module.n_classes = k
        result = predictor.shared(self.features[None], self.labels[None], queries[None])[0]
        if np.isnan(result).any():
            raise ValueError(
                f"The network overflowed on row {np.isnan(result).any(1).argmax()} of X. Give it "
                "features on the scale of those that it was trained on."
            )
        order = self.slot_labels.argsort()
        result = result if (np.diff(order) == 1).all() else result[:, order]
        return (
            log_softmax(self.shares.joint(result), axis=1) if np.ptp(self.shares.priors) else result
        )


def _from_origin(fit: Any, rows: Any) -> np.ndarray:
    rows = dense(rows)
    fit.check(rows[spread_rows(len(rows), _ROWS_CHECKED)])
    return rows - fit.slots.origin if fit.slots.origin.any() else rows


def check_support(fit: Any, rows: Any) -> None:
    """Every prediction rests on the support, and a network clips what it has never seen."""
    fit.check(dense(rows[spread_rows(rows.shape[0], _ROWS_CHECKED)]), refuse=True)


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
    if (numbers := 2 * network.cost(n_examples + 1, 1) + n_examples * n_classes) > _MAX_NUMBERS:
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
