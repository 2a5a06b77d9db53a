"""What the displays share, and all that they need from matplotlib, which is optional."""

from typing import Any, Self

import numpy as np

from .._core.class_names import StoredByName
from ._results import Results, as_arrays

GUESSING_STYLE = {"color": "black", "linestyle": "-.", "linewidth": 1}


def pyplot() -> Any:
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            "Plotting needs matplotlib. Install it, or the 'plot' extra: sklearn-icl[plot]."
        ) from error
    return plt


class Display(StoredByName):
    """Holds an experiment's table, and draws it on one pair of axes."""

    def __init__(self, table: Results) -> None:
        self.table = as_arrays(table)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure; sets ``ax_`` and ``figure_``."""
        return self._plot(ax)

    def _plot(self, ax: Any, **options: Any) -> Self:
        self.ax_ = pyplot().subplots(layout="constrained")[1] if ax is None else ax
        self.figure_ = self.ax_.figure
        self._draw(self.ax_, **options)
        self.ax_.legend(fontsize="small")
        return self

    def _draw(self, ax: Any) -> None:
        raise NotImplementedError


def draw_runs(ax: Any, x: np.ndarray, y: np.ndarray, *, band: bool = True, **style: Any) -> Any:
    """Draw the mean of y at each x, in a band from its least value to its greatest."""
    places = np.unique(x)
    runs = [y[x == place] for place in places]
    if len(places) == 1:
        style = {"marker": "_", **style}
    (line,) = ax.plot(places, [each.mean() for each in runs], **style)
    if band:
        low, high = [each.min() for each in runs], [each.max() for each in runs]
        ax.fill_between(places, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    return line


def as_text(name: object) -> str:
    """Keep matplotlib from reading a user's name as mathematics, or hiding it from the legend."""
    text = str(name).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text
