"""Probabilistic linear discriminant analysis (PLDA), which is the metric's closed-form start.

In its coordinates, a class's examples have unit variance around the class's mean, and the means
have the variances `spread`. Both covariances are first shrunk towards a multiple of the identity,
as far as classes that they were not estimated on ask for.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import torch
from scipy.optimize import minimize_scalar
from sklearn.utils.extmath import randomized_svd
from torch import Tensor, nn

from ...._core.arrays import spread_rows
from ..context import inner, weighted_outer

MAX_RANK, _SKETCHED_AXES = 512, 128  # wider rows are reduced
_MAX_DEVIATIONS = 30.0
_LEAST_VARIANCE = 1e-4  # in units of the features' mean variance
_MAX_NUMBERS_FOR_COMPONENTS = 2**23
_SHRINKAGES = (0.002, 0.05, 0.3, 0.6, 0.8, 0.9, 0.95, 0.98, 1.0)
_FIRST_TRIED = 4
_EDGE_MARGIN = 1.3  # classes of unequal size widen the bulk
_LOG_TEMPERATURES = (-7.0, 0.5)


class ValidationEpisodes(NamedTuple):
    """Rows to estimate the covariances from, and episodes of other classes to judge them on."""

    rows: Tensor  # (n, p)
    classes: Tensor  # (n,)
    examples: Tensor  # (B, N, p)
    labels: Tensor  # (B, N, K)
    queries: Tensor  # (B, Q, p)
    answers: Tensor  # (B, Q, K): one-hot labels times weights

    @classmethod
    def of_prompts(cls, features: Tensor, labels: Tensor) -> "ValidationEpisodes":
        """Hold out a third of the prompts, and predict the last quarter of each from the rest."""
        held, n_queries = len(labels) // 3 + 1, labels.shape[1] // 4 + 1
        x, y = features[:held], labels[:held]
        rest = slice(held if held < len(labels) else 0, None)
        episodes = x[:, :-n_queries], y[:, :-n_queries], x[:, -n_queries:], y[:, -n_queries:]
        return cls(*rows_by_class(features[rest], labels[rest]), *episodes)


def rows_by_class(features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Each slot of each prompt is a class of its own."""
    prompt, position, slot = labels.nonzero().unbind(1)
    return features[prompt, position], prompt * labels.shape[2] + slot


class Setting(NamedTuple):
    standardise: bool  # whether each feature gets a unit of its own
    within: int  # both are places in `_SHRINKAGES`
    between: int


class Choice(NamedTuple):
    setting: Setting
    temperature: float


class Covariances(NamedTuple):
    centre: Tensor  # (p,)
    scale: Tensor  # (p,)
    basis: Tensor  # (p, r)
    within: Tensor  # (r, r)
    between: Tensor  # (r, r)
    counts: Tensor  # of each class's rows

    @classmethod
    def of(cls, rows: Tensor, classes: Tensor, *, standardise: bool) -> "Covariances":
        variance, centre = torch.var_mean(rows.double(), dim=0, correction=0)
        # A feature that never varied may yet tell new classes apart.
        variance = variance.where((variance > 0) & standardise, variance.mean())
        centre, scale = centre.float(), variance.rsqrt().float().nan_to_num(posinf=0.0)
        rows, basis = _scaled(rows, centre, scale), torch.eye(len(centre))
        if len(basis) > MAX_RANK:
            basis = _reduction(rows)
            rows = rows @ basis
        _, codes, counts = classes.unique(return_inverse=True, return_counts=True)
        means = rows.new_zeros(len(counts), rows.shape[1]).index_add(0, codes, rows)
        means /= counts[:, None]
        residuals = rows - means[codes]
        within = residuals.T @ residuals / max(1, len(rows) - len(means))
        # The mean of a few rows also varies by their own noise.
        between = means.T @ means / len(means) - (1 / counts).mean() * within
        return cls(centre, scale, basis, within, between, counts)


