"""Three kinds of learned guess at a task's rule, each weighed by how well it explains a context.

Each maps the examples' (B, M, K or 1, E) descriptions to the targets' (B, Q, K) probabilities, up
to a factor. A guess's evidence is a sum over the examples that a target may read.
"""

import torch
from torch import Tensor, nn

from ..._layers import linear, positive, softmax_, zeros
from ..context import Context, inner, weighted_outer

_MAX_LOGIT = 8.0
_LEAST_SCORE = -16.0
_N_CELLS = 4


class Guesses(nn.Module):
    """`n_guesses` maps from a description to `n_outputs` logits, with a prior over the maps."""

    n_outputs = 1

    def __init__(self, size: int, n_guesses: int, generator: torch.Generator | None) -> None:
        super().__init__()
        self.n_guesses = n_guesses
        self.linear = linear(size, n_guesses * self.n_outputs, generator, 2.0)
        self.log_prior = zeros(n_guesses)
        self.noise = zeros(1)

    def logits(self, described: Tensor) -> Tensor:
        return nn.functional.hardtanh(self.linear(described), -_MAX_LOGIT, _MAX_LOGIT)

    def with_noise(self, proba: Tensor, n_classes: int) -> Tensor:
        """Let a share of the labels be random, so that all sharp guesses are equally sure."""
        share = (2 * self.noise - 5).sigmoid()
        return (proba * (1 - share)).add_(share / n_classes)

    def weigh(self, evidence: Tensor) -> Tensor:
        """Apply Bayes' rule along the last axis."""
        return softmax_(self.log_prior + evidence, _LEAST_SCORE)


class Hypotheses(Guesses):
    """A hypothesis gives every example a distribution over the classes."""

    def __init__(
        self, size: int, n_guesses: int, n_outputs: int, generator: torch.Generator | None
    ) -> None:
        self.n_outputs = n_outputs  # K, or 1 where each class has a description of its own
        super().__init__(size, n_guesses, generator)

    def forward(self, described: Tensor, context: Context) -> Tensor:
        logits = self.logits(described).flatten(2).unflatten(2, (-1, self.n_guesses))
        examples, targets = context.split(logits.softmax(2))
        k = context.labels.shape[2]
        likelihood = self.with_noise((examples * context.labels[..., None]).sum(2), k)
        posterior = self.weigh(context.weights @ likelihood.log())
        return self.with_noise((posterior[:, :, None] * targets).sum(3), k)


class Regions(Guesses):
    """A region is a guess at where one class lies. All classes choose among the same regions."""

    def forward(self, described: Tensor, context: Context) -> Tensor:
        proba = self.linear(_shared(described)).sigmoid()
        examples, targets = context.split(self.with_noise(proba, context.labels.shape[2]))
        outside = (1 - examples).log()
        inside = weighted_outer(context.weights, context.labels, examples.log() - outside)
        of_none = context.weights @ outside + self.log_prior
        posterior = softmax_(inside + of_none[:, :, None], _LEAST_SCORE)
        return (posterior * targets[:, :, None]).sum(3)


class Partitions(Guesses):
    """A partition splits the examples softly into cells, which predict by Dirichlet counts."""

    n_outputs = _N_CELLS

    def __init__(self, size: int, n_guesses: int, generator: torch.Generator | None) -> None:
        super().__init__(size, n_guesses, generator)
        self.prior_count = zeros(1)

    def forward(self, described: Tensor, context: Context) -> Tensor:
        cells = self.logits(_shared(described)).unflatten(2, (_N_CELLS, -1)).softmax(2)
        examples, targets = context.split(cells)
        counts = weighted_outer(context.weights, context.labels, examples.flatten(2))
        counts = counts + positive(self.prior_count - 1.5)
        totals = counts.sum(2)
        # The logarithms' own gradients would cancel.
        evidence = (counts * counts.detach().log()).sum(2) - totals * totals.detach().log()
        posterior = self.weigh(evidence.unflatten(2, (_N_CELLS, -1)).sum(2))
        shares = (posterior[:, :, None] * targets).flatten(2) / totals
        return inner(shares, counts)


def _shared(described: Tensor) -> Tensor:
    """Return one description for all classes."""
    return described.squeeze(2) if described.shape[2] == 1 else described.mean(2)
