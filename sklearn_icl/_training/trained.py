"""The result of a fit, and its form as plain data, which is what files and pickles hold."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from ..nn import NetworkSpec, PromptNetwork, trial_logits
from ..prompts import PromptLayout, Slots
from .continuation import Continuation, to_arrays, to_tensors
from .net import PromptNet
from .settings import Treatment

_SAME_ARCHITECTURE = "It must be the very one that the model was fitted with."


@dataclass(frozen=True, kw_only=True)
class Trained:
    spec: NetworkSpec
    net: PromptNet
    continuation: Continuation
    slots: Slots
    treatment: Treatment
    symmetric_classes: bool
    n_prompts: int
    seed: int

    @property
    def network(self) -> PromptNetwork:
        return self.net.module_

    def to_plain(self) -> dict[str, Any]:
        return {
            "network": self.spec.name_or_factory,
            "arguments": self.spec.arguments,
            "epsilon": self.network.floor.epsilon,
            "weights": to_arrays(self.network.state_dict()),
            "probe": self._probe(),
            "continuation": self.continuation.to_plain(),
            "layout": asdict(self.slots.layout),
            "slot_labels": self.slots.labels,
            **self.treatment._asdict(),
            "symmetric_classes": self.symmetric_classes,
            "n_prompts": self.n_prompts,
            "seed": self.seed,
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        spec = NetworkSpec.restored(plain["network"], plain["arguments"])
        network = spec.build(plain["seed"])
        network.floor.epsilon = plain["epsilon"]
        try:
            network.load_state_dict(to_tensors(plain["weights"]))
        except RuntimeError as error:
            raise ValueError(
                f"The stored weights do not fit the architecture {spec.factory!r}. "
                f"{_SAME_ARCHITECTURE} {error}"
            ) from error
        continuation = Continuation.from_plain(plain["continuation"])
        net = PromptNet.around(network.eval())
        net.history = continuation.history
        trained = cls(
            spec=spec,
            net=net,
            continuation=continuation,
            slots=Slots(PromptLayout(**plain["layout"]), plain["slot_labels"]),
            treatment=Treatment(plain["exchangeable"], plain["every_position"]),
            symmetric_classes=plain["symmetric_classes"],
            n_prompts=plain["n_prompts"],
            seed=plain["seed"],
        )
        stored, computed = plain["probe"], trained._probe()
        if stored is not None and computed is not None:
            tolerance = 1e-3 * (1 + np.abs(np.nan_to_num(stored)).max())
            if not np.allclose(stored, computed, rtol=0, atol=tolerance, equal_nan=True):
                raise ValueError(
                    f"With the stored weights, the architecture {spec.factory!r} computes other "
                    f"logits than the stored model did. {_SAME_ARCHITECTURE}"
                )
        return trained

    def _probe(self) -> np.ndarray | None:
        """Weights can fit a user's class although its code has changed; its outputs tell."""
        if self.spec.is_shipped:
            return None
        return trial_logits(self.network, self.slots.layout.n_context).numpy()
