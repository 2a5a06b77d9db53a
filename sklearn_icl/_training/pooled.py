"""The model that a network for tables starts from: pooled regression and a random intercept."""

import warnings

import numpy as np
import torch
from scipy.special import softmax
from scipy.stats import norm
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from ..nn import Histories, HistoryNetwork

_WITHIN_SHARE = 0.1  # a column with less of its variance within groups describes the group
_GROUPS_TO_TRUST = 1000
_SIGNIFICANCE = 0.02
_INVERSE_RIDGE = 0.1
_PRIOR_ROWS = (0.5, 1, 2, 4, 8, 16, 32, 64, 256, 4096)
_LEAST_CLASS_WEIGHT = 1e-6


@torch.no_grad()
def start_from_pooled(network: HistoryNetwork, sample: Histories, weights: np.ndarray) -> None:
    """Set the network's buffers from a sample in which each group occurs once."""
    labels, groups = sample.labels.numpy(), np.cumsum(sample.place.numpy() == 0) - 1
    network.scaler.fit(sample.features)
    if (gaps := sample.gap[sample.gap > 0]).numel():
        network.memory.time_unit.copy_(gaps.median())

    # Weighting a class shifts its logit. What is left of the weights does not depend on the class.
    class_weights = ((weights @ labels + 1e-9) / (labels.sum(0) + 1e-9)).clip(_LEAST_CLASS_WEIGHT)
    network.tilt.copy_(torch.from_numpy(np.log(class_weights)))
    weights = weights / (labels @ class_weights)

    scores, z_scores = (each.numpy() for each in network.scaler(sample.features))
    scales = _column_scales(scores, labels, groups, weights)
    if groups[-1] < _GROUPS_TO_TRUST:
        network.free.copy_(torch.from_numpy(scales > (0 if __import__("sklearn_icl").nn.history._network.X["free"] else 0.995)))
    scales = np.tile(scales, 2)
    slopes, intercepts = _logistic(np.hstack([scores, z_scores]) * scales, labels, weights)
    network.start_weight.copy_(torch.from_numpy(slopes * scales))
    network.start_bias.copy_(torch.from_numpy(intercepts))
    from ..nn.history._network import X
    if X["spec"]:
        from .traits import principal_slopes
        residuals = labels - network.describe(sample.features).pooled.exp().numpy()
        free = network.free.numpy()
        S = torch.from_numpy(X["spec"] * principal_slopes(np.c_[z_scores * free, np.ones(len(labels))], residuals, groups, network.r)).flatten(0, 1)
        p = len(free)
        network.loadings.weight[:, p : 2 * p] += S[:, :p]
        network.loadings.bias += S[:, p]
        network.direct[0] = X["d0"]
        network.direct[-2] = X["d1"]
    _choose_prior(network, sample, torch.from_numpy(weights))
    if X["ridge"]:
        rows = network.describe(sample.features)
        sums = network.memory(network.terms(rows, sample.labels), sample.place, sample.gap).after(sample.latest)
        evidence, _, group, _ = network.inputs(rows, sums, sample.wait)
        sd, mean = torch.std_mean(group, 0)
        sd = sd.clamp(min=0.2)
        F = (group - mean) / sd
        offset = rows.pooled + evidence @ network.direct
        W = torch.zeros(F.shape[1], network.n_classes, requires_grad=True)
        d = torch.zeros_like(network.direct, requires_grad=True)
        b = torch.zeros(network.n_classes, requires_grad=True)
        answers = sample.labels * torch.from_numpy(weights).float()[:, None]
        opt = torch.optim.LBFGS([W, d, b], max_iter=40, history_size=10, line_search_fn="strong_wolfe", tolerance_change=1e-5)
        def closure():
            opt.zero_grad()
            loss = (-((offset + F @ W + evidence @ d + b).log_softmax(1) * answers).sum() + X["ridge"] / 2 * (W.square().sum() + X["rd"] * d.square().sum())) / len(F)
            loss.backward()
            return loss
        opt.step(closure)
        network.skip0.copy_((W / sd[:, None]).T)
        network.skip.bias += b - (mean / sd) @ W
        network.direct += d


def _column_scales(
    scores: np.ndarray, labels: np.ndarray, groups: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return 1 for each column that varies within groups, and less or 0 for the others.

    A column that is constant within groups has one observation a group, however many rows there
    are. It is kept only if a test across groups finds its effect, and is then shrunk accordingly.
    """
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    sizes = np.bincount(groups)[:, None]
    means = np.add.reduceat(scores, starts) / sizes
    within = ((scores - means[groups]) ** 2).sum(0) / max(1, len(groups) - len(sizes))
    varies = within > _WITHIN_SHARE * scores.var(0)
    if varies.all():
        return np.ones(len(varies))
    slopes, intercepts = _logistic(scores * varies, labels, weights)
    residuals = weights[:, None] * (labels - softmax(scores @ slopes.T + intercepts, axis=1))
    residuals = np.add.reduceat(residuals, starts) / sizes
    means, residuals = means - means.mean(0), residuals - residuals.mean(0)
    statistics = (means.T @ residuals) / np.sqrt(means.T**2 @ residuals**2 + 1e-12)
    n_tests = max(1, labels.shape[1] - 1)
    matters = np.abs(statistics).max(1) > norm.isf(_SIGNIFICANCE / 2 / n_tests)
    return np.where(varies, 1, matters * 0.99 / np.sqrt(sizes.mean()))


def _logistic(
    columns: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return (K, p) slopes and K intercepts."""
    n_classes = labels.shape[1]
    if n_classes == 1:
        return np.zeros((1, columns.shape[1])), np.zeros(1)
    # Half a row of each class keeps one that the sample lacks.
    columns = np.vstack([columns, np.zeros((n_classes, columns.shape[1]))])
    slots = np.r_[labels.argmax(1), np.arange(n_classes)]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # training goes on
        model = LogisticRegression(C=__import__("sklearn_icl").nn.history._network.X["C"], tol=1e-3)
        model.fit(columns, slots, np.r_[weights, np.full(n_classes, 0.5)])
    both_sides = np.array([-0.5, 0.5]) if n_classes == 2 else np.ones(n_classes)
    return both_sides[:, None] * model.coef_, both_sides * model.intercept_


def _choose_prior(network: HistoryNetwork, sample: Histories, weights: torch.Tensor) -> None:
    """Choose how many rows the pooled prediction is worth against a group's own."""
    pooled = network.describe(sample.features).pooled.double()
    counts = torch.cat([sample.labels, pooled.exp()], 1)
    totals = torch.nn.functional.pad(counts.cumsum(0), (0, 0, 1, 0))
    first = torch.arange(len(counts)) - sample.place
    observed, expected = (totals[torch.maximum(sample.latest + 1, first)] - totals[first]).chunk(2, 1)
    shares = pooled.exp().mean(0)

    def loss(n_rows: float) -> float:
        ratios = (observed + n_rows * shares) / (expected + n_rows * shares)
        return -float(weights @ ((pooled + ratios.log()).log_softmax(1) * sample.labels).sum(1))

    network.prior_rows.copy_(min(_PRIOR_ROWS, key=loss) * shares)
