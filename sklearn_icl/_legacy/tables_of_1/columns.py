"""A column whose numbers and dates are read as models of format 1 read them."""

import datetime as dt

import numpy as np

from ..._tables.columns import Column
from ..._tables.values import Kind
from .values import EPOCH, interpret


class FirstColumn(Column):
    def amounts(self, kind: Kind, *, lenient: bool = False) -> np.ndarray:
        """Dates are days since 1970, durations are seconds, and nothing has a remainder."""
        if kind == "number" and self.values.dtype.kind in "biuf":
            return super().amounts(kind) * [1, 0]
        result = np.full(len(self.levels[0]), np.nan)
        for level, meaning in enumerate(map(interpret, self.levels[0])):
            if kind == "number" and isinstance(meaning, float):
                result[level] = meaning
            elif kind == "date" and isinstance(meaning, dt.datetime):
                result[level] = (meaning - EPOCH) / dt.timedelta(days=1)
            elif meaning is not None:
                raise self.unreadable(self.levels[1] == level, kind)
        return self.finite(np.c_[result, np.zeros_like(result)][self.levels[1]])
