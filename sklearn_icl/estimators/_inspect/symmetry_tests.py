"""Test whether the order of examples, or the names of classes, carry information.

The tests compare many summaries of each prompt with those of a randomly
rearranged copy. If the symmetry holds, every difference is symmetric about zero, whatever the task
family.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from ..._core.arrays import row_chunks
from ...prompts._examples import Examples

MIN_PROMPTS = 100  # with fewer, even a gross asymmetry can pass unseen
_FALSE_ALARM_RATE = 0.01
_MAX_PAIRS = 2**25
_WINDOW = 8  # of the last examples, so that the start of a sequence has been forgotten
_N_WAVES = 64

Summary = Callable[[np.ndarray, np.ndarray], list[np.ndarray]]


def order_effect(
    sample: Examples, rng: np.random.Generator, *, within_classes: bool = False
) -> float:
    """How clearly shuffling a prompt's examples changes its distribution; above 1, it does."""
    sample = _prepare(sample)
    groups = sample.slots if within_classes else sample.real
    return _difference(sample, sample.shuffled(rng, groups), _order_summaries)


def class_effect(sample: Examples, rng: np.random.Generator) -> float:
    """How clearly renaming a prompt's classes changes its distribution; above 1, it does."""
    sample = _prepare(sample)
    renamed = sample.renamed(rng)
    # Waves along a few features each, so that a class with an odd-shaped region shows too.
    p = sample.features.shape[2]
    frequencies = rng.normal(size=(p, _N_WAVES)) * rng.uniform(0.5, 3, _N_WAVES)
    frequencies = (frequencies * (rng.random(frequencies.shape) < 2 / p)).astype(np.float32)
    phases = rng.uniform(0, np.pi, _N_WAVES).astype(np.float32)

    def summaries(x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
        views = np.concatenate([x, x**2 - 1, np.cos(x @ frequencies + phases)], axis=2)
        nearby, query = _similarity(x, y) @ y, y[:, -1, :, None]
        by_class = [views, y.sum(1, keepdims=True) - y, nearby]
        return [
            _position_contrasts(y.shape[1]) @ y,
            *(y.swapaxes(1, 2) @ each for each in by_class),
            *(query * each[:, -1:] for each in by_class),
        ]

    return _difference(sample, renamed, summaries)


def query_is_special(sample: Examples) -> bool:
    """Whether a query relates to the examples before it otherwise than the last example does.

    If so, the earlier positions of a prompt may teach another rule than the one that is asked for.
    """
    sample = _prepare(sample)
    lengths = sample.real.sum(1)
    window = min(_WINDOW, int(np.median(lengths)) - 1)
    if not window:
        return False
    features, labels, weights = sample.take(np.flatnonzero(lengths > window))
    to_query, to_last_example = (
        Examples(features[:, rows], labels[:, rows], weights)
        for rows in (slice(-window, None), slice(-window - 1, -1))
    )

    def summaries(x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
        similarity, agreement = _similarity(x, y)[:, -1], (y @ y.swapaxes(1, 2))[:, -1]
        pairs = np.stack([similarity, agreement, similarity * agreement], axis=1)
        return [pairs, pairs.sum(2), y[:, -1], y[:, -1, :, None] * x[:, -1:, :8]]

    return _difference(to_query, to_last_example, summaries) > 1


def _prepare(sample: Examples) -> Examples:
    """Take an affordable number of prompts, move padding to the front and rank the features."""
    sample = sample.take(slice(max(256, _MAX_PAIRS // sample.labels.shape[1] ** 2)))
    sample = sample.reordered(sample.real.argsort(1, kind="stable"))
    features, real = sample.features, sample.real
    for columns in row_chunks(features.shape[2], real.size, 2**17):
        ranks = rankdata(features[real, columns], axis=0)
        features[real, columns] = ndtri(ranks / (len(ranks) + 1))
    return sample


def _difference(original: Examples, changed: Examples, summaries: Summary) -> float:
    """Return the largest z-score over its critical value."""

    def summarise(prompts: Examples) -> np.ndarray:
        parts = summaries(prompts.features, prompts.labels.astype(np.float32))
        return np.hstack([part.reshape(len(part), -1) for part in parts])

    n_classes = original.labels.shape[2]
    n_prompts, length, p = original.features.shape
    total, squares = np.zeros(()), np.zeros(())
    row_size = (length + n_classes) * (length + 8 * n_classes + 2 * p + _N_WAVES)
    for rows in row_chunks(n_prompts, row_size):
        difference = summarise(original.take(rows)) - summarise(changed.take(rows))
        difference = difference * original.weights[rows, None]
        total, squares = total + difference.sum(0), squares + (difference**2).sum(0)
    # The constant keeps rounding error in a summary that cannot change from looking systematic.
    z_scores = np.abs(total) / np.sqrt(squares + 1e-6 * n_prompts)
    return float(z_scores.max() / -ndtri(_FALSE_ALARM_RATE / 2 / z_scores.size))


def _order_summaries(x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
    length = y.shape[1]
    similarity, agreement = _similarity(x, y), _centre_pairs(y @ y.swapaxes(1, 2), y)
    pairs = np.stack([similarity, agreement, similarity * agreement], axis=1)  # (T, 3, M, M)
    by_lag = np.stack([pairs.diagonal(lag, 2, 3).sum(2) for lag in range(1, length)], axis=2)
    label_by_feature = (y[..., None] * x[:, :, None, :8]).reshape(*y.shape[:2], -1)
    by_position = np.concatenate(
        [y, pairs.sum(3).swapaxes(1, 2), pairs[:, :, -1].swapaxes(1, 2)], 2
    )
    contrasts = _position_contrasts(length)
    return [
        by_position,
        contrasts @ np.concatenate([by_position, x, x**2, label_by_feature], axis=2),
        by_lag,
        by_lag @ _position_contrasts(length - 1).T,
    ]


def _similarity(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    squares = (x**2).sum(2, keepdims=True)
    distances = (squares + squares.swapaxes(1, 2) - 2 * x @ x.swapaxes(1, 2)) / x.shape[2]
    return _centre_pairs(np.exp(-distances), y)


def _centre_pairs(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Centre (T, M, M) values over a prompt's pairs of distinct real examples; zero the rest."""
    real = y.sum(2, keepdims=True)
    pairs = real * real.swapaxes(1, 2) * (1 - np.eye(y.shape[1], dtype=y.dtype))
    mean = (values * pairs).sum((1, 2), keepdims=True) / pairs.sum((1, 2), keepdims=True).clip(1)
    return (values - mean) * pairs


def _position_contrasts(length: int) -> np.ndarray:
    """Weights over positions: all, the last, a trend, the ends, alternation and the first few."""
    place, line = np.arange(length), np.linspace(-1, 1, length)
    is_last, ends = place == length - 1, line**2 - 1 / 3
    rows = [place >= 0, is_last, line, ends, (-1.0) ** place, 1 / (1 + place)]
    return np.array(rows, dtype=np.float32)
