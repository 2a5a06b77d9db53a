"""Where an example stands in an ordered prompt, and what came before it. Padding never counts."""

import torch
from torch import Tensor, nn

N_LAG_FEATURES = 4


def places(labels: Tensor, n_examples: int) -> Tensor:
    """Count the labelled examples before each of M examples: (B, M)."""
    real = nn.functional.pad(labels.sum(2).long(), (0, n_examples - labels.shape[1]))
    return real.cumsum(1) - real


def target_lags(labels: Tensor, n_examples: int, targets: Tensor) -> Tensor:
    """Count the steps from each example to each target: (B, Q, N), positive for earlier ones."""
    place = places(labels, n_examples)
    return place[:, targets, None] - place[:, None, : labels.shape[1]]


def in_sequence(values: Tensor, labels: Tensor) -> Tensor:
    """Close the gaps in (B, N, D) values, by moving those of padding to the end."""
    rows = torch.arange(len(values), device=values.device)[:, None]
    return values[rows, labels.sum(2).argsort(dim=1, descending=True, stable=True)]


def earlier(values: Tensor, labels: Tensor, n_examples: int, n_lags: int) -> Tensor:
    """Give each example the (B, N, D) values of those just before it: (B, M, n_lags, D).

    The nearest comes first, and zeros stand in before the start of the prompt.
    """
    rows = torch.arange(len(values), device=values.device)[:, None]
    sequence = nn.functional.pad(in_sequence(values, labels), (0, 0, n_lags, 0))
    steps_back = torch.arange(1, n_lags + 1, device=values.device)
    return sequence[rows[..., None], places(labels, n_examples)[..., None] + n_lags - steps_back]


def lag_features(n_context: int) -> Tensor:
    """Smooth descriptions of the lags 0 to N, so that neighbours share what is learned."""
    lags = torch.arange(n_context + 1.0)
    views = [lags / max(n_context, 1), 1 / lags.clamp(min=1), torch.log1p(lags) / 2, lags % 2]
    table = torch.stack(views, dim=1)
    return 2 * (table - table.mean(0))


class LagEffects(nn.Module):
    """Learned functions of the lag, which start at zero: (...) to (..., n_effects)."""

    table: Tensor

    def __init__(self, n_context: int, n_effects: int) -> None:
        super().__init__()
        self.register_buffer("table", lag_features(n_context), persistent=False)
        self.smooth = nn.Parameter(torch.zeros(N_LAG_FEATURES, n_effects))
        self.individual = nn.Parameter(torch.zeros(n_context + 1, n_effects))

    def forward(self, lags: Tensor) -> Tensor:
        effects = 2 * (self.table @ self.smooth + self.individual)
        return nn.functional.embedding(lags.clamp(0, len(effects) - 1), effects)
