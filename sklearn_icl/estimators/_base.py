"""What the two classifiers share: everything but the choice of network."""

import copy
from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from .._training.net import PromptNet
from .._training.trainer import Continuation, Plan, train
from .._utils import as_generator, check_integer, is_auto, restored_on_failure, row_chunks
from ..nn._base import PromptNetwork
from ..prompts._labels import check_classes
from ..prompts._layout import PromptLayout, check_finite, check_layout, unflatten
from . import _data, _symmetry
from ._networks import Blueprint
from ._predict import Predictor
from ._settings import Pace, check_parameters, floor_parameter, make_plan


class _Candidate(NamedTuple):
    blueprint: Blueprint
    net: PromptNet
    continuation: Continuation
    n_prompts: int


class BaseICLClassifier(ClassifierMixin, BaseEstimator, ABC):
    # Without this a search would drop the groups that keep related prompts out of validation.
    __metadata_request__fit: ClassVar = {"groups": True}

    architecture: str
    n_context: int | str
    classes: ArrayLike | None
    epsilon: float | str
    exchangeable: bool | str
    symmetric_classes: bool | str
    validation_fraction: float | None
    device: str
    random_state: Any

    @abstractmethod
    def _network(self, layout: PromptLayout) -> tuple[str, dict[str, Any]]:
        """Return the name of the network's class and the arguments particular to it."""

    @abstractmethod
    def _pace(self) -> Pace:
        """Return the defaults that "auto" training parameters start from."""

    def _check_parameters(self) -> None:
        check_parameters(self)

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Train a new network on prompts.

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
            rng = as_generator(self.random_state)
            X, y = self._check_data(X, y, reset=True)
            data = _data.from_arrays(
                X,
                y,
                self._read_slots(X, y, self.classes),
                sample_weight=sample_weight,
                groups=groups,
                validation_fraction=self.validation_fraction,
                rng=rng,
            )
            return self._fit_data(data, rng)

    def fit_tasks(self, tasks: Any, *, n_context: int) -> Self:
        """Train a new network on fresh prompts at every step.

        Parameters
        ----------
        tasks : task family
            Anything with ``sample(n_tasks, n_context, random_state) -> (X, y)``.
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
            rng = as_generator(self.random_state)
            validate = self.validation_fraction is not None
            data = _data.from_tasks(tasks, n_context, self.classes, validate=validate, rng=rng)
            vars(self).pop("feature_names_in_", None)
            return self._fit_data(data, rng)

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Make one pass over the prompts at a steady learning rate, with none held out.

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
            X, y = self._check_data(X, y, reset=not continues)
            slot_labels = self._slots.labels if continues else self.classes
            if classes is not None:
                classes = np.sort(check_classes(classes))
                if slot_labels is None:
                    slot_labels = classes
                elif sorted(np.asarray(slot_labels).tolist()) != classes.tolist():
                    raise ValueError(
                        f"classes={classes.tolist()} is not the same as the estimator's, "
                        f"{slot_labels}. Classes cannot change between calls."
                    )
            if continues:
                check_layout(X, self.layout_)
                rng = np.random.default_rng([self._seed, self._continuation.step])
            else:
                rng = as_generator(self.random_state)
            data = _data.from_arrays(
                X,
                y,
                self._slots if continues else self._read_slots(X, y, slot_labels),
                sample_weight=sample_weight,
                groups=groups,
                validation_fraction=None,
                rng=rng,
            )
            return self._continue(data) if continues else self._fit_data(data, rng, steady=True)

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the log of :meth:`predict_proba`; it is always finite."""
        check_is_fitted(self)
        prompts = self._check_prompts(X, reset=False)
        check_layout(prompts, self.layout_)
        predictor, columns = self._predictor(), self._slots.labels.argsort()
        result = np.empty((len(prompts), len(columns)))
        for rows in row_chunks(*prompts.shape):
            result[rows] = predictor.log_proba(*unflatten(prompts[rows], self.layout_))[:, columns]
        if np.isnan(result).any():
            raise ValueError(
                f"The network overflowed on row {np.isnan(result).any(1).argmax()} of X. The "
                "paper architecture needs features near [0, 1]: use PromptPreprocessor to scale."
            )
        return result

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the class probabilities of each prompt's query.

        Parameters
        ----------
        X : array-like of shape (T, d)
            Flattened prompts, as wide as in training; pad shorter contexts.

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

    def _check_prompts(self, X: ArrayLike, *, reset: bool) -> np.ndarray:
        if not reset and len(shape := getattr(X, "shape", ())) == 2:
            self._check_width(shape[1])
        prompts = validate_data(self, X, reset=reset, dtype="numeric", ensure_all_finite=False)
        if prompts.dtype == object:  # a nested list with None in it
            prompts = prompts.astype(np.float64)
        check_finite(prompts, limit=_data.FLOAT32_LIMIT)
        return prompts

    def _check_width(self, n_columns: int) -> None:
        if n_columns != self.n_features_in_ and self.layout_.n_context:
            raise ValueError(
                f"X has {n_columns} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input: prompts with {self.layout_}. Pad "
                f"shorter contexts with make_prompts(..., n_context={self.layout_.n_context})."
            )

    def _check_data(self, X: ArrayLike, y: Any, *, reset: bool) -> tuple[np.ndarray, np.ndarray]:
        prompts, labels = self._check_prompts(X, reset=reset), _data.check_labels(y)
        check_consistent_length(prompts, labels)
        return prompts, labels

    def _read_slots(self, X: np.ndarray, y: np.ndarray, classes: Any) -> _data.Slots:
        return _data.read_slots(
            X, y, None if is_auto(self.n_context) else int(self.n_context), classes
        )

    def _predictor(self, dtype: torch.dtype = torch.float64) -> Predictor:
        return Predictor(self.module_, self._blueprint, self.device, dtype)

    def _fit_data(
        self, data: _data.TrainingData, rng: np.random.Generator, *, steady: bool = False
    ) -> Self:
        """Train a network for each plausible treatment of order, and keep the better one."""
        seed = int(rng.integers(2**31))
        symmetric = self._classes_are_symmetric(data, rng)
        candidates = [
            self._train_new(data, exchangeable, symmetric, steady, seed)
            for exchangeable in self._order_treatments(data, rng)
        ]
        best = candidates[0]
        if len(candidates) > 1:
            best = min(candidates, key=lambda each: self._query_loss(each, data))
        return self._adopt(best, data.slots, seed)

    def _classes_are_symmetric(self, data: _data.TrainingData, rng: np.random.Generator) -> bool:
        layout = data.slots.layout
        if self.architecture == "paper" or layout.n_context == 0:
            return False
        if not is_auto(self.symmetric_classes):
            return bool(self.symmetric_classes)
        testable = len(data.sample.labels) >= _symmetry.MIN_PROMPTS
        return testable and not _symmetry.classes_differ(data.sample, layout.n_classes, rng)

    def _order_treatments(self, data: _data.TrainingData, rng: np.random.Generator) -> list[bool]:
        layout = data.slots.layout
        if self.architecture == "paper":
            return [False]
        if not is_auto(self.exchangeable):
            return [bool(self.exchangeable)]
        if not layout.n_context or not _symmetry.order_matters(data.sample, layout.n_classes, rng):
            return [True]
        # A slight asymmetry may cost less than giving up the extra targets; held-out queries tell.
        return [False] if data.validation is None else [True, False]

    def _query_loss(self, candidate: _Candidate, data: _data.TrainingData) -> float:
        assert data.validation is not None
        features, labels, weights = data.validation
        predictor = Predictor(candidate.net.module_, candidate.blueprint, self.device)
        log_proba = predictor.log_proba(features, labels[:, :-1])
        return -float(np.average(log_proba[np.arange(len(labels)), labels[:, -1]], weights=weights))

    def _plan(self, data: _data.TrainingData, **choices: Any) -> Plan:
        return make_plan(
            self,
            self._pace(),
            data.slots.layout,
            n_prompts=data.n_prompts,
            sparsity_prior=data.sparsity_prior,
            **choices,
        )

    def _train_new(
        self, data: _data.TrainingData, exchangeable: bool, symmetric: bool, steady: bool, seed: int
    ) -> _Candidate:
        layout = data.slots.layout
        plan = self._plan(
            data, exchangeable=exchangeable, steady=steady, continues=False, seed=seed
        )
        n_prompts = data.n_prompts or plan.n_steps * plan.batch_size
        name, arguments = self._network(layout)
        arguments |= {
            "n_features": layout.n_features,
            "n_classes": layout.n_classes,
            "epsilon": floor_parameter(self.epsilon, n_prompts, layout.n_classes),
        }
        if self.architecture == "standard":
            arguments |= {"positions": not exchangeable, "class_identity": not symmetric}
        blueprint = Blueprint(name, arguments)
        blueprint.check_size(plan, layout)
        module: Any = blueprint.build(torch.Generator().manual_seed(seed))
        if self.architecture == "standard":
            module.scaler.fit(torch.from_numpy(data.sample.features[data.sample.labels >= 0]))
        return _Candidate(blueprint, *train(module, data.source, data.validation, plan), n_prompts)

    def _continue(self, data: _data.TrainingData) -> Self:
        name, arguments = self._network(self.layout_)
        fitted = self._blueprint.arguments
        if name != self._blueprint.name or any(fitted[key] != arguments[key] for key in arguments):
            raise ValueError(
                "The network's architecture or size was changed after the last fit, so "
                "partial_fit cannot continue it. Call fit, or clone the estimator."
            )
        plan = self._plan(
            data, exchangeable=self.exchangeable_, steady=True, continues=True, seed=self._seed
        )
        n_prompts = self.n_prompts_seen_ + (data.n_prompts or 0)
        module = copy.deepcopy(self.module_)
        module.floor.epsilon = floor_parameter(self.epsilon, n_prompts, module.n_classes)
        blueprint = Blueprint(name, fitted | {"epsilon": module.floor.epsilon})
        trained = train(module, data.source, None, plan, self._continuation)
        return self._adopt(_Candidate(blueprint, *trained, n_prompts), data.slots, self._seed)

    def _adopt(self, candidate: _Candidate, slots: _data.Slots, seed: int) -> Self:
        self._blueprint: Blueprint = candidate.blueprint
        self._continuation: Continuation = candidate.continuation
        self._slots: _data.Slots = slots
        self._seed: int = seed
        arguments = candidate.blueprint.arguments
        self.classes_: np.ndarray = np.sort(slots.labels)
        self.layout_: PromptLayout = slots.layout
        self.n_features_in_: int = slots.layout.n_columns
        self.n_prompts_seen_: int = candidate.n_prompts
        self.epsilon_: float = arguments["epsilon"]
        self.exchangeable_: bool = not arguments.get("positions", True)
        self.symmetric_classes_: bool = not arguments.get("class_identity", True)
        self.history_ = candidate.continuation.history
        self.net_ = candidate.net
        self.module_: PromptNetwork = candidate.net.module_
        return self
