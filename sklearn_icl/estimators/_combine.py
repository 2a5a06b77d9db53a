"""Step 4 of a fit: take out the parts that were set aside, and join the record to any earlier."""

from dataclasses import replace

from .._core.ranges import FeatureRanges
from .._training.net import skorch_net
from .._training.report import Run
from .._training.trained import Trained
from ._criterion import LogLoss
from ._fitted import PromptFit
from ._inspect.findings import Findings
from ._job import Job
from ._read.data import TrainingData
from ._train.network import Training


def combine_parts(
    job: Job, data: TrainingData, findings: Findings, training: Training
) -> PromptFit:
    trained, symmetries, scaling, examples, n_prompts = training
    trained, previous, names = _pruned(trained), job.previous, data.feature_names
    if findings.episodes is not None:  # its net holds the pool and the metric's copies
        net = skorch_net(trained.network, LogLoss(trained.network))
        net.history, trained = trained.continuation.history, replace(trained, net=net)
    ranges = previous.ranges if previous and job.single_pass else FeatureRanges.of(examples)
    if previous is not None:
        trained = replace(trained, seed=previous.trained.seed)  # loading builds the module from it
        names = names or previous.feature_names
        if ranges is not None and previous.ranges is not None:
            ranges = ranges.joined(previous.ranges)
        if job.single_pass:
            trained = replace(trained, runs=_with_a_pass(previous.trained.runs, *trained.runs))
    split_state = None if findings.episodes else job.split_state
    return PromptFit(
        trained, data.slots, symmetries, n_prompts, scaling, names, ranges, split_state
    )


def _pruned(trained: Trained) -> Trained:
    spec, network = trained.spec, trained.network
    if silenced := vars(network).pop("_silenced", ()):
        for name in set(silenced) - {"columns"}:
            network._remove(name)
        spec = spec.with_parts(network._parts())
    return replace(trained, spec=spec, continuation=trained.continuation.of_network(network))


def _with_a_pass(runs: list[Run], further: Run) -> list[Run]:
    """Passes share one line, however many there are."""
    *earlier, last = runs
    if last.network != further.network:
        return [*runs, further]
    n_steps, seconds = last.n_steps + further.n_steps, last.seconds + further.seconds
    return [*earlier, further._replace(n_steps=n_steps, seconds=seconds)]
