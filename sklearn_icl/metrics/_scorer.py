"""Truncated KL as a scikit-learn scorer."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.validation import column_or_1d

from .._core.arrays import one_hot, positions
from .._core.class_names import StoredByName
from .._core.estimator import to_score
from ._divergences import check_probabilities, check_truncation, truncated_kl


def make_truncated_kl_scorer(
    *, truncation: float = 30.0, oracle: Callable[[Any], ArrayLike] | None = None
) -> "TruncatedKLScorer":
    """Make a scorer that returns minus the truncated KL risk, so that greater is better.

    The truth is ``oracle(X)``; without an oracle, the ``p_true`` metadata; without that, the
    one-hot encoding of y, where a label that the model never saw costs `truncation`. True
    probabilities have one column for each class, in sorted order. Any classifier with
    ``predict_proba`` and ``classes_`` can be scored.

    Parameters
    ----------
    truncation : float, default=30.0
        The cap B of :func:`truncated_kl`.
    oracle : callable, default=None
        Maps X, as the search receives it, to true probabilities of shape (T, K).

    Returns
    -------
    scorer : callable
        ``scorer(estimator, X, y, *, p_true=None, sample_weight=None)``. With metadata routing
        on, it requests both keywords.

    Notes
    -----
    By default a search turns a scorer's error into a warning and NaN scores, then picks its
    first candidate. Pass it ``error_score="raise"``.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> from sklearn_icl import make_truncated_kl_scorer
    >>> from sklearn_icl.tasks import GaussianMixtureTasks
    >>> tasks = GaussianMixtureTasks(n_features=4, n_classes=3)
    >>> X, y = tasks.sample(2000, n_context=12, random_state=0)
    >>> scorer = make_truncated_kl_scorer(oracle=tasks.bayes_proba)
    >>> round(scorer(DummyClassifier().fit(X, y), X, y), 1)
    -0.5
    """
    if oracle is not None and not callable(oracle):
        raise ValueError(
            f"oracle must be a function of X, such as tasks.bayes_proba; got a "
            f"{type(oracle).__name__}. Pass an array of probabilities as p_true metadata."
        )
    return TruncatedKLScorer(check_truncation(truncation), oracle)


class RoutedScorer(StoredByName):
    """A scorer that takes part in scikit-learn's metadata routing."""

    def __init__(self, **requests: bool | str | None) -> None:
        self._requests = requests

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Decline or rename metadata such as `sample_weight`, as on any scorer."""
        if unknown := requests.keys() - self._requests.keys():
            taken = " and ".join(self._requests)
            raise ValueError(f"The scorer takes {taken}; got {sorted(unknown)}.")
        self._requests |= requests
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=type(self).__name__)
        for name, alias in self._requests.items():
            request.score.add_request(param=name, alias=alias)
        return request

    def _accept_sample_weight(self) -> bool:
        # scikit-learn asks this of every scorer in a multi-metric dict when routing is off.
        return True


class TruncatedKLScorer(RoutedScorer):
    """What :func:`make_truncated_kl_scorer` returns."""

    def __init__(self, truncation: float, oracle: Callable[[Any], ArrayLike] | None) -> None:
        self.truncation = truncation
        self.oracle = oracle
        super().__init__(p_true=True, sample_weight=True)

    def __call__(
        self,
        estimator: Any,
        X: Any,
        y_true: ArrayLike | None = None,
        *,
        p_true: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        y_true, sample_weight = to_score(X, y_true, sample_weight)
        predicted = np.asarray(estimator.predict_proba(X))
        known = np.asarray(estimator.classes_).tolist()
        y = [] if y_true is None else column_or_1d(y_true).tolist()
        try:
            labels = sorted({*known, *y})
        except TypeError as error:
            raise ValueError(
                f"The labels in y, such as {y[0]!r}, are of another type than the model's "
                f"classes_, {known}. Score with the labels used in fit."
            ) from error

        if self.oracle is not None or p_true is not None:
            name = "p_true" if self.oracle is None else "oracle(X)"
            truth = check_probabilities(p_true if self.oracle is None else self.oracle(X), name)
            labels = _truth_columns(labels, truth, len(predicted), name)
        elif y:
            truth = one_hot(positions(y, labels), len(labels))
        else:
            raise ValueError("There is no truth to score against: give y, p_true or an oracle.")
        aligned = predicted @ one_hot(positions(known, labels), len(labels))
        risk = truncated_kl(truth, aligned, truncation=self.truncation, sample_weight=sample_weight)
        return -risk

    def __repr__(self) -> str:
        return f"make_truncated_kl_scorer(truncation={self.truncation}, oracle={self.oracle!r})"


def _truth_columns(labels: list[Any], truth: np.ndarray, n_rows: int, name: str) -> list[Any]:
    """Return the label of each column of `truth`."""
    codes = list(range(truth.shape[1]))
    if labels[-1] == codes[-1] and set(labels) <= set(codes):
        labels = codes  # a rare class can be absent from both the model and this fold
    if truth.shape != (n_rows, len(labels)):
        raise ValueError(
            f"{name} has shape {truth.shape}; expected {(n_rows, len(labels))}: a row for each "
            f"row of X and a column for each of the classes {labels}. A search slices p_true "
            "only if it is as long as X."
        )
    return labels
