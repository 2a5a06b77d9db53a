"""What the plots of training and of transfer share: a line of scores for each kind of run."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any, Self

import numpy as np

from .._core.parameters import check_option
from ._display import GUESSING_STYLE, Display, as_text, draw_runs, pyplot
from ._results import Results

_AXES: dict[str, dict[str, Any]] = {
    "risk": {"ylabel": "truncated KL risk", "yscale": "log"},
    "accuracy": {"ylabel": "accuracy", "ylim": (0, 1.03)},
}


class ScoreDisplay(Display):
    _experiment: Any

    @classmethod
    def from_estimator(
        cls, estimators: Any, tasks: Any, *, ax: Any = None, metric: str = "risk", **options: Any
    ) -> Self:
        """Run the experiment with these options, and plot it."""
        pyplot()
        check_option("metric", metric, tuple(_AXES))
        return cls(cls._experiment(estimators, tasks, **options)).plot(ax, metric=metric)

    def plot(self, ax: Any = None, *, metric: str = "risk") -> Self:
        """Draw "risk" or "accuracy" on `ax`, or on a new figure; sets ``ax_`` and ``figure_``."""
        check_option("metric", metric, tuple(_AXES))
        return self._plot(ax, metric=metric)


def draw_scores(
    ax: Any, table: Results, x: np.ndarray, metric: str, kinds: Sequence[str], **style: Any
) -> None:
    """Draw a line for each combination of the columns `kinds`, named by those that vary."""
    varying = [column for column in kinds if len(set(table[column])) > 1] or kinds[:1]
    keys = list(zip(*(table[column].tolist() for column in varying), strict=True))
    for key in dict.fromkeys(keys):
        own = np.array([each == key for each in keys])
        draw_runs(ax, x[own], table[metric][own], label=as_text(", ".join(key)), **style)
    _draw_guessing(ax, table, x, table[f"guessing_{metric}"])
    ax.set(**_AXES[metric])


def _draw_guessing(ax: Any, table: Results, x: np.ndarray, guessing: np.ndarray) -> None:
    """Tests on which guessing scores about the same share one line."""
    tests = {name: table["test"] == name for name in dict.fromkeys(table["test"].tolist())}
    means = [guessing[own].mean() for own in tests.values()]
    if max(means) <= 1.15 * min(means):
        draw_runs(ax, x, guessing, band=False, label="guessing", **GUESSING_STYLE)
        return
    for (name, own), dashes in zip(tests.items(), cycle(["-.", ":", "--"]), strict=False):
        style = GUESSING_STYLE | {"linestyle": dashes, "label": as_text(f"guessing, {name}")}
        draw_runs(ax, x[own], guessing[own], band=False, **style)
