"""Read a table, encode its columns and keep its labelled rows."""

from .columns import Column
from .frames import Table
from .ids import GroupColumns, named_ids
from .known_rows import KnownRows, positions
from .names import literal, matched
from .order import elapsed
from .reader import Rows, TableReader
from .store import RowStore
from .suspicions import warn_of_doubtful_names
from .targets import read_numbers

__all__ = [
    "Column",
    "GroupColumns",
    "KnownRows",
    "RowStore",
    "Rows",
    "Table",
    "TableReader",
    "elapsed",
    "literal",
    "matched",
    "named_ids",
    "positions",
    "read_numbers",
    "warn_of_doubtful_names",
]
