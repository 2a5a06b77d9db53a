"""Sums of rows by group and time, and the latest of those times that a query reads."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._core.arrays import row_chunks

# A query reads the last 64 to 127 times. So many queries in a row share their first time, and with
# it the dear part of the work.
BLOCK = 64
_NUMBERS_AT_ONCE = 2**20


class Timeline(NamedTuple):
    """A line for each time of each group."""

    times: np.ndarray  # (L, 2)
    counts: np.ndarray
    sums: np.ndarray  # (L, K)
    squares: np.ndarray  # summed over the K columns too

    @classmethod
    def of(cls, times: np.ndarray, values: np.ndarray, opens: np.ndarray) -> "Timeline":
        """`opens` marks the first row of each line."""
        starts = np.flatnonzero(opens)
        terms = np.ones(len(values)), values, (values**2).sum(1)
        return cls(times[starts], *(np.add.reduceat(each, starts) for each in terms))

    def take(self, lines: np.ndarray) -> "Timeline":
        return Timeline(*(each[lines] for each in self))


class Spans(NamedTuple):
    """For each query, the first line that it reads, and how many it does."""

    first: np.ndarray
    size: np.ndarray


def lines_and_spans(
    times: np.ndarray, place: np.ndarray, latest: np.ndarray
) -> tuple[np.ndarray, Spans]:
    """Return the rows that open a line, and the spans of queries that read up to `latest`."""
    opens = np.r_[(place == 0) | (times != np.roll(times, 1, axis=0)).any(1), True]
    opens[latest + 1] = True
    line = opens.cumsum() - 1
    row = latest.clip(0)
    of_group = line[row - place[row]]
    size = np.where(latest >= 0, line[row] + 1 - of_group, 0)
    skipped = (size // BLOCK - 1).clip(0) * BLOCK
    return opens[:-1], Spans(of_group + skipped, size - skipped)


def batches(spans: Spans, n_columns: int) -> Iterator[np.ndarray]:
    """Yield (B, q) query numbers; those in a row share their first line. Repeats fill the rows."""
    order = np.lexsort((spans.size, spans.first))
    first = spans.first[order]
    starts = np.flatnonzero((np.arange(len(order)) - np.searchsorted(first, first)) % BLOCK == 0)
    counts = np.diff(starts, append=len(order))
    sizes = spans.size[order[starts + counts - 1]]
    longest = 2 ** np.ceil(np.log2(sizes.clip(8))).astype(int)
    for length in np.unique(longest):
        alike = np.flatnonzero(longest == length)
        cost = (length + counts[alike].max()) * (length + n_columns)
        for part in row_chunks(len(alike), cost, _NUMBERS_AT_ONCE):
            own = alike[part, None]
            yield order[starts[own] + np.minimum(np.arange(counts[own].max()), counts[own] - 1)]
