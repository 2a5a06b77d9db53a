"""What a group's known rows say about a query, as a mixed-effects model would work it out."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from .._layers import linear, positive, zeros
from ._memory import Memory, Sums
from ._rows import N_TRAITS, Described

N_MESSAGES = 8
_SIZES_OF_NOTE = (0.01, 2.0, 8.0, 32.0)  # a history's length is seen relative to each
_WARY_PRIOR = 6.0  # the lasting counts are read twice, the second time with this much more prior


class Evidence(NamedTuple):
    by_class: Tensor  # (Q, K, S) suggested logits: shrunk ratios, shares, traits, and pooled
    facts: Tensor  # (Q, F): how long and how old the history is, and how the query differs from it
    messages: Tensor  # (Q, M): the mean of what the known rows learned to pass on, and the last


class GroupEvidence(nn.Module):
    """Compares the labels that a group had with those that the pooled model expected.

    The comparison is made over all rows, over the rows that share the query's cells, and over each
    fading memory. One Newton step on the rows' likelihood also estimates the group's traits.
    """

    prior_rows: Tensor  # (K,), what the pooled prediction is worth against a group's own rows
    sizes_of_note: Tensor

    def __init__(
        self,
        n_features: int,
        n_classes: int,
        width: int,
        n_cells: int,
        *,
        ordered: bool,
        generator: torch.Generator | None,
    ) -> None:
        super().__init__()
        self.n_classes, self.n_cells = n_classes, n_cells
        self.memory = Memory(ordered=ordered)
        self.message = linear(width + n_classes, N_MESSAGES, generator)
        n_counts = 2 + (n_cells > 0) + self.memory.n_fading
        self.register_buffer("prior_rows", torch.ones(n_classes))
        self.register_buffer("sizes_of_note", torch.tensor(_SIZES_OF_NOTE), persistent=False)
        self.class_priors = zeros(n_counts * n_classes)
        self.priors = zeros(n_counts)
        self.priors.data[1] = torch.tensor(_WARY_PRIOR).log() / 2
        self.common_sizes = [2 * n_classes, N_MESSAGES, n_features]
        self.n_by_class = 2 * n_counts + 2
        self.n_facts = len(_SIZES_OF_NOTE) + 2 * n_features
        self.n_facts += (self.memory.n_fading + 2 + n_features) * ordered
        self.n_messages = N_MESSAGES * (1 + ordered)

    def terms(self, rows: Described, labels: Tensor) -> Sums:
        """Return what each labelled row adds to its group's memory."""
        expected = rows.pooled.exp()
        centred = rows.loadings - (expected[..., None] * rows.loadings).sum(1, keepdim=True)
        gradient = (labels[..., None] * centred).sum(1)
        curvature = (centred.mT @ (expected[..., None] * centred)).flatten(1)
        counts = torch.cat([labels, expected], 1)
        message = self.message(torch.cat([rows.hidden, 3 * labels], 1)).tanh()
        common = torch.cat([counts, message, rows.scores], 1)
        by_cell = (rows.cells[:, :, None] * counts[:, None]).flatten(1)
        lasting = torch.cat([common, gradient, curvature, by_cell], 1)
        return Sums(lasting[None], common.expand(self.memory.n_fading, -1, -1))

    def capped(self, sums: Sums, most_rows: int) -> Sums:
        """Scale longer histories down to weigh as much as `most_rows`."""
        return Sums(*(each / (self._mass(each) / most_rows).clamp(min=1) for each in sums))

    def forward(self, queries: Described, sums: Sums, wait: Tensor) -> Evidence:
        sizes = [*self.common_sizes, N_TRAITS, N_TRAITS**2, 2 * self.n_classes * self.n_cells]
        total, message, scores, gradient, curvature, by_cell = sums.lasting[0].split(sizes, 1)
        n = self._mass(total)
        counts, messages = [total[:, None], total[:, None]], [message / (n + 2)]
        difference = (n * queries.scores - scores) / (n + 0.5)
        facts = [n / (n + self.sizes_of_note), queries.scores, difference]
        if self.n_cells:
            counts.append(queries.cells[:, None] @ by_cell.unflatten(1, (self.n_cells, -1)))
        if self.memory.n_fading:
            faded = sums.fading[..., : 2 * self.n_classes] * self.memory.kept(wait)[..., None]
            counts.append(faded.transpose(0, 1))
            mass, known = self._mass(counts[-1])[..., 0], n.clamp(max=1)
            wait = wait[:, None] / self.memory.time_unit
            last = sums.fading[0] / self._mass(sums.fading[0]).clamp(min=1)
            _, last_message, last_scores = last.split(self.common_sizes, 1)
            messages.append(last_message)
            facts += [mass / (mass + 2), known * (wait + 0.05).log().clamp(max=6)]
            facts += [known / (1 + wait), known * queries.scores - last_scores]

        precision = curvature.unflatten(1, (N_TRAITS, N_TRAITS)) + torch.eye(N_TRAITS).to(n)
        traits = torch.linalg.solve_ex(precision, gradient)[0]
        by_traits = (queries.loadings * traits[:, None]).sum(2)
        compared = self._compare(*torch.cat(counts, 1).chunk(2, 2))
        by_class = torch.cat([*compared, by_traits[:, None], queries.pooled[:, None]], 1)
        by_class = by_class - by_class.mean(2, keepdim=True)
        return Evidence(by_class.mT, torch.cat(facts, 1), torch.cat(messages, 1))

    def _compare(self, observed: Tensor, expected: Tensor) -> tuple[Tensor, Tensor]:
        """The ratios grow without bound as rows agree; the shares stay between 0 and 2."""
        changes = self.class_priors.view(-1, self.n_classes) + 2 * self.priors[:, None]
        priors = self.prior_rows * positive(changes)
        ratios = ((observed + priors) / (expected + priors)).log()
        return ratios, 2 * observed / (observed.sum(2, keepdim=True) + 1)

    def _mass(self, sums: Tensor) -> Tensor:
        """Every kind of sum begins with the count of each label."""
        return sums[..., : self.n_classes].sum(-1, keepdim=True)
