"""The networks for tables, which read a group's whole history through running sums.

Shapes in this package: R rows of any number of groups laid end to end, Q queries, K classes,
p features, width W, and H memories that fade at different rates.
"""

from ._network import HistoryMLP, HistoryNetwork, HistoryTransformer
from ._rows import Histories

__all__ = ["Histories", "HistoryMLP", "HistoryNetwork", "HistoryTransformer"]
