"""How much each part of the rows counts, by automatic relevance determination.

The parts' weights are the hyperparameters of a Gaussian process on the one-hot labels. They are
fitted once for each fold of the examples, without that fold, so that it can test them honestly.
"""

from typing import Any, NamedTuple

import numpy as np

from .examples import WeightedExamples
from .geometry.distances import chunks
from .geometry.layout import BLOCK, Layout
from .geometry.views import PART_VARIANCE

N_FOLDS = 4
_MOST_SEPARATE = 64  # ordinary parts; of more, only those that stand out get their own weight
_MOST_ROWS, _MOST_NUMBERS = 200, 2**21  # of one fold's Gram matrices
_N_STEPS = 16
_MOST_TARGETS = 6  # that the columns of one-hot labels count as
_PRIOR_DEVIATIONS = (1.6, 3.0)  # of the log weight of an ordinary part, and of a block
_TEMPERING = 0.6  # of the prior weights, from which a column could otherwise never overtake a block
_START = np.log([1.0, 1.0, 0.35])  # the inverse squared length scale, and the kernels' variances


class Relevance(NamedTuple):
    """The weights of the parts add up to 1."""

    weights: np.ndarray
    of_folds: np.ndarray  # (N_FOLDS, n_parts)
    folds: np.ndarray  # of each distinct row

    def meta_features(self, priors: np.ndarray) -> dict[str, float]:
        def distance(weights: np.ndarray) -> float:
            return float(np.sqrt(((np.sqrt(weights) - np.sqrt(self.weights)) ** 2).sum(-1).mean()))

        return {
            "change_of_weights": 3 * distance(priors / priors.sum()),
            "instability_of_weights": 6 * distance(self.of_folds),
            "largest_weight": 2 * self.weights.max(),
        }


def relevance(
    points: np.ndarray, examples: WeightedExamples, layout: Layout, numeric: Any = None
) -> Relevance | None:
    """Weigh the parts of these points. Return None if there is nothing to tell them apart by.

    A standardised `numeric` target, as (n, 1), takes the place of the labels, which are its bins.
    """
    if len(layout.kinds) < 2 or examples.has_classmates.sum() < 2:
        return None
    groups = _groups(points, examples, layout)
    if not groups.any():
        return None
    totals = np.bincount(groups, layout.priors)
    within = layout.priors / totals[groups]
    # Classmates are dealt to the folds in turn, and stay together in the samples that are fitted.
    order = np.lexsort((np.arange(len(points)), examples.class_ranks[examples.row_labels]))
    folds = order.argsort() % N_FOLDS
    deviations = np.full(len(totals), _PRIOR_DEVIATIONS[0])
    deviations[groups[layout.kinds == BLOCK]] = _PRIOR_DEVIATIONS[1]
    size = int(np.clip(np.sqrt(_MOST_NUMBERS / len(totals)), 32, _MOST_ROWS))
    scales, weights = np.sqrt(within / (2 * PART_VARIANCE))[layout.parts], []
    for fold in range(N_FOLDS + 1):  # the last leaves nothing out
        rows = _sample(np.flatnonzero(folds != fold), examples, size, fold)
        grams = _grams(points, rows, scales, groups[layout.parts])
        targets = _targets(rows, examples) if numeric is None else numeric[rows]
        of_rows = examples.row_weights[rows]
        weights.append(_fitted_weights(grams, targets, of_rows, totals**_TEMPERING, deviations))
    fitted = np.array(weights)[:, groups] * within
    # The mode alone overfits, so the folds have half the say.
    return Relevance((fitted[-1] + fitted[:-1].mean(0)) / 2, fitted[:-1], folds)


