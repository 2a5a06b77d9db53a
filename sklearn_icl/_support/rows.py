"""Whatever is given as X, read into numbers and texts. The texts are encoded only on demand."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data
from tqdm.auto import tqdm

from .._core.arrays import row_chunks
from .._core.inputs import (
    FLOAT32_LIMIT,
    check_rows,
    column_names,
    is_column_of_vectors,
    is_sparse_frame,
    unpacked,
)
from .frames.fields import Field, as_table, category_code, is_frame, read_frame, text_field
from .geometry.columns import check_size
from .texts.columns import lone_texts, plain_spelling, texts_of
from .texts.encoder import TextEncoder

_ROWS_AT_ONCE, _NUMBERS_AT_ONCE = 2048, 2**23
_SECONDS_BEFORE_PROGRESS = 10


@dataclass(frozen=True)
class Rows:
    numbers: Any  # dense or sparse, without the vectors of the texts
    fields: list[Field] | None = None  # if they were read from a frame or from texts
    texts: dict[int, np.ndarray] = field(default_factory=dict)  # by the column's position

    @classmethod
    def of_matrix(cls, matrix: Any, fields: Any, texts: dict[int, np.ndarray]) -> Self:
        """This undoes `matrix`."""
        return cls(matrix[:, ~_is_of_text(fields)] if texts else matrix, fields, texts)

    def __len__(self) -> int:
        return self.numbers.shape[0]

    @property
    def width(self) -> int:
        """That of the matrix."""
        return len(_is_of_text(self.fields)) if self.texts else self.numbers.shape[1]

    def __getitem__(self, chosen: Any) -> Self:
        texts = {position: each[chosen] for position, each in self.texts.items()}
        return replace(self, numbers=self.numbers[chosen], texts=texts)

    def filled(self) -> np.ndarray:
        """Return the positions of the rows that are more than empty texts."""
        is_filled = [each != "" for each in self.texts.values()]
        return np.flatnonzero(np.any([np.full(len(self), self.numbers.shape[1]), *is_filled], 0))

    def keys(self) -> Any:
        """Return numbers that are equal for equal rows, without encoding anything."""
        codes = [[category_code(plain_spelling(x)) for x in each] for each in self.texts.values()]
        return np.column_stack([self.numbers, *codes]) if codes else self.numbers

    def matrix(self, encoder: TextEncoder, known: dict[str, np.ndarray]) -> Any:
        if not self.texts:
            return self.numbers
        check_size(len(self), self.width)
        nothing = np.empty((0, self.width), np.float32)
        return np.vstack([nothing, *self.matrices(encoder, known)])

    def matrices(self, encoder: TextEncoder, known: dict[str, np.ndarray]) -> Iterator[Any]:
        """Yield the rows with their texts' vectors, a few at a time. An empty text is a gap."""
        if not self.texts:
            yield self.numbers
            return
        is_of_text = _is_of_text(self.fields)
        size = max(len(is_of_text), _NUMBERS_AT_ONCE // _ROWS_AT_ONCE)
        total = sum(np.count_nonzero(each) for each in self.texts.values())
        style = "{l_bar}{bar}| {n:.0f}/{total} texts [{elapsed}<{remaining}]"
        with tqdm(total=total, delay=_SECONDS_BEFORE_PROGRESS, bar_format=style) as bar:

            def advance(n_texts: float) -> None:
                bar.update(min(n_texts, total - bar.n))

            for some in row_chunks(len(self), size, _NUMBERS_AT_ONCE):
                texts = np.column_stack([each[some] for each in self.texts.values()]).ravel()
                dtype = np.float64 if self.numbers.shape[1] else np.float32
                result = np.empty((some.stop - some.start, len(is_of_text)), dtype)
                vectors = np.full((len(texts), is_of_text.sum() // len(self.texts)), np.nan, dtype)
                if (present := np.flatnonzero(texts)).size:
                    found = encoder(texts[present].tolist(), known, advance)
                    if found.shape[1] != vectors.shape[1]:
                        raise ValueError("The encoder gives vectors of another length each time.")
                    vectors[present] = found
                result[:, is_of_text] = vectors.reshape(len(result), -1)
                result[:, ~is_of_text] = self.numbers[some]
                yield result


def read_rows(
    estimator: Any, X: Any, fields: Any, model: Any, encoder: TextEncoder, *, stage: str
) -> Rows:
    """At the "first" `stage`, X sets the estimator's columns. "More" examples may fill empty ones.

    Any other rows, such as queries, are read as the `fields` say.
    """
    _check_container(X)
    reset, adds = stage == "first", stage in ("first", "more")
    is_expected = bool(fields) and len(fields) == 1 and fields[0].get("is_alone", False)
    if (cells := lone_texts(X, is_expected=is_expected)) is not None and model is None:
        return _read_texts(estimator, X, cells, fields, encoder, reset=reset)
    if fields or (reset and model is None and is_frame(X)):
        X = as_table(X, fields)
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        fields, numbers, texts = read_frame(X, fields, encoder, adds=adds)
        return Rows(numbers, fields, texts)
    if cells is not None:
        raise ValueError("X holds texts, but a trained model takes the vectors that it was fed.")
    numbers = _as_numbers(X)
    has_names = hasattr(X, "columns") and not is_column_of_vectors(X)
    validate_data(estimator, X if has_names else numbers, reset=reset, skip_check_array=True)
    if model is not None:
        names = column_names(X) if has_names else None
        model._trained_model().check_features(numbers.shape[1], names)
    return Rows(numbers)


def _check_container(X: Any) -> None:
    if isinstance(X, Iterator):
        raise ValueError("X is an iterator, which can be read only once. Pass list(X).")
    is_records = isinstance(X, list | tuple) and any(isinstance(row, Mapping) for row in X[:1])
    if is_records or (isinstance(X, Mapping) and not issparse(X)):
        raise ValueError("X is a dict or a list of dicts. Make a data frame of it.")


def _read_texts(
    estimator: Any, X: Any, cells: Any, fields: Any, encoder: TextEncoder, *, reset: bool
) -> Rows:
    """A list, a series and a frame of one column are all the same."""
    if not reset and not (fields and fields[0].get("is_alone")):
        raise ValueError(
            "X holds texts alone, but the examples had other columns or numbers. If X is one row "
            "of a data frame, select it with a list, as in table.iloc[[0]]."
        )
    if not len(texts := texts_of(None, cells)):
        raise ValueError("X has 0 sample(s), but at least one text is needed.")
    if reset or (column_names(X) and hasattr(estimator, "feature_names_in_")):
        shaped = np.empty((1, 1)) if reset else X
        validate_data(estimator, shaped, reset=reset, skip_check_array=True)
    fields = fields or [text_field(texts, encoder, is_alone=True)]
    return Rows(np.empty((len(texts), 0)), fields, {0: texts})


def _as_numbers(X: Any) -> Any:
    """Return finite numbers as an array, or as a sparse array if they came as one."""
    X = unpacked(X)
    if not issparse(X) and not is_sparse_frame(X):
        try:
            return check_rows(X)
        except ValueError as error:
            if "string" in str(error):
                error.add_note(
                    "Give texts as a flat list, or in the columns of a data frame. In a pipeline, "
                    'set_output(transform="pandas") keeps the frame.'
                )
            raise
    rows = csr_array(check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32]))
    if np.abs(rows.data).max(initial=0) >= FLOAT32_LIMIT:
        raise ValueError(f"X contains numbers beyond {FLOAT32_LIMIT:g}. Rescale the features.")
    return rows


def _is_of_text(fields: Any) -> np.ndarray:
    return np.repeat([each["kind"] == "text" for each in fields], [x["width"] for x in fields])
