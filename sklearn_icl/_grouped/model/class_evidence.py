"""What a group's known labels say about a query, as a mixed-effects model would work it out."""

import torch
from torch import Tensor

from ...nn._layers import positive, zeros
from .history_evidence import Evidence, SumsOfRows
from .memory import Sums
from .rows import N_EFFECTS, Described, Sizes

_WARY_PRIOR = 6.0  # the lasting counts are read twice, the second time with this much more prior


class ClassEvidence(SumsOfRows):
    """Compares the labels that a group had with those that the pooled model expected.

    The comparison is made over all rows, over the rows that the query attends to, and over each
    decaying sum. One Newton step on the rows' likelihood also estimates the random effects.
    """

    prior_rows: Tensor  # (K,), what the pooled prediction is worth against a group's own rows

    def __init__(self, sizes: Sizes) -> None:
        n_classes = self.n_classes = sizes.n_channels
        super().__init__(sizes, n_classes, 2 * n_classes, sizes.width + n_classes)
        n_comparisons = 2 + (self.n_keys > 0) + self.memory.n_decaying
        self.register_buffer("prior_rows", torch.ones(n_classes))
        self.class_priors = zeros(n_comparisons * n_classes)
        self.priors = zeros(n_comparisons)
        self.priors.data[1] = torch.tensor(_WARY_PRIOR).log() / 2
        self.n_by_class = 2 * n_comparisons + 2 + self.forecasts

    def terms(self, rows: Described, labels: Tensor) -> Sums:
        expected = rows.pooled.exp()
        centred = rows.loadings - (expected[..., None] * rows.loadings).sum(1, keepdim=True)
        gradient = (labels[..., None] * centred).sum(1)
        curvature = (centred.mT @ (expected[..., None] * centred)).flatten(1)
        counts = torch.cat([labels, expected], 1)
        message = self.message(torch.cat([rows.hidden, 3 * labels], 1)).tanh()
        common = torch.cat([counts, message, rows.scores], 1)
        by_key = (rows.keys[:, :, None] * counts[:, None]).flatten(1)
        lasting = torch.cat([common, gradient, curvature, by_key], 1)
        return Sums(lasting[None], common.expand(self.memory.n_decaying, -1, -1))

    def forward(self, queries: Described, sums: Sums, wait: Tensor, forecast: Tensor) -> Evidence:
        sizes = [*self.common_sizes, N_EFFECTS, N_EFFECTS**2, 2 * self.n_classes * self.n_keys]
        total, _, _, gradient, curvature, by_key = sums.lasting[0].split(sizes, 1)
        counts, decayed = [total[:, None], total[:, None]], self.decayed(sums, wait)
        if self.n_keys:
            counts.append(queries.keys[:, None] @ by_key.unflatten(1, (self.n_keys, -1)))
        compared = self._compare(*torch.cat([*counts, decayed], 1).chunk(2, 2))

        precision = curvature.unflatten(1, (N_EFFECTS, N_EFFECTS)) + torch.eye(N_EFFECTS).to(total)
        effects = (torch.linalg.inv_ex(precision).inverse * gradient[:, None]).sum(2)
        by_effects = (queries.loadings * effects[:, None]).sum(2)
        foreseen = [forecast[:, None, : self.n_classes]] * self.forecasts
        by_class = torch.cat(
            [*compared, *foreseen, by_effects[:, None], queries.pooled[:, None]], 1
        )
        by_class = by_class - by_class.mean(2, keepdim=True)
        facts = self.facts(queries, sums, decayed, wait, forecast)
        return Evidence(queries.pooled, by_class.mT, *facts)

    def _compare(self, observed: Tensor, expected: Tensor) -> tuple[Tensor, Tensor]:
        """The ratios grow without bound as rows agree; the shares stay between 0 and 2."""
        changes = self.class_priors.view(-1, self.n_classes) + 2 * self.priors[:, None]
        priors = self.prior_rows * positive(changes)
        ratios = ((observed + priors) / (expected + priors)).log()
        return ratios, 2 * observed / (observed.sum(2, keepdim=True) + 1)
