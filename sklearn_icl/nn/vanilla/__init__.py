"""The textbook networks."""

from ._networks import VanillaMLP, VanillaTransformer
