"""What the two default networks share: their columns, and the place of each optional part."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor

from ..._core.parameters import check_option
from .._base import PromptNetwork, Prompts
from .._floor import ProbabilityFloor
from .._part import Shape, Voter
from .bank.part import Bank
from .columns import ColumnMaker, Columns
from .context import Context
from .metric.part import Metric
from .rules.part import Rules

MetricUse = Literal["none", "added"]

_MOST_FEATURES_AT_FULL_RATE = 64


class EvidenceNetwork(PromptNetwork):
    """The logits are those that a subclass reads from the columns, as the voters amend them."""

    many_targets = True
    every_position = True
    symmetries = "built in"
    _kinds_of_part: ClassVar = {each.name: each for each in (Rules, Metric, Bank)}
    _disabled: Collection[str] = ()  # the parts, or "columns", that a fit has set aside

    def __init__(
        self, shape: Shape, epsilon: float, rules: bool, metric: MetricUse, bank: bool
    ) -> None:
        super().__init__(shape.n_features, shape.n_classes, ProbabilityFloor(epsilon))
        if metric == "alone":
            raise ValueError("For a metric on its own, use the class MetricNetwork.")
        check_option("metric", metric, ("none", "added"))
        self._any_classes, self._shape = not shape.class_identity, shape._replace(generator=None)
        self.register_module("metric", None)
        # The columns are drawn first, so that their initial weights do not depend on the parts.
        self.columns = ColumnMaker(shape)
        self._build_readers(shape)
        if not rules:
            self._remove("rules")
        self.bank = Bank(shape, self.floor) if bank else None
        self.metric = None if metric == "none" else Metric(shape)
        if (p := shape.n_features) > _MOST_FEATURES_AT_FULL_RATE:  # a step moves all their votes
            rate = self.training_defaults.learning_rate * _MOST_FEATURES_AT_FULL_RATE / p
            self.training_defaults = replace(self.training_defaults, learning_rate=rate)

    def logits(self, prompts: Prompts) -> Tensor:
        features, labels, targets, _ = prompts
        if "columns" in self._disabled:
            logits = features.new_zeros(len(features), len(targets), labels.shape[2])
        else:
            logits = self._read_columns(prompts, *self.columns(prompts, "rules" in self._parts()))
        for voter in self._voters().values():
            logits = voter.amended(logits, voter.votes(prompts, self.columns), voter.shares)
        return logits

    def calibrate(self, examples: Tensor) -> None:
        self.columns.scaler.fit(examples)
        for part in self._parts().values():
            part.calibrate(examples)

    def choose_start(self, features: Tensor, labels: Tensor, generator: torch.Generator) -> None:
        scaled = self.columns.scaler(features)
        for part in self._parts().values():
            part.start(scaled, labels, generator)

    def cost(self, length: int, n_targets: int) -> int:
        cost = self._cost_of_columns(length, n_targets)
        for part in self._parts().values():
            cost = part.added_to(cost, length, n_targets, self.n_classes)
        return cost

    def _zero_output(self) -> None:
        self.get_parameter("readout.weight").zero_()
        for voter in self._voters().values():
            voter.zero_vote()

    def _parts(self) -> dict[str, Any]:
        parts = (each for each in (self.columns.rules, self.metric, self.bank) if each is not None)
        return {each.name: each for each in parts if each.name not in self._disabled}

    def _voters(self) -> dict[str, Any]:
        return {name: each for name, each in self._parts().items() if isinstance(each, Voter)}

    @contextmanager
    def _without(self, *names: str) -> Iterator[None]:
        before, self._disabled = self._disabled, {*self._disabled, *names}
        try:
            yield
        finally:
            self._disabled = before

    def _remove(self, name: str) -> None:
        """Take a part out for good, with the weights that only it needs."""
        if name == "rules":
            self._remove_readers_of_rules()
        setattr(self.columns if name == "rules" else self, name, None)

    def _votes(
        self, prompts: Prompts, generator: torch.Generator | None = None
    ) -> dict[str, Tensor]:
        """Return everyone's (B, Q, K, G) logits. A `generator` is for training."""
        voters = self._voters()
        with self._without(*voters):
            votes = {"columns": self.logits(prompts)[..., None]}
        for name, voter in voters.items():
            asked = prompts if generator is None else voter.training_batch(prompts, generator)
            votes[name] = voter.votes(asked, self.columns)
        return votes

    def _combined(self, votes: Mapping[str, Tensor], shares: Mapping[str, Tensor]) -> Tensor:
        """Return the log-probabilities that the voters would give with these `shares`."""
        logits = votes["columns"][..., 0]
        for name, voter in self._voters().items():
            logits = voter.amended(logits, votes[name], shares[name])
        return self.floor(logits)

    def _build_readers(self, shape: Shape) -> None:
        raise NotImplementedError

    def _remove_readers_of_rules(self) -> None:
        """Also zero the inputs that rules feed, so that a warm start can add new ones unharmed."""
        raise NotImplementedError

    def _read_columns(self, prompts: Prompts, columns: Columns, context: Context) -> Tensor:
        raise NotImplementedError

    def _cost_of_columns(self, length: int, n_targets: int) -> int:
        raise NotImplementedError
