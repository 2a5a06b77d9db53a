"""Settle which symmetries a network is trained with, from the parameters and the tests."""

from dataclasses import replace

from numpy.random import Generator

from ..._core.warnings import warn
from ...nn._base import PromptNetwork
from .._fitted import PromptFit, Symmetries
from .._job import ClassifierSettings, Job
from .._read.data import TrainingData
from .symmetry import MIN_PROMPTS, classes_differ, order_effect, query_is_special

_DECISIVE_EFFECT = 3
_ANY_ORDER = Symmetries(exchangeable=True)
_EVERY_POSITION = Symmetries(exchangeable=False, every_position=True)
_QUERY_ONLY = Symmetries(exchangeable=False)


def plausible_symmetries(job: Job, network: PromptNetwork, data: TrainingData) -> list[Symmetries]:
    is_symmetric = _classes_are_symmetric(network, data, job.settings, job.rng)
    orders = _orders(network, data, job.settings, job.rng)
    return [each._replace(symmetric_classes=is_symmetric) for each in orders]


def continued_symmetries(job: Job, fit: PromptFit, data: TrainingData) -> Symmetries:
    """Shuffling follows the new prompts. What is built into a network cannot."""
    network, fitted, settings = fit.trained.network, fit.symmetries, job.settings
    if fit.trained.spec.arguments.get("metric") == "alone":
        # The query of an episode is of a class that has examples, which fails the test of order.
        settings = replace(
            settings,
            exchangeable=settings.exchangeable is not False,
            symmetric_classes=settings.symmetric_classes is not False,
        )
    if settings.symmetric_classes is None and len(data.sample.labels) < MIN_PROMPTS:
        settings = replace(settings, symmetric_classes=fitted.symmetric_classes)  # too few to test
    found = plausible_symmetries(replace(job, settings=settings), network, data)[-1]
    if network.symmetries != "built in":
        return found
    for name in ("exchangeable", "symmetric_classes"):
        built = getattr(fitted, name)
        if built != getattr(found, name) and (built or getattr(settings, name)):
            warn(
                f"The network was built with {name}={built}, which these prompts or parameters "
                f"contradict. A warm start cannot change that: set {name}={not built} from the "
                "first fit on."
            )
    if fitted.exchangeable or found.exchangeable:
        return fitted
    return fitted._replace(every_position=found.every_position)


def _classes_are_symmetric(
    network: PromptNetwork, data: TrainingData, settings: ClassifierSettings, rng: Generator
) -> bool:
    if network.symmetries == "unused" or data.slots.layout.n_context == 0:
        return False
    if settings.symmetric_classes is not None:
        return settings.symmetric_classes
    testable = len(data.sample.labels) >= MIN_PROMPTS
    return testable and not classes_differ(data.sample, rng)


def _orders(
    network: PromptNetwork, data: TrainingData, settings: ClassifierSettings, rng: Generator
) -> list[Symmetries]:
    """Return the treatments of order to try. The last one is always valid."""
    if network.symmetries == "unused":
        return [_QUERY_ONLY]
    if settings.exchangeable:
        return [_ANY_ORDER]
    is_auto, has_context = settings.exchangeable is None, data.slots.layout.n_context > 0
    effect = order_effect(data.sample, rng) if is_auto and has_context else 0.0
    if is_auto and effect <= 1:
        return [_ANY_ORDER]
    treatments = [_EVERY_POSITION] if network.every_position and data.examples_in_sequence else []
    if not treatments or query_is_special(data.sample):
        treatments.append(_QUERY_ONLY)
    # A slight asymmetry may cost less than giving up the extra targets; held-out queries tell.
    if is_auto and (_QUERY_ONLY in treatments or effect < _DECISIVE_EFFECT):
        treatments.insert(0, _ANY_ORDER)
    return treatments[-1:] if data.validation is None else treatments
