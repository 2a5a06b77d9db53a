"""Running sums with exponential decay, at a cost linear in the number of rows."""

import torch
from torch import Tensor
from torch.nn.functional import pad

_BLOCK = 32


def running_sums(values: Tensor, decay: Tensor, place: Tensor) -> Tensor:
    """Return S with ``S[i] = exp(-decay[i]) * S[i - 1] + values[i]``, anew where `place` is 0.

    `values` is (H, R, D), `decay` (H, R) and `place` (R,). Blocks of rows are summed by one matrix
    product each, and the sums of whole blocks by a call of this function on them.
    """
    n_rows = len(place)
    size = min(n_rows, _BLOCK)
    padding = -n_rows % size
    values = pad(values, (0, 0, 0, padding)).unflatten(1, (-1, size))
    decayed = pad(decay, (0, padding)).unflatten(1, (-1, size)).cumsum(2)
    place = pad(place, (0, padding)).view(-1, size)

    index = torch.arange(size, device=place.device)
    back = index[:, None] - index
    readable = (back >= 0) & (back <= place[:, :, None])
    weights = (decayed[:, :, None] - decayed[..., None]).clamp(max=0).exp() * readable
    sums = weights @ values
    if len(place) > 1:
        totals = running_sums(sums[:, :, -1], decayed[:, :, -1], place[:, -1] // size)
        before = pad(totals[:, :-1], (0, 0, 1, 0))
        kept = (-decayed).exp() * (place > index)
        sums = torch.addcmul(sums, kept[..., None], before[:, :, None])
    return sums.flatten(1, 2)[:, :n_rows]
