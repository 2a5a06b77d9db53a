"""Read a table, encode its columns and keep its labelled rows."""

from .columns import Columns, as_column, warn_of_doubtful_names
from .encoding import encode_column, fit_column
from .known_rows import KnownRows, positions
from .values import category_key, identifier

__all__ = [
    "Columns",
    "KnownRows",
    "as_column",
    "category_key",
    "encode_column",
    "fit_column",
    "identifier",
    "positions",
    "warn_of_doubtful_names",
]
