"""Which columns of a matrix belong together, and how much each such part counts to begin with."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..._core.arrays import group_starts

NUMBER, INDICATORS, BLOCK = range(3)


@dataclass(frozen=True)
class Layout:
    """A part is one number, the indicators of one category, or a block, which is a vector.

    The columns of a part are adjacent, and the blocks come last.
    """

    parts: np.ndarray  # (p,) the part of each column
    kinds: np.ndarray  # of each part
    priors: np.ndarray  # and its relative weight before any label is seen
    sources: np.ndarray  # and the user's column that it comes from
    is_plain: bool  # whether the columns are all numbers, which may then form a vector too

    @classmethod
    def plain(cls, width: int) -> Self:
        every = np.arange(width)
        return cls(every, np.full(width, NUMBER), np.ones(width), every, is_plain=True)

    def __getitem__(self, columns: np.ndarray) -> "Layout":
        kept, parts = np.unique(self.parts[columns], return_inverse=True)
        fields = {name: getattr(self, name)[kept] for name in ("kinds", "priors", "sources")}
        return replace(self, parts=parts, **fields)

    @property
    def n_ordinary(self) -> int:
        """The number of columns before the first block."""
        return int(np.count_nonzero(self.kinds[self.parts] != BLOCK))

    def slices(self, parts: np.ndarray) -> list[slice]:
        edges = np.append(group_starts(self.parts), len(self.parts))
        return [slice(edges[part], edges[part + 1]) for part in parts]
