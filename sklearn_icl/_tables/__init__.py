"""Read a table, encode its columns and keep its labelled rows."""

from .columns import Column
from .familiar import KnownTimes
from .frames import Table
from .ids import GroupColumns, named_ids
from .known_rows import KnownRows, positions
from .links import NO_ID, LinkIndex, addresses
from .names import literal, matched
from .order import elapsed, for_display, times_of
from .reader import Rows, TableReader
from .store import RowStore
from .suspicions import warn_of_doubtful_names
from .targets import read_numbers
from .values import amount

__all__ = [
    "NO_ID",
    "Column",
    "GroupColumns",
    "KnownRows",
    "KnownTimes",
    "LinkIndex",
    "RowStore",
    "Rows",
    "Table",
    "TableReader",
    "addresses",
    "amount",
    "elapsed",
    "for_display",
    "literal",
    "matched",
    "named_ids",
    "positions",
    "read_numbers",
    "times_of",
    "warn_of_doubtful_names",
]
