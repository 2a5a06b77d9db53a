"""Start a network, set its floor, and train it with its parts."""

import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from skorch.history import History
from tqdm.auto import tqdm

from ..._training.callbacks import Progress
from ..._training.trained import Trained
from ..._training.trainer import train
from ...nn._base import PromptNetwork
from ...nn._spec import NetworkSpec
from .._fitted import Symmetries
from .._inspect.findings import Findings
from .._job import Job
from .._read.data import TrainingData
from .episode_course import episode_course
from .order_trials import best_order
from .pace import Pace, steps_per_root_prompt
from .part_trials import PartTrials
from .prompt_course import PromptCourse, held_out_batches, prompt_course

_SHARE_OF_A_TRIAL = 0.15  # of the planned steps, for each treatment of order
_STEPS_OF_A_TRIAL, _LEAST_STEPS_OF_A_TRIAL = 40, 16  # in a short fit
_PROMPTS_OF_A_LOOK, _TARGETS_OF_A_LOOK = 4096, 8000
_START_PROMPTS_A_STEP = 2


class Training(NamedTuple):
    """A trained network, which still holds the parts that it has set aside."""

    trained: Trained
    symmetries: Symmetries
    scaling: dict[str, np.ndarray]
    examples: np.ndarray  # (n, p) features that it started from
    n_prompts: int


