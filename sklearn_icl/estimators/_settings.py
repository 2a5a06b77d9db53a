"""Check an estimator's parameters, and work out those left at "auto"."""

import math
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from .._constraints import PaperConstraints
from .._training.batches import Targets
from .._training.checkpoint import remembered_seed
from .._training.constraints import Project
from .._training.trainer import Plan
from .._utils import Seed, as_generator, check_integer, check_number, check_option, is_auto
from ._data import TrainingData

_MAX_TARGETS = 24  # in a prompt
_MIN_STEP_TARGETS, _STEP_TARGETS, _STEP_BUDGET = 16, 416, 2**20
_STREAM_EQUIVALENT = 100_000  # a stream trains as long as this many stored prompts would


@dataclass(frozen=True)
class Pace:
    """How a kind of network trains by default."""

    learning_rate: float
    steps_per_root_prompt: float
    cost_per_class_and_feature: float = 0  # of a target, relative to one attention weight


def fit_generator(random_state: Seed, checkpoint: Any) -> np.random.Generator:
    if random_state is None and checkpoint is not None:
        random_state = remembered_seed(checkpoint)
    return as_generator(random_state)


def check_parameters(estimator: Any) -> None:
    check_option("architecture", estimator.architecture, ("standard", "paper"))
    check_integer("width", estimator.width, 1)
    check_integer("depth", estimator.depth, 1)
    check_integer("n_context", estimator.n_context, 0, auto=True)
    check_number("epsilon", estimator.epsilon, 0, 1, auto=True)
    check_option("exchangeable", estimator.exchangeable, ("auto", True, False))
    check_option("symmetric_classes", estimator.symmetric_classes, ("auto", True, False))
    check_integer("max_steps", estimator.max_steps, 1, auto=True)
    check_integer("batch_size", estimator.batch_size, 1, auto=True)
    check_number("learning_rate", estimator.learning_rate, 0, auto=True)
    check_number("weight_decay", estimator.weight_decay, 0, ends="[)", auto=True)
    if estimator.validation_fraction is not None:
        check_number("validation_fraction", estimator.validation_fraction, 0, 1)
    if not isinstance(estimator.verbose, bool):
        check_integer("verbose", estimator.verbose, 0)
    if not isinstance(estimator.skorch_callbacks, list | tuple | None):
        raise ValueError(f"skorch_callbacks must be a list; got {estimator.skorch_callbacks!r}.")
    if not isinstance(estimator.checkpoint, str | os.PathLike | None):
        raise ValueError(f"checkpoint must be the path of a folder; got {estimator.checkpoint!r}.")
    if not isinstance(estimator.constraints, PaperConstraints | None):
        raise ValueError(f"constraints must be a PaperConstraints; got {estimator.constraints!r}.")
    if estimator.constraints is not None:
        if estimator.architecture != "paper":
            raise ValueError("constraints define the paper's classes: set architecture='paper'.")
        estimator.constraints._check()
    try:
        torch.empty(0, device=estimator.device)
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        raise ValueError(
            f"device={estimator.device!r} cannot be used here ({error}). Try device='cpu'."
        ) from error


def make_plan(
    estimator: Any,
    data: TrainingData,
    exchangeable: bool,
    seed: int,
    *,
    steady: bool,
    continues: bool,
) -> Plan:
    pace, layout, n_prompts = estimator._pace(), data.slots.layout, data.n_prompts
    length = layout.n_context + 1
    # Long contexts, many classes and many features make a target dear, and a step then has fewer.
    cost = length * (layout.n_classes + layout.n_features / 4) + layout.n_classes * (
        pace.cost_per_class_and_feature * layout.n_features
    )
    step_targets = max(_MIN_STEP_TARGETS, min(_STEP_TARGETS, int(_STEP_BUDGET / cost)))
    n_targets = min(length, _MAX_TARGETS, step_targets // 4) if exchangeable else 1
    batch_size = estimator.batch_size
    if is_auto(batch_size):
        batch_size = min(128, step_targets // n_targets)

    if steady and n_prompts is not None:
        n_steps = -(-n_prompts // batch_size)
    else:
        n_steps = planned_steps(estimator.max_steps, pace, n_prompts or _STREAM_EQUIVALENT)

    learning_rate = estimator.learning_rate
    if is_auto(learning_rate):
        # A rate that is never lowered has to start lower.
        learning_rate = pace.learning_rate * min(1, math.sqrt(64 / estimator.width))
        learning_rate /= 3 if steady else 1
    standard, weight_decay = estimator.architecture == "standard", estimator.weight_decay
    if is_auto(weight_decay):
        weight_decay = 0.1 if standard else 0.0
    return Plan(
        n_steps=n_steps,
        batch_size=int(batch_size),
        targets=Targets(layout.n_classes, n_targets, exchangeable),
        learning_rate=float(learning_rate),
        weight_decay=float(weight_decay),
        sparsity_prior=data.sparsity_prior if weight_decay and not steady else 0.0,
        average_weights=standard,
        steady=steady,
        projection=_projection(estimator.constraints, 0 if continues else n_steps // 2),
        user_callbacks=list(estimator.skorch_callbacks or []),
        device=str(estimator.device),
        verbose=int(estimator.verbose),
        seed=seed,
    )


def planned_steps(max_steps: Any, pace: Pace, n_prompts: int) -> int:
    if is_auto(max_steps):
        return math.ceil(pace.steps_per_root_prompt * math.sqrt(n_prompts))
    return int(max_steps)


def _projection(constraints: PaperConstraints | None, ramp_steps: int) -> Project | None:
    if constraints is None:
        return None
    limits = (constraints.max_nonzero, constraints.max_transformer_nonzero)
    return Project(constraints.weight_bound, *limits, 0 if limits == (None, None) else ramp_steps)


def floor_parameter(epsilon: Any, n_prompts: int, n_classes: int) -> float:
    """The "auto" value meets Assumption 2 with C2 = 3/4."""
    return min(0.5, n_prompts**-0.75 / n_classes) if is_auto(epsilon) else float(epsilon)
