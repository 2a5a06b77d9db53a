"""The gating network in torch, for training. The package predicts with the same steps in NumPy.

Shapes: B supports, V views, S base scores in each, K classes, Q queries and a shortlist of L.
"""

import torch
from torch import nn
from torch.nn.functional import softplus

from sklearn_icl._support.gating.network import (
    DEPTH,
    EPSILON,
    LEAST_SHARE,
    SHORTLIST,
    MixtureWeights,
)
from sklearn_icl.nn import ProbabilityFloor, TrainingDefaults
from sklearn_icl.nn._base import Network
from sklearn_icl.nn._layers import linear

SCORE_WIDTH, VIEW_WIDTH, WIDTH = 16, 80, 40


class GatingModule(Network):
    training_defaults = TrainingDefaults(learning_rate=0.002, weight_decay=0.1)

    def __init__(
        self,
        n_scores,
        n_statistics,
        n_meta_features,
        n_class_features,
        width=WIDTH,
        depth=DEPTH,
        generator=None,
    ):
        super().__init__()

        def mlp(n_in, n_hidden, n_out, gain=1.0):
            first = linear(n_in, n_hidden, generator)
            return nn.Sequential(first, nn.SiLU(), linear(n_hidden, n_out, generator, gain))

        self.score_encoder = mlp(2 * n_statistics + n_meta_features, 2 * SCORE_WIDTH, SCORE_WIDTH)
        self.view_encoder = mlp(
            n_scores * SCORE_WIDTH + n_meta_features, 2 * VIEW_WIDTH, VIEW_WIDTH
        )
        self.view_mixer = mlp(3 * VIEW_WIDTH, VIEW_WIDTH, VIEW_WIDTH, 0.3)
        self.sizes = [1, 1, n_scores, n_scores, n_class_features, width]
        self.view_head = linear(VIEW_WIDTH, sum(self.sizes), generator, 0.1)
        self.score_head = linear(SCORE_WIDTH, 1, generator, 0.1)
        self.class_encoder = linear(n_class_features, width, generator, 0.5)
        self.token_encoder = linear(2 * n_scores + 4, width, generator)
        self.blocks = nn.ModuleList(mlp(width, width, width, 0.3) for _ in range(depth))
        self.token_mixers = nn.ModuleList(linear(width, width, generator) for _ in range(depth))
        self.token_head = linear(width, 1, generator, 0.0)
        self.query_head = mlp(width, width, 2, 0.0)
        self.floor = ProbabilityFloor(EPSILON)

    def mixture_weights(self, statistics, meta_features, class_features, present):
        """The inputs are (B, V, S, .), (B, V, .) and (B, V, K, .). `present` (B, V) is 0 or 1."""
        shares = (present / present.sum(1, keepdim=True))[..., None]
        lead = statistics - (shares[..., None] * statistics).sum(1, keepdim=True)
        repeated = meta_features[:, :, None].expand(*statistics.shape[:3], -1)
        scores = self.score_encoder(torch.cat([statistics, 3 * lead, repeated], dim=3))
        views = self.view_encoder(torch.cat([scores.flatten(2), meta_features], dim=2))
        mean = (shares * views).sum(1, keepdim=True).expand_as(views)
        most = views.masked_fill(present[..., None] == 0, -torch.inf).amax(1, keepdim=True)
        views = views + self.view_mixer(torch.cat([views, mean, most - views], dim=2))
        outputs = self.view_head(nn.functional.rms_norm(views, (VIEW_WIDTH,)))
        gates, sharpness, weights, scales, of_classes, context = outputs.split(self.sizes, dim=2)
        weights = (
            softplus(4 * (weights + self.score_head(scores)[..., 0]), 1, 40) / weights.shape[2]
        )
        return MixtureWeights(
            gates=(2 * gates[..., 0]).masked_fill(present == 0, -torch.inf),
            remoteness=present,
            weights=weights * sharpness.exp(),
            biases=(class_features @ of_classes[..., None])[..., 0] * sharpness.exp() / 3,
            scales=scales.exp(),
            classes=self.class_encoder(class_features) + context[:, :, None],
        )

    def logits(self, mixture, scores, remoteness, shortlist=SHORTLIST, least_share=LEAST_SHARE):
        """Map (B, V, S, K, Q) scores to (B, Q, K) log-probabilities and the odds of no class."""
        _, n_views, n_scores, n_classes, n_queries = scores.shape
        shares = ((mixture.gates - mixture.gates.amax(1, keepdim=True)).exp() - least_share).relu()
        shares = (shares / shares.sum(1, keepdim=True))[..., None]
        first = (shares * mixture.weights).flatten(1)[:, None] @ scores.flatten(3).flatten(1, 2)
        first = first.view(-1, n_classes, n_queries) + (shares * mixture.biases).sum(1)[..., None]
        first = first.log_softmax(1)
        best, chosen = first.topk(min(shortlist + 1, n_classes), dim=1)
        cut = best[:, -1:] if n_classes > shortlist else -torch.inf
        best, chosen = best[:, :shortlist], chosen[:, :shortlist]
        presence = -(cut - best).expm1()[..., None]  # (B, L, Q, 1)

        listed = scores.gather(3, chosen[:, None, None].expand(-1, n_views, n_scores, -1, -1))
        listed = (listed * (shares * mixture.scales)[..., None, None]).sum(1).permute(0, 2, 3, 1)
        attention = presence * ((best - best[:, :1]) / 2).clamp(min=-30).exp()[..., None] + 1e-9
        attention = attention / attention.sum(1, keepdim=True)
        lead = listed - (attention * listed).sum(1, keepdim=True)
        far = (shares * remoteness).sum(1, keepdim=True).expand_as(best)
        rank = torch.stack([best.exp(), squashed(best), (-best.expm1() + 1e-3).log() / 3, far], 3)
        tokens = self.token_encoder(torch.cat([squashed(listed), squashed(lead), rank], dim=3))
        classes = (shares[..., None] * mixture.classes).sum(1)
        tokens = tokens + classes[torch.arange(len(classes))[:, None, None], chosen]
        for block, mixer in zip(self.blocks, self.token_mixers, strict=True):
            tokens = tokens + block(tokens + mixer((attention * tokens).sum(1, keepdim=True)))

        sharpness, unknown = self.query_head((attention * tokens).sum(1)).unbind(2)
        corrections = (presence * self.token_head(tokens))[..., 0]
        logits = (first * (2 * sharpness[:, None].tanh()).exp()).scatter_add(1, chosen, corrections)
        return logits.mT.log_softmax(2), 3 * unknown


def squashed(values):
    return values / (1 + values.abs() / 6) / 2
