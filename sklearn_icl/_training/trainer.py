"""Assemble a skorch net and run it."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.stats import entropy
from skorch.callbacks import EarlyStopping
from skorch.utils import to_device

from .._utils import ceil_divide
from ..nn import NetworkSpec, PromptNetwork
from ..prompts import Examples
from .batches import BatchRecipe, FixedBatches, TrainingBatches
from .callbacks import AverageWeights, ClipGradients, DivergenceCheck, L1Penalty, Progress
from .checkpoint import Checkpoint
from .constraints import Project
from .continuation import Continuation
from .data import TrainingData
from .net import PromptNet
from .pacing import KeepBest, Schedule
from .settings import Plan, Settings
from .user_callbacks import without_names, working_copy

_MIN_EPOCHS, _MAX_EPOCHS = 4, 20
_MIN_EPOCH_STEPS = 25  # so that validation stays a small share of a short fit
_PATIENCE = 8
_VALIDATION_TARGETS_A_STEP = 240
_VALIDATION_BATCH_FACTOR = 4  # without gradients, larger batches fit


def train(
    spec: NetworkSpec,
    network: PromptNetwork,
    data: TrainingData,
    plan: Plan,
    settings: Settings,
    *,
    previous: Continuation | None = None,
    checkpoint: Path | None = None,
) -> tuple[PromptNet, Continuation]:
    """Train `network` in place, and leave it on the CPU in evaluation mode."""
    first_step = 0 if previous is None else previous.step
    epoch_steps = _epoch_steps(plan)
    most_steps = plan.n_steps + plan.spare_steps
    batches = TrainingBatches(
        examples=data.sample,
        recipe=BatchRecipe(),
        batch_size=plan.batch_size,
        source=data.source,
        training_recipe=plan.recipe,
        validation=data.validation and _validation_batches(data.validation, plan),
        epoch_steps=epoch_steps,
        last_step=first_step + most_steps,
        seed=plan.seed,
        step=first_step,
    )
    callbacks = _callbacks(network, plan, settings, batches)
    saver = None if checkpoint is None else Checkpoint(checkpoint)
    net = PromptNet.around(
        network,
        lr=plan.learning_rate,
        optimizer__weight_decay=plan.weight_decay,
        max_epochs=ceil_divide(most_steps, epoch_steps),
        batch_size=plan.batch_size,
        iterator_valid__batch_size=_VALIDATION_BATCH_FACTOR * plan.batch_size,
        callbacks=callbacks if saver is None else [*callbacks, saver],
        device=settings.device,
        verbose=int(settings.verbose > 1),
    )
    net.seeds_global_generator_ = not spec.is_shipped
    if previous is not None:
        previous.apply_to(net)
    if saver is not None:
        saver.resume(net, batches)
    with torch.enable_grad():
        net.partial_fit(batches, epochs=ceil_divide(batches.last_step - batches.step, epoch_steps))
    _move_to_cpu(net)
    return net, Continuation.of(net, batches.step)


def _epoch_steps(plan: Plan) -> int:
    if plan.single_pass:
        return plan.n_steps
    shortest = min(_MIN_EPOCH_STEPS, ceil_divide(plan.n_steps, _MIN_EPOCHS))
    return max(shortest, ceil_divide(plan.n_steps, _MAX_EPOCHS))


def _validation_batches(validation: Examples, plan: Plan) -> FixedBatches:
    """Use as many targets a prompt as it takes to steady the loss, and no more."""
    wanted = _VALIDATION_TARGETS_A_STEP * min(_epoch_steps(plan), _MIN_EPOCH_STEPS)
    n_targets = min(plan.recipe.n_targets, ceil_divide(wanted, len(validation.labels)))
    recipe = BatchRecipe(n_targets=n_targets, in_order=plan.recipe.in_order)
    return FixedBatches(validation, recipe, _VALIDATION_BATCH_FACTOR * plan.batch_size)


def _callbacks(
    network: PromptNetwork, plan: Plan, settings: Settings, batches: TrainingBatches
) -> list[Any]:
    theirs = without_names(settings.callbacks)
    ours: list[Any] = [L1Penalty(plan.l1_penalty)] if plan.l1_penalty else []
    ours.append(ClipGradients())
    # The loss of a network that knows only how common each class is.
    chance = float(entropy(np.sum((batches.validation or batches).examples.labels[:, -1], axis=0)))
    if plan.scheduled:
        ours.append(Schedule(plan.n_steps, plan.spare_steps, chance))
    if network.training_defaults.average_weights:
        ours.append(AverageWeights())
    projection, ramp_steps = [], 0
    if (limits := settings.constraints) is not None:
        if batches.step == 0 and (limits.max_nonzero or limits.max_transformer_nonzero):
            ramp_steps = plan.n_steps // 2
        projection.append(Project(limits, ramp_steps))
    if batches.validation is not None:
        stops_itself = any(isinstance(each, EarlyStopping) for each in theirs)
        ours.append(
            KeepBest(
                patience=None if stops_itself else _PATIENCE,
                # Weights from before the sparsity limit is reached must not be kept as the best.
                first_epoch=max(1, ceil_divide(ramp_steps, batches.epoch_steps)),
                restore=not any(getattr(each, "load_best", False) for each in theirs),
                chance=chance,
            )
        )
    if settings.verbose == 1:
        ours.append(Progress())
    return [*ours, *map(working_copy, settings.callbacks), *projection, DivergenceCheck()]


def _move_to_cpu(net: PromptNet) -> None:
    """Leave nothing on the device: neither weights, optimiser state nor callbacks' copies."""
    net.device = "cpu"
    net.module_.cpu().eval().zero_grad()
    for state in net.optimizer_.state.values():
        state.update(to_device(state, "cpu"))
    for _, callback in net.callbacks_:
        if isinstance(callback, AverageWeights | KeepBest | Project | Checkpoint):
            callback.initialize()
        elif isinstance(callback, EarlyStopping):
            callback.best_model_weights_ = None
