"""The classes that only stored models use. Importing them lets storage find them by name."""

from .histories_of_2 import HistoryClassifierOf2, HistoryQuantilesOf2
from .networks_of_1.mlp import StandardMLP
from .networks_of_1.transformer import StandardTransformer
from .tables_of_1.reader import TableReaderOf1

__all__ = [
    "HistoryClassifierOf2",
    "HistoryQuantilesOf2",
    "StandardMLP",
    "StandardTransformer",
    "TableReaderOf1",
]
