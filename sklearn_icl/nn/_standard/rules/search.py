"""Choose the rules that training starts from.

Gradients refine a rule but hardly ever find one: a parity of three features shows nothing until
all three cuts are right. So random rules are scored on a sample of training prompts, the best are
varied twice, and those that together explain the most tasks are kept.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from ...._core.arrays import row_chunks
from .table import N_CUTS, RuleTable, n_views

_N_ROUNDS = 3
_SURVIVORS_A_RULE = 6
_MAX_LENGTH, _MAX_EXAMPLES = 32, 30_000  # of each prompt, and in all
_N_QUANTILES = 400
_HARD = 1e3  # a sharpness at which a cut is a step
_VALUES_AT_ONCE = 2**17  # they stay in the processor's cache
_RULES_AT_ONCE = 256
_LEAST_SPREAD = 0.01  # of the values along a cut's direction

# How rules are drawn. The odds go by the number of cuts, or of features that a cut reads.
_ODDS_OF_CUTS, _ODDS_OF_FEATURES = [7, 9, 4], [3, 5, 1, 2]
_THRESHOLDS_IF_ONE_CUT, _THRESHOLDS_IF_MORE = 0.15, 0.7
_BALL_IF_ONE_FEATURE, _BALL_IF_MORE = 0.9, 0.35
_ALL_AT_MEDIANS = 0.05  # times the squared number of cuts
_AT_MEDIAN, _SAME_FEATURES, _EQUAL_SLOPES, _ON_Z_SCORES, _CONJUNCTION = 0.3, 0.4, 0.4, 0.5, 0.5
_LOWEST_LEVEL, _RANGE_OF_LEVELS = 0.12, 0.76

# How they are varied: the chance of each change, and the size of the two gradual ones.
_MOVE, _MIRROR, _TURN, _SHIFT = 0.6, 0.3, 0.5, 0.6
_SIZE_OF_A_TURN, _SIZE_OF_A_SHIFT, _LIMITS_OF_LEVELS = 0.3, 0.08, (0.05, 0.95)

# How they are scored.
_EXPLAINABLE_SHARE = 0.8  # of a rule's variance, so that a perfect fit has finite evidence
_LEAST_LOG_LIKELIHOOD, _LEAST_LOG_PRIOR, _LEAST_SHARE = -25, -3, 1e-12
_WEIGHT_OF_OTHER_RULES = 3  # what the rules not chosen explain, against the average one


class Candidates(NamedTuple):
    """Rules whose cuts are placed by quantile, so that a cut can be turned and stay useful."""

    directions: Tensor  # (n, 3, views, p)
    levels: Tensor  # (n, 3)
    used: Tensor  # (n, 3)
    conjunction: Tensor  # (n,)

    def take(self, chosen: Tensor | slice) -> "Candidates":
        return Candidates(*(each[chosen] for each in self))

    def table(self, sample: Tensor) -> RuleTable:
        """Place the cuts on an (m, inputs) sample, in units of its standard deviation."""
        weights = self.directions.flatten(2)
        values = weights @ sample.T
        scale = values.std(2, correction=0).clamp(min=_LEAST_SPREAD)
        ranks = (self.levels * (len(sample) - 1)).long()
        places = values.sort(2).values.gather(2, ranks[..., None])[..., 0]
        # The quantiles of one normal score are known exactly.
        is_axis = (weights.count_nonzero(2) == 1) & self.directions[:, :, 0].any(2)
        exact = torch.special.ndtri(self.levels) * weights.abs().sum(2)
        biases = -torch.where(is_axis, exact, places) / scale
        weights = (weights / scale[..., None]).transpose(0, 1).contiguous()
        return RuleTable(weights, biases.T.contiguous(), self.used.T * 1.0, self.conjunction * 1.0)


@torch.no_grad()
def search_rules(
    inputs: Tensor, labels: Tensor, n_features: int, n_rules: int, generator: torch.Generator
) -> tuple[RuleTable, Tensor]:
    """Return rules and their log prior weights, from (T, M, inputs) and (T, M, K) prompts."""
    n_prompts = _MAX_EXAMPLES // min(labels.shape[1], _MAX_LENGTH)
    inputs, labels = (
        each[:n_prompts, -_MAX_LENGTH:].to("cpu", torch.get_default_dtype())
        for each in (inputs, labels)
    )
    real = inputs[labels.any(2)]
    sample = real[torch.randperm(len(real), generator=generator)[:_N_QUANTILES]]
    n_new = max(n_rules, 3 * len(labels) // 2)  # few prompts cannot tell many rules apart

    pool = _draw(n_new, n_features, generator)
    evidence = _log_evidence(pool, sample, inputs, labels)
    for _ in range(_N_ROUNDS - 1):
        shares = _shares(_likelihoods(evidence))
        parents = torch.multinomial(shares, n_new, replacement=True, generator=generator)
        children, kept = _vary(pool.take(parents), generator), _survivors(shares, n_rules)
        pool = Candidates(*map(torch.cat, zip(pool.take(kept), children, strict=True)))
        evidence = torch.cat([evidence[kept], _log_evidence(children, sample, inputs, labels)])

    likelihoods = _likelihoods(evidence)
    kept = _survivors(_shares(likelihoods), n_rules)
    explained = _WEIGHT_OF_OTHER_RULES * likelihoods.mean(0)
    chosen = kept[_cover(likelihoods[kept], explained, n_rules)]
    shares = _shares(likelihoods[chosen], n_steps=5)
    log_prior = (n_rules * shares).log().clamp(min=_LEAST_LOG_PRIOR)
    return pool.take(chosen).table(sample), log_prior


def _draw(n: int, p: int, generator: torch.Generator) -> Candidates:
    """Draw rules whose cuts are thresholds, planes or balls in a few features."""

    def uniform(*shape: int) -> Tensor:
        return torch.rand(shape, generator=generator)

    def pick(values: list[int], odds: list[int], *shape: int) -> Tensor:
        ends = torch.tensor(odds).cumsum(0) / sum(odds)
        return torch.tensor(values)[torch.bucketize(uniform(*shape), ends[:-1])]

    n_cuts = pick([1, 2, 3], _ODDS_OF_CUTS, n, 1)
    of_thresholds = torch.where(n_cuts == 1, _THRESHOLDS_IF_ONE_CUT, _THRESHOLDS_IF_MORE)
    only_thresholds = uniform(n, 1) < of_thresholds
    at_medians = only_thresholds & (uniform(n, 1) < _ALL_AT_MEDIANS * n_cuts**2)
    levels = _LOWEST_LEVEL + _RANGE_OF_LEVELS * uniform(n, N_CUTS)
    levels = levels.where(uniform(n, N_CUTS) > _AT_MEDIAN, 0.5)

    n_read = pick([1, 2, 3, p], _ODDS_OF_FEATURES, n, N_CUTS).where(~only_thresholds, 1)
    read = uniform(n, N_CUTS, p).argsort(2) < n_read[..., None]
    same_features = (uniform(n, 1) < _SAME_FEATURES) & ~only_thresholds
    read = torch.where(same_features[..., None], read[:, :1], read)

    slopes = torch.randn(n, N_CUTS, p, generator=generator)
    slopes = slopes.where(uniform(n, N_CUTS, 1) > _EQUAL_SLOPES, slopes.sign()) * read
    of_balls = torch.where(read.sum(2) == 1, _BALL_IF_ONE_FEATURE, _BALL_IF_MORE)
    is_ball = ~only_thresholds & (uniform(n, N_CUTS) < of_balls)
    cuts = torch.stack([slopes, 2.0 * read * is_ball[..., None]], dim=2)
    on_z_scores = ((uniform(n, 1) < _ON_Z_SCORES) & ~only_thresholds)[..., None, None]
    directions = torch.cat([cuts * ~on_z_scores, cuts * on_z_scores], dim=2)
    return Candidates(
        directions=directions if n_views(p) > 1 else slopes[:, :, None],
        levels=levels.where(~at_medians, 0.5),
        used=torch.arange(N_CUTS) < n_cuts,
        conjunction=uniform(n) < _CONJUNCTION,
    )


def _vary(parents: Candidates, generator: torch.Generator) -> Candidates:
    """Move rules to other features, mirror them and nudge them: related tasks differ like that."""
    n, _, _, p = parents.directions.shape

    def chance(probability: float, *shape: int) -> Tensor:
        return torch.rand(shape, generator=generator) < probability

    shuffled = torch.rand(n, p, generator=generator).argsort(1)
    features = torch.where(chance(_MOVE, n, 1), shuffled, torch.arange(p))
    directions = parents.directions.take_along_dim(features[:, None, None], dim=3)
    size = directions.abs().amax((2, 3), keepdim=True)
    slopes = directions[:, :, ::2]  # a view that leaves the squares out
    slopes *= torch.where(chance(_MIRROR, n, 1, 1, p), -1, 1)
    nudged = (slopes != 0) & chance(_TURN, n, N_CUTS, 1, 1)
    slopes += _SIZE_OF_A_TURN * size * nudged * torch.randn(slopes.shape, generator=generator)
    steps = _SIZE_OF_A_SHIFT * chance(_SHIFT, n, 1) * torch.randn(n, N_CUTS, generator=generator)
    levels = (parents.levels + steps).clamp(*_LIMITS_OF_LEVELS)
    return parents._replace(directions=directions, levels=levels)


def _log_evidence(pool: Candidates, sample: Tensor, inputs: Tensor, labels: Tensor) -> Tensor:
    """Score (rules, T) by the share of a rule's variance that a prompt's classes explain."""
    counts, real = labels.sum(1)[..., None], labels.sum(2)[:, None]
    total, result = counts.sum(1), torch.empty(len(pool.levels), len(labels))
    for rules in row_chunks(len(result), 1, _RULES_AT_ONCE):
        table = pool.take(rules).table(sample)
        table = table._replace(weights=_HARD * table.weights, biases=_HARD * table.biases)
        for rows in row_chunks(len(labels), _RULES_AT_ONCE * labels.shape[1], _VALUES_AT_ONCE):
            answers = table.answers(inputs[rows])
            sums = labels[rows].mT @ answers  # (T, K, rules)
            of_mean = sums.sum(1).square() / total[rows]
            between = (sums.square() / counts[rows].clamp(min=1)).sum(1) - of_mean
            variance = (real[rows] @ answers.square())[:, 0] - of_mean + 1
            log_unexplained = torch.log1p(-_EXPLAINABLE_SHARE * between / variance)
            result[rules, rows] = (-total[rows] / 2 * log_unexplained).T
    return result


def _likelihoods(log_evidence: Tensor) -> Tensor:
    return (log_evidence - log_evidence.amax(0)).clamp(min=_LEAST_LOG_LIKELIHOOD).exp()


def _shares(likelihoods: Tensor, n_steps: int = 20) -> Tensor:
    """Estimate the share of tasks that follow each rule, by expectation maximisation."""
    shares = torch.full((len(likelihoods),), 1 / len(likelihoods))
    for _ in range(n_steps):
        posterior = likelihoods @ (1 / (shares @ likelihoods)) / likelihoods.shape[1]
        shares = (shares * posterior).clamp(min=_LEAST_SHARE)
    return shares


def _survivors(shares: Tensor, n_rules: int) -> Tensor:
    return shares.topk(min(len(shares), _SURVIVORS_A_RULE * n_rules)).indices


def _cover(likelihoods: Tensor, explained: Tensor, n_rules: int) -> list[int]:
    """Add, one at a time, the rule that most raises the likelihood of all tasks."""
    chosen: list[int] = []
    for _ in range(n_rules):
        gains = (likelihoods + explained).log_().sum(1)
        gains[chosen] = -torch.inf
        chosen.append(int(gains.argmax()))
        explained = explained + likelihoods[chosen[-1]]
    return chosen
