"""Read a table, encode its columns and keep its labelled rows."""

from .columns import Columns, as_column, warn_of_doubtful_names
from .ids import GroupColumns, group_columns, named_ids, read_groups
from .known_rows import KnownRows, positions
from .reader import Rows, TableReader
from .store import RowStore
from .values import category_key, identifier

__all__ = [
    "Columns",
    "GroupColumns",
    "KnownRows",
    "RowStore",
    "Rows",
    "TableReader",
    "as_column",
    "category_key",
    "group_columns",
    "identifier",
    "named_ids",
    "positions",
    "read_groups",
    "warn_of_doubtful_names",
]
