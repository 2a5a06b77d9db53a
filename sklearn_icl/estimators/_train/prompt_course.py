"""How a network is trained on prompts: its steps, and the batches of each."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.stats import entropy

from ..._core.arrays import ceil_divide
from ..._training.batches import BatchSource
from ..._training.plan import VALIDATION_BATCH_FACTOR, Course, Plan
from ...nn._spec import NetworkSpec
from ...prompts._layout import PromptLayout
from .._criterion import LogLoss
from .._fitted import Symmetries
from .._job import Job
from .._read.data import TrainingData
from .batches import BatchRecipe, PromptBatches, StepBatch

_MAX_BATCH_SIZE, _MIN_BATCH_SIZE = 128, 4
_MAX_TARGETS_A_PROMPT = 24
_MIN_TARGETS_A_STEP, _MAX_TARGETS_A_STEP = 16, 416
_COST_OF_A_STEP = 2**20  # in attention weights
_VALIDATION_TARGETS_A_STEP, _MOST_VALIDATION_TARGETS = 240, 6000
_MOST_STACKING_TARGETS = 50_000
_EPOCHS_OF_A_PART = 5  # its steps are so cheap that validation would take much of the time


@dataclass(frozen=True)
class PromptCourse(Course):
    examples: np.ndarray  # (n, p) features that the network starts from
    n_prompts: int | None  # None for a stream
    prompts_a_step: int
    folds: tuple[Any, ...] = ()  # of episodes: the arguments of the network's `_with_folds`


def prompt_course(
    job: Job, spec: NetworkSpec, data: TrainingData, symmetries: Symmetries, seed: int
) -> PromptCourse:
    network, layout, settings = spec.outline, data.slots.layout, job.settings
    batch_size, n_targets = step_shape(spec, layout, settings.batch_size, symmetries)
    n_steps = settings.steps_for(network, data.n_prompts)
    queries = (data.validation or data.sample).labels[:, -1].argmax(1)
    # With one target a prompt, a small sample can be memorised before the first epoch ends.
    may_be_best = job.is_warm_start or not network.many_targets
    plan = Plan.of(
        spec,
        settings,
        n_steps=ceil_divide(data.n_prompts or 0, batch_size) if job.single_pass else n_steps,
        batch_size=batch_size,
        seed=seed,
        l1_penalty=data.l1_penalty,
        validates=data.validation is not None,
        single_pass=job.single_pass,
        chance=float(entropy(np.bincount(queries))),  # knowing only how common each class is
        start_competes=may_be_best and settings.constraints is None,  # it may break them
    )
    shuffles = network.symmetries == "shuffled" and layout.n_context > 0
    recipe = BatchRecipe(
        n_targets=n_targets,
        in_order=symmetries.every_position,
        shorten_contexts=symmetries.exchangeable and network.many_targets,
        shuffle_examples=shuffles and symmetries.exchangeable,
        shuffle_classes=shuffles and symmetries.symmetric_classes,
    )
    if network._scores_every_example and (data.examples_in_sequence or symmetries.exchangeable):
        recipe = replace(recipe, n_targets=layout.n_context + 1, in_order=True)
    validation = None
    if data.validation is not None:
        # As many targets a prompt as it takes to steady the loss, and no more.
        wanted = min(_VALIDATION_TARGETS_A_STEP * plan.epoch_steps, _MOST_VALIDATION_TARGETS)
        n_targets = min(n_targets, ceil_divide(wanted, len(queries)))
        plain = BatchRecipe(n_targets=n_targets, in_order=recipe.in_order)
        validation = PromptBatches(
            data.validation, plain, VALIDATION_BATCH_FACTOR * plan.batch_size
        )
    sample = PromptBatches(data.sample, BatchRecipe(), batch_size, data.slots)
    draw = StepBatch(data.draw, recipe, batch_size, seed)
    source = BatchSource(draw=draw, sample=sample, validation=validation)
    criterion = LogLoss(network, seeds_global_generator=not spec.is_shipped)
    examples = data.sample.features[data.sample.real]
    return PromptCourse(source, plan, criterion, examples, data.n_prompts, batch_size)


def course_apart(
    job: Job,
    spec: NetworkSpec,
    data: TrainingData,
    symmetries: Symmetries,
    whole: Course,
    part: Any,
) -> tuple[Course, PromptBatches]:
    """Adapt the whole network's course to a part; also return the batches to weigh the part on."""
    assert data.validation is not None
    settings, plan, own = job.settings, whole.plan, part.training_defaults
    _, n_targets = step_shape(spec, data.slots.layout, settings.batch_size, symmetries)
    # Short contexts leave many guesses in doubt, so that every guess gets a gradient.
    recipe = BatchRecipe(
        n_targets=n_targets, in_order=True, shuffle_examples=symmetries.exchangeable
    )
    draw = StepBatch(data.draw, recipe, plan.batch_size, plan.seed)
    own_plan = replace(
        plan,
        n_steps=settings.steps_for(part, data.n_prompts),
        spare_steps=0,
        most_epochs=_EPOCHS_OF_A_PART,
        learning_rate=settings.learning_rate or own.learning_rate,
        weight_decay=own.weight_decay if settings.weight_decay is None else settings.weight_decay,
        l1_penalty=0.0,
        scheduled=True,
    )
    plain = BatchRecipe(n_targets=n_targets, in_order=symmetries.every_position)
    held_out = data.validation.take(slice(ceil_divide(_MOST_STACKING_TARGETS, n_targets)))
    batches = PromptBatches(held_out, plain, VALIDATION_BATCH_FACTOR * plan.batch_size)
    return Course(replace(whole.source, draw=draw), own_plan, LogLoss(part)), batches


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
    batch_size = batch_size or min(_MAX_BATCH_SIZE, step_targets // n_targets)
    spec.check_step_size(batch_size, network.cost(length, n_targets), f"prompts with {layout}")
    return batch_size, n_targets
