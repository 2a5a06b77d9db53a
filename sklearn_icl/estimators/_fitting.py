"""The way from prompts to the loop: settle the symmetries, build the network and train it."""

import copy
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch

from .._ranges import FeatureRanges
from .._training import BatchSource, Plan, Trained, train
from ..nn import Aids, NetworkSpec, PromptNetwork
from ..prompts import Examples, PromptLayout, Slots
from . import _symmetry
from ._criterion import LogLoss
from ._data import TrainingData
from ._plan import ClassifierSettings, Symmetries, plan_run
from ._predict import Predictor
from ._stacking import train_with_bank

_START_PROMPTS_A_STEP = 2
_DECISIVE_EFFECT = 3
_ANY_ORDER = Symmetries(exchangeable=True)
_EVERY_POSITION = Symmetries(exchangeable=False, every_position=True)
_QUERY_ONLY = Symmetries(exchangeable=False)


@dataclass(frozen=True)
class PromptFit:
    """A trained network, with what it takes to give it prompts."""

    trained: Trained
    slots: Slots
    symmetries: Symmetries
    n_prompts: int
    scaling: dict[str, np.ndarray] = field(default_factory=dict)
    feature_names: list[str] | None = None  # of one example, if its episodes came from a frame
    ranges: FeatureRanges | None = None  # from the slots' origin
    split_state: dict[str, Any] | None = None  # of the generator that chose what was held out

    def check(self, examples: np.ndarray) -> None:
        """Warn if (n, p) features, as the user gave them, are unlike those of training."""
        if self.ranges is not None:
            names, origin = self.feature_names or range(examples.shape[1]), self.slots.origin
            advice = "Encode and scale the features as in training."
            self.ranges.check(
                examples - origin, lambda at: f"Feature {names[at]!r}", advice, origin
            )

    def rebuilt(self, spec: NetworkSpec) -> Self:
        """Return a copy as it would be loaded, with the same weights in the network of `spec`."""
        return self.from_plain(self.to_plain() | {"arguments": spec.arguments})

    def to_plain(self) -> dict[str, Any]:
        return self.trained.to_plain() | {
            "epsilon": self.trained.network.floor.epsilon,
            "layout": asdict(self.slots.layout),
            "slot_labels": self.slots.labels,
            **self.symmetries._asdict(),
            "n_prompts": self.n_prompts,
            "scaling": self.scaling,
            "feature_names": self.feature_names,
            "origin": self.slots.origin,
            "ranges": self.ranges and asdict(self.ranges),
            "split_state": self.split_state,
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        trained = Trained.from_plain(plain, LogLoss)
        trained.network.floor.epsilon = plain["epsilon"]
        slots = Slots(PromptLayout(**plain["layout"]), plain["slot_labels"], plain["origin"])
        symmetries = Symmetries(*(plain[name] for name in Symmetries._fields))
        names = ("n_prompts", "scaling", "feature_names", "split_state")
        details = {name: plain[name] for name in names}
        ranges = plain["ranges"] and FeatureRanges(**plain["ranges"])
        return cls(trained, slots, symmetries, ranges=ranges, **details)


def fit_network(
    spec: NetworkSpec,
    data: TrainingData,
    settings: ClassifierSettings,
    rng: np.random.Generator,
    *,
    single_pass: bool = False,
) -> PromptFit:
    """Train a network for each plausible treatment of order, and keep the best."""
    seed = int(rng.integers(2**31))
    symmetric_classes = classes_are_symmetric(spec.outline, data, settings, rng)

    if data.slots.layout.n_context:
        features, labels, _ = map(torch.from_numpy, data.sample)
        spec = spec.offer(**spec.outline._optional_parts(features, labels.float()))
    if data.validation is None and spec.arguments.get("bank"):
        spec = spec.offer(bank=False)  # only held-out prompts can tell how far to trust it
    ranges = FeatureRanges.of(data.sample.features[data.sample.real])

    def candidate(order: Symmetries) -> PromptFit:
        symmetries = order._replace(symmetric_classes=symmetric_classes)
        own = spec.offer(positions=not order.exchangeable, class_identity=not symmetric_classes)
        source, plan = plan_run(own, data, settings, symmetries, seed, single_pass=single_pass)
        network = own.build(seed)
        n_planned = data.n_prompts or plan.n_steps * plan.batch_size
        network.floor.epsilon = settings.floor(n_planned, network.n_classes)
        scaling = _initialise(network, data, settings, seed)
        aids = network._aids(scaling, settings.constraints, plan.n_steps)
        trained, n_prompts = run_plan(own, network, source, plan, data, settings, symmetries, aids)
        return PromptFit(trained, data.slots, symmetries, n_prompts, scaling, ranges=ranges)

    candidates = [candidate(each) for each in orders(spec.outline, data, settings, rng)]
    if (validation := data.validation) is None or len(candidates) == 1:
        return candidates[0]
    return min(candidates, key=lambda fit: _query_loss(fit, validation, settings.device))


def run_plan(
    spec: NetworkSpec,
    network: Any,
    source: BatchSource,
    plan: Plan,
    data: TrainingData,
    settings: ClassifierSettings,
    symmetries: Symmetries,
    aids: Aids,
) -> tuple[Trained, int]:
    """Train the network, with its bank if it has one. Also count the prompts that it saw."""
    run = spec, network, source, LogLoss(network, seeds_global_generator=not spec.is_shipped), plan
    if data.validation is not None and spec.arguments.get("bank"):
        trained = train_with_bank(*run, data, settings, symmetries)
    else:
        trained = train(*run, settings, aids=aids)
    return trained, data.n_prompts or trained.continuation.step * plan.batch_size


def continue_network(fit: PromptFit, data: TrainingData, settings: ClassifierSettings) -> PromptFit:
    """Make one more pass with a copy of the network."""
    spec, previous = fit.trained.spec, fit.trained.continuation
    source, plan = plan_run(
        spec, data, settings, fit.symmetries, fit.trained.seed, single_pass=True
    )
    network, n_prompts = copy.deepcopy(fit.trained.network), fit.n_prompts + (data.n_prompts or 0)
    network.floor.epsilon = settings.floor(n_prompts, network.n_classes)
    criterion = LogLoss(network, seeds_global_generator=not spec.is_shipped)
    aids = network._aids(fit.scaling, settings.constraints, 0 if previous.step else plan.n_steps)
    trained = train(spec, network, source, criterion, plan, settings, aids=aids, previous=previous)
    return replace(fit, trained=trained, n_prompts=n_prompts)


def _initialise(
    network: PromptNetwork, data: TrainingData, settings: ClassifierSettings, seed: int
) -> dict[str, np.ndarray]:
    scaling = network._standardise(data.sample, settings.constraints)
    network.calibrate(torch.from_numpy(data.sample.features[data.sample.real]))
    n_chosen = _START_PROMPTS_A_STEP * settings.steps_for(network, data.n_prompts)
    features, labels, _ = map(torch.from_numpy, data.sample.take(slice(n_chosen)))
    network.choose_start(features, labels.float(), torch.Generator().manual_seed(seed))
    return scaling


def classes_are_symmetric(
    network: PromptNetwork,
    data: TrainingData,
    settings: ClassifierSettings,
    rng: np.random.Generator,
) -> bool:
    if network.symmetries == "unused" or data.slots.layout.n_context == 0:
        return False
    if settings.symmetric_classes is not None:
        return settings.symmetric_classes
    testable = len(data.sample.labels) >= _symmetry.MIN_PROMPTS
    return testable and not _symmetry.classes_differ(data.sample, rng)


def orders(
    network: PromptNetwork,
    data: TrainingData,
    settings: ClassifierSettings,
    rng: np.random.Generator,
) -> list[Symmetries]:
    """Return the treatments of order to try. The last one is always valid."""
    if network.symmetries == "unused":
        return [_QUERY_ONLY]
    if settings.exchangeable:
        return [_ANY_ORDER]
    is_auto, has_context = settings.exchangeable is None, data.slots.layout.n_context > 0
    effect = _symmetry.order_effect(data.sample, rng) if is_auto and has_context else 0.0
    if is_auto and effect <= 1:
        return [_ANY_ORDER]
    treatments = [_EVERY_POSITION] if network.every_position and data.examples_in_sequence else []
    if not treatments or _symmetry.query_is_special(data.sample):
        treatments.append(_QUERY_ONLY)
    # A slight asymmetry may cost less than giving up the extra targets; held-out queries tell.
    if is_auto and (_QUERY_ONLY in treatments or effect < _DECISIVE_EFFECT):
        treatments.insert(0, _ANY_ORDER)
    return treatments[-1:] if data.validation is None else treatments


def _query_loss(fit: PromptFit, validation: Examples, device: str) -> float:
    features, labels, weights = validation
    log_proba = Predictor(fit.trained.network, device).log_proba(features, labels[:, :-1])
    return -float(np.average(log_proba[labels[:, -1]], weights=weights))
