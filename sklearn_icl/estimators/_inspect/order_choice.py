"""Settle how a fit uses the order of the examples, and which of them it predicts."""

from ..._training.report import Decision
from ...nn._base import PromptNetwork
from ...prompts._examples import Examples
from .._data.training_data import TrainingData
from .._fitted import Symmetries
from .._job import Job
from .label_tests import (
    MIN_PROMPTS_FOR_COUNTS,
    counts_are_set,
    order_gives_labels_away,
    slot_effects,
)
from .symmetry_tests import order_effect, query_is_special

_DECISIVE_EFFECT = 3
_QUERY_ONLY = Symmetries(exchangeable=False)
_COUNTS_ARE_SET = Decision(
    "examples predicted",
    "the query's class",
    "The counts of the classes could give a left-out example's label away, as in balanced prompts, "
    "so only the examples of the query's class stand in for it.",
)
_NO_EFFECT = "Shuffling the examples changed nothing that the test could find."
_NO_EFFECT_IN_CLASSES = (
    "Shuffling each class's examples changed nothing, and the order of the labels did not tell the "
    "query's class."
)


def order_options(
    job: Job, network: PromptNetwork, data: TrainingData, decisions: list[Decision]
) -> list[Symmetries]:
    """Return the uses of the order to try. The last is taken if there can be no trial."""
    wanted, sample = job.settings.exchangeable, data.sample
    if network.symmetries == "unused":
        return [_QUERY_ONLY]
    if not data.slots.layout.n_context or not data.examples_in_sequence:  # nothing to test
        return [Symmetries(exchangeable=wanted is not False)]
    if wanted is False:
        return _in_order(network, sample)

    is_untested = wanted is None and len(sample.labels) < MIN_PROMPTS_FOR_COUNTS
    own_class = is_untested or counts_are_set(sample)
    effect = order_effect(sample, job.rng)
    is_like_queries, evidence = effect <= 1, _NO_EFFECT
    if own_class and not is_like_queries:  # whoever sets the counts may also sort the labels
        is_like_queries = order_effect(sample, job.rng, within_classes=True) <= 1
        is_like_queries = is_like_queries and not _labels_tell(sample)
        evidence = _NO_EFFECT_IN_CLASSES
    any_order = Symmetries(True, own_class=own_class, true_queries=not is_like_queries)
    if wanted or effect <= 1 or (is_like_queries and order_gives_labels_away(sample)):
        options = [any_order]
    elif is_like_queries:
        options = [_QUERY_ONLY, any_order]
    else:
        options = _in_order(network, sample)
        evidence = "Shuffling the examples changes the prompts, so their order may matter."
        # A slight asymmetry may cost less than giving up the extra targets.
        if _QUERY_ONLY in options or effect < _DECISIVE_EFFECT:
            options.insert(0, any_order)
    options = options if data.held_out else options[-1:]
    if wanted is None:
        outcomes = {each.exchangeable for each in options}
        outcome = "in doubt" if len(outcomes) > 1 else str(*outcomes)
        decisions.append(Decision("exchangeable", outcome, evidence))
    if own_class and options[-1].exchangeable:
        decisions.append(_COUNTS_ARE_SET)
    return options


def _in_order(network: PromptNetwork, sample: Examples) -> list[Symmetries]:
    """Predicting each example from those before it teaches far more, if they are like queries."""
    if not network.every_position or order_gives_labels_away(sample):
        return [_QUERY_ONLY]
    is_special = query_is_special(sample)
    every_position = Symmetries(False, every_position=True, true_queries=is_special)
    return [every_position, _QUERY_ONLY] if is_special else [every_position]


def _labels_tell(sample: Examples) -> bool:
    return slot_effects(sample.slots, sample.labels.shape[2])["exchangeable"].is_clear(0.005, 3)
