"""All that a fit decides from its prompts before it trains."""

from dataclasses import dataclass

import joblib
import torch

from ...nn._spec import NetworkSpec
from .._fitted import PromptFit, Symmetries
from .._job import Job
from .._read.data import StoredPrompts, TrainingData
from .episodes import Episodes
from .treatments import continued_symmetries, plausible_symmetries


@dataclass(frozen=True)
class Findings:
    seed: int
    symmetries: list[Symmetries]  # a network is trained with each
    parts: list[str]  # the optional parts to add to it
    episodes: Episodes | None = None  # if the prompts are episodes of one pool of rows


def inspect_prompts(job: Job, data: TrainingData) -> Findings:
    if job.previous is not None:
        return _for_a_fitted_network(job, job.previous, data)
    episodes = _episodes(job, data)
    seed = int(job.rng.integers(2**31))
    if episodes is not None:
        return Findings(seed, [Symmetries(True, symmetric_classes=True)], ["metric"], episodes)
    spec = job.spec(data.slots.layout)
    return Findings(seed, plausible_symmetries(job, spec.outline, data), _parts(spec, data))


def _episodes(job: Job, data: TrainingData) -> Episodes | None:
    if data.pool is None or not job.takes_episodes(data.slots.layout):
        return None
    if isinstance(data.pool, StoredPrompts):
        return Episodes.of_prompts(data.pool)
    return Episodes.of_tasks(data.pool, data.slots.layout.n_context, job.rng)


def _parts(spec: NetworkSpec, data: TrainingData) -> list[str]:
    kinds = spec.outline._parts if data.slots.layout.n_context else {}
    features, labels, _ = map(torch.from_numpy, data.sample)
    chosen: list[str] = []
    for name, kind in kinds.items():
        if kind.is_called_for(features, labels.float(), chosen):
            chosen.append(name)
    # A user's subclass may lack a part's arguments.
    return [name for name in chosen if spec.named(**kinds[name].included) == kinds[name].included]


def _for_a_fitted_network(job: Job, fit: PromptFit, data: TrainingData) -> Findings:
    spec, network = fit.trained.spec, fit.trained.network
    if job.single_pass:
        return Findings(fit.trained.seed, [fit.symmetries], [])
    # The seed names the checkpoint, which has to differ with the weights that the run starts from.
    weights = [each.numpy() for each in network.state_dict().values()]
    seed = int(joblib.hash((weights, job.rng.integers(2**31)))[:7], 16)
    # A part that was of no use on earlier prompts gets another chance on these.
    apart = [kind for kind in network._parts.values() if kind.trains_apart and data.validation]
    dropped = [kind.name for kind in apart if kind.left_out.items() <= spec.arguments.items()]
    return Findings(seed, [continued_symmetries(job, fit, data)], dropped)
