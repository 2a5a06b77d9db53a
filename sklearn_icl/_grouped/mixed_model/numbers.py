"""The start for numbers: a linear mixed model."""

from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.special import ndtr
from sklearn.linear_model import Ridge
from torch import Tensor

from ..._core.arrays import group_means, group_starts
from ..minimise import logistic_losses
from ..model.heads import KNOTS, HistoryQuantiles
from ..model.rows import N_EFFECTS, Histories
from .linear_parts import add_loadings, choose_columns, fit_linear, read_sample
from .random_effects import principal_slopes

_LEAST_NOISE = 0.0003  # the targets come with a deviation near 1
_SPLINE_SCALE = 0.3  # less than for classes, since the ridge is weaker
_RIDGE = 3.0
_CLEARLY_NEARER = 0.85
_FAR_APART = 50  # the variance between groups over that within them
_N_ROUNDS = 40
_ROWS_OF_A_NORMAL_SHAPE = 100


@torch.no_grad()
def start_numbers(network: HistoryQuantiles, sample: Histories, weights: np.ndarray) -> None:
    """Fit the network's linear parts in turn, on a sample in which each group occurs once."""
    groups, targets = read_sample(network, sample), sample.labels[:, :1].double().numpy()
    encoder = network.describe

    def residuals_from(columns: np.ndarray) -> np.ndarray:
        return targets - _ridge(columns, targets, weights).predict(columns)[:, None]

    columns, to_network = choose_columns(
        network, sample, residuals_from, groups, weights, _SPLINE_SCALE, _RIDGE
    )
    coefficients, intercept = _fixed_effects(columns, targets, groups, weights)
    residuals = targets - (columns @ coefficients + intercept)[:, None]
    z_scores = encoder(sample.features).scores.double().numpy()
    slopes, noise = _random_slopes(z_scores, residuals, groups, weights)
    network.unit.fill_(noise)
    total = np.sqrt(np.average(residuals[:, 0] ** 2, weights=weights))
    network.evidence.total_deviation.fill_(max(1.0, total / noise))
    encoder.start_weight[0] = torch.from_numpy(coefficients @ to_network / noise)
    encoder.start_bias[0] = intercept / noise
    add_loadings(network, np.stack([slopes, 0 * slopes]) / noise)

    answers, row_weights = sample.labels[:, 0] / noise, torch.from_numpy(weights).float()
    if network.evidence.forecasts:
        _choose_start(network, sample, answers, row_weights)
    network.evidence.noise_spread.fill_(network.gather(sample)[1].start.own.usual_spread())
    rows, evidence = network.gather(sample)
    fit_linear(network, evidence, partial(_logistic_loss, evidence.start, answers, row_weights))
    changes, _ = network.weigh(rows, evidence)
    location, log_scale = network.location_and_scale(evidence.start, changes)
    standardised = ((answers - location) / log_scale.exp()).numpy()[weights > 0]
    trust = len(standardised) / (len(standardised) + _ROWS_OF_A_NORMAL_SHAPE)
    shape = trust * np.quantile(standardised, ndtr(KNOTS)) + (1 - trust) * np.array(KNOTS)
    network.start_shape.copy_(torch.from_numpy(shape))


def _choose_start(
    network: HistoryQuantiles, sample: Histories, answers: Tensor, weights: Tensor
) -> None:
    """Choose between the mixed model and the forecast, within the training times and beyond."""
    losses, errors, follows = [], [], network.evidence.follows_forecast
    for choice in (0, 1):
        follows.fill_(choice)
        start = network.gather(sample)[1].start
        losses.append(_logistic_loss(start, answers, weights, torch.zeros(len(answers), 2)))
        errors.append(weights @ (answers - start.location).abs())
    follows.fill_(bool(losses[1] < losses[0]))
    # The mixed model knows each group's own slopes, and the network can teach it the rest.
    if network.evidence.has_features and errors[1] > _CLEARLY_NEARER * errors[0]:
        follows[0] = 0


def _fixed_effects(
    columns: np.ndarray, targets: np.ndarray, groups: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, float]:
    """Where levels lie far enough apart to drown pooled slopes, use generalised least squares."""
    sizes = np.bincount(groups)[:, None]
    levels = group_means(targets, groups)[groups]
    within = np.square(targets - levels).sum() + _LEAST_NOISE**2
    ratio = levels.var() * (len(groups) - len(sizes)) / within
    if ratio < _FAR_APART:
        pooled = _ridge(columns, targets, weights)
        return pooled.coef_, float(pooled.intercept_)
    both = np.c_[targets, columns]
    means = group_means(both, groups)[groups]
    kept = (1 + sizes[groups] * ratio) ** -0.5  # of each group's means
    both = (both - means + kept * (means - both.mean(0))) * ratio**0.5
    slopes = Ridge(_RIDGE).fit(both[:, 1:], both[:, 0], weights).coef_
    return slopes, float(np.average(targets[:, 0] - columns @ slopes, weights=weights))


def _ridge(columns: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Ridge:
    return Ridge(_RIDGE).fit(columns.astype(np.float64), targets[:, 0], weights)


def _logistic_loss(start: Any, answers: Tensor, weights: Tensor, changes: Tensor) -> Tensor:
    location, log_scale = HistoryQuantiles.location_and_scale(start, changes)
    return weights @ logistic_losses(answers - location, log_scale)


def _random_slopes(
    columns: np.ndarray, residuals: np.ndarray, groups: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return each random effect's slopes, with the intercept last, and the noise within a group.

    Moments within groups find the directions; expectation maximisation gives their covariance.
    """
    starts, roots = group_starts(groups), np.sqrt(weights)[:, None]

    def within(values: np.ndarray) -> np.ndarray:
        return roots * (values - group_means(values, groups)[groups])

    columns = np.c_[columns, np.ones(len(groups))]
    found = principal_slopes(within(columns), within(residuals), groups, N_EFFECTS - 1)[0]
    found[:, -1] = 0
    lengths = np.linalg.norm(found, axis=1)
    directions = np.vstack(
        [np.eye(columns.shape[1])[-1], (found / (lengths[:, None] + 1e-30))[lengths > 0]]
    )

    design, residuals = roots * (columns @ directions.T), roots * residuals
    gram = np.add.reduceat(design[:, :, None] * design[:, None], starts)
    moments, squares = np.add.reduceat(design * residuals, starts)[..., None], (residuals**2).sum()
    variance = squares / weights.sum() / 2 + _LEAST_NOISE**2
    covariance = variance * np.diag([1.0] + [0.05] * (len(directions) - 1))
    seen = gram[:, 0, 0] > 0
    gram, moments = gram[seen], moments[seen]
    for _ in range(_N_ROUNDS):
        shrinkage = np.linalg.inv(np.eye(len(directions)) + gram @ covariance / variance)
        posterior_covariance = covariance @ shrinkage
        effects = posterior_covariance @ moments / variance
        second_moments = posterior_covariance + effects * effects.swapaxes(1, 2)
        left = squares - 2 * (effects * moments).sum() + (gram * second_moments).sum()
        covariance = second_moments.mean(0)
        variance = max(left / weights.sum(), _LEAST_NOISE**2)
    variances, axes = np.linalg.eigh(covariance)
    slopes = (axes * np.sqrt(variances.clip(0))).T @ directions
    return np.pad(slopes, ((0, N_EFFECTS - len(slopes)), (0, 0))), float(np.sqrt(variance))
