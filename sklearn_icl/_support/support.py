"""The rows that a user has given to a classifier, checked and copied."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.utils import check_array, check_consistent_length

from .._core.arrays import stacked
from .._core.inputs import (
    FLOAT32_LIMIT,
    check_rows,
    check_weights,
    is_sparse_frame,
    single_column,
    stacked_vectors,
    unpacked,
)
from ..prompts._labels import check_labels
from .frames.encoding import FrameEncoder
from .frames.fields import Field, widened
from .geometry.layout import Layout
from .priors import joined


@dataclass(frozen=True)
class Support:
    """Its arrays are its own, so that nothing changes when the user reuses theirs."""

    rows: Any  # dense or sparse; those of weight 0 are not kept
    labels: np.ndarray
    weights: np.ndarray
    numbers: np.ndarray  # of the rows, among all that were given
    n_given: int
    unlabelled: Any
    fields: list[Field] | None  # if the rows were read from a frame
    name: str | None = None  # of the column that held them as vectors, if that was all of X

    @classmethod
    def of(cls, rows: Any, y: Any, weights: Any, fields: Any, *, is_first: bool) -> Self:
        labels = check_labels(y)
        check_consistent_length(rows, labels)
        weights = check_weights(weights, len(labels), may_be_zero=not is_first)
        kept = np.flatnonzero(weights)
        return cls(
            rows[kept], labels[kept], weights[kept], kept, len(labels), rows[:0].copy(), fields
        )

    def __add__(self, more: "Support") -> "Support":
        earlier = self._with_fields(more.fields)
        return replace(
            earlier,
            rows=stacked(earlier.rows, more.rows),
            labels=check_labels(joined(self.labels, more.labels, "y")),
            weights=np.concatenate([self.weights, more.weights]),
            numbers=np.concatenate([self.numbers, self.n_given + more.numbers]),
            n_given=self.n_given + more.n_given,
        )

    def with_unlabelled(self, rows: Any) -> "Support":
        return replace(self, unlabelled=stacked(self.unlabelled, rows))

    @cached_property
    def encoder(self) -> FrameEncoder:
        assert self.fields is not None
        return FrameEncoder(self.fields, self.rows)

    @cached_property
    def layout(self) -> Layout:
        return self.encoder.layout if self.fields else Layout.plain(self.rows.shape[1])

    @property
    def readings(self) -> list[str]:
        return self.encoder.readings if self.fields else ["number"] * self.rows.shape[1]

    def encode(self, rows: Any) -> Any:
        """Return rows like the support's own as finite numbers, in the `layout`."""
        return self.encoder(rows) if self.fields else rows

    def to_plain(self) -> dict[str, Any]:
        plain = {each.name: getattr(self, each.name) for each in fields(self)}
        return plain | {name: _to_plain(plain[name]) for name in ("rows", "unlabelled")}

    @classmethod
    def from_plain(cls, state: dict[str, Any]) -> Self:
        return cls(**state | {name: _from_plain(state[name]) for name in ("rows", "unlabelled")})

    def _with_fields(self, new: list[Field] | None) -> "Support":
        if self.fields is None or new is None:
            return self
        rows, unlabelled = (widened(x, self.fields, new) for x in (self.rows, self.unlabelled))
        return replace(self, rows=rows, unlabelled=unlabelled, fields=new)


def as_rows(X: Any) -> Any:
    """Return finite numbers as an array, or as a sparse array if they came as one."""
    if _is_text(X):
        raise ValueError(
            "X holds text, but must hold numbers. Put an encoder in front, such as a "
            "sentence-transformers model or TfidfVectorizer."
        )
    X = unpacked(X)
    if not issparse(X) and not is_sparse_frame(X):
        return check_rows(X)
    rows = csr_array(check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32]))
    if np.abs(rows.data).max(initial=0) >= FLOAT32_LIMIT:
        raise ValueError(f"X contains numbers beyond {FLOAT32_LIMIT:g}. Rescale the features.")
    return rows


def filled_vectors(X: Any, support: Support) -> Any:
    """Return a lone column of vectors as a matrix, with the examples' mean for a missing one."""
    rows = stacked_vectors(X, support.name, gaps=True, width=support.rows.shape[1])
    if issparse(rows) or not (is_gap := np.isnan(rows).all(1, keepdims=True)).any():
        return rows
    return np.where(is_gap, support.rows.mean(0), rows)


def check_several(labels: np.ndarray) -> None:
    if (labels == labels[0]).all():
        raise ValueError(
            f"The examples are all of one class, {labels.tolist()[0]!r}, which leaves nothing to "
            "choose. Add examples of another class."
        )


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
