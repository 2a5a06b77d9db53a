"""The rows that a user has given to a classifier, checked and copied."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, issparse

from .._core.arrays import spread_rows, stacked
from .._core.inputs import from_tensor, stacked_vectors
from .frames.encoding import FrameEncoder
from .frames.fields import Field, widened
from .frames.imputation import completions
from .geometry.layout import Layout
from .priors import joined
from .texts.columns import plain_spelling, prior_of_texts

_N_KNOWN_TEXTS = 4


@dataclass(frozen=True)
class Support:
    """Its arrays are its own, so that nothing changes when the user reuses theirs."""

    rows: Any  # dense or sparse, with the vectors of any texts; those of weight 0 are not kept
    labels: np.ndarray
    weights: np.ndarray
    numbers: np.ndarray  # of the rows, among all that were given
    n_given: int
    unlabelled: Any
    fields: list[Field] | None  # if the rows were read from a frame or from texts
    name: str | None = None  # of the column that held them as vectors, if that was all of X
    texts: dict[int, np.ndarray] = field(default_factory=dict)  # by the column's position

    @classmethod
    def of(cls, rows: Any, labels: np.ndarray, weights: np.ndarray, fields: Any) -> Self:
        n = len(labels)
        return cls(rows, labels, weights, np.arange(n), n, rows[:0].copy(), fields)

    @classmethod
    def empty(cls, fields: Any = None, width: int = 0) -> Self:
        return cls.of(np.empty((0, width), np.float32), np.empty(0, int), np.empty(0), fields)

    @property
    def has_columns(self) -> bool:
        """A classifier that was given descriptions alone does not know its columns yet."""
        return bool(self.fields or self.rows.shape[1])

    def __add__(self, more: "Support") -> "Support":
        earlier, gaps = self._with_fields(more.fields), np.full(len(self.labels), "", object)
        return replace(
            earlier,
            rows=stacked(earlier.rows, more.rows),
            labels=joined(self.labels, more.labels, "y"),
            weights=np.concatenate([self.weights, more.weights]),
            numbers=np.concatenate([self.numbers, self.n_given + more.numbers]),
            n_given=self.n_given + more.n_given,
            texts={at: np.r_[self.texts.get(at, gaps), new] for at, new in more.texts.items()},
        )

    def __getitem__(self, kept: np.ndarray) -> "Support":
        arrays = {
            name: getattr(self, name)[kept] for name in ("rows", "labels", "weights", "numbers")
        }
        return replace(self, **arrays, texts={at: each[kept] for at, each in self.texts.items()})

    def positions(self, rows: Any) -> np.ndarray:
        """Return where the examples with these numbers are kept."""
        numbers = np.atleast_1d(from_tensor(list(rows) if isinstance(rows, set) else rows))
        if numbers.ndim > 1 or (numbers.size and numbers.dtype.kind not in "iu"):
            raise ValueError(
                f"rows must be the examples' numbers, as in review()['row']; got {rows!r}."
            )
        if (unknown := numbers[~np.isin(numbers, self.numbers)]).size:
            is_gone = 0 <= unknown[0] < self.n_given
            cause = "it was removed, or had weight 0" if is_gone else "they are numbered from 0"
            raise ValueError(f"Of {self.n_given} examples, none is number {unknown[0]}: {cause}.")
        return self.numbers.searchsorted(numbers)

    def relabelled(self, positions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return all the labels, with these in the place of some."""
        every, picks = joined(self.labels, labels, "y"), np.arange(len(self.labels))
        picks[positions] = len(picks) + np.arange(len(positions))
        if (differ := (every[picks[positions]] != labels).reshape(len(labels), -1).any(1)).any():
            raise ValueError(f"Example {self.numbers[positions[differ]][0]} is given two labels.")
        return every[picks]

    def with_unlabelled(self, rows: Any) -> "Support":
        return replace(self, unlabelled=stacked(self.unlabelled, rows))

    @cached_property
    def encoder(self) -> FrameEncoder:
        assert self.fields is not None
        rows = self.rows if len(self.rows) else np.zeros((1, self.rows.shape[1]))
        priors = {at: prior_of_texts(each) for at, each in self.texts.items()}
        return FrameEncoder(self.fields, rows, priors)

    @cached_property
    def layout(self) -> Layout:
        return self.encoder.layout if self.fields else Layout.plain(self.rows.shape[1])

    @property
    def readings(self) -> list[str]:
        return self.encoder.readings if self.fields else ["number"] * self.rows.shape[1]

    @cached_property
    def known_texts(self) -> dict[str, np.ndarray]:
        """A few texts with their vectors, which show whether an encoder has changed."""
        known: dict[str, np.ndarray] = {}
        for at, texts in self.texts.items():
            rows = np.flatnonzero(np.nan_to_num(self.rows[:, self.encoder.slices[at]]).any(1))
            rows = rows[spread_rows(len(rows), _N_KNOWN_TEXTS)]
            known |= {texts[row]: self.rows[row, self.encoder.slices[at]] for row in rows}
        return known

    def encode(self, rows: Any) -> Any:
        """Return rows like the support's own as finite numbers, in the `layout`."""
        return self.encoder(rows) if self.fields else rows

    def completions(self, queries: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the positions of queries that lack an amount, and their encoded completions."""
        if self.fields and len(self.labels):
            for positions, completed in completions(queries, self.rows, self.encoder.amounts):
                yield positions, self.encode(completed)

    def encoded_examples(self) -> Any:
        """Texts of one class that differ only in their spelling get the same vector."""
        rows = self.rows.copy() if self.texts else self.rows
        for at, texts in self.texts.items():
            firsts: dict[tuple, int] = {}
            for row in np.argsort(texts, kind="stable"):
                first = firsts.setdefault((plain_spelling(texts[row]), str(self.labels[row])), row)
                rows[row, self.encoder.slices[at]] = self.rows[first, self.encoder.slices[at]]
        return self.encode(rows)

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


def filled_vectors(X: Any, support: Support) -> Any:
    """Return a lone column of vectors as a matrix, with the examples' mean for a missing one."""
    rows = stacked_vectors(X, support.name, gaps=True, width=support.rows.shape[1])
    if issparse(rows) or not (is_gap := np.isnan(rows).all(1, keepdims=True)).any():
        return rows
    return np.where(is_gap, support.rows.mean(0), rows)


def check_several(labels: np.ndarray) -> None:
    if not len(labels):
        raise ValueError(
            "X has 0 sample(s), but at least two classes need an example or a description, and "
            "tags need an example."
        )
    if (labels == labels[0]).all():
        raise ValueError(
            f"The examples are all of one class, {labels.tolist()[0]!r}, which leaves nothing to "
            "choose. Add examples of another class."
        )


def is_empty(X: Any) -> bool:
    return X.shape[:1] == (0,) if hasattr(X, "shape") else isinstance(X, list | tuple) and not X


def _to_plain(rows: Any) -> Any:
    if not issparse(rows):
        return rows
    return {"parts": [rows.data, rows.indices, rows.indptr], "shape": [*map(int, rows.shape)]}


def _from_plain(rows: Any) -> Any:
    return csr_array(tuple(rows["parts"]), tuple(rows["shape"])) if isinstance(rows, dict) else rows
