"""The pretrained network. It judges closed-form reads of a support, and mixes them.

Shapes: B supports, V views, R reads of each view, K classes, Q queries and a shortlist of S.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...nn._base import Network, TrainingDefaults
from ...nn._floor import ProbabilityFloor
from ...nn._layers import linear

SHORTLIST = 4
_READ_WIDTH, _VIEW_WIDTH = 16, 64


class Verdict(NamedTuple):
    """What the network concludes from a support alone."""

    gates: Tensor  # (B, V) the logits of the views' shares
    weights: Tensor  # (B, V, R) from reads to logits
    biases: Tensor  # (B, V, K)
    scales: Tensor  # (B, V, R) from reads to a token's inputs
    classes: Tensor  # (B, V, K, width) what each class adds to its tokens

    def of_views(self, chosen: Tensor) -> "Verdict":
        return Verdict(*(each[:, chosen] for each in self))


class Judge(Network):
    """Treats classes alike, and takes any number of them and of views.

    It first weighs the reads by how well they classify the support, which gives every class a
    logit. A query's best few classes then become tokens, which correct those logits.
    """

    training_defaults = TrainingDefaults(learning_rate=0.002, weight_decay=0.1)

    def __init__(
        self,
        n_reads: int,
        n_measures: int,
        n_facts: int,
        n_class_facts: int,
        width: int,
        depth: int,
        epsilon: float,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()

        def layers(n_in: int, n_hidden: int, n_out: int, gain: float = 1.0) -> nn.Sequential:
            first = linear(n_in, n_hidden, generator)
            return nn.Sequential(first, nn.SiLU(), linear(n_hidden, n_out, generator, gain))

        self.of_read = layers(2 * n_measures + n_facts, 2 * _READ_WIDTH, _READ_WIDTH)
        self.of_view = layers(n_reads * _READ_WIDTH + n_facts, 2 * _VIEW_WIDTH, _VIEW_WIDTH)
        self.among_views = layers(2 * _VIEW_WIDTH, _VIEW_WIDTH, _VIEW_WIDTH, 0.3)
        self.sizes = [1, 1, n_reads, n_reads, n_class_facts, width]
        self.view_head = linear(_VIEW_WIDTH, sum(self.sizes), generator, 0.1)
        self.read_head = linear(_READ_WIDTH, 1, generator, 0.1)
        self.of_class = linear(n_class_facts, width, generator, 0.5)
        self.of_token = linear(2 * n_reads + 3, width, generator)
        self.blocks = nn.ModuleList(layers(width, width, width, 0.3) for _ in range(depth))
        self.among_tokens = nn.ModuleList(linear(width, width, generator) for _ in range(depth))
        self.token_head = linear(width, 1, generator, 0.0)
        self.query_head = layers(width, width, 2, 0.0)
        self.floor = ProbabilityFloor(epsilon)

    def judge(
        self, measures: Tensor, facts: Tensor, class_facts: Tensor, present: Tensor
    ) -> Verdict:
        """The inputs are (B, V, R, .), (B, V, .) and (B, V, K, .). `present` (B, V) is 0 or 1."""
        shares = (present / present.sum(1, keepdim=True))[..., None]
        lead = measures - (shares[..., None] * measures).sum(1, keepdim=True)
        each_facts = facts[:, :, None].expand(*measures.shape[:3], -1)
        reads = self.of_read(torch.cat([measures, 3 * lead, each_facts], dim=3))
        views = self.of_view(torch.cat([reads.flatten(2), facts], dim=2))
        mean = (shares * views).sum(1, keepdim=True).expand_as(views)
        views = views + self.among_views(torch.cat([views, mean], dim=2))
        outputs = self.view_head(nn.functional.rms_norm(views, (_VIEW_WIDTH,)))
        gates, sharpness, weights, scales, of_facts, context = outputs.split(self.sizes, dim=2)
        weights = (1 + 3 * (weights + self.read_head(reads)[..., 0])) / weights.shape[2]
        return Verdict(
            gates=(2 * gates[..., 0]).masked_fill(present == 0, -torch.inf),
            weights=weights * sharpness.exp(),
            biases=(class_facts @ of_facts[..., None])[..., 0] * sharpness.exp() / 3,
            scales=scales.exp(),
            classes=self.of_class(class_facts) + context[:, :, None],
        )

    def logits(
        self, verdict: Verdict, shares: Tensor, reads: Tensor, shortlist: int = SHORTLIST
    ) -> tuple[Tensor, Tensor]:
        """Map reads (B, V, R, K, Q) to log-probabilities (B, Q, K) and a stranger's log odds.

        Both are for equal priors: among the classes, and between them and a stranger.
        """
        _, n_views, n_reads, n_classes, n_queries = reads.shape
        shares = shares[..., None]
        first = (shares * verdict.weights).flatten(1)[:, None] @ reads.flatten(3).flatten(1, 2)
        first = first.view(-1, n_classes, n_queries) + (shares * verdict.biases).sum(1)[..., None]
        first = first.log_softmax(1)
        best, chosen = first.topk(min(shortlist + 1, n_classes), dim=1)
        # A class fades in as it enters the shortlist, so that nothing jumps and ties stay ties.
        cut = best[:, -1:] if n_classes > shortlist else -torch.inf
        best, chosen = best[:, :shortlist], chosen[:, :shortlist]
        presence = -(cut - best).expm1()[..., None]  # (B, S, Q, 1)

        listed = reads.gather(3, chosen[:, None, None].expand(-1, n_views, n_reads, -1, -1))
        listed = (listed * (shares * verdict.scales)[..., None, None]).sum(1).permute(0, 2, 3, 1)
        attention = presence * ((best - best[:, :1]) / 2).clamp(min=-30).exp()[..., None] + 1e-9
        attention = attention / attention.sum(1, keepdim=True)
        lead = listed - (attention * listed).sum(1, keepdim=True)
        rest = (-best.expm1() + 1e-3).log()
        standing = torch.stack([best.exp(), _squashed(best), rest / 3], dim=3)
        tokens = self.of_token(torch.cat([_squashed(listed), _squashed(lead), standing], dim=3))
        classes = (shares[..., None] * verdict.classes).sum(1)
        tokens = (
            tokens
            + classes[torch.arange(len(classes), device=classes.device)[:, None, None], chosen]
        )
        for block, among in zip(self.blocks, self.among_tokens, strict=True):
            tokens = tokens + block(tokens + among((attention * tokens).sum(1, keepdim=True)))

        sharpness, stranger = self.query_head((attention * tokens).sum(1)).unbind(2)
        corrections = (presence * self.token_head(tokens))[..., 0]
        logits = (first * (2 * sharpness[:, None]).tanh().exp()).scatter_add(1, chosen, corrections)
        return logits.mT.log_softmax(2), 3 * stranger


def _squashed(values: Tensor) -> Tensor:
    return values / (1 + values.abs() / 6) / 2
