"""What the four networks share: their input, their head and their initialisation.

Shapes throughout this package: B prompts, M examples of which the first N may carry labels,
Q targets, K classes, p features and width W.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ._floor import ProbabilityFloor


class Prompts(NamedTuple):
    """Examples, the ones to predict, and the labels that each of those may read."""

    features: Tensor  # (B, M, p)
    labels: Tensor  # (B, N, K), one-hot, all zero for padding
    targets: Tensor  # (Q,), positions among the M examples
    visible: Tensor  # (B, Q, N), or (B, 1, N) when all targets read the same examples

    @classmethod
    def from_context(cls, features: Tensor, labels: Tensor) -> "Prompts":
        """Make every example after the labelled ones a query that reads the whole context."""
        targets = torch.arange(labels.shape[1], features.shape[1], device=features.device)
        return cls(features, labels, targets, labels.sum(2)[:, None])


class PromptNetwork(nn.Module):
    """A network that ends in the probability floor; subclasses provide `logits`."""

    def __init__(self, n_features: int, n_classes: int, floor: ProbabilityFloor) -> None:
        super().__init__()
        self.n_features = n_features
        self.n_classes = n_classes
        self.floor = floor

    def forward(self, X: Tensor | Prompts) -> Tensor:
        """Return log-probabilities: (B, K) for flattened prompts, (B, Q, K) for `Prompts`."""
        if isinstance(X, Prompts):
            return self.floor(self.logits(X))
        size = self.n_features + self.n_classes
        if X.ndim != 2 or X.shape[1] % size:
            raise ValueError(f"Expected prompts of shape (B, {size} * (N + 1)); got {X.shape}.")
        tokens = X.to(next(self.parameters()).dtype).unflatten(1, (-1, size))
        features, labels = tokens.split([self.n_features, self.n_classes], dim=2)
        return self.floor(self.logits(Prompts.from_context(features, labels[:, :-1])))[:, 0]

    def logits(self, prompts: Prompts) -> Tensor:
        """Return the (B, Q, K) input of the floor."""
        raise NotImplementedError

    def _feature_weights(self) -> list[Tensor]:
        """Return the matrices that decide which features matter, for a sparsity prior."""
        return []


def random_weight(*shape: int, gain: float, generator: torch.Generator | None) -> nn.Parameter:
    """Normal weights with variance gain^2 / fan-in, the fan-in being the last dimension."""
    return nn.Parameter(torch.randn(shape, generator=generator) * (gain / shape[-1] ** 0.5))


def zeros(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.zeros(shape))


def linear(
    n_in: int, n_out: int, generator: torch.Generator | None, gain: float = 1.0, bias: bool = True
) -> nn.Linear:
    """A linear layer that leaves the global generator alone, so threaded fits are repeatable."""
    layer = nn.Linear(n_in, n_out, bias=bias, device="meta")
    layer.weight = random_weight(n_out, n_in, gain=gain, generator=generator)
    if bias:
        layer.bias = zeros(n_out)
    return layer


def positive(parameter: Tensor) -> Tensor:
    """A scale learned on a log axis, within limits that cannot overflow."""
    return parameter.clamp(-10, 10).exp()
