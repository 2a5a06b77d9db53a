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
from ._memory import Memory, Sums

X = dict(rank=8, cells=8, message=8, lg=0.03, wide=1, diff=1, cross=1, drop=0.0, hid=1.0, gate=1, diag=0, rows=512, l1=0.1, scaled=0, cp=0, bias=0.03, pen="el20p3chgk", skip=1, free=1, rd=0.3, ridge=150.0, thr=1.0, msg=1, edrop=0.0, sdrop=0.0, hash=1, oh=1, smooth=20.0, out=0.3, rp=1, C=0.1, ord=0, ag=1.0, ug=1.0, spec=1.0, d0=0.8, d1=0.4)


class HistoryNetwork(PromptNetwork):
    attends = True
    symmetries = "unused"
    training_defaults = TrainingDefaults(learning_rate=0.02, scale_rate_factor=2, weight_decay=0.01, steps_per_root_prompt=4)

    def __init__(self, *, n_features, n_classes, n_context, width, depth, epsilon, n_heads=4, ordered=False, most_rows=None, generator=None):
        positions = ordered
        super().__init__(n_features, n_classes, ProbabilityFloor(epsilon))
        p, k, r, m = n_features, n_classes, X["rank"], X["message"]
        self.ordered, self.r, self.m = positions, r, m
        self.c = c = X["cells"] * self.attends
        self.scaler = FeatureScaler(p)
        self.register_buffer("start_weight", torch.zeros(k, 2 * p))
        self.register_buffer("start_bias", torch.zeros(k))
        self.register_buffer("tilt", torch.zeros(k))
        self.register_buffer("free", torch.ones(p))
        self.memory, self.most_rows = Memory(ordered=ordered), most_rows
        self.register_buffer("prior_rows", torch.ones(k))
        self.embedding = ExampleEmbedding(p, width * X["wide"], generator)
        size = self.embedding.size
        self.pooled = linear(size, k, generator, 0.0)
        self.pooled_scale = zeros(1)
        self.loadings = linear(size, k * r, generator, X["lg"])
        self.loadings.bias.data = X["bias"] * torch.randn(k * r, generator=generator)
        self.cells = linear(size, max(c, 1), generator, 1.0)
        self.hidden = linear(size, width, generator, X["hid"])
        self.message = linear(width + k, m, generator)
        self.h = h = self.memory.n_fading
        if X["scaled"]:
            self.slopes = zeros(k * p)
            self.strength = random_weight(r, p, gain=X["ag"] * X["scaled"] * p**0.5, generator=generator)
        if X["cp"]:
            self.factors = linear(size, r, generator, X["ug"] * X["cp"])
            self.profiles = nn.Parameter(torch.randn(k, r, generator=generator))
            if X["ord"]:
                self.profiles.data[:, : X["ord"]] = torch.linspace(-1.5, 1.5, k)[:, None]
        n_counts = 2 + h + (c > 0)
        self.priors = zeros(n_counts * k)
        self.prior_all = zeros(n_counts)
        self.s = s = 2 * n_counts + 1
        self.direct = nn.Parameter(torch.eye(s + 1)[0].clone())
        n_global = 4 + m + p + (h + 2 + p + m) * positions + k * s + p
        self.from_group = linear(n_global, width, generator, 0.5)
        self.skip = linear(n_global - m - m * positions, k, generator, 0.0)
        self.register_buffer("skip0", self.skip.weight.data.clone())
        self.from_class = linear(s + 1, width, generator)
        self.class_state = random_weight(k, width, gain=1.0, generator=generator)
        self.own = nn.ModuleList(linear(width, width, generator) for _ in range(depth - 1))
        self.others = nn.ModuleList(linear(width, width, generator, 0.5) for _ in range(depth - 1))
        self.back = nn.ModuleList(linear(width, width, generator, 0.5) for _ in range(depth - 1))
        self.gates = linear(width, s + 2, generator, 0.0)
        self.class_out = zeros(k, width)

    def describe(self, features):
        scores, z = self.scaler(features)
        start = nn.functional.linear(torch.cat([scores, z], 1), self.start_weight, self.start_bias)
        scores, z = scores * self.free, z * self.free
        e = self.embedding(scores[None], z[None])[0]
        if self.training and X["edrop"]:
            e = nn.functional.dropout(e, X["edrop"])
        pooled = (start * (1 + self.pooled_scale) + self.pooled(e)).log_softmax(1)
        loadings = self.loadings(e).unflatten(1, (self.n_classes, -1))
        if X["scaled"]:
            p = self.n_features
            slopes = self.start_weight[:, :p] + self.start_weight[:, p:]
            slopes = slopes - slopes.quantile(0.5, dim=0) + self.slopes.view(-1, p)
            loadings = loadings + (z @ (slopes[:, None] * self.strength).flatten(0, 1).T).view(loadings.shape)
        if X["cp"]:
            loadings = loadings + self.factors(e)[:, None] * self.profiles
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

    def cost(self, length, n_targets):
        return length * 1000

    def answer(self, queries, sums, wait):
        return self.floor(self.read(queries, sums, wait))

    def inputs(self, queries, sums, wait):
        k, r, m, p = self.n_classes, self.r, self.m, self.n_features
        if self.most_rows:
            sums = Sums(*(each / (each[..., :k].sum(2, keepdim=True) / self.most_rows).clamp(min=1) for each in sums))
        counts, message, scores, gradient, curvature, local = sums.lasting[0].split([2 * k, m, p, r, r * r, 2 * k * self.c], 1)
        n = counts[:, :k].sum(1, keepdim=True)
        all_counts = [counts[:, None], counts[:, None]]
        group = [n / (n + n.new_tensor([0.01, 2, 8, 32])), X["diff"] * (n * queries.scores - scores) / (n + 0.5)]
        messages = [message / (n + 2)]
        if self.c:
            all_counts.append(queries.cells[:, None] @ local.unflatten(1, (self.c, -1)))
        if self.h:
            kept = self.memory.kept(wait)
            wait = wait / self.memory.time_unit
            faded = (sums.fading[..., : 2 * k] * kept[..., None]).transpose(0, 1)
            all_counts.append(faded)
            mass = faded[..., :k].sum(2)
            any_row = n.clamp(max=1)
            _, last_message, last_scores = (sums.fading[0] / sums.fading[0, :, :k].sum(1, keepdim=True).clamp(min=1)).split([2 * k, m, p], 1)
            group += [mass / (mass + 2), any_row * (wait[:, None] + 0.05).log().clamp(max=6), any_row / (1 + wait[:, None]), X["diff"] * (any_row * queries.scores - last_scores)]
            messages.append(last_message)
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
        evidence = torch.cat([evidence, pooled[..., None]], 2)
        seen = 4 * (evidence / 4).tanh()
        group += [seen[..., :-1].flatten(1), queries.scores]
        return evidence, seen, torch.cat(group, 1), X["msg"] * torch.cat(messages, 1)

    def read(self, queries, sums, wait):
        evidence, seen, group, messages = self.inputs(queries, sums, wait)
        shared = queries.hidden + self.from_group(torch.cat([group, messages], 1))
        if self.training and X["drop"]:
            shared = nn.functional.dropout(shared, X["drop"])
        state = self.from_class(seen) + self.class_state + shared[:, None]
        for own, others, back in zip(self.own, self.others, self.back):
            state = state + back(silu(own(state) + others(state.mean(1, keepdim=True))))
        state = silu(state) if not len(self.own) else state
        if self.training and X["sdrop"]:
            state = nn.functional.dropout(state, X["sdrop"])
        gates = self.gates(state) * 0.3
        logits = queries.pooled + (evidence * self.direct).sum(2) + gates[..., -1] + X["gate"] * (gates[..., :-1].tanh() * seen).sum(2)
        return logits + X["skip"] * self.skip(group) + group @ self.skip0.T + X["out"] * (state * self.class_out).sum(2) + self.tilt

    def forward(self, X):
        if not isinstance(X, Histories):
            return super().forward(X)
        rows = self.describe(X.features)
        sums = self.memory(self.terms(rows, X.labels), X.place, X.gap)
        return self.answer(rows, sums.after(X.latest), X.wait)

    def penalised_weights(self):
        w = dict(e=[self.embedding.additive.weight, self.embedding.gated.weight], p=[self.pooled.weight], l=[self.loadings.weight], c=[self.cells.weight], h=[self.hidden.weight], g=[self.from_group.weight], k=[self.skip.weight], m=[self.message.weight], o=[self.gates.weight, self.class_out], b=[x.weight for x in [*self.own, *self.others, *self.back, self.from_class]])
        if X["scaled"]:
            w["s"] = [self.strength, self.slopes]
        if X["cp"]:
            w["f"] = [self.factors.weight]
        return [t for key, n in __import__("re").findall(r"(\D)(\d*)", X["pen"]) for t in w.get(key, []) * int(n or 1)]


class HistoryTransformer(HistoryNetwork):
    pass


class HistoryMLP(HistoryNetwork):
    attends = False
