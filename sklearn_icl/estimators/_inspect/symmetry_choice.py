"""Settle which symmetries a network is trained with, from the parameters and the tests."""

from dataclasses import replace

from ..._core.warnings import warn
from ..._training.report import Decision
from ...nn._base import PromptNetwork
from .._data.training_data import TrainingData
from .._fitted import PromptFit, Symmetries
from .._job import Job
from .label_tests import MIN_PROMPTS_FOR_COUNTS, counts_are_set, order_gives_labels_away
from .order_choice import order_options
from .symmetry_tests import MIN_PROMPTS, class_effect


def plausible_symmetries(
    job: Job, network: PromptNetwork, data: TrainingData, decisions: list[Decision]
) -> list[Symmetries]:
    """Return the options to try, as `order_options` does, and add each test to `decisions`."""
    options = order_options(job, network, data, decisions)
    if not (options[-1].exchangeable and options[-1].own_class):
        is_symmetric = _classes_are_symmetric(job, network, data, decisions)
        return [each._replace(symmetric_classes=is_symmetric) for each in options]
    # Sorted labels tell the classes apart, but not to a network that ignores the order.
    unsorted = replace(data, sample=data.sample.with_shuffled_context(job.rng))
    is_symmetric = _classes_are_symmetric(job, network, unsorted, decisions)
    values = [bool(job.settings.symmetric_classes)] * (len(options) - 1) + [is_symmetric]
    return [x._replace(symmetric_classes=value) for x, value in zip(options, values, strict=True)]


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
    if network.symmetries == "built in" and not fitted.exchangeable:
        settings = replace(settings, exchangeable=bool(settings.exchangeable))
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
    if fitted.exchangeable and not found.exchangeable:
        return fitted._replace(own_class=counts_are_set(data.sample), true_queries=True)
    return found._replace(symmetric_classes=fitted.symmetric_classes)


def symmetries_of_a_pass(fit: PromptFit, data: TrainingData) -> Symmetries:
    """The earlier choice stays, unless it would give the labels of these prompts away."""
    fitted, sample = fit.symmetries, data.sample
    if len(sample.labels) < MIN_PROMPTS_FOR_COUNTS or not fit.slots.layout.n_context:
        return fitted
    return fitted._replace(
        own_class=fitted.own_class or (fitted.exchangeable and counts_are_set(sample)),
        every_position=fitted.every_position and not order_gives_labels_away(sample),
    )


def _classes_are_symmetric(
    job: Job, network: PromptNetwork, data: TrainingData, decisions: list[Decision]
) -> bool:
    if network.symmetries == "unused" or data.slots.layout.n_context == 0:
        return False
    if job.settings.symmetric_classes is not None:
        return job.settings.symmetric_classes
    is_symmetric, evidence = False, f"Under {MIN_PROMPTS} prompts are too few to test it."
    if len(data.sample.labels) >= MIN_PROMPTS:
        is_symmetric = class_effect(data.sample, job.rng) <= 1
        change = "nothing that the test could find" if is_symmetric else "the prompts"
        evidence = f"Renaming the classes changed {change}."
    decisions.append(Decision("symmetric_classes", str(is_symmetric), evidence))
    return is_symmetric
