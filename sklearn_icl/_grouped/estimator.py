"""The methods that the two table estimators share."""

import copy
from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._core.estimator import restored_on_failure, shallow_copy
from .._core.inputs import check_index, check_weights, from_tensor
from .._core.parameters import check_integer
from .._core.seeds import Seed
from .._core.stored_estimator import StoredEstimator
from .._tables.frames import Table
from .._tables.ids import GroupColumns
from .._tables.known_rows import KnownRows, ReadRows
from .._tables.reader import TableReader
from .._training.parallel import run_jobs
from ..estimators._classifier import BaseICLClassifier
from ..estimators._mlp import ICLMLPClassifier
from ..estimators._transformer import ICLTransformerClassifier
from ..nn._torch_state import torch_defaults
from ..prompts._layout import PromptLayout, check_layout_size
from .fit import fit_forecaster, reads_histories
from .gaps import longest_gap, warn_of_long_waits
from .knowledge import Knowledge
from .members import Assignment, FitMember, joint_report, share_out
from .queries import Ensemble, Queries
from .windows import Code


@dataclass(eq=False, repr=False)
class BaseFewShot(StoredEstimator):
    _fitted_attributes: ClassVar[tuple[str, ...]] = (
        *("_ensemble", "_known", "_longest_gap", "_members", "_sees_one_row_ahead"),
        *("classes_", "estimators_", "feature_names_in_", "fit_report_", "n_features_in_"),
    )

    estimator: ICLTransformerClassifier | ICLMLPClassifier | None = None
    _: KW_ONLY
    group: GroupColumns
    order: str | int | None = None
    crossed: GroupColumns | None = None
    key: str | int | None = None
    n_context: int | Literal["auto"] = "auto"
    n_members: int | Literal["auto"] = "auto"
    n_jobs: int | None = None
    verbose: bool = False
    random_state: Seed = None

    def set_params(self, **params: Any) -> Self:
        """Set parameters; an ``estimator__`` one first fills in the default estimator."""
        nested = any(name.startswith("estimator__") for name in params)
        if nested and params.get("estimator", self.estimator) is None:
            params["estimator"] = ICLTransformerClassifier()
        device = self._device
        super().set_params(**params)
        if self._device != device and self.__sklearn_is_fitted__():
            self._adopt_members(self._members)
        return self

    @property
    def _device(self) -> str:
        return getattr(self.estimator, "device", "cpu")

    @torch_defaults()
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from a table's groups, and remember its rows as their context.

        If the fit fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : data frame, dict of columns or 2-d array
            The group columns, the order column if any, and the features.
        y : array-like of shape (n_rows,)
            The targets.
        sample_weight : array-like of shape (n_rows,), default=None
            Each row's weight as a target in the loss. As context for other rows, every row counts
            once, even one of weight 0.
        """
        estimator = self._checked_estimator()
        n_context = check_integer("n_context", self.n_context, 1, auto=True)
        n_members = check_integer("n_members", self.n_members, 1, auto=True)
        with restored_on_failure(self):
            table = Table(X)
            check_index(X, y, "y")
            check_index(X, sample_weight, "sample_weight")
            reader, read = TableReader.of_groups(table, self.group, self.order)
            targets, labels = self._fit_targets(y, table.n_rows)
            weights = self._weigh(labels, check_weights(sample_weight, table.n_rows))
            check_layout_size(PromptLayout(len(table.names), labels.max() + 1, 0))
            reader = reader.with_ids(table, self.crossed, self.key)
            reader, read = reader.with_features(table, read, labels)
            rows = read.labelled(targets, 0)
            del read
            weights = weights[rows.numbers] / weights.max()
            code = self._fit_code(rows, weights)
            known = Knowledge.first(reader, rows, code)
            rows = reader.to_train_on(table, known.store.all(), labels)
            rows, forecaster = known.with_effects(rows, to_train=True), None
            if reads_histories(estimator):
                forecaster = fit_forecaster(reader, rows, weights, code)
            weights, ordered = weights / weights.mean(), self.order is not None
            work = Assignment(rows, weights, code, forecaster, n_context, ordered)
            jobs = share_out(work, estimator, n_members, self.random_state)
            has_bar = bool(self.verbose) or estimator._settings().verbose == 1
            members = run_jobs(self._member_fitter(estimator), jobs, self.n_jobs, verbose=has_bar)
            self._adopt(known, members)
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
        """
        check_is_fitted(self)
        table = Table(X, may_be_empty=True)
        if not table.n_rows and not np.size(from_tensor(y)):
            return self._knowing(self._known)
        check_index(X, y, "y")
        targets = self._read_targets(y, table.n_rows)
        read = self._read(table, as_context=True)
        return self._knowing(self._known.with_rows(read, targets, self._code()))

    def without_context(self, groups: Any = None) -> Self:
        """Return a fitted copy that has forgotten the ids and rows of these groups, or of all.

        A file or pickle of the copy holds neither, and the rows' part in the effects of `crossed`
        ids goes too. The networks' weights and the columns' encoders were still fitted on the rows
        that were given to :meth:`fit`; only a new fit undoes that.

        Parameters
        ----------
        groups : id or list of ids, default=None
            Known groups; None means all. An id of several columns is a tuple.
        """
        check_is_fitted(self)
        return self._knowing(self._known.without(groups, self._code()))

    @abstractmethod
    def _fit_targets(self, y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the targets as they are kept, and as the classes that encoders are fitted to."""

    @abstractmethod
    def _code(self) -> Code: ...

    def _fit_code(self, rows: KnownRows, weights: np.ndarray) -> Code:
        return self._code()

    @abstractmethod
    def _member_fitter(self, estimator: BaseICLClassifier) -> FitMember: ...

    @abstractmethod
    def _adopt_members(self, members: list[Any]) -> None:
        """Set these two from what the fitter returned."""
        self.estimators_: list[Any]
        self._ensemble: Ensemble

    @abstractmethod
    def _read_targets(self, y: Any, n_rows: int) -> np.ndarray:
        """Return later targets as they are kept."""

    @abstractmethod
    def explain(self, X: Any, *, n_rows: int = 3) -> dict[str, Any]: ...

    def _weigh(self, labels: np.ndarray, sample_weight: np.ndarray) -> np.ndarray:
        return sample_weight

    def _checked_estimator(self) -> BaseICLClassifier:
        estimator = ICLTransformerClassifier() if self.estimator is None else self.estimator
        if not isinstance(estimator, ICLTransformerClassifier | ICLMLPClassifier):
            raise ValueError(
                f"estimator must be one of the two ICL classifiers; got {estimator!r}."
            )
        if estimator._settings().exchangeable and self.order is not None:
            raise ValueError(
                "With order=, rows must not see later ones: leave exchangeable at 'auto'."
            )
        if estimator._settings().parts and reads_histories(estimator):
            raise ValueError("The networks for tables have no parts: leave parts at 'auto'.")
        return estimator

    def _read(self, table: Table, *, as_context: bool = False) -> ReadRows:
        # SHAP sets the names to None on its copy of a model, to ask for silence about them.
        owner = None if self.feature_names_in_ is None else type(self).__name__
        return self._known.read(table, owner, as_context=as_context)

    def _queries(self, X: Any) -> tuple[KnownRows, Queries]:
        """Return the known rows of the table's groups, and its rows as queries of them."""
        check_is_fitted(self)
        rows, queries = self._known.queries(self._read(Table(X)))
        if self._sees_one_row_ahead:
            warn_of_long_waits(rows, queries, self._longest_gap)
        return rows, queries

    def _knowing(self, known: Knowledge) -> Self:
        return shallow_copy(self, estimator=copy.copy(self.estimator), _known=known)

    def _adopt(self, known: Knowledge, members: list[Any]) -> None:
        self._known, self.feature_names_in_ = known, known.reader.column_names
        self.n_features_in_ = len(self.feature_names_in_)
        self._members: list[Any] = members
        self._adopt_members(members)
        self.fit_report_ = joint_report(members)
        self._sees_one_row_ahead = known.store.ordered and not self._ensemble.looks_ahead
        self._longest_gap = longest_gap(known.store.all()) if self._sees_one_row_ahead else None

    def _fitted_state(self) -> dict[str, Any]:
        return self._known.to_plain() | {"members": self.estimators_}

    @torch_defaults()
    def _restore(self, state: dict[str, Any]) -> None:
        self._adopt(Knowledge.from_plain(state), state["members"])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimators_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags
