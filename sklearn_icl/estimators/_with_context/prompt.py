"""A support as the context of a prompt, which the model's own network answers."""

from typing import Any, NoReturn

import numpy as np
from scipy.special import log_softmax

from ..._core.arrays import allows_float32, dense, one_hot, spread_rows
from ..._support.priors import ClassPriors
from ..._support.support import Support, check_several
from ...nn._predictor import Predictor
from ...nn._torch_state import torch_defaults
from ...prompts._labels import encode_labels
from ...prompts._layout import PromptLayout, check_layout_size
from .._fitted import PromptFit

ROWS_CHECKED = 500
_MAX_NUMBERS = 2**29  # that a network holds of a support and its queries: 4 GB


class PromptPredictor:
    """A `SupportPredictor` that offers only probabilities."""

    trust = None

    def __init__(self, fit: PromptFit, device: str, support: Support, priors: ClassPriors) -> None:
        self.fit, self.device, self.priors = fit, device, priors
        rows, labels, weights = support.rows, support.labels, support.weights
        check_several(labels)
        if priors.other is not None:
            self._refuse("other")
        if len(priors.columns) < len(priors.classes):
            self._refuse("A class without examples")
        if support.unlabelled.shape[0]:
            self._refuse("X_unlabeled")
        if np.ptp(weights):
            self._refuse("An uneven sample_weight")
        self.slot_labels = _slot_labels(fit, priors.classes)
        k = len(self.slot_labels)
        padding = ((0, _room_for(fit, len(labels), k) - len(labels)), (0, 0))
        self.features = np.pad(self._from_origin(rows).astype(np.float32), padding)
        self.labels = np.pad(one_hot(encode_labels(labels, self.slot_labels), k, bool), padding)
        # The network has priors of its own, which any others must replace.
        learned = fit.log_priors(self.labels.sum(0))[self.slot_labels.argsort()]
        self.shifts = priors.joint(-learned[None])[0]
        if priors.option and fit.counts and fit.counts.follows_counts:
            self.shifts = np.zeros(k)

    @torch_defaults()
    def log_proba(self, queries: Any) -> np.ndarray:
        self.fit.check(dense(queries[spread_rows(queries.shape[0], ROWS_CHECKED)]))
        queries, k = self._from_origin(queries), len(self.slot_labels)
        network, fast = self.fit.trained.network, allows_float32(len(queries))
        predictor = Predictor(network, self.device, fast=fast)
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
        return log_softmax(result + self.shifts, axis=1) if self.shifts.any() else result

    def relevance(self) -> tuple[np.ndarray, np.ndarray]:
        return np.arange(self.features.shape[1]), np.ones(self.features.shape[1])

    @property
    def left_out(self) -> NoReturn:
        self._refuse("review")

    def influences(self, queries: Any, log_proba: Any, n_rows: int) -> NoReturn:
        self._refuse("explain")

    def suggestions(self, rows: Any, counts: Any, n: int) -> NoReturn:
        self._refuse("suggest")

    def _from_origin(self, rows: Any) -> np.ndarray:
        origin = self.fit.slots.origin
        return dense(rows) - origin if origin.any() else dense(rows)

    def _refuse(self, feature: str) -> NoReturn:
        if self.fit.trained.network._is_metric:
            raise ValueError(
                f"This classifier was stored by a release without {feature}. Fit it again."
            )
        raise ValueError(
            f"{feature} needs the pretrained model, which is model=None, or a default network that "
            "was fitted on episodes. This model takes its examples as a prompt."
        )


def _slot_labels(fit: PromptFit, classes: np.ndarray) -> np.ndarray:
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


def _room_for(fit: PromptFit, n_examples: int, n_classes: int) -> int:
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
            f"There are {n_examples} examples, but this network takes at most the "
            f"n_context={layout.n_context} that it was fitted on. Use fewer."
        )
    return layout.n_context
