"""How well each read classifies the support's own examples, when each is left out in turn."""

from typing import NamedTuple

import numpy as np

from .exemplars import Exemplars

N_MEASURES = 16
_SHARPNESSES = (0.5, 1.0, 2.0, 4.0, 8.0)
_USUAL_DEVIATION = 0.15  # of a read, which counts as two observations


class Evidence(NamedTuple):
    centres: np.ndarray  # (R,) what each read gives a wrong class
    scales: np.ndarray  # and how much that varies
    measures: np.ndarray  # (R, N_MEASURES)


def evidence_of(reads: np.ndarray, probes: Exemplars, has_company: np.ndarray) -> Evidence:
    """`reads` is (R, K, P). A probe that is alone in its class only shows what wrong ones get."""
    n_classes, own_place = reads.shape[1], (slice(None), probes.labels, np.arange(len(probes)))
    is_wrong = np.arange(n_classes)[:, None] != probes.labels
    shares = probes.weights / probes.weights.sum()
    centres = (reads * is_wrong).sum(1) @ shares / (n_classes - 1)
    scores = reads - centres[:, None, None]
    variances = (scores**2 * is_wrong).sum(1) @ shares / (n_classes - 1)
    n_seen = len(probes) * (n_classes - 1) - 2
    scales = np.sqrt((n_seen * variances + 2 * _USUAL_DEVIATION**2) / (n_seen + 2))
    scores /= scales[:, None, None]

    own, levels = scores[own_place], (scores * is_wrong).sum(1) / (n_classes - 1)
    scores[own_place] = -np.inf
    rivals = scores.max(1)
    of_wrong = [
        np.log(scales / _USUAL_DEVIATION),
        np.arcsinh(centres),
        np.sqrt(levels**2 @ shares),
        rivals @ shares,
    ]
    # The rest tends to 0 as the probes with company become few.
    weights = probes.weights * has_company
    weights = weights / (weights.sum() + 0.5)
    margins = own - rivals
    of_right = [
        np.arcsinh(own @ weights),
        np.log1p(_deviations(own, weights)),
        np.arcsinh(2 * margins @ weights),
        np.log1p(2 * _deviations(margins, weights)),
        2 * np.tanh(8 * margins) @ weights,
        np.log(1 / (1 + np.exp(4 * margins.clip(-9, 9))) @ weights + 0.01) / 2 + 1,
        3 * np.tanh(np.minimum(margins, 0) ** 2 / 2) @ weights,  # as wrong labels give
    ]
    scores = (scores - rivals[:, None]).astype(np.float32).clip(-10, 0)
    for sharpness in _SHARPNESSES:
        odds = (np.exp(sharpness * scores) * is_wrong).sum(1, dtype=np.float64)
        right = 1 / (1 + odds * np.exp(-sharpness * margins.clip(-20, 20)))
        losses = -np.log(0.98 * right + 0.02 / n_classes) @ weights
        of_right.append(np.log((losses + 0.05) / (weights.sum() * np.log(n_classes) + 0.05)))
    return Evidence(centres, scales, np.column_stack([*of_wrong, *of_right]))


def _deviations(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    means = values @ weights / (weights.sum() or 1)
    return np.sqrt((values - means[:, None]) ** 2 @ weights)
