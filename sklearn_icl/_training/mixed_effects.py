"""Set a network for tables to a mixed-effects model, which its training then has to beat."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.sparse import csr_array, sparray
from scipy.special import softmax
from torch import Tensor

from ..nn import Evidence, Histories, HistoryNetwork
from .pooled import column_scales, effects_bend, logistic
from .traits import principal_slopes

_BEND = 1.0  # how freely a feature's effect may bend, against how freely it may slope
_GROUPS_TO_TRUST = 1000  # with this many, a column cannot name a group
_PRIOR_ROWS = (0.5, 1, 2, 4, 8, 16, 32, 64, 256, 4096)
_LEAST_CLASS_WEIGHT = 1e-6
_TRUST_IN_COUNTS, _TRUST_IN_TRAITS = 0.8, 0.4  # they overlap, so neither gets all
_RIDGE, _RIDGE_OF_TRUST = 150.0, 45.0  # against the loss summed over rows
_LEAST_DEVIATION = 0.2  # so that an input that hardly varies is not blown up


@torch.no_grad()
def start_from_mixed_effects(
    network: HistoryNetwork, sample: Histories, weights: np.ndarray
) -> None:
    """Fit the network's linear parts in turn, on a sample in which each group occurs once."""
    labels, groups = sample.labels.numpy(), read_sample(network, sample)

    # Weighting a class shifts its logit. What is left of the weights does not depend on the class.
    class_weights = ((weights @ labels + 1e-9) / (labels.sum(0) + 1e-9)).clip(_LEAST_CLASS_WEIGHT)
    network.tilt.copy_(torch.from_numpy(np.log(class_weights)))
    weights = weights / (labels @ class_weights)

    _fit_pooled(network, sample, groups, weights)
    _fit_traits(network, sample, groups, weights)
    answers = sample.labels * torch.from_numpy(weights).float()[:, None]
    _choose_prior(network, sample, answers)
    _, evidence = network.gather(sample)
    fit_linear(network, evidence, lambda change: _log_loss(evidence.start + change, answers))


def read_sample(network: HistoryNetwork, sample: Histories) -> np.ndarray:
    """Learn the scales of the features and of time, and return each row's group."""
    network.describe.scaler.fit(sample.features)
    if (gaps := sample.gap[sample.gap > 0]).numel():
        network.evidence.memory.time_unit.copy_(gaps.median())
    return np.cumsum(sample.place.numpy() == 0) - 1


def choose_columns(
    network: HistoryNetwork,
    sample: Histories,
    residuals_from: Callable[[np.ndarray], np.ndarray],
    groups: np.ndarray,
    weights: np.ndarray,
    bend: float,
) -> tuple[np.ndarray, sparray]:
    """Close off columns that only name groups, and find those whose effect bends.

    Return the pooled model's columns, and the matrix that turns their slopes into the network's.
    """
    both = network.describe.scaler(sample.features)
    scores = both[0].numpy()
    scales = column_scales(scores, residuals_from, groups, weights)
    if groups[-1] < _GROUPS_TO_TRUST:
        network.describe.free.copy_(torch.from_numpy(scales > 0))
    columns = network.describe.start_columns(*both).numpy()
    residuals = residuals_from((columns[:, :2] * scales).reshape(len(columns), -1))
    bends = effects_bend(columns, weights[:, None] * residuals, groups) & (scales == 1)
    factors = np.r_[scales, scales, np.tile(bend * bends, columns.shape[1] - 2)]
    used = np.union1d(np.flatnonzero(factors), [0])
    to_network = csr_array((factors[used], (np.arange(len(used)), used)), (len(used), len(factors)))
    return columns.reshape(len(columns), -1)[:, used] * factors[used], to_network


def add_loadings(network: HistoryNetwork, slopes: np.ndarray) -> None:
    """`slopes` is (K, r, p + 1): on the z-scores, and then the intercept."""
    flat, layer = torch.from_numpy(slopes).flatten(0, 1), network.describe.loadings
    layer.weight[:, network.n_features : 2 * network.n_features] += flat[:, :-1]
    layer.bias.add_(flat[:, -1])


def _log_loss(logits: Tensor, answers: Tensor) -> Tensor:
    return -(logits.log_softmax(1) * answers).sum()


def _fit_pooled(
    network: HistoryNetwork, sample: Histories, groups: np.ndarray, weights: np.ndarray
) -> None:
    encoder, labels = network.describe, sample.labels.numpy()

    def residuals_from(columns: np.ndarray) -> np.ndarray:
        slopes, intercepts = logistic(columns, labels, weights)
        return labels - softmax(columns @ slopes.T + intercepts, axis=1)

    columns, to_network = choose_columns(network, sample, residuals_from, groups, weights, _BEND)
    slopes, intercepts = logistic(columns, labels, weights)
    encoder.start_weight.copy_(torch.from_numpy(slopes @ to_network))
    encoder.start_bias.copy_(torch.from_numpy(intercepts))


def _fit_traits(
    network: HistoryNetwork, sample: Histories, groups: np.ndarray, weights: np.ndarray
) -> None:
    rows = network.describe(sample.features)
    roots = np.sqrt(weights)[:, None]
    residuals = roots * (sample.labels - rows.pooled.exp()).numpy()
    columns = roots * np.c_[rows.scores.numpy(), np.ones(len(groups))]
    add_loadings(network, principal_slopes(columns, residuals, groups, rows.loadings.shape[2]))
    network.trust[0], network.trust[-2] = _TRUST_IN_COUNTS, _TRUST_IN_TRAITS


def _choose_prior(network: HistoryNetwork, sample: Histories, answers: Tensor) -> None:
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


def fit_linear(
    network: HistoryNetwork, evidence: Evidence, loss_of: Callable[[Tensor], Tensor]
) -> None:
    """Ridge regression on the evidence, around the model so far. `loss_of` takes the changes."""
    _, inputs = network.linear_inputs(evidence)
    deviation, mean = torch.std_mean(inputs, 0, correction=0)
    deviation = deviation.clamp(min=_LEAST_DEVIATION)
    inputs, by_class = (inputs - mean) / deviation, evidence.by_class.contiguous()
    offset = by_class @ network.trust
    shapes = (network.start_weight, network.linear.bias, network.trust)
    slopes, bias, trust = (torch.zeros_like(each, requires_grad=True) for each in shapes)
    solver = torch.optim.LBFGS(
        [slopes, bias, trust], max_iter=40, tolerance_change=1e-5, line_search_fn="strong_wolfe"
    )

    def objective() -> Tensor:
        solver.zero_grad()
        changes = offset + inputs @ slopes.T + bias + by_class @ trust
        penalty = _RIDGE * slopes.square().sum() + _RIDGE_OF_TRUST * trust.square().sum()
        penalty = penalty + bias.square().sum()  # a class may be absent from the sample
        loss = (penalty / 2 + loss_of(changes)) / len(inputs)
        loss.backward()
        return loss

    solver.step(objective)
    network.start_weight.copy_(slopes / deviation)
    network.linear.bias.add_(bias - network.start_weight @ mean)
    network.trust.add_(trust)
