"""The network for tables, which reads a group's whole history through running sums.

`rows` describes each row, `memory` adds rows up, `class_evidence` and `number_evidence` turn
the sums into evidence, `network` weighs it, and `heads` gives probabilities or quantiles.

Shapes in this package: R rows of any number of groups laid end to end, Q queries, K classes,
p features, width W, r random effects, C keys of the linear attention, and H rates of decay.
"""