def train_parts(job: Job, data: TrainingData, findings: Findings) -> Training:
    with tqdm(unit="step", disable=job.settings.verbose != 1) as bar:
        if findings.episodes is not None:
            return _on_episodes(job, data, findings, bar)
        outline = _spec(job, data, findings, findings.symmetries[-1]).outline
        n_steps = job.settings.steps_for(steps_per_root_prompt(outline), data.n_prompts)
        plain_steps = _steps_without_voters(job, outline, data)
        affordable = min(_STEPS_OF_A_TRIAL, plain_steps // 2 // len(findings.symmetries))
        each_trial = max(int(_SHARE_OF_A_TRIAL * plain_steps), affordable)
        if len(findings.symmetries) == 1 or each_trial < _LEAST_STEPS_OF_A_TRIAL:
            return _on_prompts(job, data, findings, findings.symmetries[-1], n_steps, bar)

        # The trials are the same whatever the parts and the validation, and so is their outcome.
        assert data.trial is not None
        settings = replace(job.settings, parts=None, max_steps=each_trial, early_stopping=False)
        brief, plain, trials = replace(job, settings=settings), replace(findings, parts=[]), {}
        split = replace(data, draw=data.trial.draw, trial=None)
        for each in findings.symmetries:
            n_steps -= each_trial
            trials[each] = _on_prompts(brief, split, plain, each, each_trial, bar, n_steps).trained
        best, decisions = best_order(trials, data.trial.held_out, job.settings.device)
        findings = replace(findings, decisions=findings.decisions + decisions)
        last = _on_prompts(job, data, findings, best, n_steps, bar, start=trials[best].network)
        n_drawn = 0 if data.n_prompts else sum(map(_n_drawn, trials.values()))
        trained = _after(list(trials.values()), last.trained)
        return last._replace(trained=trained, n_prompts=last.n_prompts + n_drawn)


def _on_episodes(job: Job, data: TrainingData, findings: Findings, bar: tqdm) -> Training:
    assert findings.episodes is not None
    spec = job.spec(data.slots.layout).changed(metric="alone")
    network = spec.build(findings.seed)
    course = episode_course(job, spec, network.metric, data, findings.episodes, findings.seed)
    trained, n_prompts = _run(job, spec, network, course, {}, [], Progress(bar, "episodes", 0))
    trained = replace(trained, decisions=findings.decisions)
    return Training(trained, findings.symmetries[0], {}, course.examples, n_prompts)


def _on_prompts(
    job: Job,
    data: TrainingData,
    findings: Findings,
    symmetries: Symmetries,
    n_steps: int,
    bar: tqdm,
    later_steps: int = 0,
    start: PromptNetwork | None = None,
) -> Training:
    """Train a new network, the fitted one, or one with the weights of a trial as its `start`."""
    spec, previous = _spec(job, data, findings, symmetries), job.previous
    course = prompt_course(job, spec, data, symmetries, findings.seed + bool(start), n_steps)
    if previous is None:
        network = spec.build(findings.seed)
        scaling = network._standardise(data.sample, job.settings.constraints)
        network.calibrate(torch.from_numpy(course.examples))
        network.choose_start(*_start_prompts(job, network, data, findings.seed))
        if start is not None:
            network.load_state_dict(start.state_dict(), strict=False)
        fresh = list(network._parts())
    else:
        fresh = [
            name for name in spec.outline._parts() if name not in previous.trained.network._parts()
        ]
        network, scaling = _continued(job, spec, data, course, fresh), previous.scaling

    course, trials = _with_part_trials(spec, network, data, course, findings, fresh)
    label = f"trial of {symmetries.order}" if later_steps else "network"
    progress = Progress(bar, label, later_steps)
    paces, settings = [], job.settings
    if network._kinds_of_part and course.plan.scheduled and settings.max_steps is None:
        may_stride = settings.batch_size is None and settings.learning_rate is None
        paces = [Pace(course.plan, steps_per_root_prompt(network), may_stride)]
    trained, n_prompts = _run(job, spec, network, course, scaling, [*trials, *paces], progress)
    decisions = findings.decisions + [each for trial in trials for each in trial.decisions]
    trained = replace(trained, decisions=decisions)
    return Training(trained, symmetries, scaling, course.examples, n_prompts)


def _with_part_trials(
    spec: NetworkSpec,
    network: PromptNetwork,
    data: TrainingData,
    course: PromptCourse,
    findings: Findings,
    fresh: list[str],
) -> tuple[PromptCourse, list[PartTrials]]:
    """If any part is to be tested or weighed, keep held-out prompts from the course for that."""
    may_choose, voters = findings.tries_parts and not spec.is_metric_alone, network._voters()
    on_trial = [name for name in spec.optional_parts if may_choose and name in (*fresh, *voters)]
    if data.trial is None or not (voters or on_trial):
        return course, []
    batch: Any = course.source.draw
    some = data.trial.held_out.take(slice(_PROMPTS_OF_A_LOOK))
    held_out = held_out_batches(some, batch.recipe, course.plan, _TARGETS_OF_A_LOOK)
    trials = PartTrials(on_trial, may_choose, course.plan.n_steps, course.plan.chance)
    trials.set_data(held_out, None if batch.draw is data.trial.draw else batch.draw)
    source = replace(course.source, draw=replace(batch, draw=data.trial.draw))
    return replace(course, source=source), [trials]


def _run(
    job: Job,
    spec: NetworkSpec,
    network: PromptNetwork,
    course: PromptCourse,
    scaling: dict[str, np.ndarray],
    callbacks: list[Any],
    progress: Progress,
) -> tuple[Trained, int]:
    """Return the trained network, and the number of prompts that it has been given."""
    settings, previous, n_steps = job.settings, job.previous, course.plan.n_steps
    earlier = 0 if previous is None else previous.n_prompts
    n_planned = course.n_prompts or n_steps * course.prompts_a_step
    network.floor.epsilon = settings.floor(earlier + n_planned, network.n_classes)
    so_far = previous.trained.continuation if previous and job.single_pass else None
    aids = network._aids(scaling, settings.constraints, 0 if so_far and so_far.step else n_steps)
    aids = aids._replace(last=(*aids.last, *callbacks, *[progress] * (settings.verbose == 1)))
    trained = train(spec, network, course, settings, aids, so_far)
    run = trained.runs[0]._replace(network="partial_fit" if job.single_pass else progress.label)
    n_prompts = course.n_prompts or (
        run.n_steps * course.prompts_a_step if spec.is_metric_alone else _n_drawn(trained)
    )
    return replace(trained, runs=[run]), earlier + n_prompts


def _n_drawn(trained: Trained) -> int:
    batches = (batch for epoch in trained.continuation.history for batch in epoch["batches"])
    sizes = [batch["train_batch_size"] for batch in batches if "train_batch_size" in batch]
    n_unfinished = trained.continuation.step - len(sizes)  # a callback may stop within a step
    return sum(sizes) + n_unfinished * (sizes[-1] if sizes else trained.net.batch_size)


def _spec(job: Job, data: TrainingData, findings: Findings, symmetries: Symmetries) -> NetworkSpec:
    if job.previous is None:
        spec = job.spec(data.slots.layout)
        is_ordered, has_identity = not symmetries.exchangeable, not symmetries.symmetric_classes
        spec = spec.changed(**spec.named(positions=is_ordered, class_identity=has_identity))
    elif (spec := job.previous.trained.spec).is_metric_alone:
        return spec
    spec = spec.with_parts(findings.parts)
    if job.settings.parts is not None and set(spec.outline._parts()) != set(job.settings.parts):
        raise ValueError(
            f"parts={list(job.settings.parts)} needs architecture='standard'. This architecture "
            f"always has parts={list(spec.outline._parts())}."
        )
    return spec


def _steps_without_voters(job: Job, network: PromptNetwork, data: TrainingData) -> int:
    return job.settings.steps_for(network.training_defaults.steps_per_root_prompt, data.n_prompts)


def _start_prompts(job: Job, network: Any, data: TrainingData, seed: int) -> tuple[Any, ...]:
    """Return the arguments of `choose_start`."""
    n_chosen = _START_PROMPTS_A_STEP * _steps_without_voters(job, network, data)
    features, labels, _ = map(torch.from_numpy, data.sample.take(slice(n_chosen)))
    return features, labels.float(), torch.Generator().manual_seed(seed)


def _continued(
    job: Job, spec: NetworkSpec, data: TrainingData, course: PromptCourse, fresh: list[str]
) -> Any:
    """Return a copy of the fitted network, with the parts of `spec`. Fresh ones have no say yet."""
    assert job.previous is not None
    fitted = job.previous.trained.network
    if fitted._parts().keys() == spec.outline._parts().keys():
        return copy.deepcopy(fitted)
    network = spec.build(course.plan.seed)
    network.load_state_dict(fitted.state_dict(), strict=False)
    features, labels, generator = _start_prompts(job, network, data, course.plan.seed)
    for name in fresh:
        part = network._parts()[name]
        part.calibrate(torch.from_numpy(course.examples))
        part.start(network.columns.scaler(features), labels, generator)
        if name in network._voters():
            part.shares.data.zero_()[0] = 1
    return network


def _after(trials: list[Trained], last: Trained) -> Trained:
    """Put the trials' epochs and runs before those of the network that was kept."""
    everyone = [*trials, last]
    epochs = [
        epoch | {"network": each.runs[0].network}
        for each in everyone
        for epoch in each.continuation.history
    ]
    last.net.history = History(epochs)
    continuation = replace(last.continuation, history=last.net.history)
    return replace(last, continuation=continuation, runs=[each.runs[0] for each in everyone])
