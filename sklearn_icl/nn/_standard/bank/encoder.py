"""What an example is, learned from nothing: the description that the bank reads."""

import torch
from torch import Tensor, nn

from ..._features import ExampleEmbedding
from ..._layers import linear
from ..order import earlier, in_sequence, places

_N_WAVES = 32
_FREQUENCY, _SPREAD_OF_LOG_FREQUENCIES = 1.5, 0.5
_WINDOW = 4


class Recurrence(nn.Module):
    """An LSTM's state after the examples before each one."""

    def __init__(self, n_inputs: int, size: int, generator: torch.Generator | None) -> None:
        super().__init__()
        self.size = size
        self.lstm = nn.LSTM(n_inputs, size, batch_first=True, device="meta")
        for name, weight in list(self.lstm.named_parameters()):
            values = 2 * torch.rand(weight.shape, generator=generator) - 1
            setattr(self.lstm, name, nn.Parameter(values / size**0.5))

    def forward(self, values: Tensor, labels: Tensor, n_examples: int) -> Tensor:
        """Map the (B, N, D) values of the labelled examples to (B, M, size)."""
        # A step of zeros comes first, so that there is a state even before any example.
        states = self.lstm(nn.functional.pad(in_sequence(values, labels), (0, 0, 1, 0)))[0]
        rows = torch.arange(len(values), device=values.device)[:, None]
        return 3 * states[rows, places(labels, n_examples)]


class Window(nn.Module):
    """The last few examples side by side, for a network without recurrence."""

    def __init__(self, n_inputs: int) -> None:
        super().__init__()
        self.size = _WINDOW * n_inputs

    def forward(self, values: Tensor, labels: Tensor, n_examples: int) -> Tensor:
        return earlier(values, labels, n_examples, _WINDOW).flatten(2)


class BankEncoder(nn.Module):
    """An example's embedding, learned sinusoids and past, with `depth` layers on top of them."""

    def __init__(
        self,
        n_features: int,
        width: int,
        depth: int,
        past: Recurrence | Window | None,
        generator: torch.Generator | None,
    ) -> None:
        super().__init__()
        self.past, n_units = past, 2 * width
        self.embedding = ExampleEmbedding(n_features, width, generator)
        directions = torch.randn(_N_WAVES, n_features, generator=generator) / n_features**0.5
        lengths = (_SPREAD_OF_LOG_FREQUENCIES * torch.randn(_N_WAVES, 1, generator=generator)).exp()
        # Stored flat, since weight decay applies to matrices, and doubled, to learn more slowly.
        self.frequencies = nn.Parameter((2 * _FREQUENCY * lengths * directions).flatten())
        n_inputs = self.embedding.size + 2 * _N_WAVES + (0 if past is None else past.size)
        self.first = linear(n_inputs, n_units, generator, 0.6)
        self.hidden = nn.ModuleList(
            linear(n_units, n_units, generator, 0.6) for _ in range(depth - 1)
        )
        self.size = n_inputs + n_units

    def forward(self, scores: Tensor, z_scores: Tensor, labels: Tensor, by_class: bool) -> Tensor:
        """Return (B, M, K or 1, size). With `by_class`, each class reads its own past alone."""
        phases = z_scores @ (self.frequencies.view(_N_WAVES, -1).T / 2)
        parts = [self.embedding(scores, z_scores), phases.sin(), phases.cos()]
        inputs = torch.cat(parts, dim=2)[:, :, None]
        if self.past is not None:
            past = _read_past(self.past, z_scores, labels, by_class)
            inputs = torch.cat([inputs.expand(*past.shape[:3], -1), past], dim=3)
        hidden = nn.functional.gelu(self.first(inputs))
        for layer in self.hidden:
            hidden = hidden + nn.functional.gelu(layer(1.5 * hidden))
        return torch.cat([inputs, 1.5 * hidden], dim=3)


def _read_past(past: nn.Module, z_scores: Tensor, labels: Tensor, by_class: bool) -> Tensor:
    n_examples, n_classes = z_scores.shape[1], labels.shape[2]
    features, marks = z_scores[:, : labels.shape[1]], 2 * labels
    if not by_class:
        return past(torch.cat([features, marks], dim=2), labels, n_examples)[:, :, None]
    features, labels = (each.repeat_interleave(n_classes, 0) for each in (features, labels))
    values = torch.cat([features, marks.mT.flatten(0, 1)[..., None]], dim=2)
    return past(values, labels, n_examples).unflatten(0, (-1, n_classes)).transpose(1, 2)
