"""What the two classifiers share: everything but the choice of network."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from .._files import FilePath
from .._stored import StoredEstimator
from .._utils import as_generator, check_integer, is_auto, restored_on_failure, row_chunks
from ..nn._base import PromptNetwork
from ..prompts._labels import check_classes
from ..prompts._layout import PromptLayout, check_finite, check_layout, unflatten
from . import _data
from ._fitting import train_further, train_new
from ._predict import Predictor
from ._settings import Pace, check_parameters, fit_generator
from ._trained import Trained

_MIN_ROWS_FOR_FLOAT32 = 10_000


class BaseICLClassifier(ClassifierMixin, StoredEstimator):
    # Without this a search would drop the groups that keep related prompts out of validation.
    __metadata_request__fit: ClassVar = {"groups": True}

    _fitted_attributes = (
        *("_trained", "classes_", "epsilon_", "exchangeable_", "feature_names_in_", "history_"),
        *("layout_", "module_", "n_features_in_", "n_prompts_seen_", "net_", "symmetric_classes_"),
    )

    n_context: int | str
    classes: ArrayLike | None
    validation_fraction: float | None
    device: str
    checkpoint: FilePath | None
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
            rng = fit_generator(self.random_state, self.checkpoint)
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
            return self._adopt(train_new(self, data, rng))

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
            rng = fit_generator(self.random_state, self.checkpoint)
            validate = self.validation_fraction is not None
            data = _data.from_tasks(tasks, n_context, self.classes, validate=validate, rng=rng)
            self.__dict__.pop("feature_names_in_", None)
            return self._adopt(train_new(self, data, rng))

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
            slot_labels = self._trained.slots.labels if continues else self.classes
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
                rng = np.random.default_rng([self._trained.seed, self._trained.continuation.step])
            else:
                rng = as_generator(self.random_state)
            data = _data.from_arrays(
                X,
                y,
                self._trained.slots if continues else self._read_slots(X, y, slot_labels),
                sample_weight=sample_weight,
                groups=groups,
                validation_fraction=None,
                rng=rng,
            )
            if continues:
                return self._adopt(train_further(self, data, self._trained))
            return self._adopt(train_new(self, data, rng, steady=True))

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the log of :meth:`predict_proba`; it is always finite."""
        check_is_fitted(self)
        prompts = self._check_prompts(X, reset=False)
        check_layout(prompts, self.layout_)
        # The paper's networks always get float64: hardmax can turn a rounding error into a jump.
        fast = len(prompts) >= _MIN_ROWS_FOR_FLOAT32 and not self._trained.blueprint.is_paper
        predictor = self._predictor(torch.float32 if fast else torch.float64)
        columns = self._trained.slots.labels.argsort()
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
        shape: tuple[int, ...] = getattr(X, "shape", ())
        if not reset and len(shape) == 2:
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

    def _predictor(self, dtype: torch.dtype) -> Predictor:
        return Predictor(self.module_, self._trained.blueprint, self.device, dtype)

    def _adopt(self, trained: Trained) -> Self:
        self._trained: Trained = trained
        arguments = trained.blueprint.arguments
        self.classes_: np.ndarray = np.sort(trained.slots.labels)
        self.layout_: PromptLayout = trained.slots.layout
        self.n_features_in_: int = trained.slots.layout.n_columns
        self.n_prompts_seen_: int = trained.n_prompts
        self.epsilon_: float = arguments["epsilon"]
        self.exchangeable_: bool = not arguments.get("positions", True)
        self.symmetric_classes_: bool = not arguments.get("class_identity", True)
        self.history_ = trained.continuation.history
        self.net_ = trained.net
        self.module_: PromptNetwork = trained.net.module_
        return self

    def _fitted_state(self) -> dict[str, Any]:
        return self._trained.to_plain() | {"column_names": getattr(self, "feature_names_in_", None)}

    def _restore(self, state: dict[str, Any]) -> None:
        self._adopt(Trained.from_plain(state))
        if state["column_names"] is not None:
            self.feature_names_in_ = state["column_names"]