class Discriminant(nn.Module):
    """Until :meth:`fit` is called, features and class means are taken to be standard normal."""

    centre: Tensor
    scale: Tensor
    axes: Tensor
    spread: Tensor
    noise: Tensor  # the deviation of a scaled feature within a class

    def __init__(self, n_features: int) -> None:
        super().__init__()
        rank = min(n_features, MAX_RANK)
        self.register_buffer("centre", torch.zeros(n_features))
        self.register_buffer("scale", torch.ones(n_features))
        self.register_buffer("axes", torch.eye(n_features, rank))
        self.register_buffer("spread", torch.ones(rank))
        self.register_buffer("noise", torch.ones(()))

    def fit(self, covariances: Covariances, setting: Setting) -> "Discriminant":
        centre, scale, basis, within, between, counts = covariances
        lower = torch.linalg.cholesky(_shrunk(within.double(), _SHRINKAGES[setting.within]))
        identity = torch.eye(len(lower)).double()
        whitening = torch.linalg.solve_triangular(lower, identity, upper=False)
        white = whitening @ _shrunk(between.double(), _SHRINKAGES[setting.between]) @ whitening.T
        spread, axes = torch.linalg.eigh(white)
        self.centre, self.scale, self.noise = centre, scale, within.diagonal().mean().sqrt()
        self.axes = basis @ (whitening.T @ axes).float().flip(1)  # the most telling first
        spread = _denoised(spread.float(), counts).flip(0)
        self.spread = spread.clamp(_LEAST_VARIANCE, 1 / _LEAST_VARIANCE)
        return self

    def scaled(self, features: Tensor) -> Tensor:
        return _scaled(features, self.centre, self.scale)

    def predictive(self, sums: Tensor, counts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return a, b and c of the log-ratio ``a . z + b . z^2 + c`` of each class to a new one."""
        uncertainty = self.spread / (1 + counts[..., None] * self.spread)
        mean, variance, total = sums * uncertainty, 1 + uncertainty, 1 + self.spread
        constant = (mean.square() / variance + (variance / total).log()).sum(3)
        return mean / variance, (1 / total - 1 / variance) / 2, -constant / 2

    def log_ratios(self, validation: ValidationEpisodes) -> Tensor:
        examples = self.scaled(validation.examples) @ self.axes
        z = self.scaled(validation.queries) @ self.axes
        weights = validation.labels.sum(2)[:, None]
        sums = weighted_outer(weights, validation.labels, examples)
        a, b, c = self.predictive(sums, weights @ validation.labels)
        return inner(z, a) + inner(z.square(), b) + c


@torch.no_grad()
def choose_setting(validations: Sequence[ValidationEpisodes]) -> Choice:
    """Walk downhill in the validation loss, one step of one shrinkage at a time."""
    answers = torch.cat([validation.answers.flatten(0, 1) for validation in validations])

    @cache
    def covariances(standardise: bool) -> list[Covariances]:
        return [
            Covariances.of(each.rows, each.classes, standardise=standardise) for each in validations
        ]

    @cache
    def loss_and_temperature(setting: Setting) -> tuple[float, float]:
        ratios = [
            Discriminant(1).fit(each, setting).log_ratios(validation).flatten(0, 1)
            for each, validation in zip(covariances(setting.standardise), validations, strict=True)
        ]
        return _calibrated(torch.cat(ratios), answers)

    options = [Setting(each, _FIRST_TRIED, _FIRST_TRIED) for each in (False, True)]
    best = None
    while best != (best := min(options, key=loss_and_temperature)):
        near = [
            best._replace(**{name: getattr(best, name) + step})
            for name in ("within", "between")
            for step in (-1, 1)
            if 0 <= getattr(best, name) + step < len(_SHRINKAGES)
        ]
        options = [best, *near]
    return Choice(best, loss_and_temperature(best)[1])


def _calibrated(logits: Tensor, answers: Tensor) -> tuple[float, float]:
    def loss(log_temperature: float) -> float:
        log_proba = (math.exp(log_temperature) * logits).log_softmax(1)
        return float(-(log_proba * answers).sum() / answers.sum())

    found = minimize_scalar(loss, bounds=_LOG_TEMPERATURES, options={"xatol": 0.01})
    return found.fun, math.exp(found.x)


def _reduction(rows: Tensor) -> Tensor:
    """Return (p, `MAX_RANK`) axes: the principal ones, and a random sketch of all the others.

    New classes may differ in just those directions that the old ones leave unused.
    """
    p = rows.shape[1]
    some = rows[spread_rows(len(rows), _MAX_NUMBERS_FOR_COMPONENTS // p)]
    found = randomized_svd(some.numpy(), MAX_RANK - _SKETCHED_AXES, random_state=0)[2]
    principal, n_sketched = torch.from_numpy(found).T, MAX_RANK - len(found)
    sketch = torch.randn(p, n_sketched, generator=torch.Generator().manual_seed(0))
    sketch = torch.linalg.qr(sketch - principal @ (principal.T @ sketch)).Q
    return torch.cat([principal, sketch], dim=1)


def _scaled(features: Tensor, centre: Tensor, scale: Tensor) -> Tensor:
    return ((features - centre) * scale).clamp(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)


def _shrunk(covariance: Tensor, share: float) -> Tensor:
    level = share * covariance.diagonal().mean().clamp(min=0) + _LEAST_VARIANCE
    return (1 - share) * covariance + level * torch.eye(len(covariance))


def _denoised(spread: Tensor, counts: Tensor) -> Tensor:
    """Level the variances that differ from the median no more than sampling makes them.

    Those lie between the edges of the Marchenko-Pastur law, which needs more classes than axes.
    """
    root = math.sqrt(len(spread) / len(counts))
    observed = spread + (1 / counts).mean()
    low, high = (observed.median() * (1 + sign * _EDGE_MARGIN * root) ** 2 for sign in (-1, 1))
    in_bulk = (low <= observed) & (observed <= high) & (root < 0.5)
    return spread.where(~in_bulk, spread[in_bulk].mean())
