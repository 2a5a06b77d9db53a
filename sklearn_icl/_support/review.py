"""What the examples get when each is left out, and what that says of the classifier."""

from typing import NamedTuple

import numpy as np

from .priors import ClassPriors


class LeftOut(NamedTuple):
    """Each field has an entry for every example, in the order in which they were given."""

    proba: np.ndarray  # (n, K)
    weights: np.ndarray  # near copies share one, and an example that cannot be tested has 0


def estimates(left_out: LeftOut, codes: np.ndarray, priors: ClassPriors) -> dict[str, float]:
    """Return the accuracy and log loss to be expected of new queries, beside guessing's.

    `codes` number the support's labels. The classes count by their priors, as the queries' do.
    """
    tested = np.flatnonzero(left_out.weights)
    if not priors.priors[codes[tested]].any():
        return {}
    proba, weights, codes = left_out.proba[tested], left_out.weights[tested], codes[tested]
    observations = np.minimum(weights, 1)
    weights = weights * (priors.priors[codes] / np.bincount(codes, weights)[codes])
    weights /= weights.sum()
    n_tested = 1 / (weights**2 @ (1 / observations))  # Kish's effective number of examples
    labels, guess = priors.columns[codes], priors.shares
    accuracy = weights @ (proba.argmax(1) == labels)
    losses = -np.log(proba[np.arange(len(labels)), labels])
    loss, error = mean_and_error(losses, weights * n_tested)
    smoothed = (n_tested * accuracy + 1) / (n_tested + 2)
    result = {
        "n_tested": n_tested,
        "accuracy": accuracy,
        "accuracy_error": np.sqrt(smoothed * (1 - smoothed) / (n_tested + 2)),
        "guessing_accuracy": np.bincount(labels, weights).max(),
        "log_loss": loss,
        "log_loss_error": error,
        "guessing_log_loss": -weights @ np.log(guess[labels].clip(1e-300)),
    }
    return {name: float(each) for name, each in result.items()}


def mean_and_error(losses: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """One more loss, which is off by as much as their mean, keeps a few alike ones in doubt."""
    n = weights.sum()
    mean = weights @ losses / n
    return float(mean), float(np.sqrt(weights @ (losses - mean) ** 2 + mean**2) / n)
