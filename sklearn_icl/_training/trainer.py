"""Assemble a skorch net and run it."""

from typing import Any

import torch
from skorch.callbacks import EarlyStopping
from skorch.utils import to_device

from .._core.arrays import ceil_divide
from ..nn._base import Network
from ..nn._spec import NetworkSpec
from .batches import TrainingBatches
from .callbacks import AverageWeights, ClipGradients, DivergenceCheck, L1Penalty
from .checkpoint import Checkpoint, checkpoint_file
from .continuation import Continuation
from .net import Net, skorch_net
from .pacing import KeepBest, Schedule
from .plan import VALIDATION_BATCH_FACTOR, Settings, TrainingSetup
from .report import RunSummary
from .trained import Trained
from .user_callbacks import without_names, working_copy

_REASONS = dict.fromkeys([None, "Schedule"], "it took all its steps")
_REASONS["KeepBest"] = "the held-out loss stopped falling"


def train(
    spec: NetworkSpec,
    network: Network,
    setup: TrainingSetup,
    settings: Settings,
    previous: Continuation | None = None,
    name: str = "network",
) -> Trained:
    """Train `network` in place, and leave it on the CPU in evaluation mode."""
    plan, first = setup.plan, 0 if previous is None else previous.step
    epoch_steps, most_steps = plan.epoch_steps, plan.n_steps + plan.spare_steps
    data = setup.draw, setup.sample, setup.validation
    batches = TrainingBatches(*data, plan.batch_size, epoch_steps, first + most_steps, first, first)
    file = checkpoint_file(spec, network, setup, settings)
    savers = [] if file is None else [Checkpoint(file)]
    ours = _callbacks(network, setup, settings)
    last = [each for each in setup.callbacks if each not in ours]
    validates = setup.validation is not None
    theirs = [working_copy(each, validates) for each in settings.skorch_callbacks]
    net = skorch_net(
        network,
        setup.criterion,
        lr=plan.learning_rate,
        optimizer__weight_decay=plan.weight_decay,
        optimizer__of_parts=plan.of_parts,
        max_epochs=ceil_divide(most_steps, epoch_steps),
        batch_size=plan.batch_size,
        iterator_valid__batch_size=VALIDATION_BATCH_FACTOR * plan.batch_size,
        callbacks=[*ours, *theirs, *last, DivergenceCheck(), *savers],
        device=settings.device,
        verbose=int(settings.verbose > 1),
    )
    if previous is not None:
        previous.apply_to(net)
    n_earlier = len(net.history)
    for saver in savers:
        saver.resume(net, batches)
    with torch.enable_grad():
        net.partial_fit(batches, epochs=ceil_divide(batches.last_step - batches.step, epoch_steps))
    stopped_by = net.stopped_by_ or next((each.stopped_by_ for each in savers), None)
    reason = _REASONS.get(stopped_by, f"{stopped_by} asked for it")
    seconds = sum(epoch.get("dur", 0.0) for epoch in net.history[n_earlier:])
    run = RunSummary(name, batches.step - first, seconds, _held_out_loss(net, n_earlier), reason)
    _move_to_cpu(net, [*ours, *savers])
    return Trained(spec, net, Continuation.of(net, batches.step), plan.seed, [run], [])


def _held_out_loss(net: Net, n_earlier: int) -> float | None:
    """Return the loss of the weights that the run kept."""
    losses = [epoch["valid_loss"] for epoch in net.history[n_earlier:] if "valid_loss" in epoch]
    for _, callback in net.callbacks_:
        if isinstance(callback, KeepBest) and callback.restore and callback.best_weights_:
            return callback.best_loss_
        if getattr(callback, "load_best", False):
            return min(losses, default=None)
    return losses[-1] if losses else None


def _callbacks(network: Network, setup: TrainingSetup, settings: Settings) -> list[Any]:
    """Return the callbacks that run before the user's."""
    plan, theirs = setup.plan, without_names(settings.skorch_callbacks)
    ours: list[Any] = [L1Penalty(plan.l1_penalty)] if plan.l1_penalty else []
    ours += [each for each in setup.callbacks if getattr(each, "runs_first", False)]
    ours.append(ClipGradients())
    if plan.scheduled:
        ours.append(Schedule(plan.n_steps, plan.spare_steps, plan.chance))
    if network.training_defaults.average_weights:
        ours.append(AverageWeights(lag=plan.averaging_lag))
    if setup.validation is not None and settings.early_stopping:
        stops_itself = any(isinstance(each, EarlyStopping) for each in theirs)
        settling_steps = sum(getattr(each, "settling_steps", 0) for each in setup.callbacks)
        ours.append(
            KeepBest(
                patience=None if stops_itself else plan.patience,
                least_gain=plan.least_gain,
                tolerance=plan.tolerance,
                first_epoch=max(1, ceil_divide(settling_steps, plan.epoch_steps)),
                restore=not any(getattr(each, "load_best", False) for each in theirs),
                chance=plan.chance,
                start_competes=plan.start_competes,
            )
        )
    return ours


def _move_to_cpu(net: Net, ours: list[Any]) -> None:
    """Leave nothing on the device: neither weights, optimiser state nor callbacks' copies."""
    net.device = "cpu"
    net.module_.cpu().eval().zero_grad()
    net.criterion_.cpu()
    for state in net.optimizer_.state.values():
        state.update(to_device(state, "cpu"))
    for callback in ours:
        callback.initialize()
    for _, callback in net.callbacks_:
        if isinstance(callback, EarlyStopping):
            callback.best_model_weights_ = None
