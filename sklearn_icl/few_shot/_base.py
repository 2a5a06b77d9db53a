"""What the few-shot estimators share: reading tables, and keeping the rows that they know."""

import copy
from abc import abstractmethod
from dataclasses import asdict, replace
from typing import Any, ClassVar, Literal, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._tables import (
    GroupColumns,
    KnownRows,
    KnownTimes,
    Rows,
    RowStore,
    Table,
    TableReader,
    for_display,
    named_ids,
    positions,
)
from .._training import fit_generator
from .._utils import Seed, check_integer, check_weights, from_tensor, is_auto, restored_on_failure
from .._warnings import warn, warn_of_other_index
from ..estimators import BaseICLClassifier, ICLMLPClassifier, ICLTransformerClassifier
from ..prompts import PromptLayout, check_layout_size
from ..storage import StoredEstimator
from ._crossed import CrossedEffects
from ._explain import Summary, explanation
from ._gaps import longest_gap, warn_of_long_waits, warn_of_unread_rows
from ._members import FitMember, fit_members
from ._queries import Ensemble, Queries
from ._windows import Code, forecast_values

Linked = TypeVar("Linked", Rows, KnownRows)


class BaseFewShot(StoredEstimator):
    _fitted_attributes: ClassVar[tuple[str, ...]] = (
        *("_ensemble", "_crossed", "_longest_gap", "_reader", "_sees_one_row_ahead", "_store"),
        *("_times", "classes_", "estimators_", "feature_names_in_", "n_features_in_"),
    )

    estimator: ICLTransformerClassifier | ICLMLPClassifier | None
    group: GroupColumns
    order: str | int | None
    crossed: GroupColumns | None
    key: str | int | None
    n_context: int | Literal["auto"]
    n_members: int | Literal["auto"]
    n_jobs: int | None
    verbose: bool
    random_state: Seed
    estimators_: list[Any]
    _ensemble: Ensemble
    _crossed: CrossedEffects | None

    def set_params(self, **params: Any) -> Self:
        """Set parameters; an ``estimator__`` one first fills in the default estimator."""
        nested = any(name.startswith("estimator__") for name in params)
        if nested and params.get("estimator", self.estimator) is None:
            params["estimator"] = ICLTransformerClassifier()
        return super().set_params(**params)

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from a table's groups, and remember its rows as their context.

        Parameters
        ----------
        X : data frame, dict of columns or 2-d array
            The group columns, the order column if any, and the features.
        y : array-like of shape (n_rows,)
            The targets.
        sample_weight : array-like of shape (n_rows,), default=None
            Each row's weight as a target in the loss. As context for other rows, every row counts
            once, even one of weight 0.

        Returns
        -------
        self : object
            The fitted estimator. If the fit fails or is interrupted, it stays as it was.
        """
        estimator = self._checked_estimator()
        n_context = check_integer("n_context", self.n_context, 1, auto=True)
        n_members = check_integer("n_members", self.n_members, 1, auto=True)
        with restored_on_failure(self):
            table = Table(X)
            warn_of_other_index(X, y, "y")
            warn_of_other_index(X, sample_weight, "sample_weight")
            reader, read = TableReader.of_groups(table, self.group, self.order)
            targets, labels = self._fit_targets(y, table.n_rows)
            weights = self._weigh(labels, check_weights(sample_weight, table.n_rows))
            check_layout_size(PromptLayout(len(table.names), labels.max() + 1, 0))
            reader = reader.with_ids(table, self.crossed, self.key)
            reader, read = reader.with_features(table, read, labels)
            rows = read.labelled(targets, 0)
            del read
            weights = weights[rows.numbers] / weights.max()
            code, self._crossed = self._fit_code(rows, weights), None
            store = self._first_store(rows, code)
            rows = reader.to_train_on(table, store.all(), labels)
            rows = self._with_effects(rows, store, to_train=True)
            members = fit_members(
                self._member_fitter(estimator, reader, rows, weights),
                estimator,
                rows,
                weights / weights.mean(),
                n_context=n_context,
                ordered=self.order is not None,
                n_members=n_members,
                n_jobs=self.n_jobs,
                verbose=bool(self.verbose),
                rng=fit_generator(self.random_state, estimator.checkpoint),
            )
            self._adopt(reader, store, members)
        return self

    def with_context(self, X: Any, y: ArrayLike) -> Self:
        """Return a fitted copy that also knows these labelled rows. Nothing is trained.

        The copy shares this model's networks and rows, so it costs only what the new rows do.

        Parameters
        ----------
        X : data frame, dict of columns or 2-d array
            Rows of new or known groups, with the columns of :meth:`fit`. A row replaces a known one
            of the same `key`; without a key, one that is given twice counts twice.
        y : array-like of shape (n_rows,)
            Their targets. A label must be in `classes_`.

        Returns
        -------
        model : object
            The copy. This model is unchanged.
        """
        check_is_fitted(self)
        table = Table(X, may_be_empty=True)
        if not table.n_rows and not np.size(from_tensor(y)):
            return self._knowing(self._store)
        warn_of_other_index(X, y, "y")
        targets = self._read_targets(y, table.n_rows)
        rows = self._read(table, as_context=True).labelled(targets, self._store.n_given)
        store = self._store.without_keys(rows.keys)
        if self._crossed is not None:
            rows = self._crossed.credited(
                rows, _as_numbers(self._code(), rows), store, ordered=store.ordered
            )
        model = self._knowing(store.added(rows))
        model._times = self._times.widened(rows.times)
        return model

    def without_context(self, groups: Any = None) -> Self:
        """Return a fitted copy that has forgotten the ids and rows of these groups, or of all.

        A file or pickle of the copy holds neither, and the rows' part in the effects of `crossed`
        ids goes too. The networks' weights and the columns' encoders were still fitted on the rows
        that were given to :meth:`fit`; only a new fit undoes that.

        Parameters
        ----------
        groups : id or list of ids, default=None
            Known groups; None means all. An id of several columns is a tuple.

        Returns
        -------
        model : object
            The copy. This model is unchanged.
        """
        check_is_fitted(self)
        if groups is None:
            return self._knowing(self._store.emptied())
        ids = named_ids(groups, self._reader.spellings)
        if unknown := sorted(each for each in ids if each not in self._store):
            raise ValueError(
                f"The model knows no rows of group {unknown[0]!r}, so it cannot forget them "
                f"({len(unknown)} of the {len(ids)} groups are unknown). Nothing was forgotten."
            )
        return self._knowing(self._store.without(ids))

    @abstractmethod
    def _fit_targets(self, y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the targets as they are kept, and as the classes that encoders are fitted to."""

    @abstractmethod
    def _code(self) -> Code: ...

    def _fit_code(self, rows: KnownRows, weights: np.ndarray) -> Code:
        return self._code()

    def _first_store(self, rows: KnownRows, code: Code) -> RowStore:
        """Also fit the effects of the crossed ids, if there are any."""
        ordered = self.order is not None
        if rows.links.size:
            values = _as_numbers(code, rows)
            self._crossed = CrossedEffects.fit(rows, values)
            rows = self._crossed.credited(rows, values, None, ordered=ordered)
        return RowStore.of(rows, len(rows), ordered=ordered)

    def _with_effects(self, rows: Linked, store: RowStore, *, to_train: bool = False) -> Linked:
        """Put what the store says of the rows' crossed ids in front of their features."""
        if self._crossed is None:
            return rows
        effects = self._crossed.features(rows.links, rows.times, store, to_train=to_train)
        features = np.hstack([effects, rows.features])
        return (
            rows._replace(features=features)
            if isinstance(rows, Rows)
            else replace(rows, features=features)
        )

    @abstractmethod
    def _member_fitter(
        self,
        estimator: BaseICLClassifier,
        reader: TableReader,
        rows: KnownRows,
        weights: np.ndarray,
    ) -> FitMember: ...

    @abstractmethod
    def _adopt_members(self, members: list[Any]) -> None:
        """Set `estimators_` and `_ensemble` from what the fitter returned."""

    @abstractmethod
    def _read_targets(self, y: Any, n_rows: int) -> np.ndarray:
        """Return later targets as they are kept."""

    @abstractmethod
    def explain(self, X: Any, *, n_rows: int = 3) -> dict[str, Any]: ...

    @abstractmethod
    def _number_explained(self, predictions: np.ndarray, entry: dict[str, Any]) -> np.ndarray:
        """Reduce (..., K) predictions to the number that an entry of `explain` is about."""

    def _weigh(self, labels: np.ndarray, sample_weight: np.ndarray) -> np.ndarray:
        return sample_weight

    def _checked_estimator(self) -> BaseICLClassifier:
        estimator = ICLTransformerClassifier() if self.estimator is None else self.estimator
        if not isinstance(estimator, ICLTransformerClassifier | ICLMLPClassifier):
            raise ValueError(
                f"estimator must be one of the two ICL classifiers; got {estimator!r}."
            )
        estimator._check_parameters()
        shuffles = not is_auto(estimator.exchangeable) and estimator.exchangeable
        if self.order is not None and shuffles:
            raise ValueError(
                "With order=, rows must not see later ones: leave exchangeable at 'auto'."
            )
        return estimator

    def _read(self, table: Table, *, as_context: bool = False) -> Rows:
        # SHAP sets the names to None on its copy of a model, to ask for silence about them.
        owner = None if self.feature_names_in_ is None else type(self).__name__
        self._reader.align(table, owner, labelled=as_context)
        rows = self._reader.read(table, as_context=as_context)
        if self._reader.order is not None:
            self._times.check(self._reader.order, rows.groups, rows.times)
        for group in rows.ids:
            if known := self._store.other_spelling(group):
                warn(
                    f"Group {group!r} is new, but differs only in letter case or leading zeros "
                    f"from the known {known!r}. Spell them alike if they are one group."
                )
                break
        return rows

    def _queries(self, X: Any) -> tuple[KnownRows, Queries]:
        """Return the known rows of the table's groups, and its rows as queries of them."""
        check_is_fitted(self)
        ids, groups, times, features, *_ = self._with_effects(self._read(Table(X)), self._store)
        rows = self._with_effects(self._store.select(ids), self._store)
        before = None if self._reader.order is None else times
        groups = positions(ids, rows.ids)[groups]
        queries = Queries(features, times, *rows.spans(groups, before))
        if before is not None:
            warn_of_unread_rows(rows, queries, groups >= 0)
        if self._sees_one_row_ahead:
            warn_of_long_waits(rows, queries, self._longest_gap)
        return rows, queries

    def _timeline(self, X: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the times and kept targets of one group's known rows, and the times of X."""
        check_is_fitted(self)
        ids, _, times, *_ = self._read(Table(X))
        if len(ids) != 1:
            raise ValueError(f"X must hold rows of one group; it has {len(ids)} groups.")
        rows, reading = self._store.select(ids), self._reader.order_reading or {}
        return for_display(rows.times, reading), rows.labels, for_display(times, reading)

    def _predict_as_rows_arrive(self, X: Any) -> np.ndarray:
        """Return one query's (M, n + 1, K) predictions after each number of its known rows."""
        rows, query = self._queries(X)
        if len(query.times) != 1:
            raise ValueError(f"X must hold one row, the query; got {len(query.times)}.")
        arrival = np.lexsort((rows.numbers, *rows.times.T[::-1]))
        counts = np.arange(query.n_known[0] + 1)
        copies = query.take(counts * 0)._replace(n_known=counts)
        return self._ensemble.predict(rows.take(arrival, rows.ids, rows.groups), copies)

    def _explanation(
        self, rows: KnownRows, queries: Queries, informed: np.ndarray, summary: Summary, n_rows: int
    ) -> tuple[dict[str, Any], list[np.ndarray]]:
        """Return the table of `explain`, and the positions in `rows` of the rows that it names."""
        crossed = {} if self._crossed is None else self._crossed.columns(self._reader.crossed)
        table, named = explanation(
            self._ensemble, rows, queries, informed, summary, n_rows, crossed
        )
        if self._reader.key:
            table["rows"] = [self._reader.as_given(rows.keys[each]) for each in named]
        return table, named

    def _knowing(self, store: RowStore) -> Self:
        model = object.__new__(type(self))
        model.__dict__.update(vars(self), estimator=copy.copy(self.estimator), _store=store)
        return model

    def _adopt(self, reader: TableReader, store: RowStore, members: list[Any]) -> None:
        self._reader, self._store = reader, store
        self.feature_names_in_ = reader.column_names
        self.n_features_in_ = len(reader.column_names)
        self._adopt_members(members)
        self._times = KnownTimes() if reader.order is None else KnownTimes.of(store.all())
        self._sees_one_row_ahead = reader.order is not None and not self._ensemble.looks_ahead
        self._longest_gap = longest_gap(store.all()) if self._sees_one_row_ahead else None

    def _fitted_state(self) -> dict[str, Any]:
        rows = self._store.all()
        return {
            "reader": asdict(self._reader),
            "known_rows": vars(rows) | {"keys": rows.keys.ravel()},
            "n_given": self._store.n_given,
            "crossed": self._crossed and asdict(self._crossed),
            "members": self.estimators_,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        reader, rows = TableReader(**state["reader"]), KnownRows(**state["known_rows"])
        rows = replace(rows, keys=rows.keys.reshape(len(rows), len(reader.key)))
        self._crossed = state["crossed"] and CrossedEffects(**state["crossed"])
        store = RowStore.of(rows, state["n_given"], ordered=reader.order is not None)
        self._adopt(reader, store, state["members"])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimators_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def _as_numbers(code: Code, rows: KnownRows) -> np.ndarray:
    """Of two classes, one tells all."""
    values = forecast_values(code(rows.labels), rows.labels)
    return values[:, 1:] if values.shape[1] == 2 else values
