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


def split_by(table: Results, column: str) -> dict[Any, Results]:
    """Return the rows that have each value of a column, in the order of the table."""
    masks = {value: table[column] == value for value in dict.fromkeys(table[column].tolist())}
    return {value: {name: table[name][own] for name in table} for value, own in masks.items()}
