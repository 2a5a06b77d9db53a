"""Predicted and Bayes probabilities as the query moves over two features."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._core.class_names import StoredByName
from .._core.parameters import check_integer
from .._core.references import related
from ..prompts._build import make_prompts, split_prompts
from ..tasks._base import TaskFamily
from ._display import pyplot
from ._results import Results, as_arrays
from ._runs import all_columns


def probability_map(
    estimator: Any,
    tasks: TaskFamily,
    prompt: ArrayLike,
    *,
    features: tuple[int, int] = (0, 1),
    resolution: int = 60,
) -> Results:
    """Keep one prompt's context, and move its query over a grid of two features in [0, 1].

    Parameters
    ----------
    estimator : fitted classifier
        Any with ``predict_proba``, fitted on the family's prompts.
    tasks : TaskFamily
        The source of the Bayes probabilities.
    prompt : array-like of shape (d,)
        One flattened prompt. The query's other features keep their values.
    features : pair of int, default=(0, 1)
        The features to vary.
    resolution : int, default=60
        Grid points along each.

    Returns
    -------
    table : dict of arrays
        A row a class and grid point: ``class``, ``x``, ``y``, ``predicted`` and ``bayes``.
    """
    context, labels, query = _parts(prompt, tasks, features)
    centres = (np.arange(check_integer("resolution", resolution, 2)) + 0.5) / resolution
    x, y = (axis.ravel() for axis in np.meshgrid(centres, centres))
    queries, k = np.tile(query, (len(x), 1)), tasks.n_classes
    queries[:, list(features)] = np.c_[x, y]
    X = make_prompts(context, labels, queries, classes=np.arange(k))
    return {
        "class": np.repeat(np.arange(k), len(x)),
        "x": np.tile(x, k),
        "y": np.tile(y, k),
        "predicted": all_columns(estimator, X, k).T.ravel(),
        "bayes": tasks.bayes_proba(X).T.ravel(),
    }


def _parts(prompt: ArrayLike, tasks: TaskFamily, features: tuple[int, int]) -> list[np.ndarray]:
    if len(features) != 2 or len(set(features) & set(range(tasks.n_features))) != 2:
        raise ValueError(
            f"features must be two different numbers under {tasks.n_features}; got {features}."
        )
    row, size = np.atleast_2d(np.asarray(prompt)), tasks.n_features + tasks.n_classes
    if row.ndim != 2 or len(row) != 1 or row.size % size:
        raise ValueError(f"prompt must be one row of the family's X; got shape {np.shape(prompt)}.")
    parts = split_prompts(row, n_context=row.size // size - 1, n_classes=tasks.n_classes)
    return [part[0] for part in parts]


@related("probability_map", "liu")
class ProbabilityMapDisplay(StoredByName):
    """For each class, the predicted probability above the Bayes probability.

    Parameters
    ----------
    table : dict of arrays
        From :func:`probability_map`.
    context : tuple of arrays of shapes (N, 2) and (N,), default=None
        Context examples and their labels, to mark: filled in their own class's panels.
    features : pair of int, default=(0, 1)
        Names the axes.

    Attributes
    ----------
    axes_ : array of shape (2, K)
        The panels.
    figure_
        Their figure.
    """

    def __init__(
        self,
        table: Results,
        *,
        context: tuple[np.ndarray, np.ndarray] | None = None,
        features: tuple[int, int] = (0, 1),
    ) -> None:
        self.table = as_arrays(table)
        self.context = context
        self.features = features

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        tasks: TaskFamily,
        prompt: ArrayLike,
        *,
        features: tuple[int, int] = (0, 1),
        resolution: int = 60,
        axes: Any = None,
    ) -> Self:
        """Run :func:`probability_map` and plot it."""
        table = probability_map(estimator, tasks, prompt, features=features, resolution=resolution)
        examples, labels, _ = _parts(prompt, tasks, features)
        context = examples[labels >= 0][:, list(features)], labels[labels >= 0]
        return cls(table, context=context, features=features).plot(axes)

    def plot(self, axes: Any = None) -> Self:
        """Draw on a (2, K) array of `axes`, or on a new figure; sets ``axes_`` and ``figure_``."""
        k, side = len(np.unique(self.table["class"])), len(np.unique(self.table["x"]))
        if axes is None:
            size = (2.4 * k + 1, 4.8)
            _, axes = pyplot().subplots(
                2, k, figsize=size, sharex=True, sharey=True, layout="constrained"
            )
        self.axes_ = np.reshape(axes, (2, k))
        self.figure_ = self.axes_[0, 0].figure
        for (row, label), ax in np.ndenumerate(self.axes_):
            title = ("predicted", "Bayes")[row]
            values = self.table[title.lower()][self.table["class"] == label].reshape(side, side)
            image = ax.imshow(values, origin="lower", extent=(0, 1, 0, 1), vmin=0, vmax=1)
            if self.context is not None:
                points, labels = self.context
                ax.scatter(*points[labels != label].T, marker="x", color="white", linewidths=1)
                ax.scatter(*points[labels == label].T, color="tab:red", edgecolors="white")
            x, y = self.features
            ax.set(title=f"{title}, class {label}", xlabel=f"feature {x}", ylabel=f"feature {y}")
            ax.label_outer()
        self.figure_.colorbar(image, ax=self.axes_, label="probability")
        return self
