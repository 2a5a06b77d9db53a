"""The record of a trained network, and its form as plain data, which is what files hold."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..nn._spec import NetworkSpec
from .continuation import Continuation, to_arrays, to_tensors
from .net import Criterion, Net, skorch_net
from .report import Decision, FitReport, RunSummary

_SAME_ARCHITECTURE = "It must be the very one that the model was fitted with."


@dataclass(frozen=True)
class Trained:
    spec: NetworkSpec
    net: Net
    continuation: Continuation
    seed: int
    runs: list[RunSummary]  # its own, after those of any networks that were tried before it
    decisions: list[Decision]

    @property
    def network(self) -> Any:
        return self.net.module_

    @property
    def n_drawn(self) -> int:
        """The number of items in all its batches."""
        batches = (batch for epoch in self.continuation.history for batch in epoch["batches"])
        sizes = [batch["train_batch_size"] for batch in batches if "train_batch_size" in batch]
        n_unfinished = self.continuation.step - len(sizes)  # a callback may stop within a step
        return sum(sizes) + n_unfinished * (sizes[-1] if sizes else self.net.batch_size)

    @property
    def report(self) -> FitReport:
        return FitReport(
            parts=list(self.network._parts()),
            decisions=[each._asdict() for each in self.decisions],
            networks=[each._asdict() for each in self.runs],
        )

    def to_plain(self) -> dict[str, Any]:
        return {
            "network": self.spec.name_or_factory,
            "arguments": self.spec.arguments,
            "weights": to_arrays(self.network.state_dict()),
            "probe": self.spec.probe(self.network),
            "continuation": self.continuation.to_plain(),
            "seed": self.seed,
            "runs": list(map(list, self.runs)),
            "decisions": list(map(list, self.decisions)),
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any], criterion_of: Callable[[Any], Criterion]) -> Self:
        spec = NetworkSpec.restored(plain["network"], plain["arguments"])
        network = spec.build(plain["seed"]).eval()
        try:
            network.load_state_dict(to_tensors(plain["weights"]))
        except RuntimeError as error:
            raise ValueError(
                f"The stored weights do not fit the architecture {spec.factory!r}. "
                f"{_SAME_ARCHITECTURE} {error}"
            ) from error
        stored, computed = plain["probe"], spec.probe(network)
        if stored is not None and computed is not None:
            tolerance = 1e-3 * (1 + np.abs(np.nan_to_num(stored)).max())
            if not np.allclose(stored, computed, rtol=0, atol=tolerance, equal_nan=True):
                raise ValueError(
                    f"With the stored weights, the architecture {spec.factory!r} computes other "
                    f"logits than the stored model did. {_SAME_ARCHITECTURE}"
                )
        continuation = Continuation.from_plain(plain["continuation"])
        net = skorch_net(network, criterion_of(network))
        net.history = continuation.history
        runs = [RunSummary(*each) for each in plain["runs"]]
        decisions = [Decision(*each) for each in plain["decisions"]]
        return cls(spec, net, continuation, plain["seed"], runs, decisions)

    def __reduce__(self) -> Any:
        """A worker process sends back plain data, without the run's callbacks and optimiser."""
        return self.from_plain, (self.to_plain(), type(self.net.criterion_))
