"""A pooled model, corrected by what a group's known rows say."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from .._base import PromptNetwork, Prompts, TrainingDefaults
from .._floor import ProbabilityFloor
from .._layers import linear, random_weight, zeros
from ._class_evidence import ClassEvidence
from ._evidence import Evidence
from ._memory import Sums
from ._rows import N_TRAITS, Described, Histories, RowEncoder

_SEEN_LIMIT = 4.0  # layers see evidence squashed to this, so that long histories look familiar


class HistoryNetwork(PromptNetwork):
    """Logits are the pooled ones, plus a linear model on the evidence, plus a network's correction.

    The correction starts at zero, and a fit sets the linear parts before its first step.

    Parameters
    ----------
    ordered : bool
        Whether rows have times.
    most_rows : int or None
        In prediction, longer histories are scaled down to weigh as much as this many rows.
    restraint : float
        The L1 penalty on the correction's input weights, relative to that on the loadings.
    """

    cells_a_head: ClassVar[int]
    evidence_class: ClassVar[Any] = ClassEvidence
    predicts_classes = True
    symmetries = "unused"
    training_defaults = TrainingDefaults(
        learning_rate=0.013,
        scale_rate_factor=2,
        steps_per_root_prompt=30,
        spare_share=1.5,
        weight_decay=0.05,
    )

    start_weight: Tensor
    tilt: Tensor  # what class weights add to the logits

    def __init__(
        self,
        *,
        n_features: int,
        n_classes: int,
        width: int,
        depth: int,
        n_heads: int,
        epsilon: float,
        ordered: bool,
        most_rows: int | None,
        restraint: float,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(n_features, n_classes, ProbabilityFloor(epsilon))
        self.width, self.ordered, self.restraint = width, ordered, restraint
        self.most_rows, self.n_outputs = most_rows, n_classes
        sizes = (n_features, n_classes, width, self.cells_a_head * n_heads)
        self.describe = RowEncoder(*sizes, generator, of_classes=self.predicts_classes)
        self.evidence = self.evidence_class(*sizes, ordered=ordered, generator=generator)
        n_kinds = self.evidence.n_by_class
        n_inputs = self.evidence.n_facts + n_classes * (n_kinds - 1)
        self.register_buffer("start_weight", torch.zeros(n_classes, n_inputs))
        self.register_buffer("tilt", torch.zeros(n_classes))
        self.trust = zeros(n_kinds)
        self.linear = linear(n_inputs, n_classes, generator, 0.0)
        self.from_group = linear(n_inputs + self.evidence.n_messages, width, generator, 0.5)
        self.from_class = linear(n_kinds, width, generator)
        self.class_state = random_weight(n_classes, width, gain=1.0, generator=generator)
        self.blocks = nn.ModuleList(_ClassBlock(width, generator) for _ in range(depth - 1))
        self.gates = linear(width, n_kinds + 1, generator, 0.0)
        self.class_out = zeros(n_classes, width)

    def forward(self, X: Tensor | Prompts | Histories) -> Tensor:
        """For `Histories`, return the :meth:`output` for all rows."""
        if isinstance(X, Histories):
            return self.output(*self.gather(X))
        return super().forward(X)

    def gather(self, histories: Histories) -> tuple[Described, Evidence]:
        """Return each row, and what the rows that it may read say about it."""
        rows = self.describe(histories.features)
        terms = self.terms(rows, histories.labels)
        sums = self.evidence.memory(terms, histories.place, histories.gap)
        return rows, self.evidence(rows, sums.after(histories.latest), histories.wait)

    def terms(self, rows: Described, labels: Tensor) -> Sums:
        return self.evidence.terms(rows, labels)

    def answer(self, queries: Described, sums: Sums, wait: Tensor) -> Tensor:
        """Return the :meth:`output` for queries that have these sums."""
        return self.output(queries, self._read(queries, sums, wait))

    def output(self, queries: Described, evidence: Evidence) -> Tensor:
        """Return (Q, K) log-probabilities."""
        return self.floor(self._logits(queries, evidence))

    def _read(self, queries: Described, sums: Sums, wait: Tensor) -> Evidence:
        if self.most_rows is not None:
            sums = self.evidence.capped(sums, self.most_rows)
        return self.evidence(queries, sums, wait)

    def _logits(self, queries: Described, evidence: Evidence) -> Tensor:
        return evidence.start + self.tilt + self.weigh(queries, evidence)[0]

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

        shared = queries.hidden + self.from_group(torch.cat([inputs, evidence.messages], 1))
        state = self.from_class(seen) + self.class_state + shared[:, None]  # (Q, K, W)
        for block in self.blocks:
            state = block(state)
        state = state if self.blocks else silu(state)
        gates = 0.3 * self.gates(state)
        correction = gates[..., -1] + (gates[..., :-1].tanh() * seen).sum(2)
        return changes + correction + 0.15 * (state * self.class_out).sum(2), state

    def logits(self, prompts: Prompts) -> Tensor:
        """Read each prompt as a history whose rows are one typical gap apart."""
        n_prompts, n_context, _ = prompts.labels.shape
        memory, labels = self.evidence.memory, prompts.labels.flatten(0, 1)
        real = labels.sum(1)
        terms = self.evidence.terms(self.describe(prompts.features[:, :-1].flatten(0, 1)), labels)
        terms = Sums(*(each * real[:, None] for each in terms))
        place = torch.arange(n_context, device=real.device).repeat(n_prompts)
        ends = torch.arange(1, n_prompts + 1, device=real.device) * n_context
        sums = memory(terms, place, real * memory.time_unit).after(ends - 1)
        queries = self.describe(prompts.features[:, -1])
        evidence = self._read(queries, sums, memory.time_unit.expand(n_prompts))
        return self._logits(queries, evidence)[:, None]

    def cost(self, length: int, n_targets: int) -> int:
        by_class = 3 * N_TRAITS + 6 * self.describe.n_cells + 6 * self.evidence.n_by_class
        by_class += 2 * self.width * (1 + 2 * len(self.blocks))
        by_feature = 32 + 3 * self.evidence.memory.n_fading
        return length * (self.n_classes * by_class + self.n_features * by_feature + 8 * self.width)

    def _penalties(self) -> list[tuple[Tensor, float]]:
        rows = self.describe
        restrained = (rows.embedding.additive, rows.embedding.gated, rows.hidden, self.from_group)
        factors = {rows.loadings: 1.0, rows.pooled: 0.15, rows.cells: 0.025, self.linear: 0.05}
        factors |= dict.fromkeys(restrained, self.restraint)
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


class HistoryTransformer(HistoryNetwork):
    """A query also attends to the known rows that resemble it, through two cells a head."""

    cells_a_head = 2


class HistoryMLP(HistoryNetwork):
    """No attention: the sums over a group's rows are the same for every query."""

    cells_a_head = 0
