"""The networks for tables, which read a group's whole history through running sums.

`_rows` describes each row, `_memory` adds rows up, `_class_evidence` and `_number_evidence` turn
the sums into evidence, and `_network` weighs it. `_quantiles` is the head for numbers.

Shapes in this package: R rows of any number of groups laid end to end, Q queries, K classes,
p features, width W, r traits, C cells, and H memories that fade at different rates.
"""

from ._evidence import Evidence
from ._memory import Sums
from ._network import HistoryMLP, HistoryNetwork, HistoryTransformer
from ._quantiles import KNOTS, HistoryQuantiles
from ._rows import N_TRAITS, Histories

__all__ = [
    "KNOTS",
    "N_TRAITS",
    "Evidence",
    "Histories",
    "HistoryMLP",
    "HistoryNetwork",
    "HistoryQuantiles",
    "HistoryTransformer",
    "Sums",
]
