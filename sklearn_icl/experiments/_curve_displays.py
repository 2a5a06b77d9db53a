"""Plots of risk against T, the context length and the size of the task pool."""

from typing import Any, Self

import numpy as np

from .._core.references import related
from ..theory._rates import rate_exponent
from ._checks import check_grid
from ._curves import risk_vs_context, risk_vs_pool_size, risk_vs_tasks
from ._display import GUESSING_STYLE, Display, as_text, draw_runs, pyplot
from ._results import Results, split_by
from ._slopes import fit_slopes


class _CurveDisplay(Display):
    """Draws the mean over seeds of each estimator, in a band from the worst seed to the best."""

    _experiment: Any
    _x: str
    _x_label: str

    @classmethod
    def from_estimator(cls, estimators: Any, tasks: Any, *, ax: Any = None, **options: Any) -> Self:
        """Run the experiment with these options, and plot it."""
        pyplot()
        return cls(cls._experiment(estimators, tasks, **options)).plot(ax)

    def _draw(self, ax: Any) -> None:
        self._draw_curves(split_by(self.table, "estimator"))
        if "guessing_risk" in self.table:
            x, guessing = self.table[self._x], self.table["guessing_risk"]
            draw_runs(ax, x, guessing, band=False, label="guessing", **GUESSING_STYLE)
        ax.set(xlabel=self._x_label, ylabel="truncated KL risk", yscale="log")

    def _draw_curves(self, runs: dict[str, Results]) -> None:
        for name, own in runs.items():
            self._curve(own, "risk", as_text(name))

    def _curve(self, own: Results, column: str, label: str, **style: Any) -> Any:
        return draw_runs(self.ax_, own[self._x], own[column], marker="o", label=label, **style)


@related("risk_vs_tasks, fit_slopes", "liu")
class TaskScalingDisplay(_CurveDisplay):
    """Risk against T, with fitted slopes and the paper's.

    The paper's lines are placed at an arbitrary height: only their slopes mean anything.

    Parameters
    ----------
    table : dict of arrays
        From :func:`risk_vs_tasks`.
    beta, alpha : float
        As in :func:`fit_slopes`.

    Attributes
    ----------
    slopes : dict of arrays
        From :func:`fit_slopes`.
    ax_, figure_
        Where the plot is.
    """

    _x, _x_label = "n_tasks", "training tasks T"

    def __init__(self, table: Results, *, beta: float | None = None, alpha: float = 1.0) -> None:
        super().__init__(table)
        self.slopes = fit_slopes(table, beta=beta, alpha=alpha)

    @classmethod
    def from_estimator(cls, estimators: Any, tasks: Any, *, ax: Any = None, **options: Any) -> Self:
        """Run :func:`risk_vs_tasks` and plot it.

        `beta` and `alpha` may be among the options; by default they are the family's own.
        """
        pyplot()
        beta = options.pop("beta", getattr(tasks, "beta", None))
        alpha = options.pop("alpha", min(1.0, getattr(tasks, "alpha", 1.0)))
        if beta is not None:
            rate_exponent(1, alpha, beta)  # refuses them before any fit
        options["n_tasks"] = check_grid("n_tasks", options.get("n_tasks"), 1)
        if len(options["n_tasks"]) < 2:
            raise ValueError(f"A slope needs two or more n_tasks; got {options['n_tasks']}.")
        return cls(risk_vs_tasks(estimators, tasks, **options), beta=beta, alpha=alpha).plot(ax)

    def _draw_curves(self, runs: dict[str, Results]) -> None:
        fits = zip(runs, *(self.slopes[key] for key in ("slope", "low", "high")), strict=True)
        for name, slope, low, high in fits:
            self._curve(runs[name], "risk", f"{as_text(name)}: {slope:.2f} [{low:.2f}, {high:.2f}]")
        sizes = np.unique(self.table["n_tasks"])
        for suffix, style, symbol in (("", "--", "d"), ("_continuous", ":", "p(N+1)")):
            slope, d = self.slopes[f"paper_slope{suffix}"][0], self.table[f"d{suffix}"][0]
            if np.isfinite(slope):
                guide = self.table["risk"].max() * (sizes / sizes[0]) ** slope
                label = f"paper's slope at {symbol} = {d}: {slope:.2f}"
                self.ax_.plot(sizes, guide, style, color="grey", label=label)
        self.ax_.set_xscale("log")


@related("risk_vs_context : The source of the `table`.", "liu")
class ContextLengthDisplay(_CurveDisplay):
    """Risk against the context length."""

    _x, _x_label = "n_context", "context length N"
    _experiment = staticmethod(risk_vs_context)


@related("risk_vs_pool_size : The source of the `table`.", "liu")
class PoolSizeDisplay(_CurveDisplay):
    """Risk against the number of distinct training tasks, under both oracles."""

    _x, _x_label = "pool_size", "distinct tasks in the pool"
    _experiment = staticmethod(risk_vs_pool_size)

    def _draw_curves(self, runs: dict[str, Results]) -> None:
        for name, own in runs.items():
            color = self._curve(own, "risk_prior", f"{as_text(name)}, new tasks").get_color()
            label = f"{as_text(name)}, the pool's tasks"
            self._curve(own, "risk_pool", label, color=color, linestyle="--")
        first = next(iter(runs.values()))
        self._curve(first, "pool_oracle_risk", "the pool's oracle, new tasks", color="grey")
        self.ax_.set_xscale("log")
