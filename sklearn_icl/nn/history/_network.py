"""A pooled model, corrected by what a group's known rows say."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, silu

from .._base import PromptNetwork, Prompts, TrainingDefaults
from .._features import ExampleEmbedding, FeatureScaler
from .._floor import ProbabilityFloor
from .._layers import linear, positive, random_weight, zeros
from ._rows import Described, Histories
from ._sums import running_sums

X = dict(rank=8, cells=8, message=8, lg=0.3, wide=1, diff=1, cross=1, drop=0.0, hid=1.0, gate=1, diag=0)
_RATES = [(30.0, 1e-3), (0.7, 0.05), (0.15, 0.03), (0.01, 0.3), (0.02, 0.02)]


class Sums(NamedTuple):
    lasting: Tensor  # (1, R, D)
    fading: Tensor  # (H, R, D')


class HistoryNetwork(PromptNetwork):
    attends = True
    symmetries = "unused"
    training_defaults = TrainingDefaults(learning_rate=0.01, scale_rate_factor=2, weight_decay=0.1, steps_per_root_prompt=20)

    def __init__(self, *, n_features, n_classes, n_context, width, depth, epsilon, n_heads=4, positions=False, generator=None):
        super().__init__(n_features, n_classes, ProbabilityFloor(epsilon))
        p, k, r, m = n_features, n_classes, X["rank"], X["message"]
        self.ordered, self.r, self.m = positions, r, m
        self.c = c = X["cells"] * self.attends
        self.scaler = FeatureScaler(p)
        self.register_buffer("start_weight", torch.zeros(k, 2 * p))
        self.register_buffer("start_bias", torch.zeros(k))
        self.register_buffer("tilt", torch.zeros(k))
        self.register_buffer("free", torch.ones(p))
        self.register_buffer("time_unit", torch.ones(()))
        self.register_buffer("prior_rows", torch.ones(k))
        self.embedding = ExampleEmbedding(p, width * X["wide"], generator)
        size = self.embedding.size
        self.pooled = linear(size, k, generator, 0.0)
        self.pooled_scale = zeros(1)
        self.loadings = linear(size, k * r, generator, X["lg"])
        self.loadings.bias.data = 0.3 * torch.randn(k * r, generator=generator)
        self.cells = linear(size, max(c, 1), generator, 1.0)
        self.hidden = linear(size, width, generator, X["hid"])
        self.message = linear(width + k, m, generator)
        self.h = h = len(_RATES) if positions else 0
        self.rates = zeros(2 * h)
        self.register_buffer("initial_rates", torch.tensor(_RATES[:h]).view(h, 2).log(), persistent=False)
        n_counts = 2 + h + (c > 0)
        self.priors = zeros(n_counts * k)
        self.prior_all = zeros(n_counts)
        self.s = s = 2 * n_counts + 1
        self.direct = nn.Parameter(torch.eye(s)[0].clone())
        n_global = 4 + m + p + (h + 2 + p + m) * positions + k * s * X["cross"]
        self.from_group = linear(n_global, width, generator, 0.5)
        self.from_class = linear(s + 1, width, generator)
        self.class_state = random_weight(k, width, gain=1.0, generator=generator)
        self.own = nn.ModuleList(linear(width, width, generator) for _ in range(depth))
        self.others = nn.ModuleList(linear(width, width, generator, 0.5) for _ in range(depth))
        self.back = nn.ModuleList(linear(width, width, generator, 0.5) for _ in range(depth))
        self.gates = linear(width, s + 2, generator, 0.0)
        self.class_out = zeros(k, width)

    def describe(self, features):
        scores, z = self.scaler(features)
        start = nn.functional.linear(torch.cat([scores, z], 1), self.start_weight, self.start_bias)
        scores, z = scores * self.free, z * self.free
        e = self.embedding(scores[None], z[None])[0]
        pooled = (start * (1 + self.pooled_scale) + self.pooled(e)).log_softmax(1)
        loadings = self.loadings(e).unflatten(1, (self.n_classes, -1))
        cells = (2 * self.cells(e)).softmax(1)[:, : self.c]
        return Described(pooled, loadings, cells, z, self.hidden(e))

    def terms(self, rows, labels):
        expected = rows.pooled.exp()
        centred = rows.loadings - (expected[..., None] * rows.loadings).sum(1, keepdim=True)
        gradient = (labels[..., None] * centred).sum(1)
        curvature = (centred.mT @ (expected[..., None] * centred)).flatten(1)
        counts = torch.cat([labels, expected], 1)
        message = self.message(torch.cat([rows.hidden, 3 * labels], 1)).tanh()
        common = torch.cat([counts, message, rows.scores], 1)
        local = (rows.cells[:, :, None] * counts[:, None]).flatten(1)
        lasting = torch.cat([common, gradient, curvature, local], 1)
        return Sums(lasting[None], common.expand(self.h, -1, -1))

    def _rates(self):
        return positive(self.initial_rates + 2 * self.rates.view(-1, 2))

    def remember(self, terms, place, gap):
        lasting = running_sums(terms.lasting, torch.zeros_like(gap)[None], place)
        if not self.h:
            return Sums(lasting, terms.fading)
        rates = self._rates()
        fading = (rates[:, :1] + rates[:, 1:] * (gap / self.time_unit)).clamp(max=30)
        return Sums(lasting, running_sums(terms.fading, fading, place))

    def read(self, queries, sums, wait):
        k, r, m, p = self.n_classes, self.r, self.m, self.n_features
        counts, message, scores, gradient, curvature, local = sums.lasting[0].split([2 * k, m, p, r, r * r, 2 * k * self.c], 1)
        n = counts[:, :k].sum(1, keepdim=True)
        all_counts = [counts[:, None], counts[:, None]]
        group = [n / (n + n.new_tensor([0.01, 2, 8, 32])), message / (n + 2), X["diff"] * (n * queries.scores - scores) / (n + 0.5)]
        if self.c:
            all_counts.append(queries.cells[:, None] @ local.unflatten(1, (self.c, -1)))
        if self.h:
            wait = wait / self.time_unit
            kept = (-self._rates()[:, 1:] * wait).exp()
            faded = (sums.fading[..., : 2 * k] * kept[..., None]).transpose(0, 1)
            all_counts.append(faded)
            mass = faded[..., :k].sum(2)
            any_row = n.clamp(max=1)
            _, last_message, last_scores = sums.fading[0].split([2 * k, m, p], 1)
            group += [mass / (mass + 2), any_row * (wait[:, None] + 0.05).log().clamp(max=6), any_row / (1 + wait[:, None]), last_message, X["diff"] * (any_row * queries.scores - last_scores)]
        observed, expected = torch.cat(all_counts, 1).chunk(2, 2)
        priors = self.prior_rows * positive(self.priors.view(-1, k) + 2 * self.prior_all[:, None])
        priors = priors * torch.where(torch.arange(len(priors), device=n.device) == 1, 6.0, 1.0)[:, None]
        ratios = ((observed + priors) / (expected + priors)).log()
        shares = 2 * (observed - observed.mean(2, keepdim=True)) / (observed.sum(2, keepdim=True) + 1)
        precision = curvature.view(-1, r, r) + torch.eye(r, device=n.device, dtype=n.dtype)
        traits = gradient / precision.diagonal(dim1=1, dim2=2) if X["diag"] else torch.linalg.solve_ex(precision, gradient)[0]
        regression = (queries.loadings * traits[:, None]).sum(2)
        evidence = torch.cat([ratios, shares, regression[:, None]], 1)
        evidence = (evidence - evidence.mean(2, keepdim=True)).mT
        pooled = queries.pooled - queries.pooled.mean(1, keepdim=True)
        seen = 4 * (torch.cat([evidence, pooled[..., None]], 2) / 4).tanh()
        if X["cross"]:
            group.append(seen[..., :-1].flatten(1))
        shared = queries.hidden + self.from_group(torch.cat(group, 1))
        if self.training and X["drop"]:
            shared = nn.functional.dropout(shared, X["drop"])
        state = self.from_class(seen) + self.class_state + shared[:, None]
        for own, others, back in zip(self.own, self.others, self.back):
            state = state + back(silu(own(state) + others(state.mean(1, keepdim=True))))
        gates = self.gates(state) * 0.3
        logits = queries.pooled + (evidence * self.direct).sum(2) + gates[..., -1] + X["gate"] * (gates[..., :-1].tanh() * seen).sum(2)
        return logits + 0.3 * (state * self.class_out).sum(2) + self.tilt

    def forward(self, X):
        if not isinstance(X, Histories):
            return super().forward(X)
        rows = self.describe(X.features)
        sums = self.remember(self.terms(rows, X.labels), X.place, X.gap)
        read = Sums(*(pad(each, (0, 0, 1, 0)).index_select(1, X.latest + 1) for each in sums))
        return self.floor(self.read(rows, read, X.wait))

    def penalised_weights(self):
        return [self.embedding.additive.weight, self.embedding.gated.weight, self.pooled.weight, self.loadings.weight, self.cells.weight, self.hidden.weight, self.from_group.weight]


class HistoryTransformer(HistoryNetwork):
    pass


class HistoryMLP(HistoryNetwork):
    attends = False
