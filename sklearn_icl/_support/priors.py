"""How common each class is among the queries, and how many are of no known class."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from narwhals.dependencies import is_pandas_series

from .._core.inputs import from_tensor
from .._core.parameters import check_option
from ..prompts._labels import check_labels


@dataclass(frozen=True)
class ClassPriors:
    """Leads from the labels that the examples carry to the classifier's classes."""

    classes: np.ndarray
    columns: np.ndarray  # the place in `classes` of each of the support's labels
    priors: np.ndarray  # and its share of the queries
    other: int | None  # the place of "none of these"
    unseen: float  # the share of queries that are out of distribution

    option: str | None  # "empirical" or "uniform", unless they were given as numbers

    @classmethod
    def of(
        cls, labels: np.ndarray, counts: np.ndarray, priors: Any, other: Any, other_share: float
    ) -> Self:
        """`labels` are the support's distinct ones, sorted, and `counts` how often they occur."""
        option = priors if isinstance(priors, str) else None
        if other is None:
            return cls(labels, np.arange(len(labels)), _priors(priors, counts), None, 0.0, option)
        other = _like(labels, other)
        classes, is_known = np.union1d(labels, other), labels != other[0]
        # Examples labelled `other` act as one more class, which is given half of that share.
        unseen = other_share if is_known.all() else other_share / 2
        shares = np.full(len(labels), unseen)
        shares[is_known] = (1 - other_share) * _priors(priors, counts[is_known])
        place = int(classes.searchsorted(other[0]))
        return cls(classes, classes.searchsorted(labels), shares, place, unseen, option)

    def joint(self, log_proba: np.ndarray, odds: Any = None) -> np.ndarray:
        """Apply the priors to log-probabilities, and to the log odds of no known class."""
        logits = log_proba + np.log(np.maximum(len(self.priors) * self.priors, 1e-300))
        if self.other is None:
            return logits
        result = np.full((len(logits), len(self.classes)), -np.inf)
        result[:, self.columns] = logits
        result[:, self.other] = np.logaddexp(result[:, self.other], odds + np.log(self.unseen))
        return result

    def votes(self, weights: np.ndarray) -> np.ndarray:
        """Spread the (Q, K) weights of the support's labels over the classes that can occur."""
        result = np.zeros((len(weights), len(self.classes)))
        result[:, self.columns] = weights * (self.priors > 0)
        return result


def checked_priors(priors: Any, labels: np.ndarray, other: Any) -> str | np.ndarray:
    """Return the option's name, or one number for each of these sorted labels but `other`."""
    if isinstance(priors, str):
        return check_option("priors", priors, ("empirical", "uniform"))
    labels = labels if other is None else labels[labels != _like(labels, other)[0]]
    if isinstance(priors, Mapping) or is_pandas_series(priors):
        if set(priors.keys()) != set(labels.tolist()):
            raise ValueError(
                f"priors names {list(priors.keys())}, but the classes are {labels.tolist()}."
            )
        priors = [priors[label] for label in labels.tolist()]
    values = np.asarray(from_tensor(priors))
    if values.shape != labels.shape or values.dtype.kind not in "iuf":
        raise ValueError(
            f"priors must be 'empirical', 'uniform', or one number for each of the {len(labels)} "
            f"classes, not counting `other`; got {priors!r}."
        )
    if not (np.isfinite(values).all() and (values >= 0).all() and values.any()):
        raise ValueError(f"priors must be finite, non-negative and not all zero; got {priors!r}.")
    return values.astype(np.float64)


def _priors(priors: str | np.ndarray, counts: np.ndarray) -> np.ndarray:
    if isinstance(priors, str):
        priors = counts + 1 if priors == "empirical" else np.ones(len(counts))
    return priors / priors.sum()


def _like(labels: np.ndarray, other: Any) -> np.ndarray:
    """Return `other` as an array of one label, of the same kind as the rest."""
    if np.ndim(other) or isinstance(other, str) != isinstance(labels[0], str):
        example = "'other'" if isinstance(labels[0], str) else "-1"
        raise ValueError(
            f"other must be one label of the same kind as those of y, such as {example}; got "
            f"{other!r}."
        )
    return check_labels([other], "other")
