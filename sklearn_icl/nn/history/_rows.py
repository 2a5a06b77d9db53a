"""A batch of histories, and what a network makes of a row's features."""

from typing import NamedTuple

from torch import Tensor


class Histories(NamedTuple):
    """The rows of several groups, end to end. Each is predicted from the rows up to `latest`."""

    features: Tensor  # (R, p)
    labels: Tensor  # (R, K), one-hot
    place: Tensor  # (R,), how many rows of its history come before it
    gap: Tensor  # (R,), the time since the row before it
    latest: Tensor  # (R,), the last row that it may read, or -1
    wait: Tensor  # (R,), the time since that row


class Described(NamedTuple):
    """All that depends on a row's features alone."""

    pooled: Tensor  # (R, K), log-probabilities if nothing is known of the group
    loadings: Tensor  # (R, K, r), what each of a group's r hidden traits adds to the logits
    cells: Tensor  # (R, C), the row's shares of the cells that attention matches on
    scores: Tensor  # (R, p), its scaled features
    hidden: Tensor  # (R, W)
