"""How common each class is among the queries, and how many are of no known class."""

import sys
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from narwhals.dependencies import is_pandas_series

from .._core.inputs import from_tensor
from .._core.parameters import check_option
from ..prompts._labels import check_labels

_WRAPPERS = ("sklearn.multiclass", "sklearn.ensemble", "sklearn.calibration")


@dataclass(frozen=True)
class ClassPriors:
    """Leads from the labels that the examples carry to the classifier's classes."""

    classes: np.ndarray
    columns: np.ndarray  # the place in `classes` of each of the support's labels
    priors: np.ndarray  # and its share of the queries
    unseen: np.ndarray  # the share of queries that are of each class, but like no example
    other: int | None  # the place of "none of these"
    option: str | None  # "empirical" or "uniform", unless they were given as numbers

    @classmethod
    def of(
        cls,
        classes: np.ndarray,
        labels: np.ndarray,
        described: np.ndarray,
        priors: Any,
        other: Any,
        other_share: float,
        counts: np.ndarray,
    ) -> Self:
        """`labels` are those of the sorted `classes` that have examples, and `counts` how many."""
        option, place = priors if isinstance(priors, str) else None, None
        classes = with_other(classes, other)
        if other is not None:
            place = classes.tolist().index(_like(classes, other).item())
        columns = classes.searchsorted(labels.astype(classes.dtype))
        is_known = np.arange(len(classes)) != place
        shares: np.ndarray = np.zeros(len(classes))
        # A class that is only described is taken to be as common as the rarest of the others.
        shares[described] = counts.min() if len(counts) else 0
        shares[columns] = counts
        shares[is_known] = _priors(priors, shares[is_known])
        unseen = shares.copy()
        unseen[columns] = 0
        if place is not None:
            shares, unseen = (1 - other_share) * shares, (1 - other_share) * unseen
            # Examples labelled `other` act as one more class, which is given half of that share.
            shares[place] = unseen[place] = other_share / (1 + (place in columns))
        return cls(classes, columns, shares[columns], unseen, place, option)

    @property
    def shares(self) -> np.ndarray:
        """Each class's share of the queries."""
        return self.unseen + np.bincount(self.columns, self.priors, len(self.classes))

    def joint(self, log_proba: np.ndarray, odds: Any = None) -> np.ndarray:
        """Apply the priors to log-probabilities, and to the log odds of being like no example.

        The odds are (Q, 1), or (Q, K) where descriptions tell classes without examples apart.
        """
        logits = log_proba + np.log(np.maximum(len(self.priors) * self.priors, 1e-300))
        if len(self.columns) == len(self.classes) and self.other is None:
            return logits
        result = odds + np.log(np.maximum(self.unseen, 1e-300))
        result[:, self.columns] = np.logaddexp(result[:, self.columns], logits)
        return result


def with_other(classes: np.ndarray, other: Any) -> np.ndarray:
    return classes if other is None else np.unique(joined(classes, _like(classes, other), "other"))


def joined(labels: np.ndarray, more: np.ndarray, name: str) -> np.ndarray:
    """Concatenate labels, which NumPy would turn into text or floats where their types differ."""
    if not len(labels) or not len(more):
        return more if len(more) else labels
    if labels.shape[1:] != more.shape[1:]:
        forms = [f"{x.shape[1]} tags" if x.ndim == 2 else "one label" for x in (more, labels)]
        raise ValueError(f"{name} has {forms[0]} a row, but the examples have {forms[1]}.")
    if isinstance(labels[0], str) != isinstance(more[0], str):
        raise ValueError(
            f"{name} has labels such as {more[:1].tolist()[0]!r}, but the others are like "
            f"{labels[:1].tolist()[0]!r}. Use either text or numbers for all. Note that wrappers "
            "such as cross_val_predict turn y into numbers."
        )
    if {labels.dtype.kind, more.dtype.kind} != {"i", "u"} or labels.ndim == 2:
        return np.concatenate([labels, more])
    values = labels.tolist() + more.tolist()
    if min(values) < 0 and max(values) >= 2**63:
        raise ValueError(
            f"No integer type holds both the labels {min(values)} and {max(values)}. Give {name} "
            "labels from 0 up, or use text."
        )
    return np.array(values, np.uint64 if max(values) >= 2**63 else np.int64)


def check_wrappers(other: Any, labels: np.ndarray, described: np.ndarray) -> None:
    """These wrappers take their classes from y, and most renumber them from 0."""
    known = labels.tolist()
    if other is not None and (other not in known or known == [*range(len(known))]):
        problem, remedy = (
            f"other={other!r}",
            "drop other, and give the wrapper examples of no known",
        )
        remedy += " class as an ordinary class"
    elif len(described):
        problem, remedy = "A dict of descriptions", "list them in the order of the sorted labels"
    else:
        return
    modules = (
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe())
    )
    if wrapper := next((name for name in modules if name.startswith(_WRAPPERS)), None):
        raise ValueError(
            f"{problem} cannot be used inside a wrapper from {wrapper}, which takes its classes "
            "from y and may renumber them. Use InContextClassifier on its own, since it takes any "
            f"number of classes. Or {remedy}."
        )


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
    return priors / (priors.sum() or 1)


def _like(labels: np.ndarray, other: Any) -> np.ndarray:
    """Return `other` as an array of one label, of the same kind as the rest."""
    if np.ndim(other) or isinstance(other, str) != isinstance(labels[0], str):
        example = "'other'" if isinstance(labels[0], str) else "-1"
        raise ValueError(
            f"other must be one label of the same kind as those of y, such as {example}; got "
            f"{other!r}."
        )
    return check_labels([other], "other")
