"""Tests that need only the labels of the prompts."""

import numpy as np
import torch
from scipy.special import ndtri

from ..._core.arrays import one_hot, spread_rows
from ...prompts._examples import Examples
from .._gain import Gain, best_shares

MIN_PROMPTS_FOR_COUNTS = 20  # with fewer, even balanced prompts can pass unseen
_FALSE_ALARM_RATE = 0.005
_NUMBERS_OF_A_TEST = 2**21


def counts_are_set(sample: Examples) -> bool:
    """Whether a left-out example may relate to the counts of the classes otherwise than a query.

    In a balanced prompt, it is always of the rarest class.
    """
    totals = sample.labels.sum(1)
    shares = totals / totals.sum(1, keepdims=True)  # the chance that a class loses the example
    asked = sample.labels[:, -1]
    differences, variances = [asked - shares], [shares * (1 - shares)]
    for summary in (shares, totals == 1, np.log1p(totals)):
        centred = summary - (summary * shares).sum(1, keepdims=True)
        differences.append(centred[asked][:, None])
        variances.append((centred**2 * shares).sum(1, keepdims=True))
    # The variance that is to be expected steadies the test where a class is rare.
    found, weights = np.hstack(differences), sample.weights[:, None]
    variance = (found**2 + np.hstack(variances)) / 2
    # Weights can make the queries unlike the examples, but a few large ones leave no power.
    return _differs(found, variance) or _differs(weights * found, weights**2 * variance)


def order_gives_labels_away(sample: Examples) -> bool:
    """Whether late examples are of the classes that have had too few, as in balanced prompts."""
    labels = sample.reordered(sample.real.argsort(1, kind="stable")).labels
    counts = labels[:, :-1].sum(1)
    has_context = labels[:, -2].sum(1, keepdims=True)
    first = labels[np.arange(len(labels)), labels.any(2).argmax(1)] * has_context
    # The classmates of the query and of the last example, among equally many examples before each.
    lead = ((counts - first) * labels[:, -1] - (counts - 1) * labels[:, -2]).sum(1)
    is_rarer = (counts * labels[:, -2]).sum() - labels[:, -2].sum() < counts.mean(1).sum()
    is_clear = len(lead) < MIN_PROMPTS_FOR_COUNTS or _differs(lead[:, None], lead[:, None] ** 2)
    return bool(is_rarer and is_clear and lead.mean() > 0.25)  # balanced ones have 1 - 1 / K


def _differs(differences: np.ndarray, variances: np.ndarray) -> bool:
    """Whether any column of these (T, n) differences clearly has another mean than 0."""
    z_scores = np.abs(differences.sum(0)) / np.sqrt(variances.sum(0) + 1e-6)
    return bool(z_scores.max() > -ndtri(_FALSE_ALARM_RATE / 2 / len(z_scores)))


def slot_effects(slots: np.ndarray, k: int) -> dict[str, Gain]:
    """Test whether the order, or the slots, tell a query's class.

    `slots` is (T, N + 1). The `symmetry_tests` would also fail episodes that are merely sorted.
    """
    slots = slots[spread_rows(len(slots), _NUMBERS_OF_A_TEST // (k * slots.shape[1]) + 200)]
    slots = np.take_along_axis(slots, (slots >= 0).argsort(1, kind="stable"), 1)
    labels = one_hot(slots, k, np.float32)
    shown, asked, counts = labels[:, :-1], labels[:, -1], labels[:, :-1].sum(1)
    # Half of the prompts suggest how each might tell, and the other half test that.
    suggest, test = slice(0, None, 2), slice(1, None, 2)
    agreement = (shown[suggest] @ asked[suggest, :, None]).mean(0)[:, 0]
    followers = (shown[:, :-1] @ shown[:, -1, :, None] * shown[:, 1:]).sum(1)
    by_counts = [np.log1p(counts), counts == 0]
    features = {
        "exchangeable": [(agreement - agreement.mean()) @ shown, np.log1p(followers)],
        "symmetric_classes": [0 * counts + np.log1p(asked[suggest].sum(0))],
    }

    def losses(features: list[np.ndarray]) -> np.ndarray:
        votes = torch.from_numpy(np.stack(features, axis=2, dtype=np.float64)[test])
        answers, start = torch.from_numpy(asked[test]).double(), np.zeros(len(features))
        return best_shares(lambda x: (votes @ x).log_softmax(1), answers, start, (-10, 10))[1]

    plain = losses(by_counts)
    return {name: Gain.of(plain, losses(by_counts + more)) for name, more in features.items()}
