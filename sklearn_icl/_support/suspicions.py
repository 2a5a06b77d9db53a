"""Messages about rows that can be read, but probably not as they were meant."""

from typing import Any

import numpy as np
from sklearn.metrics import euclidean_distances

from .._core.arrays import spread_rows
from .._core.warnings import warn
from .geometry.layout import BLOCK
from .support import Support

_LEAST_ROWS_COMPARED, _MOST_ROWS_COMPARED = 4, 100
_OTHER_LENGTH = 4
_LEAST_NEW_CATEGORIES = 10  # rows, all of which have one


def check_columns(support: Support, names: Any) -> None:
    """The report names the ignored ids, but numbers that only look like one deserve a warning."""
    for at, field in enumerate(support.fields or ()):
        if field["kind"] == "number" and support.encoder.readings[at] == "id":
            first = np.nanmin(support.rows[:, support.encoder.slices[at]])
            warn(
                f"Column {names[at]!r} counts up from {first:g}, so it is ignored as an id. Drop "
                "it if it is one. If it is a feature, such as a time or a rank, divide it by ten."
            )
    if "id" in support.readings and len(np.unique(support.labels)) > 1 and _is_constant(support):
        raise ValueError(
            f"No value of column {names[support.readings.index('id')]!r} repeats, so it cannot "
            "serve as a category, and no other is of use. If it holds texts, give them as a list."
        )


def _is_constant(support: Support) -> bool:
    return not np.ptp(support.encode(support.rows), axis=0).any()


def warn_of_version(name: str, stored: int, current: int) -> None:
    if stored != current:
        warn(
            f"This {name} was stored with version {stored} of the base scores, and now predicts "
            f"with version {current}. It has all its examples, but its results differ. Check any "
            "thresholds on them, and save it again."
        )


def warn_of_unlabelled(support: Support, unlabelled: Any) -> None:
    """A pipeline transforms the examples, but by default not the unlabelled rows."""
    if min(len(support.labels), unlabelled.shape[0]) < _LEAST_ROWS_COMPARED:
        return
    for examples, others in _vectors(support, unlabelled):
        diameter = euclidean_distances(examples).max()
        if np.median(euclidean_distances(others, examples).min(1)) > 2 * diameter:
            warn(
                "Most rows of X_unlabeled lie far from all examples, and may do harm. Give them "
                "the same encoding and scaling as X. A pipeline's earlier steps skip them."
            )


def warn_of_queries(support: Support, queries: Any, names: Any) -> None:
    if not len(support.labels):
        return
    for examples, others in _vectors(support, queries):
        _warn_of_other_lengths(examples, others)
    if support.fields is None or len(queries) < _LEAST_NEW_CATEGORIES:
        return
    for name, reading, columns in zip(names, support.readings, support.encoder.slices, strict=True):
        if reading == "category":
            known, new = support.rows[:, columns], queries[:, columns]
            is_few = 2 * len(np.unique(known)) < len(known)
            if is_few and np.unique(new[new == new]).size > 1 and not np.isin(new, known).any():
                warn(
                    f"Column {name!r} has only values that fit never saw. Is it coded differently?"
                )


def _vectors(support: Support, rows: Any) -> list[tuple[Any, Any]]:
    """Return some of the examples and some of these rows, as a whole or in each block."""
    examples, others = (
        support.encode(each[spread_rows(each.shape[0], _MOST_ROWS_COMPARED)]).astype(np.float64)
        for each in (support.rows, rows)
    )
    if support.layout.is_plain:
        return [(examples, others)]
    blocks = support.layout.slices(np.flatnonzero(support.layout.kinds == BLOCK))
    return [(examples[:, block], others[:, block]) for block in blocks]


def _warn_of_other_lengths(examples: Any, queries: Any) -> None:
    """Encoders can give unit vectors or raw ones, and a scaler may have been left out."""
    known, new = _log_lengths(examples), _log_lengths(queries)
    new = new[new > known.min(initial=np.inf) + np.log(1e-6)]  # the others are rounded zeros
    if not len(new) or known.min() - 0.5 < np.median(new) < known.max() + 0.5:
        return
    # With few columns or few rows, lengths differ a lot by chance.
    error = np.sqrt((known.var() + 0.5 / queries.shape[1]) * (1 / len(known) + 1 / len(new)))
    if abs(gap := np.median(new) - np.median(known)) > np.log(_OTHER_LENGTH) + 3 * error:
        warn(
            f"The rows of X are about {np.exp(gap):.2g} times as long as the examples, as vectors. "
            "Give them the same encoding and scaling."
        )


def _log_lengths(rows: Any) -> np.ndarray:
    lengths = np.sqrt((rows**2).sum(axis=1))
    return np.log(lengths[lengths > 0])
