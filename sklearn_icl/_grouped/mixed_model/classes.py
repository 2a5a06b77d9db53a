"""The start for classes: a logistic regression with random effects."""

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from ..model.heads import HistoryClassifier
from ..model.rows import Histories
from .linear_parts import add_loadings, choose_columns, fit_linear, read_sample
from .pooled import logistic
from .random_effects import principal_slopes

_SPLINE_SCALE = 1.0  # how freely a feature's effect may curve, against how freely it may slope
_RIDGE = 50.0  # the logistic regression's penalty, over a typical curvature of its loss
_PRIOR_ROWS = (0.5, 1, 2, 4, 8, 16, 32, 64, 256, 4096)
_LEAST_CLASS_WEIGHT = 1e-6
_TRUST_IN_COUNTS, _TRUST_IN_EFFECTS = 0.8, 0.4  # they overlap, so neither gets all
_CLEARLY_BETTER = 0.85  # the forecast's loss over theirs, for it to take their place


@torch.no_grad()
def start_classes(network: HistoryClassifier, sample: Histories, weights: np.ndarray) -> None:
    """Fit the network's linear parts in turn, on a sample in which each group occurs once."""
    labels, groups = sample.labels.numpy(), read_sample(network, sample)

    # Weighting a class shifts its logit. What is left of the weights does not depend on the class.
    class_weights = ((weights @ labels + 1e-9) / (labels.sum(0) + 1e-9)).clip(_LEAST_CLASS_WEIGHT)
    network.logit_offset.copy_(torch.from_numpy(np.log(class_weights)))
    weights = weights / (labels @ class_weights)

    _fit_pooled(network, sample, groups, weights)
    _fit_random_effects(network, sample, groups, weights)
    answers = sample.labels * torch.from_numpy(weights).float()[:, None]
    _choose_prior(network, sample, answers)
    _, evidence = network.gather(sample)

    def loss_of(changes: Tensor) -> Tensor:
        return _log_loss(evidence.start + changes, answers)

    if network.evidence.forecasts:
        in_forecast = torch.eye(len(network.trust))[-3]
        usual, foreseen = (
            loss_of(evidence.by_class @ each) for each in (network.trust, in_forecast)
        )
        if foreseen < _CLEARLY_BETTER * usual:
            network.trust.copy_(in_forecast)
    fit_linear(network, evidence, loss_of)


def _log_loss(logits: Tensor, answers: Tensor) -> Tensor:
    return -(logits.log_softmax(1) * answers).sum()


def _fit_pooled(
    network: HistoryClassifier, sample: Histories, groups: np.ndarray, weights: np.ndarray
) -> None:
    encoder, labels = network.describe, sample.labels.numpy()

    def residuals_from(columns: np.ndarray) -> np.ndarray:
        slopes, intercepts = logistic(columns, labels, weights)
        return labels - softmax(columns @ slopes.T + intercepts, axis=1)

    columns, to_network = choose_columns(
        network, sample, residuals_from, groups, weights, _SPLINE_SCALE, _RIDGE
    )
    slopes, intercepts = logistic(columns, labels, weights)
    encoder.start_weight.copy_(torch.from_numpy(slopes @ to_network))
    encoder.start_bias.copy_(torch.from_numpy(intercepts))


def _fit_random_effects(
    network: HistoryClassifier, sample: Histories, groups: np.ndarray, weights: np.ndarray
) -> None:
    rows = network.describe(sample.features)
    roots = np.sqrt(weights)[:, None]
    residuals = roots * (sample.labels - rows.pooled.exp()).numpy()
    columns = roots * np.c_[rows.scores.numpy(), np.ones(len(groups))]
    add_loadings(network, principal_slopes(columns, residuals, groups, rows.loadings.shape[2]))
    network.trust[0], network.trust[-2] = _TRUST_IN_COUNTS, _TRUST_IN_EFFECTS


def _choose_prior(network: HistoryClassifier, sample: Histories, answers: Tensor) -> None:
    """Choose how many rows the pooled prediction is worth against a group's own."""
    pooled = network.describe(sample.features).pooled.double()
    counts = torch.cat([sample.labels, pooled.exp()], 1)
    totals = torch.nn.functional.pad(counts.cumsum(0), (0, 0, 1, 0))
    first = torch.arange(len(counts)) - sample.place
    known = totals[torch.maximum(sample.latest + 1, first)] - totals[first]
    (observed, expected), shares = known.chunk(2, 1), pooled.exp().mean(0)

    def loss(n_rows: float) -> float:
        ratios = (observed + n_rows * shares) / (expected + n_rows * shares)
        return float(_log_loss(pooled + ratios.log(), answers))

    network.evidence.prior_rows.copy_(min(_PRIOR_ROWS, key=loss) * shares)
