"""From an estimator's parameters and prepared data to a trained network."""

import copy
import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .._training.checkpoint import checkpoint_folder, steering_settings
from .._training.trainer import Plan, train
from .._utils import is_auto, row_chunks
from .._version import __version__
from . import _symmetry
from ._data import TrainingData
from ._networks import Blueprint
from ._predict import Predictor
from ._settings import floor_parameter, make_plan
from ._trained import Trained


def train_new(
    estimator: Any, data: TrainingData, rng: np.random.Generator, *, steady: bool = False
) -> Trained:
    """Train a network for each plausible treatment of order, and keep the better one."""
    seed = int(rng.integers(2**31))
    symmetric = _classes_are_symmetric(estimator, data, rng)
    candidates = [
        _train_candidate(estimator, data, exchangeable, symmetric, steady, seed)
        for exchangeable in _order_treatments(estimator, data, rng)
    ]
    if len(candidates) == 1:
        return candidates[0]
    return min(candidates, key=lambda each: _query_loss(each, data, estimator.device))


def train_further(estimator: Any, data: TrainingData, previous: Trained) -> Trained:
    """Make one more pass with a copy of the network."""
    name, arguments = estimator._network(data.slots.layout)
    fitted = previous.blueprint.arguments
    if name != previous.blueprint.name or any(fitted[key] != arguments[key] for key in arguments):
        raise ValueError(
            "The network's architecture or size was changed after the last fit, so "
            "partial_fit cannot continue it. Call fit, or clone the estimator."
        )
    plan = make_plan(
        estimator, data, estimator.exchangeable_, previous.seed, steady=True, continues=True
    )
    n_prompts = previous.n_prompts + (data.n_prompts or 0)
    module = copy.deepcopy(previous.net.module_)
    module.floor.epsilon = floor_parameter(estimator.epsilon, n_prompts, module.n_classes)
    blueprint = Blueprint(name, fitted | {"epsilon": module.floor.epsilon})
    net, continuation = train(module, data.source, None, plan, previous=previous.continuation)
    return Trained(blueprint, net, continuation, data.slots, n_prompts, previous.seed)


def _classes_are_symmetric(estimator: Any, data: TrainingData, rng: np.random.Generator) -> bool:
    layout = data.slots.layout
    if estimator.architecture == "paper" or layout.n_context == 0:
        return False
    if not is_auto(estimator.symmetric_classes):
        return bool(estimator.symmetric_classes)
    testable = len(data.sample.labels) >= _symmetry.MIN_PROMPTS
    return testable and not _symmetry.classes_differ(data.sample, layout.n_classes, rng)


def _order_treatments(estimator: Any, data: TrainingData, rng: np.random.Generator) -> list[bool]:
    layout = data.slots.layout
    if estimator.architecture == "paper":
        return [False]
    if not is_auto(estimator.exchangeable):
        return [bool(estimator.exchangeable)]
    if not layout.n_context or not _symmetry.order_matters(data.sample, layout.n_classes, rng):
        return [True]
    # A slight asymmetry may cost less than giving up the extra targets; held-out queries tell.
    return [False] if data.validation is None else [True, False]


def _train_candidate(
    estimator: Any, data: TrainingData, exchangeable: bool, symmetric: bool, steady: bool, seed: int
) -> Trained:
    layout, standard = data.slots.layout, estimator.architecture == "standard"
    plan = make_plan(estimator, data, exchangeable, seed, steady=steady, continues=False)
    n_prompts = data.n_prompts or plan.n_steps * plan.batch_size
    name, arguments = estimator._network(layout)
    arguments |= {
        "n_features": layout.n_features,
        "n_classes": layout.n_classes,
        "epsilon": floor_parameter(estimator.epsilon, n_prompts, layout.n_classes),
    }
    if standard:
        arguments |= {"positions": not exchangeable, "class_identity": not symmetric}
    blueprint = Blueprint(name, arguments)
    blueprint.check_size(plan, layout)
    module: Any = blueprint.build(torch.Generator().manual_seed(seed))
    if standard:
        module.scaler.fit(torch.from_numpy(data.sample.features[data.sample.labels >= 0]))
    checkpoint = None
    if estimator.checkpoint is not None and not steady:
        checkpoint = _checkpoint_file(estimator, blueprint, plan, data)
    net, continuation = train(module, data.source, data.validation, plan, checkpoint=checkpoint)
    return Trained(blueprint, net, continuation, data.slots, n_prompts, seed)


def _checkpoint_file(estimator: Any, blueprint: Blueprint, plan: Plan, data: TrainingData) -> Path:
    """Name the file after all that decides the result, so that no other fit resumes from it."""
    recipe = replace(plan, projection=None, user_callbacks=[], device="", verbose=0)
    limits = estimator.constraints and estimator.constraints.get_params()
    callbacks = steering_settings(plan.user_callbacks)
    digest = hashlib.sha256(repr((__version__, blueprint, recipe, limits, callbacks)).encode())
    for array in (*data.contents, *data.sample, *(data.validation or ())):
        for rows in row_chunks(len(array), array[:1].size):
            digest.update(array[rows].tobytes())
    return checkpoint_folder(estimator.checkpoint) / f"{digest.hexdigest()[:32]}.safetensors"


def _query_loss(candidate: Trained, data: TrainingData, device: str) -> float:
    assert data.validation is not None
    features, labels, weights = data.validation
    predictor = Predictor(candidate.net.module_, candidate.blueprint, device)
    log_proba = predictor.log_proba(features, labels[:, :-1])
    return -float(np.average(log_proba[np.arange(len(labels)), labels[:, -1]], weights=weights))
