"""How an estimator has read its columns and how well it does, for a person to print."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.class_names import StoredByName
from .._core.references import related
from .._core.text import table

_MOST_SHOWN = 20


@dataclass(frozen=True, kw_only=True, repr=False)
class _Report(StoredByName):
    columns: dict[Any, str]
    relevance: dict[Any, float]
    n_tested: float = 0.0

    def _text(self, scores: list[tuple[str, str, str]], beats_guessing: bool, *more: str) -> str:
        names = sorted(self.columns, key=lambda name: -self.relevance[name])
        rows = [(str(x), self.columns[x], f"{self.relevance[x]:.1%}") for x in names[:_MOST_SHOWN]]
        if rest := names[_MOST_SHOWN:]:
            rows.append((f"{len(rest):,} more", "", f"{sum(self.relevance[x] for x in rest):.1%}"))
        tests = table(("", "left out", "guessing"), scores)
        if not self.n_tested:
            tests = "No example could be tested yet, since none has enough others like it."
        elif not beats_guessing:
            tests += f"\nBy the {scores[-1][0]}, the labels do not yet beat guessing. "
            tests += "Add more, or look at review()."
        columns = table(("column", "read as", "relevance"), rows)
        return "\n\n".join(filter(None, [columns, *more, tests]))


@related("InContextClassifier", "relevance")
@dataclass(frozen=True, kw_only=True, repr=False)
class SupportReport(_Report):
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
    n_untested : int
        The examples that have no part in them, such as the only one of a class.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_icl import InContextClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> relevance = InContextClassifier().fit(X, y).fit_report_.relevance
    >>> relevance[3] > relevance[0]  # the petals' width, and the sepals' length
    True
    """

    trust_in_descriptions: float | None = None
    n_untested: int = 0
    accuracy: float = np.nan
    accuracy_error: float = np.nan
    guessing_accuracy: float = np.nan
    log_loss: float = np.nan
    log_loss_error: float = np.nan
    guessing_log_loss: float = np.nan

    @property
    def beats_guessing(self) -> bool:
        """Whether the log loss is below guessing's by more than its standard error."""
        return self.log_loss + self.log_loss_error < self.guessing_log_loss

    def __repr__(self) -> str:
        accuracy = f"{self.accuracy:.0%} +/- {self.accuracy_error:.0%}"
        loss = f"{self.log_loss:.2f} +/- {self.log_loss_error:.2f}"
        scores = [("accuracy", accuracy, f"{self.guessing_accuracy:.0%}")]
        scores += [("log loss", loss, f"{self.guessing_log_loss:.2f}")]
        trust = self.trust_in_descriptions
        trusted = "" if trust is None else f"Trust in the descriptions: {trust:.0%}"
        untested = ""
        if self.n_tested and self.n_untested:
            untested = f"Examples not tested, as each is alone in its class: {self.n_untested:,}"
        return self._text(scores, self.beats_guessing, trusted, untested)


@related("InContextRegressor, SupportReport", "relevance")
@dataclass(frozen=True, kw_only=True, repr=False)
class RegressionReport(_Report):
    """The ``fit_report_`` of an :class:`InContextRegressor`. Print it.

    Attributes
    ----------
    columns, relevance, n_tested
        As in :class:`SupportReport`.
    absolute_error, crps : float
        The mean error of the median, and the CRPS, to be expected of new queries. They are in the
        target's units, and come from leaving out each example with its near copies.
    absolute_error_error, crps_error : float
        Their standard errors.
    guessing_absolute_error, guessing_crps : float
        What the targets' own distribution achieves.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_icl import InContextRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> InContextRegressor().fit(X[:100], y[:100]).fit_report_.beats_guessing
    True
    """

    absolute_error: float = np.nan
    absolute_error_error: float = np.nan
    guessing_absolute_error: float = np.nan
    crps: float = np.nan
    crps_error: float = np.nan
    guessing_crps: float = np.nan

    @property
    def beats_guessing(self) -> bool:
        """Whether the CRPS is below guessing's by more than its standard error."""
        return self.crps + self.crps_error < self.guessing_crps

    def __repr__(self) -> str:
        error = f"{self.absolute_error:.3g} +/- {self.absolute_error_error:.2g}"
        scores = [("absolute error", error, f"{self.guessing_absolute_error:.3g}")]
        scores += [
            ("CRPS", f"{self.crps:.3g} +/- {self.crps_error:.2g}", f"{self.guessing_crps:.3g}")
        ]
        return self._text(scores, self.beats_guessing)


def by_column(columns: dict[Any, str], sources: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
    """Add up the weights of the parts by the column that each comes from, unless that is -1."""
    totals = np.bincount(sources + 1, weights, len(columns) + 1)[1:]
    if (sources < 0).all() and len(sources) > 1:  # the columns were hashed
        totals = totals + 1
    pairs = zip(columns.items(), totals.tolist(), strict=True)
    columns = {k: v if w or v in ("id", "empty") else "constant" for (k, v), w in pairs}
    totals = totals if totals.any() else totals + 1
    shares = (totals / totals.sum()).tolist()
    return {"columns": columns, "relevance": dict(zip(columns, shares, strict=True))}
