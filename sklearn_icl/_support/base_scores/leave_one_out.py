"""How well each base score classifies the support's examples, when each is left out in turn."""

from typing import Any

import numpy as np

from ..._core.arrays import spread_rows
from ..examples import WeightedExamples

MOST_RIVALS = 99  # with all of them, the statistics of thousands of classes would be out of range
_MOST_LEFT_OUT, _MOST_SCORES = 512, 2**19
_SHARPNESSES = (0.5, 1.0, 2.0, 4.0, 8.0)
_PRIOR_DEVIATION = 0.15  # of a score; it counts as two observations


def rows_to_leave_out(examples: WeightedExamples) -> np.ndarray:
    limit = np.clip(_MOST_SCORES // len(examples.counts), 64, _MOST_LEFT_OUT)
    return examples.stratified(limit, seed=1)


class LeaveOneOut:
    """It is made from the (S, K, m) scores that m rows get when they are left out.

    Scores that rest on the examples can only be tested on those that have classmates.
    """

    def __init__(
        self, scores: np.ndarray, rows: np.ndarray, examples: WeightedExamples, *, on_all: bool
    ) -> None:
        chosen, places = (each[: 2 * _MOST_LEFT_OUT] for each in examples.of_rows(rows))
        labels, ranks = examples.labels[chosen], examples.class_ranks
        steps = 1 + spread_rows(len(ranks) - 1, MOST_RIVALS)[:, None]
        rivals = ranks.argsort()[(ranks[labels] + steps) % len(ranks)]
        self.right, self.wrong = scores[:, labels, places], scores[:, rivals, places]
        self.rows, self.weights = rows[places], examples.weights[chosen]
        self.is_tested = examples.has_classmates[chosen] | on_all
        # The mean and the deviation of the scores that wrong classes get.
        self.shares = self.weights / self.weights.sum()
        self.means = self.wrong.mean(1) @ self.shares
        variances = ((self.wrong - self.means[:, None, None]) ** 2).mean(1) @ self.shares
        n_seen = len(chosen) * len(steps) - 2
        self.deviations = np.sqrt((n_seen * variances + 2 * _PRIOR_DEVIATION**2) / (n_seen + 2))

    def statistics(self, ignored: Any = ()) -> np.ndarray:
        """Return them as (S, .).

        The `ignored` rows, and the only example of a class, show only what wrong classes get.
        """
        right = (self.right - self.means[:, None]) / self.deviations[:, None]
        wrong = (self.wrong - self.means[:, None, None]) / self.deviations[:, None, None]
        best_wrong, n_classes = wrong.max(1), wrong.shape[1] + 1
        margins = right - best_wrong
        # What is averaged by these weights tends to 0 as the examples with classmates become few.
        weights = self.weights * self.is_tested * ~np.isin(self.rows, ignored)
        weights = weights / (weights.sum() + 0.5)
        errors = 1 / (1 + np.exp(4 * margins.clip(-9, 9)))
        statistics = {
            "deviation_of_wrong": np.log(self.deviations / _PRIOR_DEVIATION),
            "mean_of_wrong": np.arcsinh(self.means),
            "deviation_between_queries": np.sqrt(wrong.mean(1) ** 2 @ self.shares),
            "mean_of_best_wrong": best_wrong @ self.shares,
            "mean_of_right": np.arcsinh(right @ weights),
            "deviation_of_right": np.log1p(_deviations(right, weights)),
            "mean_margin": np.arcsinh(2 * margins @ weights),
            "deviation_of_margin": np.log1p(2 * _deviations(margins, weights)),
            "soft_accuracy": 2 * np.tanh(8 * margins) @ weights,
            "log_error": np.log(errors @ weights + 0.01) / 2 + 1,
            # Such as wrong labels cause.
            "gross_errors": 3 * np.tanh(np.minimum(margins, 0) ** 2 / 2) @ weights,
        }
        wrong = (wrong - best_wrong[:, None]).astype(np.float32).clip(-10, 0)
        guessing = weights.sum() * np.log(n_classes)
        for sharpness in _SHARPNESSES:
            odds = np.exp(sharpness * wrong).sum(1, dtype=np.float64)
            proba = 1 / (1 + odds * np.exp(-sharpness * margins.clip(-20, 20)))
            losses = -np.log(0.98 * proba + 0.02 / n_classes) @ weights
            statistics[f"log_loss_at_{sharpness}"] = np.log((losses + 0.05) / (guessing + 0.05))
        return np.column_stack([*statistics.values()])


def _deviations(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    means = values @ weights / (weights.sum() or 1)
    return np.sqrt((values - means[:, None]) ** 2 @ weights)
