"""Whether predicted probabilities come true as often as they say."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import column_or_1d

from .._core.parameters import check_integer
from .._core.references import related
from ..prompts._labels import encode_labels
from ._display import Display, as_text
from ._results import Results, as_table, split_by


def reliability(estimator: Any, X: Any, y: ArrayLike, *, n_bins: int = 10) -> Results:
    """Bin each class's predicted probabilities, and count how often the class occurs.

    Parameters
    ----------
    estimator : fitted classifier
        Any with ``predict_proba`` and ``classes_``.
    X : array-like
        Held-out inputs.
    y : array-like of shape (T,)
        Their labels.
    n_bins : int, default=10
        Bins of equal width.

    Returns
    -------
    table : dict of arrays
        A row a class and non-empty bin: ``class``, the mean ``predicted`` probability, the
        ``observed`` frequency, the ``count``, and the frequency's ``standard_error`` if the
        predictions are right.
    """
    check_integer("n_bins", n_bins, 1)
    check_consistent_length(X, y)
    classes = np.asarray(estimator.classes_)
    columns, proba = encode_labels(column_or_1d(y), classes), estimator.predict_proba(X)
    rows = []
    for column, label in enumerate(classes):
        bins = np.minimum((proba[:, column] * n_bins).astype(int), n_bins - 1)
        for index in np.unique(bins):
            predicted = proba[bins == index, column]
            row = {"class": label, "predicted": predicted.mean(), "count": len(predicted)}
            row["observed"] = (columns[bins == index] == column).mean()
            row["standard_error"] = np.sqrt((predicted * (1 - predicted)).sum()) / len(predicted)
            rows.append(row)
    return as_table(rows)


@related("reliability : The source of the `table`.", "calibration")
class ReliabilityDisplay(Display):
    """A reliability diagram with one curve a class, and bars of two standard errors."""

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: ArrayLike, *, n_bins: int = 10, ax: Any = None
    ) -> Self:
        """Run :func:`reliability` and plot it."""
        return cls(reliability(estimator, X, y, n_bins=n_bins)).plot(ax)

    def _draw(self, ax: Any) -> None:
        ax.plot([0, 1], [0, 1], ":", color="grey", label="calibrated")
        for label, own in split_by(self.table, "class").items():
            bars = own["predicted"], own["observed"], 2 * own["standard_error"]
            ax.errorbar(*bars, marker=".", label=f"class {as_text(label)}")
        ax.set(xlabel="predicted probability", ylabel="observed frequency")
