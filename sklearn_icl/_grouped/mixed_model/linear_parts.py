"""The steps that the starts for classes and for numbers share."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.sparse import csr_array, sparray
from torch import Tensor

from ..minimise import minimise
from ..model.history_evidence import Evidence
from ..model.network import HistoryNetwork
from ..model.rows import Histories
from .pooled import are_curved, column_scales, have_effects
from .wide import is_wide, sort_out

_GROUPS_TO_TRUST = 1000  # with this many, a column cannot name a group
_RIDGE, _RIDGE_OF_TRUST = 150.0, 45.0  # against the loss summed over rows
_LEAST_DEVIATION = 0.2  # so that an input that hardly varies is not blown up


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
    spline_scale: float,
    ridge: float,
) -> tuple[np.ndarray, sparray]:
    """Close off columns that only name groups or add noise, and find those with curved effects.

    Return the pooled model's columns, and the matrix that turns their slopes into the network's.
    `ridge` is that model's penalty, against a squared error.
    """
    both = network.describe.scaled(sample.features)[::2]
    scores = both[0].numpy()
    forecaster = network.forecaster()
    of_order = np.arange(scores.shape[1]) >= (forecaster.ranges.shape[1] if forecaster else np.inf)
    own, shared_ridge = np.ones(scores.shape[1], dtype=bool), np.inf
    if is_wide(scores):
        own, shared_ridge = sort_out(both[1].numpy(), residuals_from, groups)
        own |= of_order
    scales = np.zeros(len(own))
    if own.any():
        scales[own] = column_scales(scores[:, own], residuals_from, groups, weights)
    is_free = own & ((scales > 0) | (groups[-1] >= _GROUPS_TO_TRUST))
    if of_order.any():  # nobody chose these columns as features, so they have to prove their use
        residuals = weights[:, None] * residuals_from(_scaled(scores, scales * ~of_order))
        is_free[of_order] &= have_effects(scores[:, of_order], residuals, groups)
        scales[of_order] *= is_free[of_order]
    network.describe.free.copy_(torch.from_numpy(is_free))

    columns = network.describe.start_columns(*both).numpy()
    residuals = residuals_from(
        _scaled(columns[:, :2].reshape(len(columns), -1), np.tile(scales, 2))
    )
    curved = scales == 1
    curved[curved] = are_curved(columns[..., curved], weights[:, None] * residuals, groups)
    # The other columns have straight effects, and the network does not see them.
    straight = np.where(own, scales, np.sqrt(ridge / shared_ridge))
    factors = np.r_[scales, straight, np.tile(spline_scale * curved, columns.shape[1] - 2)]
    used = np.union1d(np.flatnonzero(factors), [0])
    to_network = csr_array((factors[used], (np.arange(len(used)), used)), (len(used), len(factors)))
    return columns.reshape(len(columns), -1)[:, used] * factors[used], to_network


def _scaled(columns: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Leave out the columns of scale 0, but for one, since a model needs a column."""
    used = np.union1d(np.flatnonzero(scales), [0])
    return columns[:, used] * scales[used]


def add_loadings(network: HistoryNetwork, slopes: np.ndarray) -> None:
    """`slopes` is (K, r, p + 1): on the z-scores, and then the intercept."""
    flat, layer = torch.from_numpy(slopes).flatten(0, 1), network.describe.loadings
    layer.weight[:, network.n_features : 2 * network.n_features] += flat[:, :-1]
    layer.bias.add_(flat[:, -1])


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

    def objective() -> Tensor:
        changes = offset + inputs @ slopes.T + bias + by_class @ trust
        penalty = _RIDGE * slopes.square().sum() + _RIDGE_OF_TRUST * trust.square().sum()
        penalty = penalty + bias.square().sum()  # a class may be absent from the sample
        return (penalty / 2 + loss_of(changes)) / len(inputs)

    minimise(objective, [slopes, bias, trust], 40)
    network.start_weight.copy_(slopes / deviation)
    network.linear.bias.add_(bias - network.start_weight @ mean)
    network.trust.add_(trust)
