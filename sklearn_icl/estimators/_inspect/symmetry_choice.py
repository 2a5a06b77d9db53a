"""Settle which symmetries a network is trained with, from the parameters and the tests."""

from dataclasses import replace

from ..._core.warnings import warn
from ..._training.report import Decision
from ...nn._base import PromptNetwork
from .._data.training_data import TrainingData
from .._fitted import PromptFit, Symmetries
from .._job import Job
from .symmetry_tests import MIN_PROMPTS, class_effect, order_effect, query_is_special

_DECISIVE_EFFECT = 3
_ANY_ORDER = Symmetries(exchangeable=True)
_EVERY_POSITION = Symmetries(exchangeable=False, every_position=True)
_QUERY_ONLY = Symmetries(exchangeable=False)


def plausible_symmetries(
    job: Job, network: PromptNetwork, data: TrainingData, decisions: list[Decision]
) -> list[Symmetries]:
    """Return the options to try, the simplest first, and add each test to `decisions`."""
    is_symmetric = _classes_are_symmetric(job, network, data, decisions)
    orders = _orders(job, network, data, decisions)
    return [each._replace(symmetric_classes=is_symmetric) for each in orders]


def continued_symmetries(job: Job, fit: PromptFit, data: TrainingData) -> Symmetries:
    """Shuffling follows the new prompts. What is built into a network cannot."""
    network, fitted, settings = fit.trained.network, fit.symmetries, job.settings
    if network._is_metric:
        # The query of an episode is of a class that has examples, which fails the test of order.
        settings = replace(
            settings,
            exchangeable=settings.exchangeable is not False,
            symmetric_classes=settings.symmetric_classes is not False,
        )
    if settings.symmetric_classes is None and len(data.sample.labels) < MIN_PROMPTS:
        settings = replace(settings, symmetric_classes=fitted.symmetric_classes)  # too few to test
    found = plausible_symmetries(replace(job, settings=settings), network, data, [])[-1]
    if network.symmetries != "built in":
        return found
    for name in ("exchangeable", "symmetric_classes"):
        built = getattr(fitted, name)
        if built != getattr(found, name) and (built or getattr(settings, name)):
            message = (
                f"The network was built with {name}={built}, which these prompts or parameters "
                f"contradict. A warm start cannot change that: set {name}={not built} from the "
                "first fit on."
            )
            if getattr(job.settings, name) is not None:
                raise ValueError(message)
            warn(message)  # a test may have raised a false alarm
    if fitted.exchangeable or found.exchangeable:
        return fitted
    return fitted._replace(every_position=found.every_position)


def _classes_are_symmetric(
    job: Job, network: PromptNetwork, data: TrainingData, decisions: list[Decision]
) -> bool:
    if network.symmetries == "unused" or data.slots.layout.n_context == 0:
        return False
    if job.settings.symmetric_classes is not None:
        return job.settings.symmetric_classes
    if len(data.sample.labels) < MIN_PROMPTS:
        decisions.append(Decision("symmetric_classes", "False", "too few prompts to test"))
        return False
    effect = class_effect(data.sample, job.rng)
    decisions.append(Decision("symmetric_classes", str(effect <= 1), _evidence("renaming", effect)))
    return effect <= 1


def _orders(
    job: Job, network: PromptNetwork, data: TrainingData, decisions: list[Decision]
) -> list[Symmetries]:
    """Return the uses of the order to try. The last one is always valid."""
    if network.symmetries == "unused":
        return [_QUERY_ONLY]
    is_auto, effect = job.settings.exchangeable is None, 0.0
    if is_auto and data.slots.layout.n_context:
        effect = order_effect(data.sample, job.rng)
    options = [_ANY_ORDER]
    if effect > 1 or job.settings.exchangeable is False:
        in_sequence = network.every_position and data.examples_in_sequence
        options = [_EVERY_POSITION] if in_sequence else []
        if not options or query_is_special(data.sample):
            options.append(_QUERY_ONLY)
        # A slight asymmetry may cost less than giving up the extra targets; held-out queries tell.
        if is_auto and (_QUERY_ONLY in options or effect < _DECISIVE_EFFECT):
            options.insert(0, _ANY_ORDER)
    options = options[-1:] if data.held_out is None else options
    if effect:
        outcome = "in doubt" if effect > 1 and _ANY_ORDER in options else str(effect <= 1)
        decisions.append(Decision("exchangeable", outcome, _evidence("shuffling", effect)))
    return options


def _evidence(change: str, effect: float) -> str:
    return f"{change} has {effect:.2f} times the critical effect"
