"""The textbook networks."""

from .networks import VanillaMLP, VanillaTransformer

__all__ = ["VanillaMLP", "VanillaTransformer"]
