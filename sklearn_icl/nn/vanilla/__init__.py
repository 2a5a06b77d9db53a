"""The textbook networks."""

from ._interleaved import InterleavedTransformer
from ._networks import VanillaMLP, VanillaTransformer
