"""All that a fit decides from its prompts before it trains."""

import math
from dataclasses import dataclass

import joblib

from ..._training.report import Decision
from ...nn._spec import NetworkSpec
from .._data.training_data import StoredPrompts, TrainingData
from .._fitted import PromptFit, Symmetries
from .._job import Job
from .episodes import Episodes
from .label_tests import slot_effects
from .pool import find_pool
from .symmetry_choice import continued_symmetries, plausible_symmetries, symmetries_of_a_pass
from .symmetry_tests import MIN_PROMPTS

_MOST_FEATURES_WITHOUT_METRIC = 16  # so few, the columns' own weights soon learn to combine
_LEAST_STEPS_TO_TRY, _LEAST_PROMPTS_TO_TRY = 20, 50
_WORTH_THE_EPISODES = (0.02, 3)  # in log loss and in its errors; other fits do worse on new classes
_TESTED = {
    "exchangeable": "the order of the labels",
    "symmetric_classes": "how common each slot is",
}


@dataclass(frozen=True)
class Inspection:
    seed: int
    symmetries: list[Symmetries]  # if there are several, each is tried
    parts: list[str]  # the optional parts that the network starts with
    tries_parts: bool
    decisions: list[Decision]
    episodes: Episodes | None = None  # if the prompts are episodes of one pool of rows


def inspect_prompts(job: Job, data: TrainingData) -> Inspection:
    if job.previous is not None:
        return _for_a_fitted_network(job, job.previous, data)
    decisions: list[Decision] = []
    episodes = _episodes(job, data, decisions)
    seed = int(job.rng.integers(2**31))
    if episodes is not None:
        both = Symmetries(exchangeable=True, symmetric_classes=True, own_class=True)
        return Inspection(seed, [both], ["metric"], False, decisions, episodes)
    spec = job.spec(data.slots.layout)
    parts = _parts(job, spec, data, has_pool=bool(decisions))
    symmetries = plausible_symmetries(job, spec.outline, data, decisions)
    if parts and job.settings.parts is None and not _tries_parts(job, data):
        decisions.append(Decision("parts", "not tried", "The fit has too few steps or prompts."))
    return Inspection(seed, symmetries, parts, _tries_parts(job, data), decisions)


def _tries_parts(job: Job, data: TrainingData) -> bool:
    has_time = (job.settings.max_steps or _LEAST_STEPS_TO_TRY) >= _LEAST_STEPS_TO_TRY
    has_prompts = (data.n_prompts or math.inf) >= _LEAST_PROMPTS_TO_TRY
    return job.settings.parts is None and data.held_out is not None and has_prompts and has_time


def _episodes(job: Job, data: TrainingData, decisions: list[Decision]) -> Episodes | None:
    """Return the episodes behind the prompts, if a metric alone can learn all that they hold."""
    layout, tests = data.slots.layout, {}
    if data.pool is None or not job.takes_episodes(layout):
        return None
    if not isinstance(data.pool, StoredPrompts):
        episodes = Episodes.of_tasks(data.pool, layout.n_context, job.rng)
    elif (pool := find_pool(data.pool)) is None:
        return None
    else:
        episodes = Episodes.of(pool, layout.n_classes)
        if len(pool.slots) >= MIN_PROMPTS:
            tests = slot_effects(pool.slots, layout.n_classes)
    tests = {name: gain for name, gain in tests.items() if getattr(job.settings, name) is None}
    found = f"The same {len(episodes.features):,} rows of {len(episodes.members):,} classes recur"
    for name, gain in tests.items():
        if gain.is_clear(*_WORTH_THE_EPISODES):
            evidence = f"{found}, but knowing {_TESTED[name]} {gain}."
            decisions.append(Decision("episodes", "no", evidence))
            return None
    decisions.append(Decision("episodes", "yes: the metric alone", f"{found} in the prompts."))
    for name, gain in tests.items():
        decisions.append(Decision(name, "True", f"Knowing {_TESTED[name]} {gain}."))
    return episodes


def _parts(job: Job, spec: NetworkSpec, data: TrainingData, *, has_pool: bool = False) -> list[str]:
    """Return the parts that were asked for, or else those that are worth a trial."""
    if job.settings.parts is not None:
        return list(job.settings.parts)
    layout, n_prompts = data.slots.layout, len(data.sample.labels)
    is_wide = has_pool or layout.n_features > _MOST_FEATURES_WITHOUT_METRIC
    suits = {"metric": is_wide and n_prompts >= MIN_PROMPTS, "bank": _tries_parts(job, data)}
    return [name for name in spec.optional_parts if layout.n_context and suits.get(name, True)]


def _for_a_fitted_network(job: Job, fit: PromptFit, data: TrainingData) -> Inspection:
    spec, network = fit.trained.spec, fit.trained.network
    fitted, asked = list(network._parts()), job.settings.parts
    if job.single_pass or network._is_metric:
        if asked is not None and set(asked) != set(fitted):
            raise ValueError(
                f"The network was fitted with parts={fitted}, which this call cannot change to "
                f"{list(asked)}. Call fit without warm_start, or clone the estimator."
            )
        parts = fitted
    else:
        # A part that was of no use on earlier prompts gets another chance on these.
        further = _parts(job, spec, data) if _tries_parts(job, data) else []
        parts = [*fitted, *further] if asked is None else list(asked)
    if job.single_pass:
        symmetries = [symmetries_of_a_pass(fit, data)]
        return Inspection(fit.trained.seed, symmetries, parts, False, fit.trained.decisions)
    # The seed names the checkpoint, which has to differ with the weights that the run starts from.
    weights = [each.numpy() for each in network.state_dict().values()]
    seed = int(joblib.hash((weights, job.rng.integers(2**31)))[:7], 16)
    symmetries = [continued_symmetries(job, fit, data)]
    return Inspection(seed, symmetries, parts, _tries_parts(job, data), [])
