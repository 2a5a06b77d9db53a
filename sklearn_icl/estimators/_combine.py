"""Step 4 of a fit: take out the parts that were disabled, and join the record to any earlier."""

from dataclasses import replace

from .._core.ranges import FeatureRanges
from .._training.net import skorch_net
from .._training.report import RunSummary
from .._training.trained import Trained
from ._counts import CountModel
from ._criterion import LogLoss
from ._data.training_data import TrainingData
from ._fitted import PromptFit
from ._job import Job


def combine_parts(job: Job, data: TrainingData, fit: PromptFit) -> PromptFit:
    trained, previous, names = _pruned(fit.trained), job.previous, data.feature_names
    fit = replace(fit, counts=_counts(job, data))
    if not isinstance(trained.net.criterion_, LogLoss):  # that of episodes holds their rows
        net = skorch_net(trained.network, LogLoss(trained.network))
        net.history = trained.continuation.history
        return replace(fit, trained=replace(trained, net=net), feature_names=names)
    ranges = previous.ranges if previous and job.single_pass else FeatureRanges.of(data.examples)
    if previous is not None:
        trained = replace(trained, seed=previous.trained.seed)  # loading builds the module from it
        names = names or previous.feature_names
        if ranges is not None and previous.ranges is not None:
            ranges = ranges.joined(previous.ranges)
        if job.single_pass:
            trained = replace(trained, runs=_with_a_pass(previous.trained.runs, *trained.runs))
    fit = replace(fit, trained=trained, feature_names=names, ranges=ranges)
    return replace(fit, split_state=job.split_state)


def _counts(job: Job, data: TrainingData) -> CountModel | None:
    earlier = job.previous and job.previous.counts
    if job.previous and job.single_pass:
        return earlier.updated(data.sample) if earlier else None  # one batch says too little
    start = earlier.discounted() if earlier else CountModel.empty(data.slots.layout.n_classes)
    return start.updated(data.sample)


def _pruned(trained: Trained) -> Trained:
    spec, network = trained.spec, trained.network
    if disabled := vars(network).pop("_disabled", ()):
        for name in set(disabled) - {"columns"}:
            network._remove(name)
        spec = spec.with_parts(network._parts())
    return replace(trained, spec=spec, continuation=trained.continuation.of_network(network))


def _with_a_pass(runs: list[RunSummary], further: RunSummary) -> list[RunSummary]:
    """Passes share one line, however many there are."""
    *earlier, last = runs
    if last.network != further.network:
        return [*runs, further]
    n_steps, seconds = last.n_steps + further.n_steps, last.seconds + further.seconds
    return [*earlier, further._replace(n_steps=n_steps, seconds=seconds)]
