"""The rows that a user has given to a classifier, checked and copied."""

from dataclasses import dataclass
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import csr_array, issparse, vstack
from sklearn.utils import check_array, check_consistent_length

from .._core.inputs import FLOAT32_LIMIT, check_rows, check_weights, column_names, from_tensor
from ..prompts._labels import check_labels
from .reading.study import stacked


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


def read_rows(X: Any) -> Any:
    """Return finite numbers as an array, or as a sparse array if they came as one."""
    if _is_text(X):
        raise ValueError(
            "X holds text, but must hold numbers. Put an encoder in front, such as a "
            "sentence-transformers model or TfidfVectorizer."
        )
    X = _unpacked(X)
    if not issparse(X) and not hasattr(X, "sparse"):  # as a frame of pandas' sparse columns has
        return check_rows(X)
    rows = csr_array(check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32]))
    if np.abs(rows.data).max(initial=0) >= FLOAT32_LIMIT:
        raise ValueError(f"X contains numbers beyond {FLOAT32_LIMIT:g}. Rescale the features.")
    return rows


def is_empty(X: Any) -> bool:
    return X.shape[:1] == (0,) if hasattr(X, "shape") else isinstance(X, list | tuple) and not X


def is_column_of_vectors(X: Any) -> bool:
    cells = _cells(X)
    return cells is not None and any(map(_is_vector, cells[:100]))


def _is_vector(cell: Any) -> bool:
    shape = np.shape(from_tensor(cell))
    return len(shape) == 1 or (len(shape) == 2 and shape[0] == 1)


def _is_text(X: Any) -> bool:
    cells = X if isinstance(X, list | tuple) else _cells(X)
    return cells is not None and any(isinstance(each, str) for each in cells[:1])


def _cells(X: Any) -> Any:
    """Return the entries of a single column whose type may hold vectors, or else None."""
    column = nw.from_native(X, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(column, nw.DataFrame) and column.shape[1] == 1:
        column = column[:, 0]
    if isinstance(column, nw.Series):
        return None if column.dtype.is_numeric() else column.to_list()
    is_column = isinstance(X, np.ndarray) and X.dtype.kind in "OUT" and X.shape[1:] in ((), (1,))
    return X.ravel() if is_column else None


def _unpacked(X: Any) -> Any:
    if not is_column_of_vectors(X):
        frame = nw.from_native(X, eager_only=True, pass_through=True) if column_names(X) else None
        if isinstance(frame, nw.DataFrame):
            for name, dtype in frame.schema.items():
                if not dtype.is_numeric() and is_column_of_vectors(frame[name]):
                    raise ValueError(
                        f"X has vectors in {name!r}, beside other columns. Give that column alone, "
                        "or join all of them into one matrix."
                    )
        return X
    cells = [from_tensor(each) for each in _cells(X)]
    usual = np.shape(next(filter(_is_vector, cells)))
    for row, cell in enumerate(cells):
        if np.shape(cell) != usual:
            found = f"has {np.shape(cell)[-1]}" if _is_vector(cell) else f"is {cell!r}"
            raise ValueError(f"X holds vectors of {usual[-1]} numbers, but row {row} {found}.")
    return vstack(cells) if issparse(cells[0]) else np.vstack(cells)


def _to_plain(rows: Any) -> Any:
    if not issparse(rows):
        return rows
    return {"parts": [rows.data, rows.indices, rows.indptr], "shape": [*map(int, rows.shape)]}


def _from_plain(rows: Any) -> Any:
    return csr_array(tuple(rows["parts"]), tuple(rows["shape"])) if isinstance(rows, dict) else rows
