"""Go on from a fitted network with a whole new run, on prompts of any length that it can read."""

from dataclasses import replace
from typing import Any

import joblib
import numpy as np
import torch

from .._ranges import FeatureRanges
from .._warnings import warn
from ..nn import NetworkSpec, can_read
from ..prompts import (
    PromptLayout,
    Slots,
    check_classes,
    check_layout,
    check_layout_size,
    layout_at_width,
    name_slots,
    some_examples,
)
from ._data import TrainingData
from ._fitting import PromptFit, classes_are_symmetric, orders, run_plan
from ._plan import ClassifierSettings, Symmetries, plan_run
from ._slots import warn_if_unsorted
from ._symmetry import MIN_PROMPTS


def continued_slots(
    fit: PromptFit, X: np.ndarray, y: np.ndarray, n_context: int | None, classes: Any
) -> Slots:
    """Read X as prompts with the fitted features and classes, or say why that cannot be."""
    layout = _continued_layout(fit, X, n_context)
    fit.check(some_examples(X, layout))
    labels = _continued_labels(fit.slots, y, classes)
    pairs = zip(fit.slots.labels.tolist(), labels.tolist(), strict=True)
    moved = [old for old, new in pairs if old != new and old in labels.tolist()]
    if moved and not fit.symmetries.symmetric_classes:
        warn(
            f"The slots were {fit.slots.labels.tolist()} and are now {labels.tolist()}, so what "
            f"the network has learned of {moved[0]!r} goes to another class. To prevent that, "
            "keep each label in its slot with classes."
        )
    return replace(fit.slots, layout=layout, labels=labels)


def _continued_layout(fit: PromptFit, X: np.ndarray, n_context: int | None) -> PromptLayout:
    fitted = layout = fit.slots.layout
    needs = f"A warm start needs the fitted features and classes, {fitted}"
    if X.shape[1] != layout.n_columns and layout.n_context:
        layout = layout_at_width(layout, X.shape[1], "a warm start")
        check_layout_size(layout)
    if X.shape[1] != layout.n_columns or n_context not in (None, layout.n_context):
        raise ValueError(
            f"{needs}, but {X.shape[1]} columns do not hold such prompts with "
            f"n_context={n_context or 'auto'}. For another length, change n_context too."
        )
    if fitted.n_context and not layout.n_context:
        raise ValueError("These prompts hold no examples, so a warm start cannot go on with them.")
    if not can_read(fit.trained.network, layout.n_context):
        raise ValueError(
            f"This network reads only its fitted n_context={fitted.n_context}, so a warm "
            f"start cannot go on at {layout.n_context}. Pad shorter contexts with make_prompts."
        )
    try:
        check_layout(X, layout)
    except ValueError as error:
        raise ValueError(f"{needs}, but read like that, X is faulty. {error}") from error
    return layout


def _continued_labels(slots: Slots, y: np.ndarray, classes: Any) -> np.ndarray:
    """The network knows only slots, so each stage names them as a first fit would."""
    n_slots, seen = slots.layout.n_classes, np.unique(y)
    if classes is None and len(seen) < n_slots and set(seen.tolist()) <= set(slots.labels.tolist()):
        return slots.labels
    classes = None if classes is None else check_classes(classes)
    if classes is not None and len(classes) != n_slots:
        raise ValueError(f"A warm start needs the fitted {n_slots} classes; got classes={classes}.")
    labels = name_slots(y, n_slots, classes)
    warn_if_unsorted(labels, classes)
    return labels


def continued_names(fit: PromptFit | None, names: list[str] | None) -> list[str] | None:
    """Return the names of an example's features, which a warm start may not change."""
    fitted = None if fit is None else fit.feature_names
    if fitted and names and fitted != names:
        raise ValueError(
            f"A warm start needs the fitted features in their order, {fitted}; got {names}."
        )
    return names or fitted


def refit_network(
    fit: PromptFit, data: TrainingData, settings: ClassifierSettings, rng: np.random.Generator
) -> PromptFit:
    spec = fit.trained.spec
    network = fit.rebuilt(spec).trained.network  # free of what earlier callbacks did to it
    # The seed names the checkpoint, which has to differ with the weights that the run starts from.
    weights = [each.numpy() for each in network.state_dict().values()]
    seed = int(joblib.hash((weights, rng.integers(2**31)))[:7], 16)
    symmetries = _symmetries(fit, data, settings, rng)
    if data.validation is not None and spec.arguments.get("bank") is False:
        spec = _with_new_bank(spec, network, data, seed)
    source, plan = plan_run(spec, data, settings, symmetries, seed, single_pass=False)
    plan = replace(plan, start_competes=settings.constraints is None)  # it may break them
    n_planned = fit.n_prompts + (data.n_prompts or plan.n_steps * plan.batch_size)
    network.floor.epsilon = settings.floor(n_planned, network.n_classes)
    aids = network._aids(fit.scaling, settings.constraints, plan.n_steps)
    trained, n_new = run_plan(spec, network, source, plan, data, settings, symmetries, aids)
    trained = replace(trained, seed=fit.trained.seed)  # loading builds the module from it
    ranges = FeatureRanges.of(data.sample.features[data.sample.real])
    ranges = ranges if fit.ranges is None else ranges.joined(fit.ranges)
    changed: dict[str, Any] = {"slots": data.slots, "symmetries": symmetries, "ranges": ranges}
    return replace(fit, trained=trained, n_prompts=fit.n_prompts + n_new, **changed)


def _symmetries(
    fit: PromptFit, data: TrainingData, settings: ClassifierSettings, rng: np.random.Generator
) -> Symmetries:
    """Shuffling follows the new prompts. What is built into a network cannot."""
    network, fitted = fit.trained.network, fit.symmetries
    if fit.trained.spec.arguments.get("metric") == "alone":
        # The query of an episode is of a class that has examples, which fails the test of order.
        settings = replace(
            settings,
            exchangeable=settings.exchangeable is not False,
            symmetric_classes=settings.symmetric_classes is not False,
        )
    if settings.symmetric_classes is None and len(data.sample.labels) < MIN_PROMPTS:
        settings = replace(settings, symmetric_classes=fitted.symmetric_classes)  # too few to test
    is_symmetric = classes_are_symmetric(network, data, settings, rng)
    found = orders(network, data, settings, rng)[-1]._replace(symmetric_classes=is_symmetric)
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


def _with_new_bank(spec: NetworkSpec, network: Any, data: TrainingData, seed: int) -> NetworkSpec:
    """A bank that was of no use on earlier prompts gets another chance on these."""
    if spec.arguments.get("metric", "none") != "none":
        return spec
    spec = spec.offer(bank=True)
    fresh = spec.build(seed)
    fresh.calibrate(torch.from_numpy(data.sample.features[data.sample.real]))
    network.bank = fresh.bank
    network.bank.floor = network.floor
    return spec
