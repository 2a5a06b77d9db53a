"""An expert is a Gaussian process for one view of the rows, one kernel and one target scale."""

from typing import Any

import numpy as np
from scipy.special import softmax, stdtrit

from ..._core.arrays import row_chunks
from ..distinct import DistinctSupport
from ..geometry.layout import BLOCK
from ..geometry.views import Geometry, ScaledRows, View
from ..relevance import relevance
from .outliers import without_outliers
from .processes import KERNELS, GaussianProcess, Normal
from .scales import POWERS, TargetScales

LEVELS = (np.arange(10) + 0.5) / 10  # at which the experts are compared
# Raise this with any change to what a regressor predicts from the same examples.
EXPERTS_VERSION = 1
_SHARPNESS, _LEAST_SHARE = 1.5, 0.002
_MOST_REFITTED = 400  # with more examples, one hardly flatters the weights that it has helped fit


class Experts:
    """Each observation has one of the `support`'s distinct rows, a target and a weight."""

    def __init__(self, support: DistinctSupport, rows: Any, y: Any, weights: Any) -> None:
        self.geometry = geometry = Geometry(
            support.selector, support.columns(), support.distinct_unlabelled()
        )
        self.freedom = np.clip(weights.sum(), 3, 7)  # of Student's t, as which errors are spread
        layout, views = geometry.layout, geometry.views
        scaled = geometry.scaled(support.rows())
        fitted_on = views["centred" if BLOCK in layout.kinds else "standardised"]
        points = _uncompressed(fitted_on).of(scaled)[rows]
        y = without_outliers(_Scaling(points, layout.priors[fitted_on.parts])(points), y, weights)
        self.y, self.weights, self.scales = y, weights, TargetScales(y)
        plainest = self.scales.targets[:, self.scales.plainest]
        means = np.bincount(rows, plainest * weights) / np.bincount(rows, weights)
        self.relevance = relevance(fitted_on.of(scaled), support.examples, layout, means[:, None])
        weighted = [_uncompressed(fitted_on)]
        weighted += [views["piecewise"]] if self.relevance and "piecewise" in views else []
        self.views = [(each, bool(self.relevance)) for each in weighted]
        self.views += [(views[x], False) for x in ("standardised", "centred") if x in views]

        self.scalings: list[_Scaling] = []
        self.processes: list[list[GaussianProcess]] = []
        left_out: list[np.ndarray] = []
        for view, is_weighted in self.views:
            points, fitted = view.of(scaled)[rows], self.relevance if is_weighted else None
            self.scalings.append(
                _Scaling(points, (fitted.weights if fitted else layout.priors)[view.parts])
            )
            self.processes.append(self._processes(self.scalings[-1](points)))
            tests = np.array([each.left_out for each in self.processes[-1]])
            if fitted and len(y) <= _MOST_REFITTED:
                for fold, own in enumerate(fitted.of_folds):
                    refitted = self._processes(_Scaling(points, own[view.parts])(points))
                    is_held = fitted.folds[rows] == fold
                    tests[:, :, is_held] = np.array([x.left_out for x in refitted])[:, :, is_held]
            left_out.extend(tests)
        self.left_out = _by_expert(left_out)

    def points(self, rows: Any) -> np.ndarray:
        return self.scalings[0](self.views[0][0].of(self.geometry.scaled(rows)))

    def predict(self, rows: Any) -> Normal:
        """Return (E, Q) means and deviations, each on its expert's scale."""
        scaled, normals = self.geometry.scaled(rows), []
        for (view, _), scaling, own in zip(self.views, self.scalings, self.processes, strict=True):
            points = scaling(view.of(scaled))
            normals += [each.predict(points) for each in own]
        return _by_expert(normals)

    def quantiles(self, normal: Normal, expert: int, levels: np.ndarray) -> np.ndarray:
        """Return (Q, L) quantiles in the target's units."""
        steps = normal.deviations[expert, :, None] * stdtrit(self.freedom, levels)
        return self.scales.restored(normal.means[expert, :, None] + steps, expert % len(POWERS))

    def shares(self) -> np.ndarray:
        """An expert's share falls with how many standard errors its left-out CRPS lags behind."""
        n, experts = self.weights.sum(), range(len(self.left_out.means))
        scaled = self.scales.on_plainest  # or a few large targets would decide
        quantiles = (scaled(self.quantiles(self.left_out, x, LEVELS)) for x in experts)
        scores = np.array([crps(each, scaled(self.y)) for each in quantiles]) + 1e-6
        means = scores @ self.weights / n
        errors = np.sqrt((scores - scores[means.argmin()]) ** 2 @ self.weights) / n / means
        lags = np.log(means / means.min()) / (errors + 0.3 / n)
        shares = (softmax(-_SHARPNESS * np.arcsinh(lags)) - _LEAST_SHARE).clip(0)
        return shares / shares.sum()

    def chunks(self, n_queries: int) -> Any:
        return row_chunks(n_queries, max(1024, len(self.geometry.layout.parts)), 2**21)

    def _processes(self, points: np.ndarray) -> list[GaussianProcess]:
        return [GaussianProcess(x, points, self.scales.targets, self.weights) for x in KERNELS]


def crps(quantiles: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The continuous ranked probability score of each row's quantiles at the `LEVELS`."""
    errors = y[:, None] - quantiles
    return 2 * (errors * (LEVELS - (errors < 0))).mean(1)


class _Scaling:
    """Weighs the columns, and gives the points a total variance of 1."""

    def __init__(self, points: np.ndarray, weights: np.ndarray) -> None:
        self.centre = points.mean(0)
        self.factors = np.sqrt(weights / (points.var(0) @ weights + 1e-12))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) * self.factors


def _uncompressed(view: View) -> View:
    """A target that is linear in a column stays so only if its far values are not drawn in."""

    def of(rows: ScaledRows) -> np.ndarray:
        return np.sinh(view.of(rows))

    return view._replace(of=of) if view.kind == "standardised" else view


def _by_expert(normals: list[Any]) -> Normal:
    return Normal(*(np.hstack(each).T for each in zip(*normals, strict=True)))
