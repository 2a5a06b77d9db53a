"""One prediction for one group: how it changed as rows arrived, and which rows mattered."""

from typing import Any, Self

import numpy as np

from .._core.class_names import StoredByName
from .._core.references import related
from .._grouped.estimator import BaseFewShot
from ..nn._torch_state import torch_defaults
from ._display import as_text, pyplot
from ._results import Results, as_arrays


@related("ForecastDisplay, KnownRowsDisplay", "influence")
class GroupHistoryDisplay(StoredByName):
    """A query's prediction as its group's rows arrive, beside the rows that moved it most.

    Parameters
    ----------
    arrivals : dict of arrays
        ``n_known`` counts up from 0. ``prediction`` is what the model says after that many rows,
        and ``spread`` is its standard deviation over the members.
    explanation : dict
        The query's entry in the table that ``explain`` returns.

    Attributes
    ----------
    axes_, figure_
        Where the two plots are.
    """

    def __init__(self, arrivals: Results, explanation: dict[str, Any]) -> None:
        self.arrivals = as_arrays(arrivals)
        self.explanation = explanation

    @classmethod
    def from_estimator(
        cls, model: BaseFewShot, X: Any, *, axes: Any = None, n_rows: int = 8, **options: Any
    ) -> Self:
        """Explain one query, and plot it.

        Parameters
        ----------
        model : FewShotClassifier or FewShotRegressor
            A fitted model. Without an `order`, rows arrive in the order in which it got them.
        X : data frame, dict of columns or 2-d array
            A table with one row, the query.
        axes : pair of matplotlib axes, default=None
            Where to draw.
        n_rows : int, default=8
            The most rows to name.
        **options
            Further arguments of ``explain``, such as `label`.

        Returns
        -------
        display : GroupHistoryDisplay
        """
        pyplot()
        if not isinstance(model, BaseFewShot):
            raise ValueError(f"model must be a few-shot estimator; got a {type(model).__name__}.")
        predictions = _as_rows_arrive(model, X)
        table = model.explain(X, n_rows=n_rows, **options)
        explanation = {column: values[0] for column, values in table.items()}
        column = model.classes_.searchsorted(explanation["label"]) if "label" in table else 0
        by_member = predictions[..., column]
        arrivals = {
            "n_known": np.arange(by_member.shape[1]),
            "prediction": by_member.mean(0),
            "spread": by_member.std(0),
        }
        return cls(arrivals, explanation).plot(axes)

    def plot(self, axes: Any = None) -> Self:
        """Draw on a pair of `axes`, or on a new figure; sets ``axes_`` and ``figure_``."""
        if axes is None:
            _, axes = pyplot().subplots(1, 2, figsize=(9, 3.6), layout="constrained")
        self.axes_, self.figure_ = axes, axes[0].figure
        what = "predicted mean"
        if "label" in self.explanation:
            what = f"probability of {as_text(self.explanation['label'])}"
        self._plot_arrivals(axes[0], what)
        self._plot_effects(axes[1], what)
        return self

    def _plot_arrivals(self, ax: Any, what: str) -> None:
        n, line, spread = (self.arrivals[key] for key in ("n_known", "prediction", "spread"))
        ax.plot(n, line, marker="o" if len(n) <= 40 else None, label="with the known rows")
        ax.fill_between(n, line - spread, line + spread, alpha=0.25, label="spread of the members")
        ax.axhline(line[0], color="grey", linestyle="--", label="pooled")
        ax.locator_params(axis="x", integer=True)
        ax.set(xlabel="known rows of the group", ylabel=what)
        ax.legend(fontsize="small")

    def _plot_effects(self, ax: Any, what: str) -> None:
        rows, labels, effects = (
            self.explanation[key] for key in ("rows", "row_labels", "row_effects")
        )
        labels = [f"{each:.6g}" if isinstance(each, float) else each for each in labels]
        names = [f"row {row}: {as_text(label)}" for row, label in zip(rows, labels, strict=True)]
        colours = ["C0" if effect > 0 else "C3" for effect in effects]
        ax.barh(range(len(names)), effects, color=colours)
        ax.set_yticks(range(len(names)), names)
        ax.invert_yaxis()
        ax.locator_params(axis="x", nbins=4)
        ax.axvline(0, color="grey", linewidth=1)
        ax.set(xlabel=f"what the row adds to the {what}")


def _as_rows_arrive(model: BaseFewShot, X: Any) -> np.ndarray:
    """Return one query's (M, n + 1, K) predictions after each number of its known rows."""
    rows, query = model._queries(X)
    if len(query.times) != 1:
        raise ValueError(f"X must hold one row, the query; got {len(query.times)}.")
    arrival = np.lexsort((rows.numbers, *rows.times.T[::-1]))
    counts = np.arange(query.n_known[0] + 1)
    copies = query.take(counts * 0)._replace(n_known=counts)
    with torch_defaults():
        return model._ensemble.predict(rows.take(arrival, rows.ids, rows.groups), copies)
