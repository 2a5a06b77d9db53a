"""Estimators to files and back."""

import os
import warnings
from typing import Any

import numpy as np
import torch

from .._files import FilePath, read_file, write_file
from .._stored import StoredEstimator
from ..estimators import ICLMLPClassifier, ICLTransformerClassifier, PaperConstraints
from ..few_shot import FewShotClassifier

Model = ICLTransformerClassifier | ICLMLPClassifier | FewShotClassifier

_CLASSES = {
    each.__name__: each
    for each in (ICLTransformerClassifier, ICLMLPClassifier, FewShotClassifier, PaperConstraints)
}
_BIT_GENERATORS = {
    name: getattr(np.random, name) for name in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
}


def save(model: Model, path: FilePath) -> None:
    """Write a classifier, fitted or not, to a versioned safetensors file.

    The file is replaced in one step: after a full disk or a kill, an earlier one is still whole.
    The file of a :class:`FewShotClassifier` contains its known rows, so guard it like the table.

    Parameters
    ----------
    model : ICLTransformerClassifier, ICLMLPClassifier or FewShotClassifier
        Its ``skorch_callbacks`` are code, and are left out with a warning.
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
            f"save stores the classifiers of sklearn_icl; got a {type(model).__name__}. Of a "
            "search, save best_estimator_; for a pipeline, use joblib."
        )
    write_file(path, "model", _describe(model))


def load(path: FilePath) -> Model:
    """Open a file written by :func:`save` in this or any earlier release. No code is run.

    Parameters
    ----------
    path : str or path-like
        The file to read.

    Returns
    -------
    model : ICLTransformerClassifier, ICLMLPClassifier or FewShotClassifier
        The model as it was saved.

    Raises
    ------
    ValueError
        If the file is truncated, altered, of another kind or from a newer format version.
    """
    return _rebuild(read_file(path, "model"))


def _describe(model: Any) -> dict[str, Any]:
    name = type(model).__name__
    if _CLASSES.get(name) is not type(model):
        raise ValueError(f"{name} is not a class of sklearn_icl, so load could not rebuild it.")
    parameters = model.get_params(deep=False)
    if parameters.get("skorch_callbacks"):
        warnings.warn(
            "skorch_callbacks are code and are not saved; set them again after load.",
            stacklevel=3,
        )
        parameters["skorch_callbacks"] = None
    fitted = isinstance(model, StoredEstimator) and model.__sklearn_is_fitted__()
    return {
        "class": name,
        "parameters": {key: _describe_parameter(value) for key, value in parameters.items()},
        "fitted": model._fitted_state() if fitted else None,
    }


def _describe_parameter(value: Any) -> Any:
    if hasattr(value, "get_params"):
        return _describe(value)
    if isinstance(value, np.random.RandomState):
        return {"class": "RandomState", "state": value.get_state(legacy=False)}
    if isinstance(value, np.random.Generator):
        return {"class": "Generator", "state": value.bit_generator.state}
    if isinstance(value, os.PathLike | torch.device):
        return str(value)
    is_array_like = hasattr(value, "__array__") or isinstance(value, range)
    return np.asarray(value) if is_array_like and np.ndim(value) else value


def _rebuild(description: Any) -> Any:
    if not isinstance(description, dict):
        return description
    name = description["class"]
    if name in ("Generator", "RandomState"):
        bits = _BIT_GENERATORS[description["state"]["bit_generator"]]()
        if name == "Generator":
            bits.state = description["state"]
            return np.random.Generator(bits)
        legacy = np.random.RandomState(bits)
        legacy.set_state(description["state"])
        return legacy
    if name not in _CLASSES:
        raise ValueError(f"The file holds a {name!r}, which this release of sklearn_icl lacks.")
    parameters = {key: _rebuild(value) for key, value in description["parameters"].items()}
    model = _CLASSES[name](**parameters)
    if description["fitted"] is not None:
        model._restore(description["fitted"])
    return model
