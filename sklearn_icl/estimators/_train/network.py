"""Start a network, set its floor, and train it with its parts."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from ..._core.ranges import FeatureRanges
from ..._training.callbacks import Progress
from ..._training.plan import TrainingSetup
from ..._training.trained import Trained
from ..._training.trainer import train
from ...nn._base import PromptNetwork
from ...nn._spec import NetworkSpec
from .._counts import CountModel
from .._data.training_data import TrainingData
from .._fitted import PromptFit, Symmetries
from .._inspect.inspection import Inspection
from .._job import Job
from .adaptive_length import AdaptiveLength, steps_per_root_prompt
from .episode_setup import episode_setup
from .order_trials import best_order, steps_of_a_trial, with_trials
from .part_selection import PartSelection
from .prompt_setup import held_out_batches, prompt_setup
from .shrinkage import shrunk

_PROMPTS_OF_A_CHECK, _TARGETS_OF_A_CHECK = 4096, 8000
_START_PROMPTS_A_STEP = 2


def train_parts(job: Job, data: TrainingData, found: Inspection) -> PromptFit:
    """Return a fit whose network still holds any parts that it has disabled."""
    with tqdm(unit="step", disable=job.settings.verbose != 1) as bar:
        if found.episodes is not None:
            return _on_episodes(job, data, found, Progress(bar, "episodes"))
        progress, safest = Progress(bar, "network"), found.symmetries[-1]
        outline = _spec(job, data, found.parts, safest).outline
        n_steps = job.settings.steps_for(steps_per_root_prompt(outline), data.n_prompts)
        each_trial = steps_of_a_trial(_plain_steps(job, outline, data), len(found.symmetries))
        if not each_trial:
            return _on_prompts(job, data, found, safest, n_steps, progress)

        # The trials are the same whatever the parts and the validation, and so is their outcome.
        settings = replace(job.settings, parts=None, max_steps=each_trial, early_stopping=False)
        brief = replace(job, settings=settings), replace(data, draw_all=None)
        plain, trials = replace(found, parts=[]), {}
        for each in found.symmetries:
            n_steps -= each_trial * (job.settings.max_steps is not None)
            of_trial = Progress(bar, f"trial of {each.order}", later_steps=n_steps)
            trials[each] = _on_prompts(*brief, plain, each, each_trial, of_trial).trained
        best, decisions = best_order(trials, data, job.settings.device)
        found = replace(found, decisions=found.decisions + decisions)
        fit = _on_prompts(job, data, found, best, n_steps, progress, start=trials[best].network)
        n_drawn = 0 if data.n_prompts else sum(each.n_drawn for each in trials.values())
        trained = with_trials(fit.trained, list(trials.values()))
        return replace(fit, trained=trained, n_prompts=fit.n_prompts + n_drawn)


def _on_episodes(job: Job, data: TrainingData, found: Inspection, progress: Progress) -> PromptFit:
    spec = job.spec(data.slots.layout).for_episodes()
    network = spec.build(found.seed)
    setup, rows, a_step = episode_setup(job, spec, network.metric, data, found)
    n_planned = data.n_prompts or a_step * setup.plan.n_steps
    trained = _run(job, spec, network, setup, n_planned, progress)
    trained = replace(trained, decisions=found.decisions)
    n_prompts, ranges = data.n_prompts or a_step * trained.runs[0].n_steps, FeatureRanges.of(rows)
    return PromptFit(trained, data.slots, found.symmetries[0], n_prompts, ranges=ranges)


def _on_prompts(
    job: Job,
    data: TrainingData,
    found: Inspection,
    symmetries: Symmetries,
    n_steps: int,
    progress: Progress,
    start: PromptNetwork | None = None,
) -> PromptFit:
    """Train a new network, the fitted one, or one with the weights of a trial as its `start`."""
    spec, previous, settings = _spec(job, data, found.parts, symmetries), job.previous, job.settings
    setup = prompt_setup(job, spec, data, symmetries, found.seed + bool(start), n_steps)
    known, plan = previous.trained.network._parts() if previous else {}, setup.plan
    fresh = [name for name in spec.outline._parts() if name not in known]
    n_earlier = previous.n_prompts if previous else 0
    n_planned = n_earlier + (data.n_prompts or plan.n_steps * plan.batch_size)
    epsilon = settings.floor(n_planned, spec.outline.n_classes)
    if previous is None:
        counts = CountModel.empty(data.slots.layout.n_classes).updated(data.sample)
        counts = counts.updated(data.held_out) if data.held_out else counts
        log_priors = _log_priors(counts, symmetries, epsilon)
        network, scaling = _started(job, spec, data, found.seed, log_priors)
        if start is not None:
            network.load_state_dict(start.state_dict(), strict=False)
    else:
        network = _continued(job, previous.trained.network, spec, data, fresh, plan.seed)
        scaling = previous.scaling
        if job.single_pass and previous.counts:
            _follow_frequencies(network, previous.counts, data, symmetries, epsilon)

    is_later_pass = previous and job.single_pass and previous.trained.continuation.step
    n_whole = 0 if is_later_pass else plan.n_steps
    callbacks = network._callbacks(scaling, settings.constraints, n_whole)
    voters = network._voters()
    candidates = [x for x in spec.optional_parts if found.tries_parts and x in (*fresh, *voters)]
    selection = PartSelection(candidates, found.tries_parts, plan.n_steps, plan.chance).initialize()
    if data.held_out and (voters or candidates) and not progress.later_steps:
        batch: Any = setup.draw
        some = data.held_out.take(slice(_PROMPTS_OF_A_CHECK))
        held_out = held_out_batches(some, batch.builder, symmetries, plan, _TARGETS_OF_A_CHECK)
        selection.set_data(held_out, data.draw_all)
        setup = replace(setup, draw=replace(batch, draw=data.draw))
        callbacks.append(selection)
    if network._kinds_of_part and plan.scheduled and settings.max_steps is None:
        may_enlarge = settings.batch_size is None and settings.learning_rate is None
        callbacks.append(AdaptiveLength(plan, steps_per_root_prompt(network), may_enlarge))

    trained = _run(job, spec, network, replace(setup, callbacks=callbacks), n_planned, progress)
    trained = replace(trained, decisions=found.decisions + selection.decisions)
    is_checked = job.single_pass or (data.validates and settings.early_stopping)
    if previous is None and is_checked and not progress.later_steps:
        trained = shrunk(trained, setup.validation or setup.sample, log_priors, plan.chance)
    n_prompts = n_earlier + (data.n_prompts or trained.n_drawn)
    return PromptFit(trained, data.slots, symmetries, n_prompts, scaling)


def _run(
    job: Job,
    spec: NetworkSpec,
    network: PromptNetwork,
    setup: TrainingSetup,
    n_prompts: int,
    progress: Progress,
) -> Trained:
    network.floor.epsilon = job.settings.floor(n_prompts, network.n_classes)
    if job.settings.verbose == 1:
        setup = replace(setup, callbacks=[*setup.callbacks, progress])
    so_far = job.previous.trained.continuation if job.previous and job.single_pass else None
    name = "partial_fit" if job.single_pass else progress.label
    return train(spec, network, setup, job.settings, so_far, name)


def _spec(job: Job, data: TrainingData, parts: list[str], symmetries: Symmetries) -> NetworkSpec:
    if job.previous is None:
        spec = job.spec(data.slots.layout)
        is_ordered, has_identity = not symmetries.exchangeable, not symmetries.symmetric_classes
        spec = spec.changed(**spec.named(positions=is_ordered, class_identity=has_identity))
    else:
        spec = job.previous.trained.spec
    spec = spec.with_parts(parts)
    if job.settings.parts is not None and set(spec.outline._parts()) != set(job.settings.parts):
        raise ValueError(
            f"parts={list(job.settings.parts)} needs architecture='standard'. This architecture "
            f"always has parts={list(spec.outline._parts())}."
        )
    return spec


def _started(
    job: Job, spec: NetworkSpec, data: TrainingData, seed: int, log_priors: np.ndarray
) -> tuple[Any, dict[str, np.ndarray]]:
    """Return a new network that answers with about these priors, and how it scales its input."""
    network = spec.build(seed)
    scaling = network._standardise(data.sample, job.settings.constraints)
    network.calibrate(torch.from_numpy(data.examples))
    network.choose_start(*_start_prompts(job, network, data, seed))
    network._start_from(torch.from_numpy(log_priors))
    return network, scaling


def _follow_frequencies(
    network: Any, so_far: CountModel, data: TrainingData, symmetries: Symmetries, epsilon: float
) -> None:
    """The steps of a pass are too few to undo the chance frequencies of a small first batch."""
    if (intercepts := network._intercepts()) is not None:
        before = _log_priors(so_far, symmetries, network.floor.epsilon)
        after = _log_priors(so_far.updated(data.sample), symmetries, epsilon)
        intercepts.data += torch.from_numpy(after - before)


def _log_priors(counts: CountModel, symmetries: Symmetries, epsilon: float) -> np.ndarray:
    """Return the logits that the floor turns into the frequencies of the classes, or nearly."""
    shares = counts.shares(symmetric=symmetries.symmetric_classes)
    return np.log(np.maximum(shares + len(shares) * epsilon * (shares - 1), shares / 4))


def _plain_steps(job: Job, network: PromptNetwork, data: TrainingData) -> int:
    """Return the steps that the network takes without any voter."""
    return job.settings.steps_for(network.training_defaults.steps_per_root_prompt, data.n_prompts)


def _start_prompts(job: Job, network: Any, data: TrainingData, seed: int) -> tuple[Any, ...]:
    """Return the arguments of `choose_start`."""
    n_chosen = _START_PROMPTS_A_STEP * _plain_steps(job, network, data)
    features, labels, _ = map(torch.from_numpy, data.sample.take(slice(n_chosen)))
    return features, labels.float(), torch.Generator().manual_seed(seed)


def _continued(
    job: Job, fitted: Any, spec: NetworkSpec, data: TrainingData, fresh: list[str], seed: int
) -> Any:
    """Return a copy of the fitted network, with the parts of `spec`. Fresh ones have no say yet."""
    if fitted._parts().keys() == spec.outline._parts().keys():
        return copy.deepcopy(fitted)
    network = spec.build(seed)
    network.load_state_dict(fitted.state_dict(), strict=False)
    features, labels, generator = _start_prompts(job, network, data, seed)
    for name in fresh:
        part = network._parts()[name]
        part.calibrate(torch.from_numpy(data.examples))
        part.start(network.columns.scaler(features), labels, generator)
        if name in network._voters():
            part.zero_vote()
    return network
