"""How well each base score classifies the support's examples, when each is left out in turn."""

import numpy as np

from ..examples import WeightedExamples

_SHARPNESSES = (0.5, 1.0, 2.0, 4.0, 8.0)
_PRIOR_DEVIATION = 0.15  # of a score; it counts as two observations


def moments_of_wrong(scores: np.ndarray, examples: WeightedExamples) -> tuple[np.ndarray, ...]:
    """From (S, K, n) scores, return the mean and the deviation of those that wrong classes get."""
    n_wrong, shares = scores.shape[1] - 1, examples.weights / examples.weights.sum()
    is_wrong = np.arange(n_wrong + 1)[:, None] != examples.labels
    means = (scores * is_wrong).sum(1) @ shares / n_wrong
    variances = ((scores - means[:, None, None]) ** 2 * is_wrong).sum(1) @ shares / n_wrong
    n_seen = len(examples) * n_wrong - 2
    return means, np.sqrt((n_seen * variances + 2 * _PRIOR_DEVIATION**2) / (n_seen + 2))


def statistics_of(
    scores: np.ndarray, examples: WeightedExamples, has_classmates: np.ndarray
) -> dict[str, np.ndarray]:
    """Return S numbers by each name. The only example of a class shows only what wrong ones get."""
    n_classes, of_label = scores.shape[1], (slice(None), examples.labels, np.arange(len(examples)))
    is_wrong = np.arange(n_classes)[:, None] != examples.labels
    means, deviations = moments_of_wrong(scores, examples)
    scores = (scores - means[:, None, None]) / deviations[:, None, None]
    right, mean_wrong = scores[of_label], (scores * is_wrong).sum(1) / (n_classes - 1)
    scores[of_label] = -np.inf
    best_wrong = scores.max(1)
    margins, shares = right - best_wrong, examples.weights / examples.weights.sum()
    # What is averaged by these weights tends to 0 as the examples with classmates become few.
    weights = examples.weights * has_classmates
    weights = weights / (weights.sum() + 0.5)
    statistics = {
        "deviation_of_wrong": np.log(deviations / _PRIOR_DEVIATION),
        "mean_of_wrong": np.arcsinh(means),
        "deviation_between_queries": np.sqrt(mean_wrong**2 @ shares),
        "mean_of_best_wrong": best_wrong @ shares,
        "mean_of_right": np.arcsinh(right @ weights),
        "deviation_of_right": np.log1p(_deviations(right, weights)),
        "mean_margin": np.arcsinh(2 * margins @ weights),
        "deviation_of_margin": np.log1p(2 * _deviations(margins, weights)),
        "soft_accuracy": 2 * np.tanh(8 * margins) @ weights,
        "log_error": np.log(1 / (1 + np.exp(4 * margins.clip(-9, 9))) @ weights + 0.01) / 2 + 1,
        # Such as wrong labels cause.
        "gross_errors": 3 * np.tanh(np.minimum(margins, 0) ** 2 / 2) @ weights,
    }
    scores = (scores - best_wrong[:, None]).astype(np.float32).clip(-10, 0)
    guessing = weights.sum() * np.log(n_classes)
    for sharpness in _SHARPNESSES:
        odds = (np.exp(sharpness * scores) * is_wrong).sum(1, dtype=np.float64)
        proba = 1 / (1 + odds * np.exp(-sharpness * margins.clip(-20, 20)))
        losses = -np.log(0.98 * proba + 0.02 / n_classes) @ weights
        statistics[f"log_loss_at_{sharpness}"] = np.log((losses + 0.05) / (guessing + 0.05))
    return statistics


def _deviations(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    means = values @ weights / (weights.sum() or 1)
    return np.sqrt((values - means[:, None]) ** 2 @ weights)
