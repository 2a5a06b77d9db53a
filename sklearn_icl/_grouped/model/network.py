"""A pooled model, corrected by what a group's known rows say."""

from dataclasses import fields
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from ...nn._base import Network
from ...nn._layers import linear, random_weight, zeros
from ..forecast.forecaster import Forecaster
from .history_evidence import Evidence
from .memory import Sums
from .rows import N_EFFECTS, Described, Histories, RowEncoder, Sizes

_KEYS_A_HEAD = 2
_SEEN_LIMIT = 4.0  # layers see evidence squashed to this, so that long histories look familiar


class HistoryNetwork(Network):
    """A pooled prediction, plus a linear model on the evidence, plus a network's correction.

    The correction starts at zero, and a fit sets the linear parts before its first step.

    Parameters
    ----------
    n_channels : int
        How many numbers are corrected: a logit for each class, or a location and a scale.
    n_heads : int
        A query attends to the known rows that resemble it, through two keys a head. With no heads,
        the sums over a group's rows are the same for every query.
    ordered : bool
        Whether rows have times.
    most_rows : int or None
        In prediction, longer histories are scaled down to weigh as much as this many rows.
    l1_factor : float
        The L1 penalty on the correction's input weights, relative to that on the loadings.
    forecaster : tuple
        The shapes of the fields of the `Forecaster` that the network starts from, if any.
    """

    evidence_class: ClassVar[Any]
    predicts_classes: ClassVar[bool]

    n_outputs: int
    start_weight: Tensor

    def _build(
        self,
        n_features: int,
        n_channels: int,
        generator: torch.Generator | None,
        *,
        width: int,
        depth: int,
        n_heads: int,
        ordered: bool,
        most_rows: int | None,
        l1_factor: float,
        forecaster: tuple[tuple[int, ...], ...] = (),
        **of_evidence: Any,
    ) -> None:
        self.n_features, self.n_channels, self.width = n_features, n_channels, width
        self.most_rows, self.l1_factor = most_rows, l1_factor
        n_keys = _KEYS_A_HEAD * n_heads
        sizes = Sizes(n_features, n_channels, width, n_keys, ordered, bool(forecaster), generator)
        self.describe = RowEncoder(sizes, of_classes=self.predicts_classes)
        self.evidence = self.evidence_class(sizes, **of_evidence)
        self.dynamics = nn.Module()
        for field, shape in zip(fields(Forecaster), forecaster, strict=False):
            self.dynamics.register_buffer(field.name, torch.zeros(shape))
        n_kinds = self.evidence.n_by_class
        n_inputs = self.evidence.n_facts + n_channels * (n_kinds - 1)
        self.register_buffer("start_weight", torch.zeros(n_channels, n_inputs))
        self.trust = zeros(n_kinds)
        self.linear = linear(n_inputs, n_channels, generator, 0.0)
        self.from_group = linear(n_inputs + self.evidence.n_messages, width, generator, 0.5)
        self.from_class = linear(n_kinds, width, generator)
        self.class_state = random_weight(n_channels, width, gain=1.0, generator=generator)
        self.blocks = nn.ModuleList(_ClassBlock(width, generator) for _ in range(depth - 1))
        self.gates = linear(width, n_kinds + 1, generator, 0.0)
        self.class_out = zeros(n_channels, width)

    def forecaster(self) -> Forecaster | None:
        arrays = {name: each.cpu().float().numpy() for name, each in self.dynamics.named_buffers()}
        return Forecaster(**arrays) if arrays else None

    def start_from(self, forecaster: Forecaster) -> None:
        for name, buffer in self.dynamics.named_buffers():
            buffer.copy_(torch.from_numpy(getattr(forecaster, name)))
        self.evidence.is_undated.copy_(torch.from_numpy(forecaster.is_undated()))

    def gather(self, histories: Histories) -> tuple[Described, Evidence]:
        """Return each row, and what the rows that it may read say about it."""
        rows = self.describe(histories.features)
        terms = self.terms(rows, histories.labels)
        sums = self.evidence.memory(terms, histories.place, histories.gap)
        sums = sums.after(histories.latest)
        return rows, self.read_sums(rows, sums, histories.wait, histories.forecast)

    def terms(self, rows: Described, labels: Tensor) -> Sums:
        return self.evidence.terms(rows, labels)

    def answer(self, queries: Described, sums: Sums, wait: Tensor, forecast: Tensor) -> Tensor:
        """Return the :meth:`output` for queries that have these sums."""
        return self.output(queries, self._read(queries, sums, wait, forecast))

    def output(self, queries: Described, evidence: Evidence) -> Tensor:
        """Return (Q, `n_outputs`) log-probabilities or quantiles."""
        raise NotImplementedError

    def _read(self, queries: Described, sums: Sums, wait: Tensor, forecast: Tensor) -> Evidence:
        if self.most_rows is not None:
            sums = self.evidence.capped(sums, self.most_rows)
        return self.read_sums(queries, sums, wait, forecast)

    def read_sums(self, queries: Described, sums: Sums, wait: Tensor, forecast: Tensor) -> Evidence:
        return self.evidence(queries, sums, wait, forecast)

    def linear_inputs(self, evidence: Evidence) -> tuple[Tensor, Tensor]:
        """Return the squashed evidence by class, and all that the linear model reads."""
        seen = _SEEN_LIMIT * (evidence.by_class / _SEEN_LIMIT).tanh()
        return seen, torch.cat([evidence.facts, seen[..., :-1].flatten(1)], 1)

    def weigh(self, queries: Described, evidence: Evidence) -> tuple[Tensor, Tensor]:
        """Return the (Q, K) changes to the evidence's start, and the states that they came from."""
        seen, inputs = self.linear_inputs(evidence)
        weight = self.start_weight + self.linear.weight
        changes = nn.functional.linear(inputs, weight, self.linear.bias)
        changes = changes + evidence.by_class @ self.trust

        shared = evidence.sight * queries.hidden
        shared = shared + self.from_group(torch.cat([inputs, evidence.messages], 1))
        state = self.from_class(seen) + self.class_state + shared[:, None]  # (Q, K, W)
        for block in self.blocks:
            state = block(state)
        state = state if self.blocks else silu(state)
        gates = 0.3 * self.gates(state)
        correction = gates[..., -1] + (gates[..., :-1].tanh() * seen).sum(2)
        return changes + correction + 0.15 * (state * self.class_out).sum(2), state

    def cost(self, length: int, n_targets: int) -> int:
        by_class = 3 * N_EFFECTS + 6 * self.describe.n_keys + 6 * self.evidence.n_by_class
        by_class += 2 * self.width * (1 + 2 * len(self.blocks))
        by_feature = 32 + 3 * self.evidence.memory.n_decaying
        return length * (self.n_channels * by_class + self.n_features * by_feature + 8 * self.width)

    def _penalties(self) -> list[tuple[Tensor, float]]:
        rows = self.describe
        correcting = (rows.embedding.additive, rows.embedding.gated, rows.hidden, self.from_group)
        factors = {rows.loadings: 1.0, rows.pooled: 0.15, rows.keys: 0.025, self.linear: 0.05}
        factors |= dict.fromkeys(correcting, self.l1_factor)
        return [(layer.weight, factor) for layer, factor in factors.items()]


class _ClassBlock(nn.Module):
    """Each class's state is updated from itself and from the mean over the classes."""

    def __init__(self, width: int, generator: torch.Generator | None) -> None:
        super().__init__()
        self.own = linear(width, width, generator)
        self.others = linear(width, width, generator, 0.5)
        self.back = linear(width, width, generator, 0.5)

    def forward(self, state: Tensor) -> Tensor:
        return state + self.back(silu(self.own(state) + self.others(state.mean(1, keepdim=True))))
