"""The baseline that learns nothing across tasks."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted

from .._core.arrays import row_chunks
from .._core.class_names import StoredByName
from .._core.estimator import ProbabilisticClassifier
from .._core.inputs import check_rows
from .._core.parameters import check_integer
from .._core.references import related
from .._training.parallel import run_jobs
from ..estimators._data.slots import infer_slots
from ..prompts._labels import check_labels, encode_labels
from ..prompts._layout import check_layout, layout_at_width, unflatten

_PROMPTS_A_JOB = 256


@related("sklearn_icl.ICLTransformerClassifier, risk_vs_tasks", "liu")
@dataclass(eq=False, repr=False)
class PerPromptClassifier(StoredByName, ProbabilisticClassifier, MetaEstimatorMixin, BaseEstimator):
    """Fit a clone of any classifier to each prompt's own examples, and predict its query.

    `fit` only learns the layout and the classes, so all the time goes into predicting. A class
    that is absent from a prompt's n examples gets the probability 1 / (n + K), by Laplace's rule.

    Parameters
    ----------
    estimator : classifier
        It gets the examples' slot numbers as labels. One without ``predict_proba`` is taken to be
        certain, which the KL risk punishes.
    n_context : int or "auto", default="auto"
        The context length N in `fit`. Prediction takes any.
    classes : array-like of shape (K,), default=None
        The labels, in slot order. By default slot k is the k-th label in sorted order.
    n_jobs : int, default=None
        How many processes share the prompts, through joblib.

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
        The labels, sorted.
    layout_ : PromptLayout
        The ``n_features``, ``n_classes`` and ``n_context`` of the prompts.
    n_features_in_ : int
        d, the width of X.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn_icl.experiments import PerPromptClassifier
    >>> from sklearn_icl.tasks import GaussianMixtureTasks
    >>> X, y = GaussianMixtureTasks(n_features=4, n_classes=3).sample(60, 12, random_state=0)
    >>> PerPromptClassifier(LogisticRegression()).fit(X, y).score(X, y) > 0.6
    True
    """

    estimator: Any
    _: KW_ONLY
    n_context: int | Literal["auto"] = "auto"
    classes: ArrayLike | None = None
    n_jobs: int | None = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the layout of the flattened prompts X, and the labels that its slots stand for."""
        if not (isinstance(self.estimator, BaseEstimator) and is_classifier(self.estimator)):
            raise ValueError(f"estimator must be a classifier; got {self.estimator!r}.")
        prompts, labels = check_rows(X), check_labels(y)
        check_consistent_length(prompts, labels)
        n_context = check_integer("n_context", self.n_context, 1, auto=True)
        slots = infer_slots(prompts, labels, n_context, self.classes)
        if not slots.layout.n_context:
            raise ValueError("X holds no examples to fit to. Build prompts with make_prompts.")
        encode_labels(labels, slots.labels)
        self.layout_, self.n_features_in_ = slots.layout, prompts.shape[1]
        self.classes_, self._columns = np.sort(slots.labels), slots.labels.argsort()
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the class probabilities of each prompt's query, in the order of `classes_`."""
        check_is_fitted(self)
        prompts, layout = check_rows(X), self.layout_
        if prompts.shape[1] != layout.n_columns:
            layout = layout_at_width(layout, prompts.shape[1], type(self).__name__)
        check_layout(prompts, layout)
        jobs = [
            (self.estimator, *unflatten(prompts[rows], layout), layout.n_classes, rows.start)
            for rows in row_chunks(len(prompts), 1, _PROMPTS_A_JOB)
        ]
        return np.vstack(run_jobs(_of_prompts, jobs, self.n_jobs))[:, self._columns]


def _of_prompts(
    estimator: Any, features: np.ndarray, slots: np.ndarray, n_classes: int, first_row: int
) -> np.ndarray:
    result = np.empty((len(slots), n_classes))
    for row, (x, y) in enumerate(zip(features, slots, strict=True)):
        real = y >= 0
        try:
            result[row] = _of_prompt(estimator, x[:-1][real], y[real], x[-1:], n_classes)
        except Exception as error:
            error.add_note(f"This came from the {real.sum()} examples of prompt {first_row + row}.")
            raise
    return result


def _of_prompt(
    estimator: Any, examples: np.ndarray, slots: np.ndarray, query: np.ndarray, n_classes: int
) -> np.ndarray:
    proba, present = np.full(n_classes, 1 / (len(slots) + n_classes)), np.unique(slots)
    shares = np.ones(len(present))
    if len(present) > 1:
        model = clone(estimator).fit(examples, slots)
        has_proba = hasattr(model, "predict_proba")
        shares = model.predict_proba(query)[0] if has_proba else present == model.predict(query)
    if not np.isfinite(shares).all():
        raise ValueError(f"{estimator!r} gave probabilities that are not finite.")
    proba[present] = shares * (1 - (n_classes - len(present)) / (len(slots) + n_classes))
    return proba
