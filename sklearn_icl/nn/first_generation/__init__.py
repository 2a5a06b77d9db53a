"""The networks that "standard" meant in the first release. Frozen: stored models need them."""

from ._mlp import StandardMLP
from ._transformer import StandardTransformer

__all__ = ["StandardMLP", "StandardTransformer"]
