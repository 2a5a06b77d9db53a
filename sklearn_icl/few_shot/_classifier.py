"""A classifier for one table of many small groups."""

import copy
import warnings
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._tables import (
    Columns,
    KnownRows,
    as_column,
    category_key,
    encode_column,
    fit_column,
    identifier,
    positions,
    warn_of_doubtful_names,
)
from .._training import fit_generator
from .._utils import Seed, check_integer, restored_on_failure
from ..estimators import ICLMLPClassifier, ICLTransformerClassifier
from ..prompts import PromptLayout, check_labels, check_layout_size
from ..storage import StoredEstimator
from ._contexts import ContextRule
from ._members import fit_members, predict_members

_MIN_GROUPS = 5


class FewShotClassifier(ClassifierMixin, StoredEstimator):
    """Predict a row's class from its features and the labelled rows of its group.

    Fitting learns how groups differ. A new group then needs only a few labelled rows, given to
    :meth:`with_context`, and no training. A group with no known rows gets the pooled prediction.

    Parameters
    ----------
    estimator : ICLTransformerClassifier or ICLMLPClassifier, default=None
        The kind of network; by default ``ICLTransformerClassifier()``, whose parameters a search
        can still set as ``estimator__width``. Its ``validation_fraction`` is a share of the
        groups. Its ``n_context``, ``classes`` and ``random_state`` are not used.
    group : str or int
        The name or position of the column of group ids. 7, 7.0 and "7" are the same id.
    order : str or int, default=None
        A column of numbers or dates. A row then sees only strictly earlier rows of its group, and
        the network learns how much recency matters. The column itself is not a feature.
    n_context : int, default=8
        The longest training context. Further known rows are used by averaging over fixed subsets.
    n_members : int or "auto", default="auto"
        Networks to average, each with other groups held out. "auto" is 5 up to about 11,000
        rows, and falls to 1 at 150,000.
    random_state : int, Generator, RandomState or None, default=None
        With an int, fits are repeatable, whatever the order of the table's rows and columns.

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
        The labels, sorted.
    estimators_ : list
        The fitted networks.
    n_features_in_ : int
        The number of columns in the table, `group` and `order` included.
    feature_names_in_ : ndarray of shape (n_columns,)
        Their names; for an array, their numbers.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_icl import FewShotClassifier
    >>> rng = np.random.default_rng(0)
    >>> table = {"customer": np.arange(600) // 6, "price": rng.random(600)}
    >>> y = rng.choice(["tea", "coffee"], 100).repeat(6)
    >>> model = FewShotClassifier(group="customer", n_members=1, random_state=0).fit(table, y)
    >>> model = model.with_context({"customer": ["new"], "price": [0.4]}, ["tea"])
    >>> model.predict({"customer": ["new"], "price": [0.7]}).tolist()
    ['tea']
    """

    _fitted_attributes = (
        *("_encoders", "_group", "_order", "_order_reading", "_rows", "_rule"),
        *("classes_", "estimators_", "feature_names_in_", "n_features_in_"),
    )

    def __init__(
        self,
        estimator: ICLTransformerClassifier | ICLMLPClassifier | None = None,
        *,
        group: str | int,
        order: str | int | None = None,
        n_context: int = 8,
        n_members: int | Literal["auto"] = "auto",
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.group = group
        self.order = order
        self.n_context = n_context
        self.n_members = n_members
        self.random_state = random_state

    def set_params(self, **params: Any) -> Self:
        """Set parameters; an ``estimator__`` one first fills in the default estimator."""
        nested = any(name.startswith("estimator__") for name in params)
        if nested and params.get("estimator", self.estimator) is None:
            params["estimator"] = ICLTransformerClassifier()
        return super().set_params(**params)

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Learn from a table's groups, and remember its rows as their context.

        Parameters
        ----------
        X : data frame, dict of columns or 2-d array
            The group column, the order column if any, and the features.
        y : array-like of shape (n_rows,)
            The labels.

        Returns
        -------
        self : object
            The fitted estimator. If the fit fails or is interrupted, it stays as it was.
        """
        estimator = ICLTransformerClassifier() if self.estimator is None else self.estimator
        if not isinstance(estimator, ICLTransformerClassifier | ICLMLPClassifier):
            raise ValueError(
                f"estimator must be one of the two ICL classifiers; got {estimator!r}."
            )
        estimator._check_parameters()
        n_context = check_integer("n_context", self.n_context, 1)
        n_members = check_integer("n_members", self.n_members, 1, auto=True)
        with restored_on_failure(self):
            table = Columns(X)
            self._group = table.name_of(self.group, "group")
            self._order = None if self.order is None else table.name_of(self.order, "order")
            self._rule = ContextRule(n_context, ordered=self._order is not None)
            self._order_reading, times = None, np.zeros(table.n_rows)
            if self._order is not None:
                times, self._order_reading = table.times(self._order)
            ids, groups = table.groups(self._group)
            self.classes_, labels = np.unique(_check_y(y, table), return_inverse=True)
            check_layout_size(PromptLayout(len(table.names), len(self.classes_), n_context))
            _check_groups(self._group, len(ids), table.n_rows)
            warn_of_doubtful_names("labels", self.classes_.tolist())

            names = sorted(set(table.names) - {self._group, self._order})
            fits = [fit_column(table[name], labels, len(self.classes_), groups) for name in names]
            self._encoders = [encoder for encoder, _ in fits]
            features = _side_by_side([encoded for _, encoded in fits], table.n_rows)
            del fits
            self._rows = KnownRows(ids, groups, times, features, labels).in_order()
            del features
            self.n_features_in_ = len(table.names)
            self.feature_names_in_ = np.array(table.names, dtype=object)
            rng = fit_generator(self.random_state, estimator.checkpoint)
            self.estimators_ = fit_members(
                estimator, self._rows, self.classes_, self._rule, n_members, rng
            )
        return self

    def with_context(self, X: Any, y: ArrayLike) -> Self:
        """Return a fitted copy that also knows these labelled rows. Nothing is trained.

        Parameters
        ----------
        X : data frame, dict of columns or 2-d array
            Rows of new or known groups, with the columns of :meth:`fit`. Rows have no identity:
            one that is given twice counts twice.
        y : array-like of shape (n_rows,)
            Their labels, all of which must be in `classes_`.

        Returns
        -------
        model : FewShotClassifier
            The copy. This model is unchanged.
        """
        table = self._check_table(X)
        rows = KnownRows(*self._read(table), self._slot_numbers(_check_y(y, table)))
        model = object.__new__(type(self))
        model.__dict__.update(
            vars(self), estimator=copy.copy(self.estimator), _rows=self._rows.joined(rows)
        )
        return model

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each row's class probabilities, given the known rows of its group.

        Without `order`, a query that is itself a known row finds its own label in its context, as
        with nearest neighbours, so scores on known rows are too good. With `order` it does not.

        Parameters
        ----------
        X : data frame, dict of columns or 2-d array
            The queries, with the columns of :meth:`fit` in any order. They do not see each other.

        Returns
        -------
        proba : ndarray of shape (n_rows, K)
            Columns follow `classes_`.
        """
        ids, groups, times, features = self._read(self._check_table(X))
        known = positions(ids, self._rows.ids)[groups]
        spans = self._rows.spans(known, times if self._rule.ordered else None)
        return predict_members(self.estimators_, self._rows, self._rule, features, *spans)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the log of :meth:`predict_proba`."""
        return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's most probable class."""
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def _check_table(self, X: Any) -> Columns:
        check_is_fitted(self)
        table, expected = Columns(X), set(self.feature_names_in_)
        table.name_of(self._group, "group")
        if set(table.names) != expected:
            raise ValueError(
                "The table must have the same columns as in fit. Missing: "
                f"{sorted(expected - set(table.names))}. "
                f"Unexpected: {sorted(set(table.names) - expected)}."
            )
        return table

    def _read(self, table: Columns) -> tuple[list[str], np.ndarray, np.ndarray, np.ndarray]:
        ids, groups = table.groups(self._group)
        if new := set(ids).difference(self._rows.ids):
            folded = {each.casefold(): each for each in self._rows.ids}
            if alike := sorted(each for each in new if each.casefold() in folded):
                warnings.warn(
                    f"Group {alike[0]!r} is new, but differs only in letter case from the known "
                    f"{folded[alike[0].casefold()]!r}. Spell them alike if they are one group.",
                    stacklevel=3,
                )
        times = np.zeros(table.n_rows)
        if self._order is not None:
            times, _ = table.times(self._order, self._order_reading)
        encoded = [encode_column(encoder, table[encoder["name"]]) for encoder in self._encoders]
        return ids, groups, times, _side_by_side(encoded, table.n_rows)

    def _slot_numbers(self, y: np.ndarray) -> np.ndarray:
        """Match labels to `classes_`, across types and then across letter case if that is safe."""
        column, classes = as_column("y", y), self.classes_.tolist()
        slots = np.full(len(y), -1)
        for spell in (str, identifier, category_key):
            names, (keys, codes) = [spell(each) for each in classes], column.keys(spell)
            distinct = [name if name and names.count(name) == 1 else "\0" for name in names]
            slots = np.where(slots < 0, positions(keys, distinct)[codes], slots)
        if (slots < 0).any():
            raise column.error(
                slots < 0, f"a label never seen in training. The classes are {classes}."
            )
        return slots

    def _fitted_state(self) -> dict[str, Any]:
        return {
            "column_names": self.feature_names_in_,
            "group": self._group,
            "order": self._order,
            "order_reading": self._order_reading,
            "n_context": self._rule.n_context,
            "encoders": self._encoders,
            "known_rows": dict(vars(self._rows)),
            "members": self.estimators_,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self.feature_names_in_ = state["column_names"]
        self.n_features_in_ = len(self.feature_names_in_)
        self._group, self._order = state["group"], state["order"]
        self._order_reading = state["order_reading"]
        self._rule = ContextRule(state["n_context"], ordered=self._order is not None)
        self._encoders = state["encoders"]
        self._rows = KnownRows(**state["known_rows"])
        self.estimators_ = state["members"]
        self.classes_ = self.estimators_[0].classes_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimators_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def _check_y(y: Any, table: Columns) -> np.ndarray:
    labels = check_labels(y)
    if len(labels) != table.n_rows:
        raise ValueError(f"The table has {table.n_rows} rows but y has {len(labels)} labels.")
    if labels.dtype.kind in "OU" and (blank := np.char.strip(labels.astype(str)) == "").any():
        raise ValueError(
            f"Row {blank.argmax()} of y is blank, a missing label. Give it one or drop it."
        )
    return labels


def _check_groups(name: str, n_groups: int, n_rows: int) -> None:
    if n_groups < _MIN_GROUPS:
        raise ValueError(
            f"Column {name!r} has too few groups to learn how groups differ: {n_groups}, where at "
            f"least {_MIN_GROUPS} are needed (n_samples={n_rows}). Make the group a feature of an "
            "ordinary classifier."
        )
    if n_groups == n_rows:
        raise ValueError(
            f"Every group in column {name!r} has a single row, so there is no context to learn "
            "from. Is it a row id?"
        )


def _side_by_side(encoded: list[np.ndarray], n_rows: int) -> np.ndarray:
    """A table without features gets a constant one."""
    return np.hstack(encoded) if encoded else np.zeros((n_rows, 1), dtype=np.float32)
