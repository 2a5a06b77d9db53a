"""Plan each network's course, set its floor, and train it."""

import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from ..._training.batches import Batches
from ..._training.trained import Trained
from ..._training.trainer import train
from ...nn._base import PromptNetwork
from ...nn._part import parts_of
from ...nn._spec import NetworkSpec
from .._criterion import LogLoss
from .._fitted import PromptFit, Symmetries
from .._inspect.findings import Findings
from .._job import ClassifierSettings, Job
from .._read.data import TrainingData
from .episode_course import episode_course
from .prompt_course import PromptCourse, course_apart, prompt_course

_START_PROMPTS_A_STEP = 2


class Candidate(NamedTuple):
    """A trained network, and the parts that were trained apart from it."""

    trained: Trained
    symmetries: Symmetries
    scaling: dict[str, np.ndarray]
    examples: np.ndarray  # (n, p) features that it started from
    n_prompts: int
    apart: list[tuple[Any, Batches]]  # each with the held-out batches to weigh it on


def train_parts(job: Job, data: TrainingData, findings: Findings) -> list[Candidate]:
    return [_train(job, data, findings, each) for each in findings.symmetries]


def _train(job: Job, data: TrainingData, findings: Findings, symmetries: Symmetries) -> Candidate:
    settings, previous = job.settings, job.previous
    spec = _spec(job, data, findings, symmetries)
    if findings.episodes is None:
        course = prompt_course(job, spec, data, symmetries, findings.seed)
    else:
        course = episode_course(job, spec, data, findings.episodes, findings.seed)

    def n_prompts(n_steps: int) -> int:
        earlier = 0 if previous is None else previous.n_prompts
        return earlier + (course.n_prompts or n_steps * course.prompts_a_step)

    network = (
        spec.build(findings.seed) if previous is None else _copy(previous, spec, course, findings)
    )
    network.floor.epsilon = settings.floor(n_prompts(course.plan.n_steps), network.n_classes)
    module, scaling = network, {} if previous is None else previous.scaling
    if course.folds:
        module = network._with_folds(*course.folds)
    elif previous is None:
        scaling = _start(network, data, course, settings)

    # A part partly memorises its training prompts. Trained together with it, the rest would trust
    # it too much, and would end up worse than alone on the families that it reads well.
    apart, rivals = [], []
    for part in [each for each in parts_of(network) if each.trains_apart and data.validation]:
        setattr(network, part.name, None)
        own, held_out = course_apart(job, spec, data, symmetries, course, part)
        # Like the search for rules, this is part of the start, which a resumed fit makes again.
        alone = train(spec, part, own, replace(settings, skorch_callbacks=(), checkpoint=None))
        apart.append((part, held_out))
        rivals += alone.net.history[:, "valid_loss"]

    so_far = previous.trained.continuation if previous and job.single_pass else None
    aids = network._aids(
        scaling, settings.constraints, 0 if so_far and so_far.step else course.plan.n_steps
    )
    trained = train(spec, module, course, settings, aids, so_far, min(rivals, default=None))
    trained = trained.part("network", LogLoss) if course.folds else trained
    n_seen = n_prompts(trained.continuation.step)
    return Candidate(trained, symmetries, scaling, course.examples, n_seen, apart)


def _spec(job: Job, data: TrainingData, findings: Findings, symmetries: Symmetries) -> NetworkSpec:
    if job.previous is not None:
        spec = job.previous.trained.spec
    else:
        spec = job.spec(data.slots.layout)
        if findings.episodes is not None:
            return spec.changed(metric="alone")
        is_ordered, has_identity = not symmetries.exchangeable, not symmetries.symmetric_classes
        spec = spec.changed(**spec.named(positions=is_ordered, class_identity=has_identity))
    for kind in map(spec.outline._parts.get, findings.parts):
        # Only held-out prompts can tell how far to trust a part that trains apart.
        is_untested = kind.trains_apart and data.validation is None
        spec = spec.changed(**(kind.left_out if is_untested else kind.included))
    return spec


def _copy(fit: PromptFit, spec: NetworkSpec, course: PromptCourse, findings: Findings) -> Any:
    """Return a copy of the fitted network, with any parts that it is to gain."""
    network = copy.deepcopy(fit.trained.network)
    for name in findings.parts:
        part = getattr(spec.build(findings.seed), name)
        part.calibrate(torch.from_numpy(course.examples))
        part.floor = network.floor
        setattr(network, name, part)
    return network


def _start(
    network: PromptNetwork, data: TrainingData, course: PromptCourse, settings: ClassifierSettings
) -> dict[str, np.ndarray]:
    """Choose a new network's first weights, and return what its `_aids` need of the data."""
    scaling = network._standardise(data.sample, settings.constraints)
    network.calibrate(torch.from_numpy(course.examples))
    n_chosen = _START_PROMPTS_A_STEP * settings.steps_for(network, data.n_prompts)
    features, labels, _ = map(torch.from_numpy, data.sample.take(slice(n_chosen)))
    network.choose_start(features, labels.float(), torch.Generator().manual_seed(course.plan.seed))
    return scaling
