"""The forecast that a table with an order starts from: a Gaussian process in time.

`_timeline` adds up each group's rows time by time, `_process` conditions on those sums,
`_forecaster` turns the result into the network's input, and `_estimate` fits it to a table.
"""

from ._estimate import estimate_forecaster
from ._forecaster import N_SUMMARIES, Forecaster, Stretch, Summaries
