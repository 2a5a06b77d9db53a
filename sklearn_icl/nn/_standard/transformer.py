"""The default transformer: weigh the columns by their evidence, then read through them."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from .._base import Prompts, TrainingDefaults
from .._docs import network
from .._features import ExampleEmbedding
from .._layers import linear
from .._part import Shape
from .attention import N_RULE_READS, Block, FeatureStates, Findings, RuleAttention
from .column_evidence import WeighFeatures, WeighRules
from .columns import N_ECHO_LAGS, N_LABEL_LAGS, Columns
from .context import Context
from .network import EvidenceNetwork, MetricUse
from .regression import N_REGRESSION_READS, ClassIdentity, Regression

_MIN_RANK = 8


@network
class EvidenceTransformer(EvidenceNetwork):
    """A transformer that first works out which columns matter in a task, and then reads by them.

    An example's columns are its features and its answers to any learned rules. The first
    layer weighs every column by how well it explains the context's labels, and lets it vote. Each
    block then attends across the features, in the light of what the layers before it found, and
    across the examples that are near the target in those features. A target keeps one state for
    each class, and all classes share the weights. Padding is ignored, and any
    context length can be read.

    Parameters
    ----------
    width : int, default=32
        The state size. There are four rules for each unit of it, up to 256. It also sizes the
        bank's encoder, its recurrent state and its number of hypotheses.
    depth, n_heads : int
        The number of blocks, and of heads in a block. The bank's encoder has `depth` layers too.

    Notes
    -----
    To train it in a loop of your own, first call :meth:`calibrate` and :meth:`choose_start`.

    Examples
    --------
    >>> import torch
    >>> from sklearn_icl.nn import EvidenceTransformer
    >>> network = EvidenceTransformer(n_features=2, n_classes=3, n_context=3, epsilon=0.01)
    >>> network(torch.zeros(8, 20)).shape
    torch.Size([8, 3])
    """

    training_defaults = TrainingDefaults(
        learning_rate=0.008,
        scale_rate_factor=4,
        steps_per_root_prompt=7,
        spare_share=0.5,
        target_cost=20,
    )

    def __init__(
        self,
        *,
        n_features: int,
        n_classes: int,
        n_context: int,
        epsilon: float,
        width: int = 32,
        depth: int = 2,
        n_heads: int = 4,
        positions: bool = False,
        class_identity: bool = False,
        generator: torch.Generator | None = None,
        rules: bool = True,
        metric: MetricUse = "none",
        bank: bool = False,
    ) -> None:
        sizes = n_features, n_classes, n_context, width, depth, n_heads
        shape = Shape(*sizes, positions, class_identity, generator)
        super().__init__(shape, epsilon, rules, metric, bank)

    def _build_readers(self, shape: Shape) -> None:
        n_features, n_classes, _, width, depth, _, positions, class_identity, generator = shape
        self.width, self.n_heads, n_steps = width, shape.n_heads, depth + 1
        self.embedding = ExampleEmbedding(n_features, width, generator)
        size = self.embedding.size

        self.weigh_rules: Any = WeighRules()
        self.weigh_features = WeighFeatures(n_features)
        self.rule_attention: Any = RuleAttention(self.columns.rules.n_rules)
        self.feature_states = FeatureStates(n_features, N_LABEL_LAGS * positions, generator)
        rank = min(max(n_features + 1, _MIN_RANK), width // 2 + 1)
        self.regression = Regression(n_features, size, rank, n_steps, generator)
        self.identity = (
            ClassIdentity(size, width, n_classes, n_steps, generator) if class_identity else None
        )

        n_reads = 4 + N_RULE_READS + N_REGRESSION_READS
        n_reads += 3 * class_identity + 2 * N_ECHO_LAGS * positions
        self.read = linear(n_reads, width, generator)
        self.initial_state = linear(size, width, generator, 0.3)
        self.blocks = nn.ModuleList(Block(shape) for _ in range(depth))
        self.readout = linear(width, 1, generator, 0.1, bias=False)
        self.shortcuts = nn.Parameter(torch.tensor([0.3, 0.0, 0.7]))

    def _intercepts(self) -> Tensor | None:
        return None if self.identity is None else self.identity.pooled_logits.bias

    def _zero_output(self) -> None:
        super()._zero_output()
        self.shortcuts.zero_()
        if self.identity is not None:
            self.identity.pooled_logits.weight.zero_()
            self.identity.crosstalk.zero_()

    def _remove_readers_of_rules(self) -> None:
        self.weigh_rules = self.rule_attention = None
        first = 4 + 3 * (self.identity is not None)
        self.read.weight.data[:, first : first + N_RULE_READS] = 0

    def _read_columns(self, prompts: Prompts, columns: Columns, context: Context) -> Tensor:
        embedded = self.embedding(columns.scores, columns.z_scores)  # (B, M, E)
        state = self.initial_state(context.split(embedded)[1])[:, :, None]  # (B, Q, 1, W)

        # The first layer weighs the columns, and they vote.
        rule_votes, apart = state.new_zeros(*state.shape[:2], self.n_classes, N_RULE_READS), None
        if (rules := columns.rules) is not None:
            log_prior = self.columns.rules.log_prior
            rule_evidence = self.weigh_rules(rules, context)
            rule_votes, apart = self.rule_attention(rules, log_prior, rule_evidence, context)
        evidence = self.weigh_features(columns.features, context)
        feature_states, log_odds = self.feature_states(evidence.statistics)
        feature_votes = _feature_votes(evidence.likelihood, log_odds)
        reads = [torch.log1p(context.counts), 1 / (1 + context.counts), *feature_votes]

        logits, pooled = self.shortcuts[1] * feature_votes[0], torch.zeros_like(context.labels)
        if self.identity is not None:
            pooled, own_logits, own_reads = self._of_each_class(self.identity, embedded, context)
            state, logits = state + self.identity.vectors, logits + own_logits
            reads += own_reads
        own = slice(self.n_features)
        relevance = 2 * log_odds[..., own].sigmoid()
        fit = self.regression(context, embedded, columns.features[..., own], relevance, pooled)
        parts = [torch.stack(torch.broadcast_tensors(*reads), dim=3), rule_votes, fit]
        if columns.echoes is not None:
            parts.append(columns.echoes)
        state = state + self.read(torch.cat(parts, dim=3))  # (B, Q, K, W)

        findings = Findings(columns.features, feature_states, evidence, apart)
        for block in self.blocks:
            state = block(state, findings, context)
        if self.identity is not None:
            logits = logits + self.identity.message(state)[..., 0] @ self.identity.crosstalk
        return logits + self.shortcuts[0] * fit[..., 0] + self.readout(state)[..., 0]

    def penalised_weights(self) -> list[Tensor]:
        names = ["embedding.additive", "embedding.gated", "regression.basis", "initial_state"]
        if self.identity is not None:
            names += ["identity.pooled_logits", "identity.regression.basis"]
        weights: list[Tensor] = [self.get_parameter(f"{name}.weight") for name in names]
        if self.columns.rules is None:
            return weights
        return [*weights, self.rule_attention.support, self.columns.rules.tilt]

    def _cost_of_columns(self, length: int, n_targets: int) -> int:
        k, width = self.n_classes, self.width
        n_rules = 0 if self.columns.rules is None else self.columns.rules.n_rules
        n_columns = self.n_features + k * self.feature_states.n_lags
        example = 32 * n_columns + 6 * width + 16 * k
        first_layer = (2 * k + 12) * n_rules + 16 * k * n_columns + 8 * k * length
        block = 6 * self.n_heads * length + 10 * k * width + (48 + 6 * self.n_heads) * n_columns
        return length * example + n_targets * (first_layer + len(self.blocks) * block)

    def _of_each_class(
        self, identity: ClassIdentity, embedded: Tensor, context: Context
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        """Return the examples' logits before any context, and the targets' logits and reads."""
        examples, queries = context.split(embedded)
        pooled, query_pooled = identity.pooled_logits(examples), identity.pooled_logits(queries)
        shift, spread = identity.regression(
            context.weights, context.labels, (examples, pooled), (queries, query_pooled)
        )
        reads = [shift, spread, query_pooled.log_softmax(2) + math.log(self.n_classes)]
        return pooled, query_pooled + self.shortcuts[2] * shift, reads


def _feature_votes(likelihood: Tensor, log_odds: Tensor) -> list[Tensor]:
    """Add up the features' votes: each as likely as it is to matter, and all alike."""
    if_it_matters = nn.functional.softplus(likelihood + log_odds[:, :, None]).sum(3)
    votes = [if_it_matters, likelihood.sum(3) / 2]
    return [each - each.mean(2, keepdim=True) for each in votes]
