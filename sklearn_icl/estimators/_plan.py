"""How a fit on prompts is shaped: its symmetries, its steps, and the batches of each."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.stats import entropy

from .._constraints import PaperConstraints
from .._training import VALIDATION_BATCH_FACTOR, BatchSource, Plan, Settings
from .._utils import ceil_divide
from ..nn import NetworkSpec, PromptNetwork
from ..prompts import PromptLayout
from ._batches import BatchRecipe, PromptBatches, StepBatch
from ._data import TrainingData

_MAX_BATCH_SIZE, _MIN_BATCH_SIZE = 128, 4
_MAX_TARGETS_A_PROMPT = 24
_MIN_TARGETS_A_STEP, _MAX_TARGETS_A_STEP = 16, 416
_COST_OF_A_STEP = 2**20  # in attention weights
_PROMPTS_OF_A_STREAM = 100_000  # it trains as long as this many stored prompts would
_VALIDATION_TARGETS_A_STEP, _MOST_VALIDATION_TARGETS = 240, 6000
_MOST_STACKING_TARGETS = 50_000
_EPOCHS_OF_A_BANK = 5  # its steps are so cheap that validation would take much of the time


@dataclass(frozen=True, kw_only=True)
class ClassifierSettings(Settings):
    epsilon: float | None
    exchangeable: bool | None
    symmetric_classes: bool | None
    constraints: PaperConstraints | None

    def floor(self, n_samples: int, n_classes: int) -> float:
        """The "auto" value meets Assumption 2 with C2 = 3/4."""
        return self.epsilon or min(0.5, n_samples**-0.75 / n_classes)

    def steps_for(self, network: PromptNetwork, n_prompts: int | None) -> int:
        root = math.sqrt(n_prompts or _PROMPTS_OF_A_STREAM)
        return self.steps(network.training_defaults.steps_per_root_prompt * root)


class Symmetries(NamedTuple):
    """Which of a prompt's examples are trained on, which others each may read, and the classes."""

    exchangeable: bool
    every_position: bool = False
    symmetric_classes: bool = False


def plan_run(
    spec: NetworkSpec,
    data: TrainingData,
    settings: ClassifierSettings,
    symmetries: Symmetries,
    seed: int,
    *,
    single_pass: bool,
) -> tuple[BatchSource, Plan]:
    network, layout = spec.outline, data.slots.layout
    batch_size, n_targets = step_shape(spec, layout, settings.batch_size, symmetries)
    n_steps = settings.steps_for(network, data.n_prompts)
    queries = (data.validation or data.sample).labels[:, -1].argmax(1)
    plan = Plan.of(
        spec,
        settings,
        n_steps=ceil_divide(data.n_prompts or 0, batch_size) if single_pass else n_steps,
        batch_size=batch_size,
        seed=seed,
        l1_penalty=data.l1_penalty,
        validates=data.validation is not None,
        single_pass=single_pass,
        chance=float(entropy(np.bincount(queries))),  # knowing only how common each class is
        # With one target a prompt, a small sample can be memorised before the first epoch ends.
        start_competes=not network.many_targets and settings.constraints is None,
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
        validation = PromptBatches(data.validation, plain, VALIDATION_BATCH_FACTOR * batch_size)
    sample = PromptBatches(data.sample, BatchRecipe(), batch_size)
    draw = StepBatch(data.draw, recipe, batch_size, seed)
    return BatchSource(draw=draw, sample=sample, validation=validation), plan


def plan_bank(
    bank: PromptNetwork,
    spec: NetworkSpec,
    source: BatchSource,
    plan: Plan,
    data: TrainingData,
    settings: ClassifierSettings,
    symmetries: Symmetries,
) -> tuple[BatchSource, Plan, PromptBatches]:
    """Adapt the whole network's run to its bank; also return the batches to weigh the bank on."""
    assert data.validation is not None
    own = bank.training_defaults
    _, n_targets = step_shape(spec, data.slots.layout, settings.batch_size, symmetries)
    # Short contexts leave many guesses in doubt, so that every guess gets a gradient.
    recipe = BatchRecipe(
        n_targets=n_targets, in_order=True, shuffle_examples=symmetries.exchangeable
    )
    draw = StepBatch(data.draw, recipe, plan.batch_size, plan.seed)
    own_plan = replace(
        plan,
        n_steps=settings.steps_for(bank, data.n_prompts),
        spare_steps=0,
        most_epochs=_EPOCHS_OF_A_BANK,
        learning_rate=settings.learning_rate or own.learning_rate,
        weight_decay=own.weight_decay if settings.weight_decay is None else settings.weight_decay,
        l1_penalty=0.0,
        scheduled=True,
    )
    plain = BatchRecipe(n_targets=n_targets, in_order=symmetries.every_position)
    held_out = data.validation.take(slice(ceil_divide(_MOST_STACKING_TARGETS, n_targets)))
    batches = PromptBatches(held_out, plain, VALIDATION_BATCH_FACTOR * plan.batch_size)
    return replace(source, draw=draw), own_plan, batches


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
