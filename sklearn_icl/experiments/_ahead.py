"""A group's known rows, and what is predicted for the rows ahead of them."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._core.parameters import check_integer, check_number
from .._core.references import related
from .._grouped.classifier import FewShotClassifier
from .._grouped.estimator import BaseFewShot
from .._tables.frames import Table
from .._tables.order import for_display
from ._display import Display, as_text, pyplot
from ._results import Results, as_arrays


@related("sklearn_icl.ForwardSplit, GroupHistoryDisplay", "forecasts")
class ForecastDisplay(Display):
    """A group's known targets in time, with the bands or the probability predicted ahead of them.

    Parameters
    ----------
    table : dict of arrays
        A row for each query, in order: its ``time`` and ``prediction``, which is a median or a
        probability. For numbers, columns such as ``low 90%`` and ``high 90%`` bound each band.
    known : dict of arrays
        The ``time`` and ``target`` of each known row. For a label, the target is 1 or 0.
    names : pair of str, default=("time", "target")
        The names of the two axes.

    Attributes
    ----------
    ax_, figure_
        Where the plot is.
    """

    def __init__(
        self, table: Results, known: Results, names: tuple[str, str] = ("time", "target")
    ) -> None:
        super().__init__(table)
        self.known = as_arrays(known)
        self.names = names

    @classmethod
    def from_estimator(
        cls,
        model: BaseFewShot,
        X: Any,
        *,
        coverages: Sequence[float] = (0.5, 0.9),
        label: Any = None,
        n_known: int = 100,
        ax: Any = None,
    ) -> Self:
        """Predict some rows of one group, and plot them after its known rows.

        Parameters
        ----------
        model : FewShotClassifier or FewShotRegressor
            A fitted model with an `order`.
        X : data frame, dict of columns or 2-d array
            The queries, all of one group.
        coverages : sequence of float, default=(0.5, 0.9)
            A regressor's bands, each as the share of targets that it should hold.
        label : class, default=None
            The class whose probability a classifier draws; by default its last.
        n_known : int, default=100
            The most known rows to draw, counted from the latest.
        ax : matplotlib axes, default=None
            Where to draw.

        Returns
        -------
        display : ForecastDisplay
        """
        pyplot()
        if not isinstance(model, BaseFewShot) or model.order is None:
            raise ValueError(f"model must be a few-shot estimator with an order; got {model!r}.")
        latest = slice(-check_integer("n_known", n_known, 1), None)
        known_times, targets, times = _timeline(model, X)
        if isinstance(model, FewShotClassifier):
            slot = model._slot_numbers("label", [model.classes_[-1] if label is None else label])[0]
            table, targets = {"prediction": model.predict_proba(X)[:, slot]}, 1 * (targets == slot)
            what = f"probability of {model.classes_[slot]}"
        else:
            table, what = _bands(model, X, coverages), "target"
        in_order = np.argsort(times, kind="stable")
        table = {name: each[in_order] for name, each in ({"time": times} | table).items()}
        known = {"time": known_times[latest], "target": targets[latest]}
        return cls(table, known, (model._known.reader.order_name, what)).plot(ax)

    def _draw(self, ax: Any) -> None:
        time, marker = self.table["time"], "o" if len(self.table["time"]) == 1 else None
        bands = [name.removeprefix("low ") for name in self.table if name.startswith("low ")]
        style = ".-" if bands else "."
        ax.plot(self.known["time"], self.known["target"], style, color="0.2", lw=0.8, label="known")
        label = "median" if bands else "predicted"
        ax.plot(time, self.table["prediction"], color="C0", marker=marker, label=label)
        for index, band in enumerate(bands):
            ends = self.table[f"low {band}"], self.table[f"high {band}"]
            alpha, label = 0.35 / (1 + index), f"{band} interval"
            ax.fill_between(time, *ends, color="C0", alpha=alpha, lw=6 * bool(marker), label=label)
        if time.dtype.kind == "M":
            from matplotlib.dates import ConciseDateFormatter

            ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
        ax.set(xlabel=as_text(self.names[0]), ylabel=as_text(self.names[1]))


def _timeline(model: BaseFewShot, X: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the times and kept targets of one group's known rows, and the times of X."""
    check_is_fitted(model)
    asked = model._read(Table(X))
    if len(asked.ids) != 1:
        raise ValueError(f"X must hold rows of one group; it has {len(asked.ids)} groups.")
    rows, reading = model._known.store.select(asked.ids), model._known.reader.order_reading or {}
    return for_display(rows.times, reading), rows.labels, for_display(asked.times, reading)


def _bands(model: Any, X: Any, coverages: Sequence[float]) -> dict[str, np.ndarray]:
    levels = {"prediction": 0.5}
    for share in sorted(check_number("coverages", each, 0, 1) for each in coverages):
        name = f"{100 * share:g}%"
        levels |= {f"low {name}": (1 - share) / 2, f"high {name}": (1 + share) / 2}
    return dict(zip(levels, model.predict_quantiles(X, [*levels.values()]).T, strict=True))
