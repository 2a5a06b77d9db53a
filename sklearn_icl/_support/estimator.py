"""What the classifier and the regressor share: they read rows into a support, and edit it."""

import copy
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from .._core.arrays import spread_rows, stacked
from .._core.estimator import restored_on_failure, shallow_copy
from .._core.inputs import (
    check_index,
    check_weights,
    column_names,
    from_tensor,
    is_column_of_vectors,
)
from .._core.parameters import check_integer
from .._core.stored_estimator import StoredEstimator
from .advice import new_rows
from .distinct import MOST_UNLABELLED
from .report import by_column
from .rows import Rows, read_rows
from .support import Support, filled_vectors, is_empty
from .suspicions import warn_of_queries, warn_of_unlabelled
from .texts.encoder import TextEncoder, stored_form

_NEEDS_AN_EMPTY_FIT = (
    "This %(name)s is not fitted. To use its descriptions alone, call fit([], [])."
)


class SupportEstimator(StoredEstimator):
    _fitted_attributes = (
        "_state",
        "_predictor",
        "_encoder",
        "classes_",
        "feature_names_in_",
        "n_features_in_",
    )

    encoder: Any
    descriptions: Any = None
    _state: Any  # it has the `support`, any trained `model`, and some `known_texts`
    _predictor: Any

    @abstractmethod
    def _checked_labels(self, y: Any) -> np.ndarray: ...

    @abstractmethod
    def _refit(self, support: Support) -> None: ...

    @abstractmethod
    def _adopt(self, state: Any) -> None:
        """Set the fitted attributes."""

    def suggest(self, X: ArrayLike, n: int = 1) -> np.ndarray:
        """Return the positions of the `n` rows of X that are most worth labelling, the best first.

        They are rows in doubt that have many more such rows around them, and are not copies of
        each other or of an example. X must have `n` such rows.
        """
        (fitted, rows), n = self._read_queries(X), check_integer("n", n, 1)
        support = fitted._state.support
        known = Rows.of_matrix(support.rows, support.fields, support.texts).keys()
        filled = rows.filled()
        keys = rows[filled].keys() if rows.texts else rows.numbers
        positions, counts = new_rows(known if len(support.labels) else keys[:0], keys, n)
        if n > len(positions) and not getattr(self._state, "as_prompt", False):
            raise ValueError(f"n={n}, but X has only {len(counts)} distinct rows without a label.")
        positions = filled[positions]
        candidates = support.encode(reduce(stacked, fitted._matrices(rows[positions])))
        return positions[fitted._predictor.suggestions(candidates, counts, n)]

    def remove(self, rows: ArrayLike) -> Self:
        """Remove the examples with these numbers. The others keep theirs.

        The result is that of :meth:`fit` on the rest, and nothing of the removed ones is kept.
        """
        check_is_fitted(self)
        support = self._state.support
        is_removed = np.isin(np.arange(len(support.labels)), support.positions(rows))
        self._replace_support(support[np.flatnonzero(~is_removed)])
        self._encoder.forget(text for each in support.texts.values() for text in each[is_removed])
        return self

    def relabel(self, rows: ArrayLike, y: ArrayLike) -> Self:
        """Give the examples with these numbers one label each, or all the same one.

        The result is that of :meth:`fit` on the corrected examples.
        """
        check_is_fitted(self)
        support, y = self._state.support, from_tensor(y)
        positions = support.positions(rows)
        if not len(positions) and is_empty(y):
            return self
        is_one = np.ndim(y) == support.labels.ndim - 1  # a label, or a row of tags
        labels = self._checked_labels([y] * max(1, len(positions)) if is_one else y)
        if not is_one and len(labels) != len(positions):
            raise ValueError(f"There are {len(positions)} rows, but y has {len(labels)} labels.")
        labels = support.relabelled(positions, labels[: len(positions)])
        self._replace_support(replace(support, labels=self._checked_labels(labels)))
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_clone__(self) -> Self:
        clone = object.__new__(type(self))
        for name, value in vars(self).items():
            if name not in self._fitted_attributes:
                is_trained = name in ("model", "encoder")
                setattr(clone, name, value if is_trained else copy.deepcopy(value))
        return clone

    def __getstate__(self) -> dict[str, Any]:
        """Before a fit, a loaded encoder stays whole, since a search may send it to a worker."""
        state = super().__getstate__()
        if self.__sklearn_is_fitted__():
            state["attributes"]["encoder"] = stored_form(self.encoder)
        return state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_predictor")

    def _replace_support(self, support: Support) -> None:
        with restored_on_failure(self):
            self._encoder = self._current_encoder()
            self._refit(support)

    def _table_of_examples(self, **columns: Any) -> dict[str, Any]:
        support = self._state.support
        table: dict[str, Any] = {"row": support.numbers.copy(), **columns}
        if support.texts:
            table["X"] = np.array([*map(self._text_of, range(len(support.labels)))], dtype=object)
        return table

    def _columns_report(self) -> dict[str, Any]:
        support = self._state.support
        if support.name is not None:
            return {"columns": {support.name: "vector"}, "relevance": {support.name: 1.0}}
        columns = dict(zip(self._column_names(), support.readings, strict=True))
        return by_column(columns, *self._predictor.relevance())

    def _fitted_state(self) -> dict[str, Any]:
        names = getattr(self, "feature_names_in_", None)
        return {"encoder": self._current_encoder().source, "column_names": names}

    def _restore(self, state: dict[str, Any]) -> None:
        if state["column_names"] is not None:
            self.feature_names_in_ = state["column_names"]
        self._encoder = self._new_encoder(state["encoder"])

    def _forget(self) -> None:
        for name in self._fitted_attributes:
            self.__dict__.pop(name, None)
        self._encoder = self._new_encoder()

    def _new_encoder(self, pinned: tuple | None = None) -> TextEncoder:
        is_wanted = self.encoder is not None or self.descriptions is not None
        return TextEncoder(self.encoder, pinned, is_wanted=is_wanted)

    def _current_encoder(self) -> TextEncoder:
        """The parameter may have been set since the fit, as when a model's folder has moved."""
        if hasattr(self, "_encoder") and self._encoder.stands_for(self.encoder):
            return self._encoder
        return self._new_encoder()

    def _known_texts(self) -> dict[str, np.ndarray]:
        return self._state.known_texts if self.__sklearn_is_fitted__() else {}

    def _read(self, X: Any, support: Support, model: Any, stage: str) -> Rows:
        stage = stage if support.has_columns else "first"
        return read_rows(self, X, support.fields, model, self._current_encoder(), stage=stage)

    def _with_examples(self, earlier: Support, X: Any, y: Any, weights: Any, model: Any) -> Support:
        if is_empty(X) and is_empty(y):
            return earlier
        check_index(X, y, "y")
        check_index(X, weights, "sample_weight")
        rows, labels = self._read(X, earlier, model, "more"), self._checked_labels(y)
        check_consistent_length(rows.numbers, labels)
        if not earlier.has_columns and rows.texts and not len(rows.filled()):
            raise ValueError("Every text of X is empty or missing.")
        weights = check_weights(weights, len(labels), may_be_zero=earlier.n_given > 0)
        kept = np.flatnonzero(weights)
        rows = rows[kept]
        matrix = rows.matrix(self._encoder, self._known_texts())
        support = Support.of(matrix, labels[kept], weights[kept], rows.fields)
        support = replace(support, numbers=kept, n_given=len(labels), texts=rows.texts)
        if earlier.has_columns:
            support = earlier + support
            return replace(support, labels=self._checked_labels(support.labels))
        names = column_names(X) if rows.fields is None and is_column_of_vectors(X) else None
        return replace(support, name=names[0]) if names else support

    def _with_unlabelled(self, support: Support, X_unlabeled: Any, model: Any) -> Support:
        if X_unlabeled is None or is_empty(X_unlabeled):
            return support
        try:
            rows = self._read(X_unlabeled, support, model, "unlabelled")
        except ValueError as error:
            raise ValueError(f"X_unlabeled is not of the same form as X. {error}") from error
        rows = rows[spread_rows(len(rows), MOST_UNLABELLED)] if rows.texts else rows
        matrix = rows.matrix(self._encoder, self._known_texts())
        support = support if support.has_columns else Support.empty(rows.fields, matrix.shape[1])
        warn_of_unlabelled(support, matrix)
        return support.with_unlabelled(matrix)

    def _read_queries(self, X: Any) -> tuple[Self, Rows]:
        """Also return this estimator, or if it has seen no rows yet, a copy that knows these."""
        check_is_fitted(self, msg=None if self.descriptions is None else _NEEDS_AN_EMPTY_FIT)
        state, support = self._state, self._state.support
        if support.name is not None and column_names(X) == [support.name]:
            X = filled_vectors(X, support)
        fitted = self if support.has_columns else shallow_copy(self)
        rows = fitted._read(X, support, state.model, "queries")
        if not support.has_columns:
            fitted._adopt(replace(state, support=Support.empty(rows.fields, rows.width)))
        return fitted, rows

    def _matrices(self, rows: Rows) -> Iterator[Any]:
        for turn, matrix in enumerate(rows.matrices(self._current_encoder(), self._known_texts())):
            if not turn:
                warn_of_queries(self._state.support, matrix, self._column_names())
            yield matrix

    def _column_names(self) -> Any:
        return getattr(self, "feature_names_in_", range(getattr(self, "n_features_in_", 0)))

    def _text_of(self, row: int) -> Any:
        texts = {self._column_names()[at]: x[row] for at, x in self._state.support.texts.items()}
        return texts if len(texts) > 1 else texts.popitem()[1]
