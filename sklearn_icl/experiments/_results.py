"""What an experiment returns: a table, as a dict of equally long arrays."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

Results: TypeAlias = dict[str, np.ndarray]


def as_table(rows: Sequence[dict[str, Any]]) -> Results:
    return {column: np.array([row[column] for row in rows]) for column in rows[0]}


def as_arrays(table: Results) -> Results:
    """A user may have made the table a data frame."""
    return {column: np.asarray(table[column]) for column in table}
