"""Share out the work among the networks of a table estimator, each with other groups held out."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from .._core.seeds import Seed
from .._tables.known_rows import KnownRows
from .._training.checkpoint import fit_generator
from .._training.report import FitReport
from .._training.trained import Trained
from ..estimators._classifier import BaseICLClassifier
from ..estimators._data.training_data import n_held_out
from .forecast.forecaster import Forecaster
from .windows import Code

_MOST_ROWS_OF_TWO_MEMBERS = 160_000  # large tables gain less from averaging


@dataclass(frozen=True)
class Assignment:
    """What one member learns from. The last four fields are its own."""

    rows: KnownRows
    weights: np.ndarray  # of the rows, as targets
    code: Code
    forecaster: Forecaster | None
    n_context: int | None
    ordered: bool
    index: int = 0
    training_groups: np.ndarray = field(default_factory=lambda: np.arange(0))
    held_out_groups: np.ndarray = field(default_factory=lambda: np.arange(0))
    seed: int = 0


FitMember = Callable[[BaseICLClassifier, Assignment], Any]


def share_out(
    work: Assignment, estimator: BaseICLClassifier, n_members: int | None, random_state: Seed
) -> list[tuple[BaseICLClassifier, Assignment]]:
    settings, jobs = estimator._settings(), []
    rng, fraction = fit_generator(random_state, settings.checkpoint), settings.validation_fraction
    shuffled = rng.permutation(np.flatnonzero(np.bincount(work.rows.groups, work.weights)))
    if len(shuffled) < 2:
        raise ValueError("Only one group has rows whose weight is not zero; at least two must.")
    n_held = 0 if fraction is None else n_held_out(len(shuffled), fraction)
    for index in range(n_members or (2 if len(work.rows) <= _MOST_ROWS_OF_TWO_MEMBERS else 1)):
        held, rest = map(np.sort, np.split(np.roll(shuffled, -index * n_held), [n_held]))
        member, seed = clone(estimator), int(rng.integers(2**31))
        if settings.verbose == 1:  # one bar for all members takes the place of one for each
            member.set_params(verbose=0)
        own = replace(work, index=index, training_groups=rest, held_out_groups=held, seed=seed)
        jobs.append((member, own))
    return jobs


def joint_report(members: list[Any]) -> FitReport:
    """List every member's decisions and networks. A part is named if any member kept it."""
    parts, decisions, networks = [], [], []
    for number, member in enumerate(members, start=1):
        report = member.report if isinstance(member, Trained) else member.fit_report_
        name = f"member {number}"
        parts += [each for each in report.parts if each not in parts]
        decisions += [each | {"subject": f"{name}: {each['subject']}"} for each in report.decisions]
        networks += [each | {"network": f"{name}: {each['network']}"} for each in report.networks]
    return FitReport(parts=parts, decisions=decisions, networks=networks)
