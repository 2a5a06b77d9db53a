"""How a network is trained on prompts: its steps, and the batches of each."""

from dataclasses import replace

import numpy as np
from scipy.stats import entropy

from ..._core.arrays import ceil_divide
from ..._training.plan import VALIDATION_BATCH_FACTOR, Plan, TrainingSetup
from ...nn._spec import NetworkSpec
from ...prompts._examples import Examples
from ...prompts._layout import PromptLayout
from .._criterion import LogLoss, PartsLoss
from .._data.training_data import TrainingData
from .._fitted import Symmetries
from .._job import Job
from .batches import BatchBuilder, PromptBatches, StepBatch

_MAX_BATCH_SIZE, _MIN_BATCH_SIZE = 128, 4
_MAX_TARGETS_A_PROMPT = 24
_MIN_TARGETS_A_STEP, _MAX_TARGETS_A_STEP = 16, 416
_RISE = 0.003  # in held-out loss. Short of it, a default network is waiting for its rate to fall
_COST_OF_A_STEP = 2**20  # in attention weights
_VALIDATION_TARGETS_A_STEP, _MOST_VALIDATION_TARGETS = 240, 6000


def prompt_setup(
    job: Job, spec: NetworkSpec, data: TrainingData, symmetries: Symmetries, seed: int, n_steps: int
) -> TrainingSetup:
    network, layout, settings = spec.outline, data.slots.layout, job.settings
    batch_size, n_targets = step_shape(spec, layout, settings.batch_size, symmetries)
    if job.single_pass:  # larger batches would mean fewer steps
        any_class = symmetries._replace(own_class=False)
        batch_size, _ = step_shape(spec, layout, settings.batch_size, any_class)
    held_out = data.held_out if data.validates else None
    queries = (held_out or data.sample).labels[:, -1].argmax(1)
    # With one target a prompt, a small sample can be memorised before the first epoch ends.
    may_be_best = job.is_warm_start or not network.many_targets
    plan = Plan.of(
        spec,
        settings,
        n_steps=ceil_divide(data.n_prompts or 0, batch_size) if job.single_pass else n_steps,
        batch_size=batch_size,
        seed=seed,
        l1_penalty=data.l1_penalty,
        validates=data.validates,
        single_pass=job.single_pass,
        tolerance=_RISE if network._kinds_of_part and settings.max_steps is None else -np.inf,
        chance=float(entropy(np.bincount(queries))),  # knowing only how common each class is
        start_competes=may_be_best and settings.constraints is None,  # it may break them
    )
    shuffles = network.symmetries == "shuffled" and layout.n_context > 0
    builder = BatchBuilder(
        n_targets=n_targets,
        in_order=symmetries.every_position,
        own_class=symmetries.own_class,
        shorten_contexts=symmetries.exchangeable and network.many_targets,
        shuffle_examples=shuffles and symmetries.exchangeable,
        shuffle_classes=shuffles and symmetries.symmetric_classes,
    )
    wanted = min(_VALIDATION_TARGETS_A_STEP * plan.epoch_steps, _MOST_VALIDATION_TARGETS)
    validation = held_out and held_out_batches(held_out, builder, symmetries, plan, wanted)
    if network._scores_every_example and (data.examples_in_sequence or symmetries.exchangeable):
        builder = replace(builder, n_targets=layout.n_context + 1, in_order=True)
    sample = PromptBatches(data.sample, BatchBuilder(), batch_size, data.slots)
    draw = StepBatch(data.draw_all or data.draw, builder, batch_size, seed)
    kind = PartsLoss if network._parts() and not network._is_metric else LogLoss
    criterion = kind(network, seeds_global_generator=not spec.is_shipped)
    return TrainingSetup(draw, sample, validation, plan, criterion)


def held_out_batches(
    prompts: Examples, training: BatchBuilder, symmetries: Symmetries, plan: Plan, wanted: int
) -> PromptBatches:
    """As many targets a prompt as it takes to steady the loss, and no more."""
    n_targets = min(training.n_targets, ceil_divide(wanted, len(prompts.labels)))
    n_targets = 1 if symmetries.true_queries else n_targets
    builder = BatchBuilder(
        n_targets=n_targets, in_order=training.in_order, own_class=training.own_class
    )
    factor = 2 if plan.of_parts else VALIDATION_BATCH_FACTOR  # voters hold more at once
    return PromptBatches(prompts, builder, factor * plan.batch_size)


def step_shape(
    spec: NetworkSpec, layout: PromptLayout, batch_size: int | None, symmetries: Symmetries
) -> tuple[int, int]:
    """Return the prompts in a step and the targets in each, unless that is too large for memory."""
    network, length = spec.outline, layout.n_context + 1
    p, k = layout.n_features, layout.n_classes
    # Long contexts, many classes and many features make a target dear, and a step then has fewer.
    target_cost = length * (k + p / 4) + k * p * network.training_defaults.target_cost
    step_targets = int(_COST_OF_A_STEP / target_cost)
    step_targets = max(_MIN_TARGETS_A_STEP, min(_MAX_TARGETS_A_STEP, step_targets))
    n_targets = 1
    if symmetries.every_position or (symmetries.exchangeable and network.many_targets):
        n_targets = min(length, _MAX_TARGETS_A_PROMPT, step_targets // _MIN_BATCH_SIZE)
        n_targets = min(n_targets, length // k + 2) if symmetries.own_class else n_targets
    batch_size = batch_size or min(_MAX_BATCH_SIZE, step_targets // n_targets)
    spec.check_step_size(batch_size, network.cost(length, n_targets), f"prompts with {layout}")
    return batch_size, n_targets
