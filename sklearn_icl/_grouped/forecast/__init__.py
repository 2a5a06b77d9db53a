"""The forecast that a table with an order starts from: a Gaussian process in time.

`timeline` adds up each group's rows time by time, `process` conditions on those sums,
`forecaster` turns the result into the network's input, and `estimate` fits it to a table.
"""
