"""The door into training: settle the symmetries, build the network and train it."""

import copy
from dataclasses import replace

import numpy as np
import torch

from ..nn import NetworkSpec, PromptNetwork
from ..prompts import Examples
from . import symmetry
from .checkpoint import checkpoint_file
from .data import TrainingData
from .predict import Predictor
from .settings import Settings, floor_parameter, make_plan
from .trained import Trained
from .trainer import train


def fit_network(
    spec: NetworkSpec,
    data: TrainingData,
    settings: Settings,
    rng: np.random.Generator,
    *,
    single_pass: bool = False,
) -> Trained:
    """Train a network for each plausible treatment of order, and keep the better one."""
    seed = int(rng.integers(2**31))
    symmetric_classes = _classes_are_symmetric(spec.outline, data, settings, rng)

    def candidate(exchangeable: bool) -> Trained:
        own_spec = spec.offer(positions=not exchangeable, class_identity=not symmetric_classes)
        plan = make_plan(
            own_spec,
            data,
            settings,
            exchangeable=exchangeable,
            symmetric_classes=symmetric_classes,
            single_pass=single_pass,
            seed=seed,
        )
        network = own_spec.build(seed)
        n_planned = data.n_prompts or plan.n_steps * plan.batch_size
        network.floor.epsilon = floor_parameter(settings.epsilon, n_planned, network.n_classes)
        network.calibrate(torch.from_numpy(data.sample.features[data.sample.real]))
        checkpoint = checkpoint_file(own_spec, network, plan, data, settings)
        net, continuation = train(own_spec, network, data, plan, settings, checkpoint=checkpoint)
        return Trained(
            spec=own_spec,
            net=net,
            continuation=continuation,
            slots=data.slots,
            exchangeable=exchangeable,
            symmetric_classes=symmetric_classes,
            n_prompts=data.n_prompts or continuation.step * plan.batch_size,
            seed=seed,
        )

    candidates = [candidate(each) for each in _order_treatments(spec.outline, data, settings, rng)]
    if (validation := data.validation) is None or len(candidates) == 1:
        return candidates[0]
    return min(candidates, key=lambda each: _query_loss(each.network, validation, settings.device))


def continue_network(previous: Trained, data: TrainingData, settings: Settings) -> Trained:
    """Make one more pass with a copy of the network."""
    plan = make_plan(
        previous.spec,
        data,
        settings,
        exchangeable=previous.exchangeable,
        symmetric_classes=previous.symmetric_classes,
        single_pass=True,
        seed=previous.seed,
    )
    n_prompts = previous.n_prompts + (data.n_prompts or 0)
    network = copy.deepcopy(previous.network)
    network.floor.epsilon = floor_parameter(settings.epsilon, n_prompts, network.n_classes)
    net, continuation = train(
        previous.spec, network, data, plan, settings, previous=previous.continuation
    )
    return replace(previous, net=net, continuation=continuation, n_prompts=n_prompts)


def _classes_are_symmetric(
    network: PromptNetwork, data: TrainingData, settings: Settings, rng: np.random.Generator
) -> bool:
    if network.symmetries == "unused" or data.slots.layout.n_context == 0:
        return False
    if settings.symmetric_classes is not None:
        return settings.symmetric_classes
    testable = len(data.sample.labels) >= symmetry.MIN_PROMPTS
    return testable and not symmetry.classes_differ(data.sample, rng)


def _order_treatments(
    network: PromptNetwork, data: TrainingData, settings: Settings, rng: np.random.Generator
) -> list[bool]:
    """Return the values of `exchangeable` to try."""
    if network.symmetries == "unused":
        return [False]
    if settings.exchangeable is not None:
        return [settings.exchangeable]
    if not data.slots.layout.n_context or not symmetry.order_matters(data.sample, rng):
        return [True]
    # A slight asymmetry may cost less than giving up the extra targets; held-out queries tell.
    return [False] if data.validation is None else [True, False]


def _query_loss(network: PromptNetwork, validation: Examples, device: str) -> float:
    features, labels, weights = validation
    log_proba = Predictor(network, device).log_proba(features, labels[:, :-1])
    return -float(np.average(log_proba[labels[:, -1]], weights=weights))
