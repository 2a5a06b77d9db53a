"""An ordinary classifier of rows, made of a trained network and some labelled examples."""

from dataclasses import KW_ONLY, dataclass
from functools import reduce
from typing import Any, Self

import numpy as np
from narwhals.dependencies import is_pandas_series
from numpy.typing import ArrayLike
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._core.estimator import ProbabilisticClassifier, restored_on_failure, shallow_copy
from .._core.inputs import column_names, from_tensor
from .._core.parameters import check_integer, check_number
from .._core.references import related
from .._tables.suspicions import warn_of_doubtful_names
from ..prompts._labels import check_labels, encode_labels
from .base_scores.descriptions import PRIOR_TRUST
from .descriptions import Descriptions, by_position, further_classes
from .estimator import SupportEstimator
from .priors import check_wrappers, checked_priors, joined, with_other
from .report import SupportReport
from .review import estimates
from .state import FittedState
from .support import Support, check_several, is_empty
from .suspicions import check_columns
from .tags import are_tags, checked_tags

_MOST_CLASSES = 10_000


@related("FewShotClassifier, sklearn.neighbors.NearestCentroid", "stacking", "experts", "bayes")
@dataclass(eq=False, repr=False)
class InContextClassifier(ProbabilisticClassifier, SupportEstimator):
    """Classify rows from a few labelled examples, the *support*, with a network trained before.

    By default the network is the pretrained one that ships with the package. It takes any number
    of features, classes and examples, and calibrates itself on the support, so there is nothing to
    tune. The rows may be texts, embeddings, pixels, word counts or a data frame as it comes.

    Parameters
    ----------
    model : ICLTransformerClassifier or ICLMLPClassifier, default=None
        A fitted classifier of prompts, which cloning keeps as it is. A default network that was
        fitted on episodes adds its metric to the pretrained model. Any other network takes the
        support as a prompt, and offers only `priors` and :meth:`partial_fit`.
    encoder : str, path, SentenceTransformer or callable, default=None
        How texts become vectors: the name or folder of a sentence-transformers model, a loaded
        one, or a function from a list of texts to an array. The default is
        ``intfloat/e5-small-v2``, for English, which is downloaded when the first text is met.
    descriptions : dict, list or "labels", default=None
        What the classes mean: for each, a text, a list of texts or a vector in the rows' space. A
        list follows the sorted labels, and "labels" takes the labels' own words. A class that a
        dict describes needs no example. They count as far as the examples bear them out.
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
        The labels of the support, any that were described or declared, and `other`, sorted.
        For tags, their positions.
    fit_report_ : SupportReport
        How each column was read, and whether the labels are enough. Print it.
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

    model: Any = None
    _: KW_ONLY
    encoder: Any = None
    descriptions: Any = None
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
        X : list of texts, or array, sparse matrix, data frame or tensor of shape (n_examples, p)
            The examples. A data frame may mix numbers, categories, booleans, dates, gaps, texts
            and columns of vectors.
        y : array-like of shape (n_examples,) or (n_examples, n_tags)
            Their labels. At least two classes need an example or a description. Several columns
            of 0 and 1 are tags, of which a row may have any number.
        sample_weight : array-like of shape (n_examples,), default=None
            Relative weights. A light example counts for less, and one of weight 0 is not stored.
            A weight that most of a class shares raises its prior.
        X_unlabeled : like X, default=None
            Rows without labels from the same source. Some may be of no known class.
        """
        with restored_on_failure(self):
            self._forget()
            model = self._checked_model()
            support = self._with_examples(Support.empty(), X, y, sample_weight, model)
            self._fit_support(self._with_unlabelled(support, X_unlabeled, model), model, y=y)
            check_several(self._state.classes)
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
        added, and only :meth:`relabel` replaces one. Any `priors` or list of `descriptions` must
        cover a new class. `classes` is never needed. If it is given, `y` must keep to it, and all
        stay in `classes_`: once two have examples, the others get the queries like no example.
        """
        is_fitted = self.__sklearn_is_fitted__()
        declared = [] if classes is None else [check_labels(classes, "classes")]
        if declared and not is_empty(y) and not are_tags(y):
            encode_labels(check_labels(y), declared[0])
        with restored_on_failure(self):
            model = self._state.model if is_fitted else self._checked_model()
            support = self._state.support if is_fitted else Support.empty()
            self._encoder = self._current_encoder()
            support = self._with_examples(support, X, y, sample_weight, model)
            declared += self._state.declared if is_fitted else ()
            support = self._with_unlabelled(support, X_unlabeled, model)
            self._fit_support(support, model, *declared, y=y)
        return self

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the log of :meth:`predict_proba`; it is always finite."""
        fitted, rows = self._read_queries(X)
        pieces = [fitted._log_proba(each) for each in fitted._matrices(rows)]
        return np.vstack(pieces) if len(pieces) > 1 else pieces[0]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return each row's probabilities, in the order of `classes_`; for tags, that of each."""
        log_proba = self.predict_log_proba(X)
        return np.exp(log_proba, out=log_proba)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return each row's most probable class, or a 1 for each tag that it probably has."""
        proba, labels = self.predict_proba(X), self._state.support.labels
        return (
            (proba > 0.5).astype(labels.dtype)
            if labels.ndim == 2
            else self.classes_[proba.argmax(1)]
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy; with tags, the share of the rows whose tags are all right."""
        check_is_fitted(self)
        if self._state.tag_names:
            self._tag_names(y)
        return super().score(X, y, sample_weight)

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
              copies left out, while the calibration and the priors stay as they are. For this
              difference, a missing number is taken to be the examples' median.
            - ``row_labels``: the labels of those examples.
            - ``row_texts``: their texts, if X has any; with several such columns, as dicts.
        """
        (fitted, rows), n_rows = self._read_queries(X), check_integer("n_rows", n_rows, 0)
        support, pieces, positions, changes = fitted._state.support, [], [], []
        for matrix in fitted._matrices(rows):
            pieces.append(fitted._log_proba(matrix))
            queries = support.encode(matrix)
            found, effects = fitted._predictor.influences(queries, pieces[-1], n_rows)
            positions.extend(found)
            changes.extend(effects)
        log_proba = np.vstack(pieces)
        table = {
            "label": self.classes_[log_proba.argmax(1)],
            "informed": np.exp(log_proba.max(1)),
            "rows": [support.numbers[each].tolist() for each in positions],
            "row_effects": [each.tolist() for each in changes],
            "row_labels": [support.labels[each].tolist() for each in positions],
        }
        if rows.texts:
            table["row_texts"] = [[fitted._text_of(row) for row in each] for each in positions]
        return table

    def review(self) -> dict[str, Any]:
        """Classify each example by the others, to find the labels that may be wrong.

        An example is left out together with its copies and near copies. The only example of a
        class gets the probability that the priors and any descriptions give it.

        Returns
        -------
        table : dict of columns
            It has an entry for each example, and ``pandas.DataFrame`` takes it as it is.

            - ``row`` and ``label``: its number, as in :meth:`explain`, and its label.
            - ``probability``: that of its own label. Look at the lowest first.
            - ``predicted`` and ``confidence``: the most probable class, and its probability.
            - ``X``: its text, if X has any; with several such columns, as a dict.
        """
        check_is_fitted(self)
        support = self._state.support
        if (tags := support.labels).ndim == 2:
            proba = self._predictor.proba_left_out()
            return self._table_of_examples(
                label=tags.tolist(),
                predicted=(proba > 0.5).astype(tags.dtype).tolist(),
                probability=np.where(tags, proba, 1 - proba).prod(1),
                confidence=np.maximum(proba, 1 - proba).prod(1),
            )
        proba = self._predictor.left_out.proba
        own = self.classes_.searchsorted(support.labels.astype(self.classes_.dtype))
        return self._table_of_examples(
            label=self.classes_[own],
            predicted=self.classes_[proba.argmax(1)],
            probability=proba[np.arange(len(proba)), own],
            confidence=proba.max(1),
        )

    def relabel(self, rows: ArrayLike, y: ArrayLike) -> Self:
        """Give the examples with these numbers one label each, or all the same one.

        The result is that of :meth:`fit` on the corrected examples.
        """
        check_is_fitted(self)
        if self._state.tag_names:
            self._tag_names(y.to_frame().T if is_pandas_series(y) else y)
        return super().relabel(rows, y)

    @property
    def fit_report_(self) -> SupportReport:
        """How each column was read and how much it counts, and whether the labels are enough."""
        check_is_fitted(self)
        state, predictor, result = self._state, self._predictor, self._columns_report()
        if state.support.labels.ndim == 2:
            result |= predictor.estimates(state.support.labels)
        elif not state.as_prompt:
            codes = np.unique(state.support.labels, return_inverse=True)[1]
            result |= estimates(predictor.left_out, codes, predictor.priors)
            result["n_untested"] = int(np.count_nonzero(predictor.left_out.weights == 0))
        if state.descriptions is not None:
            trust = predictor.trust
            result["trust_in_descriptions"] = PRIOR_TRUST if trust is None else trust
        return SupportReport(**result)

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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _log_proba(self, queries: Any) -> np.ndarray:
        support = self._state.support
        log_proba = self._predictor.log_proba(support.encode(queries))
        for positions, completed in support.completions(queries):
            proba = np.exp(self._predictor.log_proba(completed))
            log_proba[positions] = np.log(proba.reshape(len(positions), -1, proba.shape[1]).mean(1))
        return log_proba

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

    def _checked_labels(self, y: Any) -> np.ndarray:
        return checked_tags(y) if are_tags(y) else check_labels(y)

    def _refit(self, support: Support) -> None:
        self._fit_support(support, self._state.model, *self._state.declared)
        check_several(self._state.classes)

    def _fit_support(self, support: Support, model: Any, *declared: Any, y: Any = None) -> None:
        as_prompt = model is not None and not model._trained_model().is_metric
        if as_prompt:
            model._trained_model().check_range(support.rows)
        check_columns(support, self._column_names())
        other, names, descriptions = from_tensor(self.other), None, None
        if support.labels.ndim == 2:
            classes, names = np.arange(support.labels.shape[1]), self._tag_names(y)
        else:
            classes = self._classes(support.labels, declared, other)
        has_tags = support.labels.ndim == 2 or are_tags(y)
        if not len(support.labels) and (self.descriptions is None or len(classes) < 2 or has_tags):
            check_several(support.labels)
        if self.descriptions is not None:
            every = with_other(classes, other)
            given = by_position(self.descriptions, np.array(names) if names else every, other)
            descriptions = Descriptions.of(given, len(every), self._encoder, self._known_texts())
        share = check_number("other_share", self.other_share, 0, 1)
        settings = (checked_priors(self.priors, classes, other), other, share, descriptions)
        named = (reduce(np.union1d, declared),) if declared else ()
        self._adopt(FittedState(support, model, as_prompt, classes, *settings, named, names))

    def _classes(self, labels: np.ndarray, declared: Any, other: Any) -> np.ndarray:
        classes = np.unique(labels)
        for each in declared:
            classes = np.unique(check_labels(joined(classes, each, "classes")))
        described = further_classes(self.descriptions, classes, other)
        check_wrappers(other, classes, described)
        classes = np.unique(joined(classes, described, "descriptions"))
        if len(classes) > _MOST_CLASSES:
            raise ValueError(
                f"y has {len(classes):,} classes, which is beyond the limit of {_MOST_CLASSES:,}."
            )
        warn_of_doubtful_names("labels", with_other(classes, other).tolist(), missing=("",))
        return classes

    def _tag_names(self, y: Any) -> list[str] | None:
        if self.other is not None or not isinstance(self.priors, str):
            raise ValueError("With tags, other must be None, and priors 'empirical' or 'uniform'.")
        earlier = self._state.tag_names if self.__sklearn_is_fitted__() else None
        if earlier and column_names(y) not in (None, earlier):
            raise ValueError(f"y has the tags {column_names(y)}, but earlier it had {earlier}.")
        return earlier or column_names(y)

    def _adopt(self, state: FittedState) -> None:
        self._state, self._predictor = state, state.predictor()
        self.classes_ = with_other(state.classes, state.other)
        if state.support.has_columns:
            self.n_features_in_ = len(state.support.readings)

    def _fitted_state(self) -> dict[str, Any]:
        model = self._state.model
        is_parameter = model is not None and model.module_ is getattr(self.model, "module_", None)
        stored = {"model": "parameter" if is_parameter else model}
        return super()._fitted_state() | self._state.to_plain() | stored

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        state = {k: v for k, v in state.items() if k not in ("encoder", "column_names")}
        if isinstance(state["model"], str):
            state["model"] = self._checked_model()
        self._adopt(FittedState.from_plain(state))
