"""What a group's known labels say about a query, as a mixed-effects model would work it out."""

import torch
from torch import Tensor

from .._layers import positive, zeros
from ._evidence import Evidence, SumsOfRows
from ._memory import Sums
from ._rows import N_TRAITS, Described

_WARY_PRIOR = 6.0  # the lasting counts are read twice, the second time with this much more prior


class ClassEvidence(SumsOfRows):
    """Compares the labels that a group had with those that the pooled model expected.

    The comparison is made over all rows, over the rows that share the query's cells, and over each
    fading memory. One Newton step on the rows' likelihood also estimates the group's traits.
    """

    prior_rows: Tensor  # (K,), what the pooled prediction is worth against a group's own rows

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
        sizes = (n_features, n_classes, 2 * n_classes, width + n_classes)
        super().__init__(*sizes, ordered=ordered, generator=generator)
        self.n_classes, self.n_cells = n_classes, n_cells
        n_comparisons = 2 + (n_cells > 0) + self.memory.n_fading
        self.register_buffer("prior_rows", torch.ones(n_classes))
        self.class_priors = zeros(n_comparisons * n_classes)
        self.priors = zeros(n_comparisons)
        self.priors.data[1] = torch.tensor(_WARY_PRIOR).log() / 2
        self.n_by_class = 2 * n_comparisons + 2

    def terms(self, rows: Described, labels: Tensor) -> Sums:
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

    def forward(self, queries: Described, sums: Sums, wait: Tensor) -> Evidence:
        sizes = [*self.common_sizes, N_TRAITS, N_TRAITS**2, 2 * self.n_classes * self.n_cells]
        total, _, _, gradient, curvature, by_cell = sums.lasting[0].split(sizes, 1)
        counts, faded = [total[:, None], total[:, None]], self.faded(sums, wait)
        if self.n_cells:
            counts.append(queries.cells[:, None] @ by_cell.unflatten(1, (self.n_cells, -1)))
        compared = self._compare(*torch.cat([*counts, faded], 1).chunk(2, 2))

        precision = curvature.unflatten(1, (N_TRAITS, N_TRAITS)) + torch.eye(N_TRAITS).to(total)
        traits = torch.linalg.solve_ex(precision, gradient)[0]
        by_traits = (queries.loadings * traits[:, None]).sum(2)
        by_class = torch.cat([*compared, by_traits[:, None], queries.pooled[:, None]], 1)
        by_class = by_class - by_class.mean(2, keepdim=True)
        return Evidence(queries.pooled, by_class.mT, *self.facts(queries, sums, faded, wait))

    def _compare(self, observed: Tensor, expected: Tensor) -> tuple[Tensor, Tensor]:
        """The ratios grow without bound as rows agree; the shares stay between 0 and 2."""
        changes = self.class_priors.view(-1, self.n_classes) + 2 * self.priors[:, None]
        priors = self.prior_rows * positive(changes)
        ratios = ((observed + priors) / (expected + priors)).log()
        return ratios, 2 * observed / (observed.sum(2, keepdim=True) + 1)
