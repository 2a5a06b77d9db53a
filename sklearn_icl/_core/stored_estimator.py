"""Pickling through the versioned plain state that `save` also writes."""

import inspect
from abc import abstractmethod
from pkgutil import resolve_name
from typing import Any, ClassVar

from sklearn.base import BaseEstimator

from .class_names import StoredByName
from .formats import FORMAT_VERSION, check_format


class StoredEstimator(StoredByName, BaseEstimator):
    """An estimator whose pickle names no private class, and so outlives refactoring."""

    _fitted_attributes: ClassVar[tuple[str, ...]]

    @abstractmethod
    def __sklearn_is_fitted__(self) -> bool: ...

    @abstractmethod
    def _fitted_state(self) -> dict[str, Any]:
        """Return all that a fit learned, as plain data, arrays and other stored estimators."""

    @abstractmethod
    def _restore(self, state: dict[str, Any]) -> None:
        """Set the `_fitted_attributes` from what `_fitted_state` returned."""

    def __getstate__(self) -> dict[str, Any]:
        # Parameters, and whatever scikit-learn or a user has attached, such as metadata requests.
        attributes = {k: v for k, v in vars(self).items() if k not in self._fitted_attributes}
        return {
            "format_version": FORMAT_VERSION,
            "attributes": attributes,
            "fitted": self._fitted_state() if self.__sklearn_is_fitted__() else None,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        version = check_format(state.get("format_version"), f"This pickled {type(self).__name__}")
        # A parameter that is newer than the pickle gets its default.
        parameters = inspect.signature(type(self)).parameters.values()
        self.__dict__.update({p.name: p.default for p in parameters if p.default is not p.empty})
        self.__dict__.update(state["attributes"])
        if state["fitted"] is not None:
            # The migrations stand above all that they convert, so they are reached by name.
            upgraded_state = resolve_name("sklearn_icl._legacy.migrations:upgraded_state")
            self._restore(upgraded_state(self, state["fitted"], version))
