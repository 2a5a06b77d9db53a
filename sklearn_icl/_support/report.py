"""How a classifier has read its columns and how well it does, for a person to print."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.class_names import StoredByName
from .._core.references import related
from .._core.text import table

_MOST_SHOWN = 20


@related("InContextClassifier", "relevance")
@dataclass(frozen=True, kw_only=True, repr=False)
class SupportReport(StoredByName):
    """The ``fit_report_`` of an :class:`InContextClassifier`. Print it.

    Attributes
    ----------
    columns : dict
        How each column was read: as a "number", "category", "date", "duration", "text" or
        "vector". One that is an "id", "constant" or "empty" is ignored. Columns without names go
        by their positions.
    relevance : dict
        How much each column counts, by the evidence of the support. The values add up to 1.
    trust_in_descriptions : float or None
        The probability, given the examples, that the descriptions point to the right classes.

    accuracy, log_loss : float
        What to expect of new queries, from leaving out each example with its near copies. The
        classes count by their priors. Like what follows, they are NaN until a class has two.
    accuracy_error, log_loss_error : float
        Their standard errors.
    guessing_accuracy, guessing_log_loss : float
        What the priors alone achieve.
    n_tested : float
        About how many independent examples these figures rest on.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_icl import InContextClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> relevance = InContextClassifier().fit(X, y).fit_report_.relevance
    >>> relevance[3] > relevance[0]  # the petals' width, and the sepals' length
    True
    """

    columns: dict[Any, str]
    relevance: dict[Any, float]
    trust_in_descriptions: float | None = None
    accuracy: float = np.nan
    accuracy_error: float = np.nan
    guessing_accuracy: float = np.nan
    log_loss: float = np.nan
    log_loss_error: float = np.nan
    guessing_log_loss: float = np.nan
    n_tested: float = 0.0

    @property
    def beats_guessing(self) -> bool:
        """Whether the log loss is below guessing's by more than its standard error."""
        return self.log_loss + self.log_loss_error < self.guessing_log_loss

    def __repr__(self) -> str:
        names = sorted(self.columns, key=lambda name: -self.relevance[name])
        rows = [(str(x), self.columns[x], f"{self.relevance[x]:.1%}") for x in names[:_MOST_SHOWN]]
        if rest := names[_MOST_SHOWN:]:
            rows.append((f"{len(rest):,} more", "", f"{sum(self.relevance[x] for x in rest):.1%}"))
        text, trust = table(("column", "read as", "relevance"), rows), self.trust_in_descriptions
        trusted = [] if trust is None else [f"Trust in the descriptions: {trust:.0%}"]
        return "\n\n".join(filter(None, [text, *trusted, self._of_tests()]))

    def _of_tests(self) -> str:
        if not self.n_tested:
            return "No example could be tested yet. Label two or more of each class."
        accuracy = f"{self.accuracy:.0%} +/- {self.accuracy_error:.0%}"
        loss = f"{self.log_loss:.2f} +/- {self.log_loss_error:.2f}"
        rows = [
            ("accuracy", accuracy, f"{self.guessing_accuracy:.0%}"),
            ("log loss", loss, f"{self.guessing_log_loss:.2f}"),
        ]
        text = table(("", "left out", "guessing"), rows)
        if self.beats_guessing:
            return text
        return f"{text}\nThe labels do not yet beat guessing. Add more, or look at review()."


def report_of(columns: dict[Any, str], sources: np.ndarray, weights: np.ndarray) -> SupportReport:
    """Add up the weights of the parts by the column that each comes from, unless that is -1."""
    totals = np.bincount(sources + 1, weights, len(columns) + 1)[1:]
    if (sources < 0).all() and len(sources) > 1:  # the columns were hashed
        totals = totals + 1
    pairs = zip(columns.items(), totals.tolist(), strict=True)
    columns = {k: v if w or v in ("id", "empty") else "constant" for (k, v), w in pairs}
    totals = totals if totals.any() else totals + 1
    shares = (totals / totals.sum()).tolist()
    return SupportReport(columns=columns, relevance=dict(zip(columns, shares, strict=True)))