def _groups(points: np.ndarray, examples: WeightedExamples, layout: Layout) -> np.ndarray:
    """Number the parts that get a weight of their own from 1, and the others 0."""
    is_separate = layout.kinds == BLOCK
    ordinary = np.flatnonzero(~is_separate)
    if len(ordinary) <= _MOST_SEPARATE:
        return np.arange(len(is_separate))
    between, total = np.empty((2, layout.n_ordinary))
    for some in chunks(layout.n_ordinary, len(points)):
        centred = points[:, some] - np.average(points[:, some], 0, examples.row_weights)
        between[some] = (1 / examples.counts) @ (examples.members @ centred) ** 2
        total[some] = examples.row_weights @ centred**2
    parts = layout.parts[: layout.n_ordinary]
    explained = np.bincount(parts, between) / (np.bincount(parts, total) + 1e-12)
    ratios = np.cbrt(explained / (1.02 - explained))  # an F statistic's cube root is about normal
    middle, upper = np.quantile(ratios, [0.5, 0.84])
    least = middle + (upper - middle) * (np.sqrt(2 * np.log(len(ratios))) + 0.5)
    best = np.argsort(-ratios, kind="stable")[: _MOST_SEPARATE // 2]
    is_separate[best[ratios[best] > least]] = True
    return np.cumsum(is_separate) * is_separate


def _sample(rows: np.ndarray, examples: WeightedExamples, size: int, seed: int) -> np.ndarray:
    """Take heavy rows rather than light ones, of few enough classes that each has several."""
    if len(rows) <= size:
        return rows
    rng, n_classes = np.random.default_rng(seed), len(examples.counts)
    batches = (rng.permutation(n_classes) // (size // 8))[examples.class_ranks]
    keys = rng.exponential(size=len(rows)) / examples.row_weights[rows]
    return np.sort(rows[np.lexsort((keys, batches[examples.row_labels[rows]]))[:size]])


def _grams(
    points: np.ndarray, rows: np.ndarray, scales: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    grams = np.empty((groups.max() + 1, len(rows), len(rows)))
    for group, gram in enumerate(grams):
        columns = np.flatnonzero(groups == group)
        values = points[rows[:, None], columns] * scales[columns].astype(points.dtype)
        values -= values.mean(0)
        gram[:] = values @ values.T
        if len(columns) >= len(rows) > 2:  # what all directions share is noise, and fitted apart
            gram -= 0.9 * np.linalg.eigvalsh(gram)[1] * (np.eye(len(rows)) - 1 / len(rows))
    return grams


def _targets(rows: np.ndarray, examples: WeightedExamples) -> np.ndarray:
    """Return the rows' shares of each class, centred and scaled."""
    chosen, places = examples.of_rows(rows)
    _, labels = np.unique(examples.labels[chosen], return_inverse=True)
    weights, targets = examples.row_weights[rows], np.zeros((len(rows), labels.max() + 1))
    targets[places, labels] = examples.weights[chosen] / weights[places]
    shares = np.average(targets, 0, weights)
    return (targets - shares) / np.sqrt(1 - shares @ shares + 1e-9)


def _fitted_weights(
    grams: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    priors: np.ndarray,
    deviations: np.ndarray,
) -> np.ndarray:
    """Climb the log posterior, for the sum of a linear and a Gaussian kernel, and noise."""
    n_groups, n = len(grams), len(weights)
    flat, outer = grams.reshape(n_groups, -1), targets @ targets.T
    n_targets = np.clip(targets.shape[1] - 1, 1, _MOST_TARGETS)
    start = np.r_[np.log(priors / priors.sum()), _START]
    precisions = np.r_[deviations, [_PRIOR_DEVIATIONS[0]] * len(_START)] ** -2
    offsets, squares, diagonal = np.zeros(len(start)), np.zeros(len(start)), np.diag_indices(n)
    for step in range(_N_STEPS):
        values = np.exp(start + offsets)
        shares, (smooth, noise) = values[:-3] * values[-3], values[-2:]
        linear = (shares @ flat).reshape(n, n)
        gaussian = smooth * np.exp(2 * linear - linear[diagonal] - linear[diagonal][:, None])
        kernel = linear + gaussian + 1
        kernel[diagonal] += (noise + 0.01) / weights
        inverse = np.linalg.inv(kernel)
        slopes = n_targets / 2 * (inverse @ outer @ inverse - inverse)  # by the kernel's entries
        of_gaussian = slopes * gaussian
        of_linear = slopes + 2 * of_gaussian
        of_linear[diagonal] -= 2 * of_gaussian.sum(1)
        of_shares = shares * (flat @ of_linear.ravel())
        of_others = [of_shares.sum(), of_gaussian.sum(), noise * slopes[diagonal] @ (1 / weights)]
        gradient = np.r_[of_shares, of_others] - offsets * precisions
        squares = 0.6 * squares + 0.4 * gradient**2
        offsets += (1 - 0.8 * step / _N_STEPS) * gradient / (np.sqrt(squares) + 0.4)
    shares = np.exp(start + offsets)[:-3]
    return shares / shares.sum()
