"""Warn of queries that lie before their groups' rows, or further on than a model can see."""

import numpy as np

from .._core.warnings import warn
from .._tables.known_rows import KnownRows
from .._tables.order import elapsed
from .queries import Queries

_SHARE_OF_THE_GAPS, _TOLERANCE = 0.999, 1.25


def longest_gap(rows: KnownRows) -> float | None:
    """Return the longest time between two rows of a group, rare ones aside."""
    gaps = elapsed(rows.times[:-1], rows.times[1:])[np.diff(rows.groups) == 0]
    gaps = gaps[gaps > 0]
    return float(np.quantile(gaps, _SHARE_OF_THE_GAPS, method="higher")) if len(gaps) else None


def warn_of_long_waits(rows: KnownRows, queries: Queries, longest: float | None) -> None:
    """If the model holds no gaps of its own, those of the rows that are read stand in."""
    if (longest := longest or longest_gap(rows)) is None:
        return
    asked = queries.take(queries.n_known > 0)
    waits = elapsed(rows.times[asked.starts + asked.n_known - 1], asked.times)
    if n_far := (waits > _TOLERANCE * longest).sum():
        warn(
            f"{n_far} of these rows lie across a longer gap from their group's last known row than "
            "this model was trained on, so their predictions may be far off and too confident. "
            "To predict further ahead, fit it again with this release and the default network."
        )


def warn_of_unread_rows(rows: KnownRows, queries: Queries, has_rows: np.ndarray) -> None:
    """A known row that is asked about again ties with itself, so a backtest draws no warning."""
    asked = queries.take(has_rows)
    is_earlier = elapsed(asked.times, rows.times[asked.starts]) > 0
    if 2 * is_earlier.sum() > len(is_earlier):
        warn(
            f"{is_earlier.sum()} of these rows come before every known row of their group, so they "
            "read none. Does the order column have the same units in both?"
        )
