"""A group's memory: sums over its rows, some that last and some with exponential decay."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ...nn._layers import positive, zeros
from .sums import running_sums

# How fast each sum decays at first, with each new time and with each typical gap that passes.
_INITIAL_RATES = ((30.0, 1e-3), (0.7, 0.05), (0.15, 0.03), (0.01, 0.3), (0.02, 0.02))
_ALL_FORGOTTEN = 30.0


class Sums(NamedTuple):
    """Either what each row adds to the memory, or the memory's contents."""

    lasting: Tensor  # (1, R, D)
    decaying: Tensor  # (H, R, D')

    def after(self, latest: Tensor) -> "Sums":
        """Pick from the result of :class:`Memory` by row number; -1 is the state before all."""
        return Sums(*(each.index_select(1, latest + 1) for each in self))


class Memory(nn.Module):
    """Adds rows' terms up. With an order, H more sums decay by the row and by elapsed time.

    Nothing decays between rows of one time, so their order does not matter.
    """

    initial_rates: Tensor
    time_unit: Tensor

    def __init__(self, *, ordered: bool) -> None:
        super().__init__()
        self.n_decaying = len(_INITIAL_RATES) if ordered else 0
        initial = torch.tensor(_INITIAL_RATES)[: self.n_decaying].log()
        self.register_buffer("initial_rates", initial, persistent=False)
        self.register_buffer("time_unit", torch.ones(()))
        self.rate_changes = zeros(2 * self.n_decaying)

    def forward(self, terms: Sums, place: Tensor, gap: Tensor, earlier: Sums | None = None) -> Sums:
        """Return R + 1 states: the last of `earlier`, or else zeros, and that after each row."""
        if earlier is None:
            lasting, decaying = (pad(each, (0, 0, 1, 0)) for each in terms)
        else:
            pairs = zip(earlier, terms, strict=True)
            lasting, decaying = (torch.cat([old[:, -1:], new], 1) for old, new in pairs)
        place, gap = pad(place, (1, 0)), pad(gap, (1, 0))
        lasting = running_sums(lasting, torch.zeros_like(gap)[None], place)
        if self.n_decaying:
            decaying = running_sums(decaying, self._decay(gap), place)
        return Sums(lasting, decaying)

    def kept(self, wait: Tensor) -> Tensor:
        """Return the (H, Q) shares of the decaying sums that are left after waiting."""
        return (-self._rates()[:, 1:] * (wait / self.time_unit)).exp()

    def without_each(self, terms: Sums, gap: Tensor) -> Sums:
        """Return the final states that one history would have without each of its rows."""
        lasting = terms.lasting.sum(1, keepdim=True) - terms.lasting
        if not self.n_decaying:
            return Sums(lasting, terms.decaying)
        before = self(terms, torch.arange(len(gap), device=gap.device), gap).decaying[:, :-1]
        still_to_decay = _sums_after(self._decay(gap))
        after = _sums_after(terms.decaying * (-still_to_decay).exp()[..., None])
        # A row's two neighbours become adjacent. The last row has only one.
        bridged = pad(self._decay(gap[:-1] + gap[1:]) + still_to_decay[:, 1:], (0, 1))
        return Sums(lasting, before * (-bridged).exp()[..., None] + after)

    def _rates(self) -> Tensor:
        return positive(self.initial_rates + 2 * self.rate_changes.view(-1, 2))

    def _decay(self, gap: Tensor) -> Tensor:
        by_row, by_time = self._rates().T[..., None]
        return (by_row * (gap > 0) + by_time * (gap / self.time_unit)).clamp(max=_ALL_FORGOTTEN)


def _sums_after(values: Tensor) -> Tensor:
    shifted = torch.cat([values[:, 1:], torch.zeros_like(values[:, :1])], 1)
    return shifted.flip(1).cumsum(1).flip(1)
