"""How models of format 1 read their tables. Frozen: a change would alter their predictions."""

from .columns import FirstColumn
from .values import category_key, identifier

__all__ = ["FirstColumn", "category_key", "identifier"]
