"""Whether predicted probabilities come true as often as they say."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import column_or_1d

from .._parallel import Table, as_table
from .._plotting import as_text, get_axes
from .._utils import check_integer
from ..prompts import encode_labels


def reliability(estimator: Any, X: Any, y: ArrayLike, *, n_bins: int = 10) -> Table:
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


class ReliabilityDisplay:
    """A reliability diagram with one curve a class, and bars of two standard errors.

    Parameters
    ----------
    table : dict of arrays
        From :func:`reliability`.

    Attributes
    ----------
    ax_, figure_
        Where the plot is.
    """

    def __init__(self, table: Table) -> None:
        self.table = {column: np.asarray(table[column]) for column in table}

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: ArrayLike, *, n_bins: int = 10, ax: Any = None
    ) -> Self:
        """Run :func:`reliability` and plot it."""
        return cls(reliability(estimator, X, y, n_bins=n_bins)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure; sets ``ax_`` and ``figure_``."""
        self.ax_ = get_axes(ax)
        self.figure_ = self.ax_.figure
        self.ax_.plot([0, 1], [0, 1], ":", color="grey", label="calibrated")
        for label in dict.fromkeys(self.table["class"].tolist()):
            own = self.table["class"] == label
            x, y, error = (
                self.table[key][own] for key in ("predicted", "observed", "standard_error")
            )
            self.ax_.errorbar(x, y, 2 * error, marker=".", label=f"class {as_text(label)}")
        self.ax_.set(xlabel="predicted probability", ylabel="observed frequency")
        self.ax_.legend(fontsize="small")
        return self
