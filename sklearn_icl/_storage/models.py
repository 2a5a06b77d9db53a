"""Estimators to files and back."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_series
from sklearn.base import BaseEstimator

from .._core.arrays import dense
from .._core.class_names import is_stored_by_name, stored_class
from .._core.files import FilePath, read_file, write_file
from .._core.inputs import from_tensor, torch_class
from .._core.seeds import generator_at
from .._core.stored_estimator import StoredEstimator
from .._core.warnings import warn
from .._legacy.files import upgraded_contents
from .._legacy.migrations import upgraded_state
from .._support.texts.encoder import stored_form


@dataclass
class _OwnEncoder:
    function: Callable[..., Any]


def save(model: StoredEstimator, path: FilePath) -> None:
    """Write an estimator, fitted or not, to a versioned safetensors file.

    The file is replaced in one step: after a full disk or a kill, an earlier one is still whole.
    The file of a few-shot or in-context estimator holds its rows and texts, so guard it like them.

    Parameters
    ----------
    model : any estimator of this package
        Its ``skorch_callbacks`` are code, and are left out with a warning. Of a network of your
        own, the file holds the weights and the name; of an encoder, only the name.
    path : str or path-like
        The file to write.

    Examples
    --------
    >>> import tempfile
    >>> from sklearn_icl import ICLMLPClassifier, load, save
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(ICLMLPClassifier(width=16), f"{folder}/model.safetensors")
    ...     load(f"{folder}/model.safetensors")
    ICLMLPClassifier(width=16)
    """
    if not isinstance(model, StoredEstimator):
        raise ValueError(
            f"save(model, path) stores the estimators of sklearn_icl that hold a network; got a "
            f"{type(model).__name__}. Of a search, save best_estimator_; for a pipeline or any "
            "other estimator, use joblib."
        )
    write_file(path, "model", model, _describe)


def load(
    path: FilePath, architecture: Callable[..., Any] | None = None, *, encoder: Any = None
) -> Any:
    """Open a file written by :func:`save` in this or any earlier release.

    The file cannot make any code run, and nothing that it names is imported.

    Parameters
    ----------
    path : str or path-like
        The file to read.
    architecture : class or callable, default=None
        If the model has a network of your own, what was given to it as `architecture`.
    encoder : str, path, SentenceTransformer or callable, default=None
        It takes the place of the model's `encoder`. A function of your own must be given.

    Returns
    -------
    model : any estimator of this package
        The model as it was saved.

    Raises
    ------
    ValueError
        If the file is truncated, altered, of another kind or from a newer format version, or if
        it needs an `architecture` or `encoder` that was not given.
    """
    code = {"architecture": architecture, "encoder": encoder}
    model = read_file(path, "model", partial(_rebuild, code=code), upgraded_contents)
    return model if encoder is None else model.set_params(encoder=encoder)


def _describe(value: Any) -> dict[str, Any]:
    """Return as plain data any object that a model's parameters or fitted state may hold."""
    if isinstance(value, np.random.RandomState):
        return {"class": "RandomState", "state": value.get_state(legacy=False)}
    if isinstance(value, np.random.Generator):
        return {"class": "Generator", "state": value.bit_generator.state}
    if is_stored_by_name(value):
        return {"class": "network", "name": value.__name__}
    if isinstance(value, _OwnEncoder):
        return _describe(value.function) | {"parameter": "encoder"}
    if callable(value):
        named = getattr(value, "func", value)
        return {"class": "code", "name": getattr(named, "__qualname__", type(named).__name__)}
    name = type(value).__name__
    if not (is_stored_by_name(type(value)) and isinstance(value, BaseEstimator)):
        raise ValueError(f"{name} is not a class of sklearn_icl, so load could not rebuild it.")
    parameters = value.get_params(deep=False)
    if parameters.pop("skorch_callbacks", None):
        warn("skorch_callbacks are code and are not saved; set them again after load.")
    is_fitted = isinstance(value, StoredEstimator) and value.__sklearn_is_fitted__()
    return {
        "class": name,
        "parameters": {key: _simplified(key, each) for key, each in parameters.items()},
        "fitted": value._fitted_state() if is_fitted else None,
    }


def _simplified(name: str, parameter: Any) -> Any:
    if name in ("priors", "descriptions") and is_pandas_series(parameter):
        parameter = parameter.to_dict()  # its index names the classes
    if name == "descriptions" and isinstance(parameter, Mapping):
        return {label: _simplified("entry", each) for label, each in parameter.items()}
    if name == "encoder":
        parameter = stored_form(parameter)
        return _OwnEncoder(parameter) if callable(parameter) else parameter
    if isinstance(parameter, (os.PathLike, torch_class("device"))):
        return str(parameter)
    if name in ("descriptions", "entry") and isinstance(parameter, list):
        return [_simplified("entry", each) for each in parameter]
    parameter = dense(from_tensor(parameter))
    is_array_like = hasattr(parameter, "__array__") or isinstance(parameter, range)
    return np.asarray(parameter) if is_array_like and np.ndim(parameter) else parameter


def _rebuild(description: dict[str, Any], version: int, code: dict[str, Any]) -> Any:
    name = description["class"]
    if name == "network":
        return stored_class(description["name"], stored_class("Network"))
    if name == "code":
        role, own = description.get("parameter", "architecture"), description["name"]
        if code[role] is None:
            raise ValueError(
                f"The model has {'an encoder' if role == 'encoder' else 'a network'} of your own, "
                f"{own}, and files hold no code. Hand it over: load(path, {role}={own})."
            )
        return code[role]
    if name == "Generator":
        return generator_at(description["state"])
    if name == "RandomState":
        legacy = np.random.RandomState(generator_at(description["state"]).bit_generator)
        legacy.set_state(description["state"])
        return legacy
    model = stored_class(name, BaseEstimator)(**description["parameters"])
    if description["fitted"] is not None:
        model._restore(upgraded_state(model, description["fitted"], version))
    return model
