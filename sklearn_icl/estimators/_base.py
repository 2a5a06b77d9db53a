"""What the two classifiers share: everything but the choice of network."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from .._training import fit_generator
from .._utils import as_generator, check_integer, is_auto, restored_on_failure, row_chunks
from .._warnings import warn_of_other_index
from ..nn import PromptNetwork, can_read
from ..prompts import (
    FLOAT32_LIMIT,
    PromptLayout,
    check_classes,
    check_finite,
    check_labels,
    check_layout,
    check_layout_size,
    check_stated_size,
    layout_at_width,
    missing_as_nan,
    n_columns_of,
    some_examples,
    width_error,
)
from ..storage import StoredEstimator
from ._data import TrainingData, from_arrays
from ._fitting import PromptFit, continue_network, fit_network
from ._in_context import InContextClassifier
from ._parameters import Parameters
from ._predict import Predictor
from ._route import Route
from ._slots import TABLE_ADVICE, read_slots

_MIN_ROWS_FOR_FLOAT32 = 10_000


class BaseICLClassifier(ClassifierMixin, Parameters, StoredEstimator):
    # Without this a search would drop the groups that keep related prompts out of validation.
    __metadata_request__fit: ClassVar = {"groups": True}

    _fitted_attributes = (
        *("_fit", "classes_", "epsilon_", "exchangeable_", "feature_names_in_", "history_"),
        *("layout_", "module_", "n_features_in_", "n_prompts_seen_", "net_", "symmetric_classes_"),
    )

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Train a new network on prompts, or with `warm_start` the fitted one.

        If the fit fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : array-like of shape (T, d)
            Flattened prompts. An array or memory map is read in place.
        y : array-like of shape (T,)
            The label of each prompt's query.
        sample_weight : array-like of shape (T,), default=None
            Weight of each prompt in the loss.
        groups : array-like of shape (T,), default=None
            Prompts that share a task or rows should share a group: whole groups are held out.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        with restored_on_failure(self):
            self._check_parameters()
            route = self._route()
            warn_of_other_index(X, sample_weight, "sample_weight")
            warn_of_other_index(X, groups, "groups")
            has_names = route.previous is not None and hasattr(self, "feature_names_in_")
            keeps_names = has_names and n_columns_of(X) == self.n_features_in_
            X, y = self._check_data(X, y, reset=not keeps_names)
            return self._adopt(route.of_arrays(X, y, sample_weight, groups))

    def fit_tasks(self, tasks: Any, *, n_context: int) -> Self:
        """Train as :meth:`fit` does, on fresh prompts at every step.

        Parameters
        ----------
        tasks : task family
            Anything with ``sample(n_tasks, n_context, random_state) -> (X, y)``. Of
            :class:`~sklearn_icl.tasks.EpisodeTasks`, whole classes are held out to stop early.
        n_context : int
            The number of labelled examples in each prompt.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        with restored_on_failure(self):
            self._check_parameters()
            n_context = check_integer("n_context", n_context, 1)
            if not is_auto(self.n_context) and self.n_context != n_context:
                raise ValueError(
                    f"fit_tasks got n_context={n_context}, but the estimator has "
                    f"n_context={self.n_context}. Make them equal, or leave the latter at 'auto'."
                )
            self._check_stated_size(None, n_context)
            self.__dict__.pop("feature_names_in_", None)
            return self._adopt(self._route().of_tasks(tasks, n_context))

    def with_context(self, X: ArrayLike, y: ArrayLike) -> InContextClassifier:
        """Return a classifier of single rows that holds these examples. Nothing is trained.

        Parameters
        ----------
        X : array, data frame or tensor of shape (n_examples, p)
            The examples' features.
        y : array-like of shape (n_examples,)
            Their labels. A default network that treats classes alike takes any number of classes.

        Returns
        -------
        classifier : InContextClassifier
            It is fitted, and unaffected by later fits of this model.
        """
        return InContextClassifier(self._snapshot()).fit(X, y)

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Make one pass over the prompts at a constant learning rate, with none held out.

        The first call settles the layout, the feature scaling and the symmetries, so give it a
        representative batch. ``epsilon="auto"`` follows the number of prompts seen so far.

        Parameters
        ----------
        X : array-like of shape (T, d)
            Flattened prompts.
        y : array-like of shape (T,)
            The label of each prompt's query.
        classes : array-like of shape (K,), default=None
            All labels, in any order, in case the first batch lacks some. The slots follow the
            estimator's own `classes` if that is set, and sorted order otherwise.
        sample_weight : array-like of shape (T,), default=None
            Weight of each prompt in the loss.
        groups : array-like of shape (T,), default=None
            Checked as in :meth:`fit`; without held-out prompts it has no effect.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        with restored_on_failure(self):
            self._check_parameters()
            continues = self.__sklearn_is_fitted__()
            if continues:
                self._adopt(self._continued("partial_fit"))
            X, y = self._check_data(X, y, reset=not continues)
            slot_labels = self._fit.slots.labels if continues else self.classes
            if classes is not None:
                classes = np.sort(check_classes(classes))
                if slot_labels is None:
                    slot_labels = classes
                elif sorted(check_classes(slot_labels).tolist()) != classes.tolist():
                    raise ValueError(
                        f"classes={classes.tolist()} is not the same as the estimator's, "
                        f"{slot_labels}. Classes cannot change between calls."
                    )
            if continues:
                check_layout(X, self.layout_)
                self._fit.check(some_examples(X, self.layout_))
                trained = self._fit.trained
                rng = np.random.default_rng([trained.seed, trained.continuation.step])
            else:
                rng = as_generator(self.random_state)
            data = from_arrays(
                X,
                y,
                self._fit.slots
                if continues
                else read_slots(X, y, self._stated_length, slot_labels),
                sample_weight=sample_weight,
                groups=groups,
                validation_fraction=None,
                rng=rng,
            )
            if continues:
                return self._adopt(continue_network(self._fit, data, self._settings()))
            return self._fit_data(data, rng, single_pass=True)

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the log of :meth:`predict_proba`; it is always finite."""
        prompts, layout = self._check_queries(X)
        predictor = Predictor(self.module_, self.device, fast=len(prompts) >= _MIN_ROWS_FOR_FLOAT32)
        columns = self._fit.slots.labels.argsort()
        result = np.empty((len(prompts), len(columns)))
        for rows in row_chunks(*prompts.shape):
            features, slots = self._fit.slots.read(prompts[rows], layout)
            result[rows] = predictor.log_proba(features, slots[:, :-1])[:, columns]
        if np.isnan(result).any():
            raise ValueError(
                f"The network overflowed on row {np.isnan(result).any(1).argmax()} of X. One that "
                "does not scale its input, such as the paper's, needs features near [0, 1]: use "
                "PromptPreprocessor to scale."
            )
        return result

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the class probabilities of each prompt's query.

        Parameters
        ----------
        X : array-like of shape (T, d)
            Flattened prompts with the fitted p and K. They may have any context length that the
            network can read: the vanilla and paper MLPs read only the fitted one.

        Returns
        -------
        proba : ndarray of shape (T, K)
            Columns follow `classes_`. No entry is under ``epsilon_ / (2 * K)``.
        """
        log_proba = self.predict_log_proba(X)
        return np.exp(log_proba, out=log_proba)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the most probable class of each prompt's query."""
        best = self.predict_log_proba(X).argmax(1)
        return self.classes_[best]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "module_")

    def _check_queries(self, X: ArrayLike) -> tuple[np.ndarray, PromptLayout]:
        """Return prompts of any length that the network can read, and their layout."""
        check_is_fitted(self)
        layout, n_columns, name = self.layout_, n_columns_of(X), type(self).__name__
        if n_columns is None or n_columns == layout.n_columns or not layout.n_context:
            prompts = self._check_prompts(X, reset=False)
        else:
            layout = layout_at_width(layout, n_columns, name)
            check_layout_size(layout)
            if not can_read(self.module_, layout.n_context):
                raise self._width_error(n_columns, "Its network cannot read other lengths.")
            prompts = _finite(
                check_array(missing_as_nan(X), dtype="numeric", ensure_all_finite=False)
            )
        check_layout(prompts, layout)
        self._fit.check(some_examples(prompts, layout))
        return prompts, layout

    def _check_prompts(self, X: ArrayLike, *, reset: bool) -> np.ndarray:
        n_columns = n_columns_of(X)
        if not reset and self.layout_.n_context and n_columns not in (None, self.n_features_in_):
            raise self._width_error(
                n_columns, "Only prediction and warm starts take other lengths."
            )
        try:
            prompts = validate_data(
                self, missing_as_nan(X), reset=reset, dtype="numeric", ensure_all_finite=False
            )
            return _finite(prompts)
        except (TypeError, ValueError) as error:
            if reset:
                error.add_note(f"{type(self).__name__} takes prompts of numbers. {TABLE_ADVICE}")
            raise

    def _width_error(self, n_columns: Any, cause: str) -> ValueError:
        remedy = f"Pad shorter contexts with make_prompts(..., n_context={self.layout_.n_context})."
        return width_error(self.layout_, n_columns, type(self).__name__, f"{cause} {remedy}")

    def _check_data(self, X: ArrayLike, y: Any, *, reset: bool) -> tuple[np.ndarray, np.ndarray]:
        if reset:
            self._check_stated_size(n_columns_of(X), self.n_context)
        warn_of_other_index(X, y, "y")
        prompts, labels = self._check_prompts(X, reset=reset), check_labels(y)
        check_consistent_length(prompts, labels)
        return prompts, labels

    def _check_stated_size(self, n_columns: int | None, n_context: Any) -> None:
        n_classes = None if self.classes is None else len(check_classes(self.classes))
        check_stated_size(n_columns, None if is_auto(n_context) else n_context, n_classes)

    def _fit_data(
        self, data: TrainingData, rng: np.random.Generator, *, single_pass: bool = False
    ) -> Self:
        spec, settings = self._spec(data.slots.layout), self._settings()
        return self._adopt(fit_network(spec, data, settings, rng, single_pass=single_pass))

    def _continued(self, how: str) -> PromptFit:
        """Return the fit that a call is to go on from, if it can be gone on from."""
        if not self.module_._learns_from_prompts:
            raise ValueError(
                "This is a member of a FewShotClassifier. It learned from the rows of a table, "
                f"and {how} cannot continue it. Give further rows to that model's "
                "with_context, or fit the model again."
            )
        fitted = self._fit.trained.spec
        layout = replace(self.layout_, n_context=fitted.arguments.get("n_context", 1))
        asked = self._spec(layout)
        spec = fitted.trained_as(asked)
        if not asked.describes(spec):
            raise ValueError(
                f"The network's architecture or size was changed after the last fit, so {how} "
                "cannot continue it. Call fit without warm_start, or clone the estimator."
            )
        return self._fit if spec == fitted else self._fit.rebuilt(spec)

    def _route(self) -> Route:
        is_warm = self.warm_start and self.__sklearn_is_fitted__()
        rng = fit_generator(self.random_state, self.checkpoint)
        return Route.of(self, self._continued("a warm start") if is_warm else None, rng)

    def _snapshot(self) -> Self:
        """A fit replaces the fitted attributes and never changes them, so copies can share them."""
        model = object.__new__(type(self))
        model.__dict__.update(vars(self))
        return model

    def _adopt(self, fit: PromptFit) -> Self:
        self._fit: PromptFit = fit
        self.classes_: np.ndarray = np.sort(fit.slots.labels)
        self.layout_: PromptLayout = fit.slots.layout
        self.n_features_in_: int = fit.slots.layout.n_columns
        self.n_prompts_seen_: int = fit.n_prompts
        self.exchangeable_: bool = fit.symmetries.exchangeable
        self.symmetric_classes_: bool = fit.symmetries.symmetric_classes
        self.history_ = fit.trained.continuation.history
        self.net_ = fit.trained.net
        self.module_: PromptNetwork = fit.trained.network
        self.epsilon_: float = self.module_.floor.epsilon
        return self

    def _fitted_state(self) -> dict[str, Any]:
        return self._fit.to_plain() | {"column_names": getattr(self, "feature_names_in_", None)}

    def _restore(self, state: dict[str, Any]) -> None:
        self._adopt(PromptFit.from_plain(state))
        if state["column_names"] is not None:
            self.feature_names_in_ = state["column_names"]


def _finite(prompts: np.ndarray) -> np.ndarray:
    if prompts.dtype == object:  # a nested list with None in it
        prompts = prompts.astype(np.float64)
    check_finite(prompts, limit=FLOAT32_LIMIT)
    return prompts
