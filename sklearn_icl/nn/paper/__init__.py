"""The paper's networks, with the coordinates and the constraints in which they train."""

from ._networks import PaperMLP, PaperTransformer
