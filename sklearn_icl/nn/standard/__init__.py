"""The default networks, and those of their parts that the first generation shares.

`_transformer` and `_mlp` assemble them, and `_network` holds what both have. `_columns` describes
each example, by its features, the `_rules` that `_rule_search` chose, and its `_order`. `_context`
says who may read whom. `_column_evidence` weighs the columns, and `_regression` fits them.
`_attention` is the transformer's alone, and `_nearest` the MLP's. The `_metric` starts from a
`_discriminant` and trains by `_cross_fitting`; the `_bank` is an `_encoder` and `_hypotheses`.

A column's evidence and vote, and the regression's first step, are functions of sums over examples.
Only attention across examples and the regression's later steps look at examples one by one.
"""

from ._context import weighted_outer
from ._discriminant import Trial
from ._mlp import EvidenceMLP
from ._nearest import NearestExamples
from ._order import N_LAG_FEATURES, lag_features
from ._regression import ClassIdentity, log_variance, posterior_covariance
from ._transformer import EvidenceTransformer
