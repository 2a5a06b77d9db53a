"""The networks for tables, which read a group's whole history through running sums.

`_rows` describes each row, `_memory` adds rows up, `_evidence` turns the sums into evidence about
a query's classes, and `_network` weighs that evidence.

Shapes in this package: R rows of any number of groups laid end to end, Q queries, K classes,
p features, width W, r traits, C cells, and H memories that fade at different rates.
"""

from ._network import HistoryMLP, HistoryNetwork, HistoryTransformer
from ._rows import Histories

__all__ = ["Histories", "HistoryMLP", "HistoryNetwork", "HistoryTransformer"]
