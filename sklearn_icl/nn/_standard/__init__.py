"""The default networks.

`transformer` and `mlp` assemble them, and `network` holds what both have. `columns` describes each
example, by its features and its `order`. `context` says who may read whom. `column_evidence` weighs
the columns, and `regression` fits them. `attention` is the transformer's alone, and `nearest` the
MLP's. Each optional part, `rules`, `metric` and `bank`, has a folder with a `Part` in it.

A column's evidence and vote, and the regression's first step, are functions of sums over examples.
Only attention across examples and the regression's later steps look at examples one by one.
"""
