"""An ordinary classifier of rows, made of a trained network and some labelled examples."""

import copy
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from .._utils import restored_on_failure, spread_rows
from .._warnings import warn_of_other_index
from ..nn import can_read
from ..prompts import (
    PromptLayout,
    check_labels,
    check_layout_size,
    check_rows,
    column_names,
    encode_labels,
)
from ..storage import StoredEstimator
from ._fitting import PromptFit
from ._predict import Predictor

_MIN_ROWS_FOR_FLOAT32 = 2000
_ROWS_CHECKED = 500
_MAX_NUMBERS = 2**28  # that a network holds of a support: 2 GB


class InContextClassifier(ClassifierMixin, StoredEstimator):
    """Classify rows from a few labelled examples, the *support*, with a network trained before.

    ``model.with_context(X, y)`` is short for ``InContextClassifier(model).fit(X, y)``. Cloning
    keeps the trained model, so this works in pipelines and cross-validation.

    Parameters
    ----------
    model : ICLTransformerClassifier or ICLMLPClassifier
        A fitted classifier of prompts. If its network is a default one and treats classes alike, it
        takes any number of classes. Any other takes as many as it was fitted on.

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
        The labels of the support, sorted.
    n_features_in_ : int
        p, the number of features of a row.
    feature_names_in_ : ndarray of shape (p,)
        The column names of the support, if it had any.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn_icl import ICLMLPClassifier, InContextClassifier
    >>> from sklearn_icl.tasks import EpisodeTasks
    >>> X, y = load_digits(return_X_y=True)
    >>> tasks = EpisodeTasks(X[y < 7], y[y < 7], n_classes=2)
    >>> model = ICLMLPClassifier(max_steps=5, random_state=0).fit_tasks(tasks, n_context=10)
    >>> X_new, y_new = X[y >= 7], y[y >= 7]
    >>> classifier = InContextClassifier(model).fit(X_new[:15], y_new[:15])
    >>> classifier.classes_, classifier.score(X_new[15:], y_new[15:]) > 0.8
    (array([7, 8, 9]), True)
    """

    _fitted_attributes = ("_support", "classes_", "feature_names_in_", "n_features_in_")

    def __init__(self, model: Any) -> None:
        self.model = model

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Store the examples. Nothing is trained, and after an error nothing has changed.

        Parameters
        ----------
        X : array, data frame or tensor of shape (n_examples, p)
            The examples' features.
        y : array-like of shape (n_examples,)
            Their labels, of at least two classes.
        """
        if not hasattr(self.model, "fit_tasks") or not hasattr(self.model, "_snapshot"):
            raise ValueError(
                "model must be a fitted ICLTransformerClassifier or ICLMLPClassifier; got "
                f"{self.model!r}."
            )
        check_is_fitted(self.model, msg="The model, an %(name)s, must be fitted on prompts first.")
        with restored_on_failure(self):
            warn_of_other_index(X, y, "y")
            features, labels = self._check_rows(X, reset=True), check_labels(y)
            check_consistent_length(features, labels)
            _check_features(self.model._fit, features.shape[1], column_names(X))
            features = _from_origin(self.model._fit, features).astype(np.float32)
            self._adopt(_Support(self.model._snapshot(), features, labels))
        return self

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the log of :meth:`predict_proba`; it is always finite."""
        check_is_fitted(self)
        queries = _from_origin(self._support.model._fit, self._check_rows(X, reset=False))
        return self._support.log_proba(queries)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return each row's probabilities, in the order of `classes_`."""
        log_proba = self.predict_log_proba(X)
        return np.exp(log_proba, out=log_proba)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return each row's most probable class."""
        best = self.predict_log_proba(X).argmax(1)
        return self.classes_[best]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, without the model's own: it is never trained again."""
        return super().get_params(deep=False)

    def set_params(self, **params: Any) -> Self:
        """Set the parameters. Those of the model are refused, since they would have no effect."""
        if nested := [name for name in params if name.startswith("model__")]:
            raise ValueError(
                f"{nested[0]} would have no effect, since the model is not trained again. Fit "
                "several models, and search over the parameter model itself."
            )
        return super().set_params(**params)

    def __sklearn_clone__(self) -> Self:
        clone = object.__new__(type(self))
        for name, value in vars(self).items():
            if name not in self._fitted_attributes:
                setattr(clone, name, value if name == "model" else copy.deepcopy(value))
        return clone

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_support")

    def _check_rows(self, X: Any, *, reset: bool) -> np.ndarray:
        rows = check_rows(X)
        validate_data(self, X if column_names(X) else rows, reset=reset, skip_check_array=True)
        return rows

    def _adopt(self, support: "_Support") -> None:
        self._support, self.classes_ = support, np.sort(support.slot_labels)
        self.n_features_in_ = support.features.shape[1]

    def _fitted_state(self) -> dict[str, Any]:
        model = self._support.model
        return {
            "model": None if model._fit is getattr(self.model, "_fit", None) else model,
            "support": self._support.features,
            "labels": self._support.labels,
            "column_names": getattr(self, "feature_names_in_", None),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        model = state["model"] or self.model._snapshot()
        self._adopt(_Support(model, state["support"], state["labels"]))
        if state["column_names"] is not None:
            self.feature_names_in_ = state["column_names"]


class _Support:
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
        predictor, k = (
            Predictor(self.model.module_, self.model.device, fast=fast),
            len(self.slot_labels),
        )
        # With more classes, the floor would otherwise take a larger share of the probability.
        predictor.module.floor.epsilon *= min(1, predictor.module.n_classes / k)
        predictor.module.n_classes = k
        one_hot = encode_labels(self.labels, self.slot_labels)[:, None] == np.arange(k)
        padding = ((0, self.n_context - len(one_hot)), (0, 0))
        return predictor.reader(
            np.pad(self.features, padding)[None], np.pad(one_hot, padding)[None]
        )


def _from_origin(fit: PromptFit, rows: np.ndarray) -> np.ndarray:
    fit.check(rows[spread_rows(len(rows), _ROWS_CHECKED)])
    return rows - fit.slots.origin if fit.slots.origin.any() else rows


def _check_features(fit: PromptFit, p: int, names: list[str] | None) -> None:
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


def _slot_labels(fit: PromptFit, classes: np.ndarray) -> np.ndarray:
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


def _room_for(fit: PromptFit, n_examples: int, n_classes: int) -> int:
    """Return the length of the prompts: a network of one input size gets padding."""
    network, layout = fit.trained.network, fit.slots.layout
    n_limited = 0 if network._any_classes else n_examples  # the others are limited by memory
    check_layout_size(PromptLayout(layout.n_features, n_classes, n_limited))
    if (numbers := network.cost(n_examples + 1, 1) + n_examples * n_classes) > _MAX_NUMBERS:
        raise ValueError(
            f"{n_examples:,} examples would take about {numbers * 8e-9:,.1f} GB of memory; the "
            f"limit is {_MAX_NUMBERS * 8e-9:.1f} GB. Use fewer."
        )
    if network._any_classes or can_read(network, n_examples):
        return n_examples
    if n_examples > layout.n_context:
        raise ValueError(
            f"There are {n_examples} examples, but this network reads at most the "
            f"n_context={layout.n_context} that it was fitted on. Use fewer."
        )
    return layout.n_context
