"""The network for tables, which reads a group's whole history through running sums.

`_rows` describes each row, `_memory` adds rows up, `_class_evidence` and `_number_evidence` turn
the sums into evidence, `_network` weighs it, and `_heads` gives probabilities or quantiles.

Shapes in this package: R rows of any number of groups laid end to end, Q queries, K classes,
p features, width W, r random effects, C keys of the linear attention, and H rates of decay.
"""

from ._criteria import RowLogLoss, RowPinballLoss
from ._heads import KNOTS, HistoryClassifier, HistoryQuantiles
from ._history_evidence import Evidence
from ._memory import Sums
from ._network import HistoryNetwork
from ._rows import N_EFFECTS, Histories
