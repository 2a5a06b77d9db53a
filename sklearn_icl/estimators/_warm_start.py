"""Go on from a fitted network with a whole new run, on prompts of any length that it can read."""

import copy
from dataclasses import replace
from typing import Any

import joblib
import numpy as np
import torch

from .._ranges import FeatureRanges
from .._warnings import warn
from ..nn import NetworkSpec, can_read
from ..prompts import Slots, check_layout, check_layout_size, layout_at_width, some_examples
from ._data import TrainingData
from ._fitting import PromptFit, classes_are_symmetric, orders, run_plan
from ._plan import ClassifierSettings, Symmetries, plan_run


def continued_slots(fit: PromptFit, X: np.ndarray, n_context: int | None) -> Slots:
    """Read X as prompts with the fitted features and classes, or say why that cannot be."""
    layout = fit.slots.layout
    if X.shape[1] != layout.n_columns and layout.n_context:
        layout = layout_at_width(layout, X.shape[1], "a warm start")
        check_layout_size(layout)
    if X.shape[1] != layout.n_columns or n_context not in (None, layout.n_context):
        raise ValueError(
            f"A warm start needs the fitted features and classes, {fit.slots.layout}, but these "
            f"prompts have {X.shape[1]} columns for n_context={n_context or 'auto'}."
        )
    if not can_read(fit.trained.network, layout.n_context):
        raise ValueError(
            f"This network reads only its fitted n_context={fit.slots.layout.n_context}, so a warm "
            f"start cannot go on at {layout.n_context}. Pad shorter contexts with make_prompts."
        )
    check_layout(X, layout)
    fit.check(some_examples(X, layout))
    return replace(fit.slots, layout=layout)


def refit_network(
    fit: PromptFit, data: TrainingData, settings: ClassifierSettings, rng: np.random.Generator
) -> PromptFit:
    spec, network = fit.trained.spec, copy.deepcopy(fit.trained.network)
    # The seed names the checkpoint, which has to differ with the weights that the run starts from.
    weights = [each.numpy() for each in network.state_dict().values()]
    seed = int(joblib.hash((weights, rng.integers(2**31)))[:7], 16)
    symmetries = _symmetries(fit, data, settings, rng)
    if data.validation is not None and spec.arguments.get("bank") is False:
        spec = _with_new_bank(spec, network, data, seed)
    source, plan = plan_run(spec, data, settings, symmetries, seed, single_pass=False)
    plan = replace(plan, start_competes=True)
    n_planned = fit.n_prompts + (data.n_prompts or plan.n_steps * plan.batch_size)
    network.floor.epsilon = settings.floor(n_planned, network.n_classes)
    aids = network._aids(fit.scaling, settings.constraints, 0)
    trained, n_new = run_plan(spec, network, source, plan, data, settings, symmetries, aids)
    ranges = FeatureRanges.of(data.sample.features[data.sample.real])
    ranges = ranges if fit.ranges is None else ranges.joined(fit.ranges)
    changed: dict[str, Any] = {"slots": data.slots, "symmetries": symmetries, "ranges": ranges}
    return replace(fit, trained=trained, n_prompts=fit.n_prompts + n_new, **changed)


def _symmetries(
    fit: PromptFit, data: TrainingData, settings: ClassifierSettings, rng: np.random.Generator
) -> Symmetries:
    """Shuffling follows the new prompts. What is built into a network cannot."""
    network, fitted = fit.trained.network, fit.symmetries
    found = orders(network, data, settings, rng)
    is_symmetric = classes_are_symmetric(network, data, settings, rng)
    if network.symmetries != "built in":
        return found[-1]._replace(symmetric_classes=is_symmetric)
    broken = {
        "exchangeable": fitted.exchangeable and not found[-1].exchangeable,
        "symmetric_classes": fitted.symmetric_classes and not is_symmetric,
    }
    for name in filter(broken.get, broken):
        warn(
            f"The network was built with {name}=True, which these prompts or parameters "
            f"contradict. A warm start cannot change that: set {name}=False from the first fit on."
        )
    if fitted.exchangeable or found[-1].exchangeable:
        return fitted
    return fitted._replace(every_position=found[-1].every_position)


def _with_new_bank(spec: NetworkSpec, network: Any, data: TrainingData, seed: int) -> NetworkSpec:
    """A bank that was of no use on earlier prompts gets another chance on these."""
    if spec.arguments.get("metric", "none") != "none":
        return spec
    spec = spec.offer(bank=True)
    fresh = spec.build(seed)
    fresh.calibrate(torch.from_numpy(data.sample.features[data.sample.real]))
    network.bank = fresh.bank
    network.bank.floor = network.floor
    return spec
