"""Assemble a skorch net and run it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from skorch.callbacks import LRScheduler

from ..nn._base import PromptNetwork
from .batches import Targets, TrainingBatches, ValidationBatches
from .callbacks import (
    AverageWeights,
    ClipGradients,
    DivergenceCheck,
    KeepBest,
    Progress,
    Schedule,
    SparsityPrior,
    without_names,
)
from .checkpoint import Checkpoint
from .constraints import Project
from .continuation import Continuation
from .net import PromptNet
from .sources import Examples, PromptSource

_N_EPOCHS = 20
_MIN_EPOCH_STEPS = 25  # so that validation stays a small share of a short fit
_PATIENCE = 8
_VALIDATION_TARGETS_PER_STEP = 240


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Everything about a training run but the network and the data."""

    n_steps: int
    batch_size: int
    targets: Targets
    learning_rate: float
    weight_decay: float
    sparsity_prior: float
    average_weights: bool
    steady: bool  # one epoch at a constant rate, for partial_fit
    projection: Project | None
    user_callbacks: list[Any]
    device: str
    verbose: int
    seed: int


def make_net(module: PromptNetwork, **settings: Any) -> PromptNet:
    return PromptNet(
        module,
        criterion=torch.nn.NLLLoss,
        optimizer=torch.optim.AdamW,
        optimizer__betas=(0.9, 0.99),
        optimizer__fused=True,
        classes=list(range(module.n_classes)),
        predict_nonlinearity=torch.exp,
        # Accuracy on every epoch would cost more than it tells; users can add it back.
        callbacks__valid_acc=None,
        **{"train_split": None, "verbose": 0, **settings},
    )


def train(
    module: PromptNetwork,
    source: PromptSource,
    validation: Examples | None,
    plan: Plan,
    *,
    previous: Continuation | None = None,
    checkpoint: Path | None = None,
) -> tuple[PromptNet, Continuation]:
    """Train `module` in place, and leave it on the CPU in evaluation mode."""
    first = 0 if previous is None else previous.step
    epoch_steps = max(min(_MIN_EPOCH_STEPS, -(-plan.n_steps // 4)), -(-plan.n_steps // _N_EPOCHS))
    epoch_steps = plan.n_steps if plan.steady else epoch_steps
    batches = TrainingBatches(
        source, plan.targets, plan.batch_size, epoch_steps, first + plan.n_steps, plan.seed, first
    )
    held_out = None if validation is None else _validation_batches(validation, plan, epoch_steps)
    saver = [] if checkpoint is None else [Checkpoint(checkpoint)]
    net = make_net(
        module,
        lr=plan.learning_rate,
        optimizer__weight_decay=plan.weight_decay,
        max_epochs=-(-plan.n_steps // epoch_steps),
        batch_size=plan.batch_size,
        train_split=lambda dataset: (dataset, held_out),
        callbacks=_callbacks(plan, epoch_steps, validates=held_out is not None) + saver,
        device=plan.device,
        verbose=int(plan.verbose > 1),
    ).initialize()
    if previous is not None:
        previous.apply_to(net)
    if saver:
        batches.step = saver[0].resume(net)
    with torch.enable_grad():
        net.partial_fit(batches, epochs=-(-(batches.last_step - batches.step) // epoch_steps))

    continuation = Continuation.of(net, batches.step)
    net.train_split, net.device = None, "cpu"  # the split holds the held-out prompts
    module.cpu().eval().zero_grad()
    return net, continuation


def _validation_batches(validation: Examples, plan: Plan, epoch_steps: int) -> ValidationBatches:
    """Use as many targets a prompt as it takes to steady the loss, and no more."""
    n_targets = _VALIDATION_TARGETS_PER_STEP * min(epoch_steps, _MIN_EPOCH_STEPS)
    count = min(plan.targets.count, -(-n_targets // len(validation.labels)))
    return ValidationBatches(validation, replace(plan.targets, count=count), 4 * plan.batch_size)


def _callbacks(plan: Plan, epoch_steps: int, *, validates: bool) -> list[Any]:
    ours: list[Any] = [SparsityPrior(plan.sparsity_prior)] if plan.sparsity_prior else []
    ours.append(ClipGradients())
    theirs = without_names(plan.user_callbacks)
    if not plan.steady and not any(isinstance(each, LRScheduler) for each in theirs):
        ours.append(Schedule(plan.n_steps))
    if plan.average_weights:
        ours.append(AverageWeights())
    ramp_steps = 0 if plan.projection is None else plan.projection.ramp_steps
    if validates:
        # Weights from before the sparsity limit is reached must not be kept as the best.
        ours.append(KeepBest(_PATIENCE, first_epoch=max(1, -(-ramp_steps // epoch_steps))))
    if plan.verbose == 1:
        ours.append(Progress())
    projection = [] if plan.projection is None else [plan.projection]
    return [*ours, *plan.user_callbacks, *projection, DivergenceCheck()]
