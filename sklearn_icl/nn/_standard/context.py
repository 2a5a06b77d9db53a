"""Sums over the examples that each target may read."""

from typing import NamedTuple

from torch import Tensor


class Context(NamedTuple):
    """Who reads whom. Where all targets read the same examples, Q is 1 in the weights and sums.

    An example is described without any label of its own or a later example, so a target whose
    weight for itself is zero cannot get its label back through a neighbour.
    """

    labels: Tensor  # (B, N, K)
    targets: Tensor  # (Q,)
    weights: Tensor  # (B, Q, N): zero where a target may not look
    counts: Tensor  # (B, Q, K): the weight of each class
    total: Tensor  # (B, Q, 1)
    lags: Tensor | None  # (B, Q, N): how far back each example lies, if order matters

    @classmethod
    def of(
        cls, labels: Tensor, targets: Tensor, weights: Tensor, lags: Tensor | None = None
    ) -> "Context":
        counts = weights @ labels
        return cls(labels, targets, weights, counts, counts.sum(2, keepdim=True), lags)

    @classmethod
    def whole(cls, labels: Tensor) -> "Context":
        """The context of targets that are yet to come, and that all read every example."""
        return cls.of(labels, labels.new_empty(0).long(), labels.sum(2)[:, None])

    def split(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Split (B, M, ...) values into the examples' (B, N, ...) and the targets' (B, Q, ...)."""
        return values[:, : self.labels.shape[1]], values.index_select(1, self.targets)


def weighted_outer(weights: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """Sum ``left_j right_j'`` over examples j: (B, Q, N), (B, N, m), (B, N, n) to (B, Q, m, n)."""
    n_targets, m, n = weights.shape[1], left.shape[2], right.shape[2]
    if n_targets < n:  # same result either way; take the smaller intermediate
        weighted = (weights[:, :, None] * left.mT[:, None]).flatten(1, 2)
        return (weighted @ right).unflatten(1, (-1, m))
    return (weights @ (left[..., None] * right[:, :, None]).flatten(2)).unflatten(2, (m, n))


def inner(targets: Tensor, of_classes: Tensor) -> Tensor:
    """Multiply the targets with each class: (B, Q, d), (B, Q or 1, K, d) to (B, Q, K)."""
    if of_classes.shape[1] == 1:
        return targets @ of_classes[:, 0].mT
    return (targets[:, :, None] * of_classes).sum(3)
