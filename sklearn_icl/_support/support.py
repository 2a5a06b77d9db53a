"""The rows that a user has given to a classifier, checked and copied."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.metrics import euclidean_distances
from sklearn.utils import check_array, check_consistent_length

from .._core.arrays import spread_rows, stacked
from .._core.inputs import FLOAT32_LIMIT, check_rows, check_weights, single_column, unpacked
from .._core.warnings import warn
from ..prompts._labels import check_labels

_LEAST_ROWS_COMPARED, _MOST_ROWS_COMPARED = 4, 100
_OTHER_LENGTH = 4


@dataclass(frozen=True)
class Support:
    """Its arrays are its own, so that nothing changes when the user reuses theirs."""

    rows: Any  # dense or sparse
    labels: np.ndarray
    weights: np.ndarray
    unlabelled: Any

    @classmethod
    def of(cls, rows: Any, y: Any, sample_weight: Any, unlabelled: Any) -> Self:
        labels = check_labels(y)
        check_consistent_length(rows, labels)
        weights = check_weights(sample_weight, len(labels))
        return cls(rows.copy(), labels.copy(), weights.copy(), unlabelled.copy())

    def __add__(self, more: "Support") -> "Support":
        if isinstance(self.labels[0], str) != isinstance(more.labels[0], str):
            raise ValueError(
                f"y has labels such as {more.labels[:1].tolist()[0]!r}, but the earlier ones are "
                f"like {self.labels[:1].tolist()[0]!r}. Use either text or numbers for all."
            )
        return Support(
            stacked(self.rows, more.rows),
            check_labels(np.concatenate([self.labels, more.labels])),
            np.concatenate([self.weights, more.weights]),
            stacked(self.unlabelled, more.unlabelled),
        )

    def counted(self) -> tuple[Any, np.ndarray, np.ndarray]:
        """Return the rows, labels and weights of the examples whose weight is not zero."""
        if self.weights.all():
            return self.rows, self.labels, self.weights
        kept = np.flatnonzero(self.weights)
        return self.rows[kept], self.labels[kept], self.weights[kept]

    def to_plain(self) -> dict[str, Any]:
        matrices = {name: _to_plain(getattr(self, name)) for name in ("rows", "unlabelled")}
        return vars(self) | matrices

    @classmethod
    def from_plain(cls, state: dict[str, Any]) -> Self:
        return cls(**state | {name: _from_plain(state[name]) for name in ("rows", "unlabelled")})


def as_rows(X: Any) -> Any:
    """Return finite numbers as an array, or as a sparse array if they came as one."""
    if _is_text(X):
        raise ValueError(
            "X holds text, but must hold numbers. Put an encoder in front, such as a "
            "sentence-transformers model or TfidfVectorizer."
        )
    X = unpacked(X)
    if not issparse(X) and not hasattr(X, "sparse"):  # as a frame of pandas' sparse columns has
        return check_rows(X)
    rows = csr_array(check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32]))
    if np.abs(rows.data).max(initial=0) >= FLOAT32_LIMIT:
        raise ValueError(f"X contains numbers beyond {FLOAT32_LIMIT:g}. Rescale the features.")
    return rows


def warn_of_other_units(rows: Any, unlabelled: Any) -> None:
    """A pipeline transforms the examples, but by default not the unlabelled rows."""
    if min(rows.shape[0], unlabelled.shape[0]) < _LEAST_ROWS_COMPARED:
        return
    examples, others = (
        each[spread_rows(each.shape[0], _MOST_ROWS_COMPARED)].astype(np.float64)
        for each in (rows, unlabelled)
    )
    diameter = euclidean_distances(examples).max()
    if np.median(euclidean_distances(others, examples).min(1)) > 2 * diameter:
        warn(
            "Most rows of X_unlabeled lie far from all examples, and may do harm. Give them the "
            "same encoding and scaling as X. A pipeline's earlier steps skip them."
        )


def warn_of_other_lengths(support: Support, queries: Any) -> None:
    """Encoders can give unit vectors or raw ones, and a scaler may have been left out."""
    counted = np.flatnonzero(support.weights)
    known = _log_lengths(support.rows[counted[spread_rows(len(counted), _MOST_ROWS_COMPARED)]])
    new = _log_lengths(queries[spread_rows(queries.shape[0], _MOST_ROWS_COMPARED)])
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
    lengths = np.sqrt((rows.astype(np.float64) ** 2).sum(axis=1))
    return np.log(lengths[lengths > 0])


def is_empty(X: Any) -> bool:
    return X.shape[:1] == (0,) if hasattr(X, "shape") else isinstance(X, list | tuple) and not X


def _is_text(X: Any) -> bool:
    cells = X if isinstance(X, list | tuple) else single_column(X)
    return cells is not None and any(isinstance(each, str) for each in cells[:1])


def _to_plain(rows: Any) -> Any:
    if not issparse(rows):
        return rows
    return {"parts": [rows.data, rows.indices, rows.indptr], "shape": [*map(int, rows.shape)]}


def _from_plain(rows: Any) -> Any:
    return csr_array(tuple(rows["parts"]), tuple(rows["shape"])) if isinstance(rows, dict) else rows
