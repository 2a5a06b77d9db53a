"""The loss on new groups against the number of their rows that are known."""

from collections.abc import Sequence
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import _safe_indexing, check_consistent_length

from .._core.parameters import check_integer
from .._core.references import related
from .._grouped.estimator import BaseFewShot
from .._grouped.split import FewShotSplit
from .._tables.frames import Table
from .._tables.ids import GroupColumns
from .._tables.targets import read_numbers
from .._training.parallel import Cache, run_jobs
from ..metrics._crps import crps_by_row
from ..prompts._labels import check_labels
from ._checks import check_grid
from ._display import Display, as_text, pyplot
from ._results import Results, as_table, split_by
from ._runs import by_name, experiment, with_names

_LEAST_PROBABILITY = np.finfo(np.float64).eps  # as in scikit-learn's log_loss


@experiment
def log_loss_vs_known_rows(
    estimators: Any,
    X: Any,
    y: ArrayLike,
    *,
    group: GroupColumns,
    order: str | int | None = None,
    n_known: Sequence[int] = (0, 1, 2, 4, 8),
    n_splits: int = 5,
    n_jobs: int | None = None,
    memory: Cache = None,
    verbose: bool = True,
    random_state: int = 0,
) -> Results:
    """Cross-validate on new groups, of which more and more rows are known.

    Every point is scored on the same rows: those that :class:`~sklearn_icl.FewShotSplit` tests
    with the largest `n_known`.

    Parameters
    ----------
    estimators : classifier, or list or dict of classifiers
        A :class:`~sklearn_icl.FewShotClassifier` is fitted once a fold, and given the known rows
        as context. Any other classifier is fitted again with them among its training rows.
    X : data frame, dict of columns or 2-d array
        The table.
    y : array-like of shape (n_rows,)
        The labels.
    group, order : str or int
        As in :class:`~sklearn_icl.FewShotSplit`.
    n_known : sequence of int, default=(0, 1, 2, 4, 8)
        The numbers of known rows.
    n_splits : int, default=5
        Folds of groups.
    random_state : int, default=0
        Decides the folds and the known rows.

    Returns
    -------
    table : dict of arrays
        A row a point: ``estimator``, ``n_known``, ``log_loss`` (the mean over rows) and
        ``standard_error``, for which each group is one observation.
    """
    cv = FewShotSplit(n_splits, group=group, order=order, random_state=random_state)
    options = {"n_jobs": n_jobs, "memory": memory, "verbose": verbose}
    return _curve("log_loss", by_name(estimators), X, check_labels(y), cv, n_known, options)


def crps_vs_known_rows(
    estimators: Any,
    X: Any,
    y: ArrayLike,
    *,
    group: GroupColumns,
    order: str | int | None = None,
    n_known: Sequence[int] = (0, 1, 2, 4, 8),
    n_splits: int = 5,
    n_jobs: int | None = None,
    memory: Cache = None,
    verbose: bool = True,
    random_state: int = 0,
) -> Results:
    """Do for regressors what :func:`log_loss_vs_known_rows` does, with the same parameters.

    Returns
    -------
    table : dict of arrays
        A row a point: ``estimator``, ``n_known``, ``crps`` (as in
        :func:`~sklearn_icl.make_crps_scorer`) and ``standard_error``.
    """
    cv = FewShotSplit(n_splits, group=group, order=order, random_state=random_state)
    options = {"n_jobs": n_jobs, "memory": memory, "verbose": verbose}
    named, targets = by_name(estimators, regressors=True), read_numbers(y, Table(X).n_rows)
    return _curve("crps", named, X, targets, cv, n_known, options)


def _curve(
    loss: str,
    named: dict[str, Any],
    X: Any,
    y: np.ndarray,
    cv: FewShotSplit,
    n_known: Sequence[int],
    options: dict[str, Any],
) -> Results:
    counts, n_splits = check_grid("n_known", n_known, 0), cv.n_splits
    check_integer("random_state", cv.random_state, 0)
    cv.n_context = counts[-1]
    groups, folds, ranks = cv._assign(X)
    check_consistent_length(groups, y)
    runs = product(named.values(), range(n_splits))
    jobs = [(estimator, X, y, folds == fold, ranks, counts) for estimator, fold in runs]
    results = run_jobs(_fold_losses, jobs, **options)

    tested = [groups[(folds == fold) & (ranks >= counts[-1])] for fold in range(n_splits)]
    distinct, owners = np.unique(np.concatenate(tested), return_inverse=True)
    rows = []
    for index, name in enumerate(named):
        by_count = np.hstack(results[index * n_splits : (index + 1) * n_splits])
        for count, losses in zip(counts, by_count, strict=True):
            deviations = np.bincount(owners, losses - losses.mean())
            error = np.sqrt(len(distinct) * deviations.var(ddof=1)) / len(losses)
            row = {"estimator": name, "n_known": count}
            rows.append(row | {loss: losses.mean(), "standard_error": error})
    return as_table(rows)


def _fold_losses(
    estimator: Any, X: Any, y: np.ndarray, new: np.ndarray, ranks: np.ndarray, counts: list[int]
) -> np.ndarray:
    def take(chosen: np.ndarray) -> tuple[Any, np.ndarray]:
        rows = np.flatnonzero(chosen)
        if isinstance(X, dict):
            return {name: _safe_indexing(column, rows) for name, column in X.items()}, y[rows]
        return _safe_indexing(X, rows), y[rows]

    queries, answers = take(new & (ranks >= counts[-1]))
    fitted = clone(estimator).fit(*take(~new)) if isinstance(estimator, BaseFewShot) else None
    losses, losses_of = [], _log_losses if hasattr(estimator, "predict_proba") else crps_by_row
    for count in counts:
        known = new & (ranks < count)
        if fitted is None:
            model = clone(estimator).fit(*take(~new | known))
        else:
            if hasattr(fitted, "classes_"):  # a rare class may occur in this fold only
                known &= np.isin(y, fitted.classes_)
            model = fitted.with_context(*take(known))
        losses.append(losses_of(model, queries, answers))
    return np.array(losses)


def _log_losses(model: Any, X: Any, y: np.ndarray) -> np.ndarray:
    hits = (model.predict_proba(X) * (y[:, None] == model.classes_)).sum(1)
    return -np.log(hits.clip(_LEAST_PROBABILITY))


@related("log_loss_vs_known_rows, crps_vs_known_rows : The source of the `table`.", "mixed")
class KnownRowsDisplay(Display):
    """The loss against the number of known rows, with bars of one standard error by group."""

    @classmethod
    def from_estimator(
        cls, estimators: Any, X: Any, y: ArrayLike, *, ax: Any = None, **options: Any
    ) -> Self:
        """Plot :func:`log_loss_vs_known_rows`, or for regressors :func:`crps_vs_known_rows`."""
        pyplot()
        classifies = any(hasattr(each, "predict_proba") for each in with_names(estimators).values())
        curve = log_loss_vs_known_rows if classifies else crps_vs_known_rows
        return cls(curve(estimators, X, y, **options)).plot(ax)

    def _draw(self, ax: Any) -> None:
        loss, axis_label = ("crps", "CRPS") if "crps" in self.table else ("log_loss", "log loss")
        for name, own in split_by(self.table, "estimator").items():
            bars = own["n_known"], own[loss], own["standard_error"]
            ax.errorbar(*bars, marker="o", capsize=3, label=as_text(name))
        ax.set_xticks(np.unique(self.table["n_known"]))
        ax.set(xlabel="known rows of a new group", ylabel=axis_label)
