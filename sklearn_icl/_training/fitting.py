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
from .settings import Plan, Settings, Treatment, floor_parameter, make_plan
from .trained import Trained
from .trainer import train

_ANY_ORDER = Treatment(exchangeable=True, every_position=False)
_EVERY_POSITION = Treatment(exchangeable=False, every_position=True)
_QUERY_ONLY = Treatment(exchangeable=False, every_position=False)


def fit_network(
    spec: NetworkSpec,
    data: TrainingData,
    settings: Settings,
    rng: np.random.Generator,
    *,
    single_pass: bool = False,
) -> Trained:
    """Train a network for each plausible treatment of order, and keep the best."""
    seed = int(rng.integers(2**31))
    symmetric_classes = _classes_are_symmetric(spec.outline, data, settings, rng)

    def candidate(treatment: Treatment) -> Trained:
        positions = not treatment.exchangeable
        own_spec = spec.offer(positions=positions, class_identity=not symmetric_classes)
        plan = make_plan(
            own_spec,
            data,
            settings,
            treatment,
            symmetric_classes=symmetric_classes,
            single_pass=single_pass,
            seed=seed,
        )
        network = own_spec.build(seed)
        n_planned = data.n_prompts or plan.n_steps * plan.batch_size
        network.floor.epsilon = floor_parameter(settings.epsilon, n_planned, network.n_classes)
        _initialise(network, data.sample, plan)
        checkpoint = checkpoint_file(own_spec, network, plan, data, settings)
        net, continuation = train(own_spec, network, data, plan, settings, checkpoint=checkpoint)
        return Trained(
            spec=own_spec,
            net=net,
            continuation=continuation,
            slots=data.slots,
            treatment=treatment,
            symmetric_classes=symmetric_classes,
            n_prompts=data.n_prompts or continuation.step * plan.batch_size,
            seed=seed,
        )

    candidates = [candidate(each) for each in _treatments(spec.outline, data, settings, rng)]
    if (validation := data.validation) is None or len(candidates) == 1:
        return candidates[0]
    return min(candidates, key=lambda each: _query_loss(each.network, validation, settings.device))


def continue_network(previous: Trained, data: TrainingData, settings: Settings) -> Trained:
    """Make one more pass with a copy of the network."""
    plan = make_plan(
        previous.spec,
        data,
        settings,
        previous.treatment,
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


def _initialise(network: PromptNetwork, sample: Examples, plan: Plan) -> None:
    network.calibrate(torch.from_numpy(sample.features[sample.real]))
    features, labels, _ = map(torch.from_numpy, sample.take(slice(plan.n_start_prompts)))
    network.choose_start(features, labels.float(), torch.Generator().manual_seed(plan.seed))


def _classes_are_symmetric(
    network: PromptNetwork, data: TrainingData, settings: Settings, rng: np.random.Generator
) -> bool:
    if network.symmetries == "unused" or data.slots.layout.n_context == 0:
        return False
    if settings.symmetric_classes is not None:
        return settings.symmetric_classes
    testable = len(data.sample.labels) >= symmetry.MIN_PROMPTS
    return testable and not symmetry.classes_differ(data.sample, rng)


def _treatments(
    network: PromptNetwork, data: TrainingData, settings: Settings, rng: np.random.Generator
) -> list[Treatment]:
    """Return the treatments of order to try. The last one is always valid."""
    if network.symmetries == "unused":
        return [_QUERY_ONLY]
    if settings.exchangeable:
        return [_ANY_ORDER]
    is_auto = settings.exchangeable is None
    if is_auto and not (data.slots.layout.n_context and symmetry.order_matters(data.sample, rng)):
        return [_ANY_ORDER]
    # A slight asymmetry may cost less than giving up the extra targets; held-out queries tell.
    treatments = [_ANY_ORDER] if is_auto else []
    if network.every_position and data.examples_in_sequence:
        treatments.append(_EVERY_POSITION)
    if _EVERY_POSITION not in treatments or symmetry.query_is_special(data.sample):
        treatments.append(_QUERY_ONLY)
    return treatments[-1:] if data.validation is None else treatments


def _query_loss(network: PromptNetwork, validation: Examples, device: str) -> float:
    features, labels, weights = validation
    log_proba = Predictor(network, device).log_proba(features, labels[:, :-1])
    return -float(np.average(log_proba[labels[:, -1]], weights=weights))
