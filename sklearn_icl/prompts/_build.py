"""Between examples and flattened prompts."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from .._core.inputs import from_tensor, missing_as_nan
from .._core.parameters import check_integer
from ._infer import require_layout
from ._labels import check_classes, check_sorted, slot_numbers
from ._layout import PADDING, flatten, unflatten


def make_prompts(
    context_X: ArrayLike | Sequence[ArrayLike],
    context_y: ArrayLike | Sequence[ArrayLike],
    query_X: ArrayLike,
    *,
    classes: ArrayLike,
    n_context: int | None = None,
) -> np.ndarray:
    """Flatten labelled examples and queries into one prompt a row.

    A row is ``[x_1, y_1, ..., x_N, y_N, x_query, 0_K]`` with each ``y_i`` one-hot. A shorter
    context is followed by all-zero examples, which are padding.

    Parameters
    ----------
    context_X : array-like of shape (T, N, p) or (N, p), or list of T arrays (N_t, p)
        Features of the labelled examples. One (N, p) context is shared by all queries. NaN is
        passed on, for an imputer inside :class:`PromptPreprocessor`.
    context_y : array-like of shape (T, N) or (N,), or list of T arrays (N_t,)
        Their labels. Unless it is a class, -1 on an all-zero example marks padding.
    query_X : array-like of shape (T, p)
        Features of the queries.
    classes : array-like of shape (K,)
        All labels, sorted. Slot k stands for the k-th.
    n_context : int, default=None
        Examples to make room for; by default, as many as the longest context has.

    Returns
    -------
    X : ndarray of shape (T, (p + K) * (n_context + 1))
        The prompts, as float64.

    Examples
    --------
    >>> from sklearn_icl import make_prompts
    >>> make_prompts([[0.1], [0.9]], ["no", "yes"], [[0.8]], classes=["no", "yes"])
    array([[0.1, 1. , 0. , 0.9, 0. , 1. , 0.8, 0. , 0. ]])
    """
    classes = check_classes(classes)
    check_sorted(classes)
    queries = _as_features(query_X, "query_X")
    if queries.ndim != 2:
        raise ValueError(f"query_X must have shape (T, p); got {queries.shape}.")
    _check_column_names(context_X, query_X)
    contexts = from_tensor(context_X), from_tensor(context_y)
    examples, labels, lengths = _stack_contexts(*contexts, *queries.shape)

    longest = int(lengths.max(initial=0))
    room = longest if n_context is None else check_integer("n_context", n_context, 0)
    if longest > room:
        raise ValueError(
            f"Context {lengths.argmax()} has {longest} examples, more than n_context={room}. "
            "Raise n_context or shorten the context."
        )
    slots = slot_numbers(labels, classes)
    for index in np.flatnonzero(slots == PADDING):
        if labels[index] != PADDING or examples[index].any():
            context = np.searchsorted(lengths.cumsum(), index, side="right")
            raise ValueError(
                f"context_y has the label {labels[[index]].tolist()[0]!r} in context {context}, "
                f"which is not in classes={classes.tolist()}. Correct it or add it to classes."
            )

    present = np.arange(room) < lengths[:, None]
    padded_X = np.zeros((*present.shape, queries.shape[1]))
    padded_y = np.full(present.shape, PADDING)
    padded_X[present], padded_y[present] = examples, slots
    features = np.empty((len(queries), room + 1, queries.shape[1]))
    features[:, :-1], features[:, -1] = padded_X, queries
    return flatten(features, padded_y, len(classes))


def split_prompts(
    X: ArrayLike,
    *,
    n_context: int | Literal["auto"] = "auto",
    n_classes: int | Literal["auto"] = "auto",
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Take flattened prompts apart; the inverse of :func:`make_prompts`.

    Parameters
    ----------
    X : array-like of shape (T, d)
        The prompts.
    n_context : int or "auto", default="auto"
        The context length N. By default it is inferred from X.
    n_classes : int or "auto", default="auto"
        The number of classes K. By default it is inferred from X.

    Returns
    -------
    context_X : ndarray of shape (T, N, p)
        Features of the labelled examples.
    context_y : ndarray of shape (T, N)
        Their slot numbers, with -1 for padding.
    query_X : ndarray of shape (T, p)
        Features of the queries.

    Examples
    --------
    >>> from sklearn_icl import split_prompts
    >>> split_prompts([[0.1, 1, 0, 0.9, 0, 1, 0.8, 0, 0]])[1]
    array([[0, 1]])
    """
    prompts = check_array(
        missing_as_nan(X), dtype=[np.float64, np.float32], ensure_all_finite=False
    )
    features, labels = unflatten(prompts, require_layout(prompts, n_context, n_classes))
    return features[:, :-1].copy(), labels, features[:, -1].copy()


def _as_features(values: Any, name: str) -> np.ndarray:
    try:
        return np.asarray(missing_as_nan(values), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from error


def _check_column_names(context_X: Any, query_X: Any) -> None:
    """Features go by position, so data frames must agree on their columns' order."""
    parts = [query_X, *(context_X if isinstance(context_X, list | tuple) else [context_X])]
    orders = list(dict.fromkeys(tuple(each.columns) for each in parts if hasattr(each, "columns")))
    if len(orders) > 1:
        raise ValueError(
            "The contexts and queries must have the same columns in the same order; got "
            f"{list(orders[0])} and {list(orders[1])}."
        )


def _stack_contexts(
    context_X: Any, context_y: Any, n_queries: int, p: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return all examples (n, p), their labels (n,) and the length of each context."""
    if len(context_X) != len(context_y):
        raise ValueError(
            f"context_X has {len(context_X)} entries but context_y has {len(context_y)}; "
            "give one label for each example."
        )
    if all(np.ndim(label) == 0 for label in context_y):
        context_X, context_y = [context_X], [context_y]
    elif len(context_X) != n_queries:
        raise ValueError(
            f"There are {len(context_X)} contexts but {n_queries} rows in query_X. Give one "
            "context for each query, or a single (N, p) context with (N,) labels."
        )
    if getattr(context_y, "ndim", 1) == 2:
        context_y = np.asarray(context_y)  # a data frame would yield its columns
    examples, labels = [np.empty((0, p))], []
    for index, (x, y) in enumerate(zip(context_X, context_y, strict=True)):
        x, y = _as_features(x, f"context_X[{index}]"), np.asarray(y)
        if x.size == y.size == 0:
            continue
        if y.ndim != 1 or x.shape != (len(y), p):
            raise ValueError(
                f"Context {index} has features of shape {x.shape} and labels of shape {y.shape}; "
                f"expected (N, {p}) and (N,), since query_X has {p} features."
            )
        examples.append(x)
        labels.append(y)
    lengths = np.array([len(y) for y in context_y])
    return np.concatenate(examples), np.concatenate(labels or [np.empty(0)]), lengths
