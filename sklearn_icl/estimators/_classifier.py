"""The methods that the two classifiers share."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import allows_float32, row_chunks
from .._core.estimator import ProbabilisticClassifier, restored_on_failure, shallow_copy
from .._core.inputs import check_index, n_columns_of
from .._core.parameters import check_integer
from .._core.stored_estimator import StoredEstimator
from .._support.classifier import InContextClassifier
from .._support.interfaces import TrainedModel
from .._training.user_callbacks import with_parameter
from ..nn._base import PromptNetwork
from ..nn._predictor import Predictor
from ..nn._torch_state import torch_defaults
from ..prompts._layout import PromptLayout
from ._combine import combine_parts
from ._data.arrays import data_from_arrays
from ._data.slots import slot_labels_of_a_pass
from ._data.streams import data_from_tasks
from ._data.training_data import TrainingData
from ._fitted import PromptFit
from ._input import check_data, check_queries, check_size
from ._inspect.inspection import inspect_prompts
from ._job import Job
from ._parameters import Parameters
from ._train.network import train_parts
from ._with_context.model import FittedModel


class BaseICLClassifier(ProbabilisticClassifier, Parameters, StoredEstimator):
    # Without this a search would drop the groups that keep related prompts out of validation.
    __metadata_request__fit: ClassVar = {"groups": True}

    _fitted_attributes = (
        *("_fit", "classes_", "epsilon_", "exchangeable_", "feature_names_in_", "fit_report_"),
        *("history_", "layout_", "module_", "n_features_in_", "n_prompts_seen_", "net_"),
        "symmetric_classes_",
    )

    @torch_defaults()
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
        """
        with restored_on_failure(self):
            job = self._job_of_a_fit()
            check_index(X, sample_weight, "sample_weight")
            check_index(X, groups, "groups")
            has_names = job.is_warm_start and hasattr(self, "feature_names_in_")
            keeps_names = has_names and n_columns_of(X) == self.n_features_in_
            X, y = check_data(self, X, y, reset=not keeps_names)
            return self._learn(job, data_from_arrays(job, X, y, sample_weight, groups))

    @torch_defaults()
    def fit_tasks(self, tasks: Any, *, n_context: int) -> Self:
        """Train as :meth:`fit` does, on fresh prompts at every step.

        Parameters
        ----------
        tasks : task family
            Anything with ``sample(n_tasks, n_context, random_state) -> (X, y)``. Of
            :class:`~sklearn_icl.tasks.EpisodeTasks`, whole classes are held out to stop early.
        n_context : int
            The number of labelled examples in each prompt.
        """
        with restored_on_failure(self):
            job = self._job_of_a_fit()
            n_context = check_integer("n_context", n_context, 1)
            if job.settings.n_context not in (None, n_context):
                raise ValueError(
                    f"fit_tasks got n_context={n_context}, but the estimator has "
                    f"n_context={self.n_context}. Make them equal, or leave the latter at 'auto'."
                )
            check_size(self, None, n_context)
            self.__dict__.pop("feature_names_in_", None)
            return self._learn(job, data_from_tasks(job, tasks, n_context))

    def with_context(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        X_unlabeled: ArrayLike | None = None,
        **parameters: Any,
    ) -> InContextClassifier:
        """Return a classifier of single rows that holds these examples. Nothing is trained.

        Parameters
        ----------
        X : array, data frame or tensor of shape (n_examples, p)
            The examples' features.
        y : array-like of shape (n_examples,)
            Their labels. A default network that treats classes alike takes any number of classes.
        sample_weight, X_unlabeled : default=None
            As for :meth:`InContextClassifier.fit`.
        **parameters
            Those of :class:`InContextClassifier`, such as `priors` and `other`.

        Returns
        -------
        classifier : InContextClassifier
            It is fitted, and unaffected by later fits of this model.
        """
        classifier = InContextClassifier(shallow_copy(self), **parameters)
        return classifier.fit(X, y, sample_weight, X_unlabeled=X_unlabeled)

    @torch_defaults()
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
        X, y, sample_weight
            As for :meth:`fit`.
        classes : array-like of shape (K,), default=None
            All labels, in any order, in case the first batch lacks some.
        groups : array-like of shape (T,), default=None
            Checked as in :meth:`fit`; without held-out prompts it has no effect.
        """
        with restored_on_failure(self):
            settings, continues = self._settings(), self.__sklearn_is_fitted__()
            previous = self._continued("partial_fit") if continues else None
            X, y = check_data(self, X, y, reset=not continues)
            known = self.classes if previous is None else previous.slots.labels
            settings = replace(settings, classes=slot_labels_of_a_pass(known, classes))
            job = Job.of_a_pass(self._spec, settings, previous, self.random_state)
            return self._learn(job, data_from_arrays(job, X, y, sample_weight, groups))

    @torch_defaults()
    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the log of :meth:`predict_proba`; it is always finite."""
        prompts, layout = check_queries(self, X)
        predictor = Predictor(self.module_, self.device, fast=allows_float32(len(prompts)))
        columns = self._fit.slots.labels.argsort()
        result = np.empty((len(prompts), len(columns)))
        for rows in row_chunks(*prompts.shape):
            features, slots = self._fit.slots.split(prompts[rows], layout)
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

    def set_params(self, **params: Any) -> Self:
        """Set parameters, and those of callbacks as ``skorch_callbacks__name__parameter``."""
        prefix = "skorch_callbacks__"
        nested = {name: params.pop(name) for name in list(params) if name.startswith(prefix)}
        callbacks = params.get("skorch_callbacks", self.skorch_callbacks)
        for name, value in nested.items():
            callbacks = with_parameter(callbacks, name.removeprefix(prefix), value)
        return super().set_params(**params | {"skorch_callbacks": callbacks})

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "module_")

    def _trained_model(self) -> TrainedModel:
        return FittedModel(self._fit, self.device)

    def _job_of_a_fit(self) -> Job:
        settings, is_warm = self._settings(), self.warm_start and self.__sklearn_is_fitted__()
        previous = self._continued("a warm start") if is_warm else None
        return Job.of_a_fit(self._spec, settings, previous, self.random_state)

    def _learn(self, job: Job, data: TrainingData) -> Self:
        """Step 1 of a fit has made the `data`. These are the other three."""
        found = inspect_prompts(job, data)
        fit = train_parts(job, data, found)
        return self._adopt(combine_parts(job, data, fit))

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
        asked = asked.for_episodes() if self.module_._is_metric else asked
        spec = fitted.trained_as(asked)
        if not asked.describes(spec):
            raise ValueError(
                f"The network's architecture or size was changed after the last fit, so {how} "
                "cannot continue it. Call fit without warm_start, or clone the estimator."
            )
        return self._fit if spec == fitted else self._fit.rebuilt(spec)

    def _adopt(self, fit: PromptFit) -> Self:
        self._fit: PromptFit = fit
        self.classes_: np.ndarray = np.sort(fit.slots.labels)
        self.layout_: PromptLayout = fit.slots.layout
        self.n_features_in_: int = fit.slots.layout.n_columns
        self.n_prompts_seen_: int = fit.n_prompts
        self.exchangeable_: bool = fit.symmetries.exchangeable
        self.symmetric_classes_: bool = fit.symmetries.symmetric_classes
        self.history_ = fit.trained.continuation.history
        self.fit_report_ = fit.trained.report
        self.net_ = fit.trained.net
        self.module_: PromptNetwork = fit.trained.network
        self.epsilon_: float = self.module_.floor.epsilon
        return self

    @torch_defaults()
    def _fitted_state(self) -> dict[str, Any]:
        return self._fit.to_plain() | {"column_names": getattr(self, "feature_names_in_", None)}

    @torch_defaults()
    def _restore(self, state: dict[str, Any]) -> None:
        self._adopt(PromptFit.from_plain(state))
        if state["column_names"] is not None:
            self.feature_names_in_ = state["column_names"]
