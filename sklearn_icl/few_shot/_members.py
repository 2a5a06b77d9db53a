"""Train the networks of a few-shot model, each with other groups held out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from .._parallel import run_jobs
from .._tables import KnownRows
from ..estimators import BaseICLClassifier, hold_out

_MOST_ROWS_OF_TWO_MEMBERS = 160_000  # large tables gain less from averaging


@dataclass(frozen=True, kw_only=True)
class Assignment:
    """What one member learns from."""

    rows: KnownRows
    weights: np.ndarray  # of the rows, as targets
    n_context: int | None
    ordered: bool
    index: int  # of the member
    training_groups: np.ndarray
    held_out_groups: np.ndarray
    seed: int


FitMember = Callable[[BaseICLClassifier, Assignment], Any]


def fit_members(
    fit_member: FitMember,
    estimator: BaseICLClassifier,
    rows: KnownRows,
    weights: np.ndarray,
    *,
    n_context: int | None,
    ordered: bool,
    n_members: int | None,
    n_jobs: int | None,
    verbose: bool,
    rng: np.random.Generator,
) -> list[Any]:
    shuffled = rng.permutation(np.flatnonzero(np.bincount(rows.groups, weights)))
    if len(shuffled) < 2:
        raise ValueError("Only one group has rows whose weight is not zero; at least two must.")
    template = clone(estimator)
    if template.verbose == 1:  # one bar for all members takes the place of one for each
        template, verbose = template.set_params(verbose=0), True

    def assignment(index: int) -> Assignment:
        def own_fold(size: int) -> np.ndarray:
            return (np.arange(size) + index * size) % len(shuffled)

        held = np.zeros(len(shuffled), dtype=bool)
        if template.validation_fraction is not None:
            held = hold_out(len(shuffled), template.validation_fraction, own_fold)
        return Assignment(
            rows=rows,
            weights=weights,
            n_context=n_context,
            ordered=ordered,
            index=index,
            training_groups=np.sort(shuffled[~held]),
            held_out_groups=np.sort(shuffled[held]),
            seed=int(rng.integers(2**31)),
        )

    n_members = n_members or (2 if len(rows) <= _MOST_ROWS_OF_TWO_MEMBERS else 1)
    jobs = [(clone(template), assignment(index)) for index in range(n_members)]
    return run_jobs(fit_member, jobs, n_jobs=n_jobs, verbose=verbose)
