"""An ordinary classifier of rows, made of a trained network and some labelled examples."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.estimator import ProbabilisticClassifier, restored_on_failure, shallow_copy
from .._core.inputs import check_rows, column_names
from .._core.storage.pickling import StoredEstimator
from .._core.warnings import warn_of_other_index
from ..prompts._labels import check_labels
from .support import Support, check_features, from_origin


class InContextClassifier(ProbabilisticClassifier, StoredEstimator):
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
        if not hasattr(self.model, "fit_tasks") or not hasattr(self.model, "_spec"):
            raise ValueError(
                "model must be a fitted ICLTransformerClassifier or ICLMLPClassifier; got "
                f"{self.model!r}."
            )
        check_is_fitted(self.model, msg="The model, an %(name)s, must be fitted on prompts first.")
        with restored_on_failure(self):
            warn_of_other_index(X, y, "y")
            features, labels = self._check_rows(X, reset=True), check_labels(y)
            check_consistent_length(features, labels)
            check_features(self.model._fit, features.shape[1], column_names(X))
            features = from_origin(self.model._fit, features).astype(np.float32)
            self._adopt(Support(shallow_copy(self.model), features, labels))
        return self

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the log of :meth:`predict_proba`; it is always finite."""
        check_is_fitted(self)
        queries = from_origin(self._support.model._fit, self._check_rows(X, reset=False))
        return self._support.log_proba(queries)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return each row's probabilities, in the order of `classes_`."""
        log_proba = self.predict_log_proba(X)
        return np.exp(log_proba, out=log_proba)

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

    def _adopt(self, support: Support) -> None:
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
        model = state["model"] or shallow_copy(self.model)
        self._adopt(Support(model, state["support"], state["labels"]))
        if state["column_names"] is not None:
            self.feature_names_in_ = state["column_names"]
