"""The paper's networks, with the coordinates and the constraints in which they train."""

from .networks import PaperMLP, PaperTransformer

__all__ = ["PaperMLP", "PaperTransformer"]
