"""An ordinary classifier of rows, made of a trained network and some labelled examples."""

import copy
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.estimator import ProbabilisticClassifier, restored_on_failure, shallow_copy
from .._core.inputs import check_index, column_names, from_tensor, is_column_of_vectors
from .._core.parameters import check_integer, check_number
from .._core.references import related
from .._core.stored_estimator import StoredEstimator
from ..prompts._labels import check_labels, encode_labels
from .advice import new_rows
from .frames.fields import as_table, is_frame, read_frame
from .priors import check_wrappers, checked_priors, joined
from .report import SupportReport, report_of
from .state import FittedState
from .support import Support, as_rows, check_several, filled_vectors, is_empty
from .suspicions import check_columns, warn_of_queries, warn_of_unlabelled


@related("FewShotClassifier, sklearn.neighbors.NearestCentroid", "stacking", "experts", "bayes")
@dataclass(eq=False, repr=False)
class InContextClassifier(ProbabilisticClassifier, StoredEstimator):
    """Classify rows from a few labelled examples, the *support*, with a network trained before.

    By default the network is the pretrained one that ships with the package. It takes any number
    of features, classes and examples, and calibrates itself on the support, so there is nothing to
    tune. The rows may be embeddings, pixels, word counts or a data frame as it comes.

    Parameters
    ----------
    model : ICLTransformerClassifier or ICLMLPClassifier, default=None
        A fitted classifier of prompts, which cloning keeps as it is. A default network that was
        fitted on episodes adds its metric to the pretrained model. Any other network takes the
        support as a prompt, and offers only `priors` and :meth:`partial_fit`.
    priors : {"empirical", "uniform"}, array-like of shape (K,) or dict, default="empirical"
        The classes' shares among the queries. "empirical" takes their counts in the support plus
        one, and "uniform" is for a support whose counts mean nothing. Numbers follow the sorted
        labels, without `other`, and need not add up to 1. If a model that takes the support as a
        prompt has learned to use the counts, only numbers change its answer.
    other : label, default=None
        The label for a query of none of the support's classes. It joins `classes_`. Examples that
        carry it are of no known class, and need not resemble each other.
    other_share : float, default=0.1
        The expected share of such queries.

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
        The labels of the support, any given to :meth:`partial_fit`, and `other`, sorted.
    n_features_in_ : int
        p, the number of columns of X.
    feature_names_in_ : ndarray of shape (p,)
        The column names of the support, if it had any.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn_icl import InContextClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> classifier = InContextClassifier().fit(X[:30], y[:30])
    >>> classifier.score(X[30:], y[30:]) > 0.75
    True
    >>> wanted = 30 + classifier.suggest(X[30:], n=20)
    >>> classifier.partial_fit(X[wanted], y[wanted]).score(X[30:], y[30:]) > 0.85
    True
    """

    _fitted_attributes = ("_state", "_predictor", "classes_", "feature_names_in_", "n_features_in_")

    model: Any = None
    _: KW_ONLY
    priors: Any = "empirical"
    other: Any = None
    other_share: float = 0.1

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        X_unlabeled: ArrayLike | None = None,
    ) -> Self:
        """Take in the examples. Nothing is trained, and after an error nothing has changed.

        Parameters
        ----------
        X : array, sparse matrix, data frame or tensor of shape (n_examples, p)
            The examples' features. A data frame may mix numbers, categories, booleans, dates,
            gaps and columns of vectors.
        y : array-like of shape (n_examples,)
            Their labels, of at least two classes.
        sample_weight : array-like of shape (n_examples,), default=None
            Relative weights. A light example counts for less, and one of weight 0 is not stored.
            A weight that most of a class shares raises its prior.
        X_unlabeled : like X, default=None
            Rows without labels from the same source. Some may be of no known class.
        """
        with restored_on_failure(self):
            model = self._checked_model()
            support = self._checked_support(X, y, sample_weight, model, None)
            check_several(support.labels)
            self._fit_support(self._with_unlabelled(support, X_unlabeled, model), model)
        return self

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        X_unlabeled: ArrayLike | None = None,
    ) -> Self:
        """Add examples, of new classes too. The result is that of :meth:`fit` on all of them.

        The first call may have a single class, and a later one unlabelled rows alone. A label is
        added, and never replaces one. A list or dict of `priors` must cover any new class.
        `classes` is never needed. If it is given, `y` must keep to it, and all of them stay in
        `classes_`: once two have examples, the others get the queries that are like no example.
        """
        is_fitted, has_examples = self.__sklearn_is_fitted__(), not (is_empty(X) and is_empty(y))
        if not is_fitted and not has_examples:
            raise ValueError("X has 0 sample(s), but the first call needs at least one example.")
        declared = [] if classes is None else [check_labels(classes, "classes")]
        if declared and has_examples:
            encode_labels(check_labels(y), declared[0])
        with restored_on_failure(self):
            model = self._state.model if is_fitted else self._checked_model()
            support: Any = self._state.support if is_fitted else None
            if has_examples:
                support = self._checked_support(X, y, sample_weight, model, support)
            declared += [self._state.classes] if is_fitted else []
            self._fit_support(self._with_unlabelled(support, X_unlabeled, model), model, *declared)
        return self

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the log of :meth:`predict_proba`; it is always finite."""
        queries = self._check_queries(X)
        return self._predictor.log_proba(queries)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return each row's probabilities, in the order of `classes_`."""
        log_proba = self.predict_log_proba(X)
        return np.exp(log_proba, out=log_proba)

    def explain(self, X: ArrayLike, *, n_rows: int = 3) -> dict[str, Any]:
        """Name the `n_rows` examples that bear most on each prediction.

        Returns
        -------
        table : dict of columns
            It has an entry for each query, and ``pandas.DataFrame`` takes it as it is.

            - ``label`` and ``informed``: the most probable class, and its probability.
            - ``rows``: the examples, among the query's nearest, that moved it most. They are
              numbered from 0 in the order in which :meth:`fit` and :meth:`partial_fit` got them.
            - ``row_effects``: ``informed`` minus the probability with only that example and its
              copies left out, while the calibration and the priors stay as they are.
            - ``row_labels``: the labels of those examples.
        """
        queries, support = self._check_queries(X), self._state.support
        log_proba, n_rows = self._predictor.log_proba(queries), check_integer("n_rows", n_rows, 0)
        positions, changes = self._predictor.influences(queries, log_proba, n_rows)
        return {
            "label": self.classes_[log_proba.argmax(1)],
            "informed": np.exp(log_proba.max(1)),
            "rows": [support.numbers[each].tolist() for each in positions],
            "row_effects": [each.tolist() for each in changes],
            "row_labels": [support.labels[each].tolist() for each in positions],
        }

    def suggest(self, X: ArrayLike, n: int = 1) -> np.ndarray:
        """Return the positions of the `n` rows of X that are most worth labelling, the best first.

        They are rows in doubt that have many more such rows around them, and are not copies of
        each other.
        """
        rows, support, n = self._read_queries(X), self._state.support, check_integer("n", n, 1)
        positions, counts = new_rows(support.rows, rows, n)
        if n > len(positions) and not self._state.as_prompt:
            raise ValueError(f"n={n}, but X has only {len(counts)} distinct rows without a label.")
        return positions[self._predictor.suggestions(support.encode(rows[positions]), counts, n)]

    @property
    def fit_report_(self) -> SupportReport:
        """How each column was read, and how much it counts."""
        check_is_fitted(self)
        if (name := self._state.support.name) is not None:
            return SupportReport(columns={name: "vector"}, relevance={name: 1.0})
        columns = dict(zip(self._column_names(), self._state.support.readings, strict=True))
        return report_of(columns, *self._predictor.relevance())

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, without the model's own: it is never trained again."""
        return super().get_params(deep=False)

    def set_params(self, **params: Any) -> Self:
        """Set the parameters. Those of the model are refused, since they would have no effect."""
        if nested := [name for name in params if name.startswith("model__")]:
            raise ValueError(
                f"{nested[0]} would have no effect, since the model is not trained again. Fit "
                "several models, wrap each in FrozenEstimator, and search over the parameter model."
            )
        return super().set_params(**params)

    def __sklearn_clone__(self) -> Self:
        clone = object.__new__(type(self))
        for name, value in vars(self).items():
            if name not in self._fitted_attributes:
                setattr(clone, name, value if name == "model" else copy.deepcopy(value))
        return clone

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_predictor")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _checked_model(self) -> Any:
        model = self.model.estimator if isinstance(self.model, FrozenEstimator) else self.model
        if model is None:
            return None
        if not hasattr(model, "_trained_model"):
            raise ValueError(
                "model must be None, or a fitted ICLTransformerClassifier or ICLMLPClassifier; "
                f"got {self.model!r}."
            )
        problem = "The model, an %(name)s, must be fitted on prompts first. A search forgets the"
        check_is_fitted(model, msg=f"{problem} fits in its grid, unless each is a FrozenEstimator.")
        return shallow_copy(model)

    def _checked_support(
        self, X: Any, y: Any, sample_weight: Any, model: Any, earlier: Support | None
    ) -> Support:
        check_index(X, y, "y")
        check_index(X, sample_weight, "sample_weight")
        fields, rows = self._read(X, model, earlier, adds=True)
        support = Support.of(rows, y, sample_weight, fields, is_first=earlier is None)
        if earlier is not None:
            return earlier + support
        names = column_names(X) if fields is None and is_column_of_vectors(X) else None
        return replace(support, name=names[0]) if names else support

    def _with_unlabelled(self, support: Support, X_unlabeled: Any, model: Any) -> Support:
        if X_unlabeled is None or is_empty(X_unlabeled):
            return support
        try:
            rows = self._read(X_unlabeled, model, support, adds=False)[1]
        except ValueError as error:
            raise ValueError(f"X_unlabeled is not of the same form as X. {error}") from error
        warn_of_unlabelled(support, rows)
        return support.with_unlabelled(rows)

    def _read(self, X: Any, model: Any, support: Support | None, *, adds: bool) -> tuple[Any, Any]:
        """Return the fields, if X is read as a frame, and the rows."""
        reset, fields = support is None, support.fields if support else None
        if fields or (reset and model is None and is_frame(X)):
            X = as_table(X, fields)
            validate_data(self, X, reset=reset, skip_check_array=True)
            return read_frame(X, fields, adds=adds)
        rows = as_rows(X)
        has_names = hasattr(X, "columns") and not is_column_of_vectors(X)
        validate_data(self, X if has_names else rows, reset=reset, skip_check_array=True)
        if model is not None:
            names = column_names(X) if has_names else None
            model._trained_model().check_features(rows.shape[1], names)
        return None, rows

    def _check_queries(self, X: Any) -> Any:
        rows = self._read_queries(X)
        return self._state.support.encode(rows)

    def _read_queries(self, X: Any) -> Any:
        check_is_fitted(self)
        support = self._state.support
        if support.name is not None and column_names(X) == [support.name]:
            X = filled_vectors(X, support)
        queries = self._read(X, self._state.model, support, adds=False)[1]
        warn_of_queries(support, queries, self._column_names())
        return queries

    def _fit_support(self, support: Support, model: Any, *declared: np.ndarray) -> None:
        as_prompt = model is not None and not model._trained_model().is_metric
        if as_prompt:
            model._trained_model().check_range(support.rows)
        check_columns(support, self._column_names())
        classes = np.unique(support.labels)
        for each in declared:
            classes = np.unique(check_labels(joined(classes, each, "classes")))
        share, other = check_number("other_share", self.other_share, 0, 1), from_tensor(self.other)
        priors = checked_priors(self.priors, classes, other)
        check_wrappers(other, classes)
        self._adopt(FittedState(support, model, as_prompt, classes, priors, other, share))

    def _adopt(self, state: FittedState) -> None:
        self._state, self._predictor = state, state.predictor()
        self.classes_ = self._predictor.priors.classes
        self.n_features_in_ = len(state.support.readings)

    def _column_names(self) -> Any:
        return getattr(self, "feature_names_in_", range(self.n_features_in_))

    def _fitted_state(self) -> dict[str, Any]:
        model = self._state.model
        is_parameter = model is not None and model.module_ is getattr(self.model, "module_", None)
        return self._state.to_plain() | {
            "model": "parameter" if is_parameter else model,
            "column_names": getattr(self, "feature_names_in_", None),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (names := state.pop("column_names")) is not None:
            self.feature_names_in_ = names
        if isinstance(state["model"], str):
            state["model"] = self._checked_model()
        self._adopt(FittedState.from_plain(state))
