"""What a fit leaves behind, and its form as plain data."""

from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from .._core.ranges import FeatureRanges
from .._training.trained import Trained
from ..nn._spec import NetworkSpec
from ..prompts._examples import Slots
from ..prompts._layout import PromptLayout
from ._counts import CountModel
from ._criterion import LogLoss


class Symmetries(NamedTuple):
    """Which of a prompt's examples are trained on, which others each may read, and the classes."""

    exchangeable: bool
    every_position: bool = False
    symmetric_classes: bool = False
    own_class: bool = False  # only examples of the query's class can take its place
    true_queries: bool = False  # the other targets are unlike queries, and serve only in training

    @property
    def order(self) -> str:
        ordered = "in order" if self.every_position else "queries only"
        return "any order" if self.exchangeable else ordered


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
    counts: CountModel | None = None

    def check(self, examples: np.ndarray, *, refuse: bool = False) -> None:
        """Warn or `refuse` if (n, p) features, as the user gave them, are unlike the fit's."""
        if self.ranges is None:
            return
        names, origin = self.feature_names or range(examples.shape[1]), self.slots.origin
        moved, advice = examples - origin, "Encode and scale the features as in training."
        self.ranges.check(moved, lambda at: f"Feature {names[at]!r}", advice, origin, refuse=refuse)

    def log_priors(self, counts: np.ndarray) -> np.ndarray:
        """Return the priors that the network has learned to apply to slots with these counts."""
        if self.counts is None:
            return np.zeros(len(counts))
        is_symmetric = self.symmetries.symmetric_classes or len(counts) != len(self.slots.labels)
        return self.counts.log_priors(counts, symmetric=is_symmetric)

    def can_read(self, n_context: int) -> bool:
        return self.trained.spec.can_read(self.trained.network, n_context)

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
            "counts": self.counts and list(self.counts),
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
        counts = plain["counts"] and CountModel(*plain["counts"])
        return cls(trained, slots, symmetries, ranges=ranges, counts=counts, **details)
