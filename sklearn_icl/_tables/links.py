"""Sums over the rows that share an id, for looking up a few ids among many."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

NO_ID = 0
_LAST = np.iinfo(np.uint64).max


def hashed(ids: Sequence[str]) -> np.ndarray:
    """Return a 64-bit number for each id, and `NO_ID` for a missing one."""
    digests = (blake2b(each.encode(errors="surrogatepass"), digest_size=8).digest() for each in ids)
    is_there = np.array([each != "" for each in ids], dtype=bool)
    return np.frombuffer(b"".join(digests), "<u8") * is_there


def addresses(links: np.ndarray, times: np.ndarray | None, numbers: np.ndarray) -> np.ndarray:
    """Return (C, n, 3) integers for C columns of ids, the group first: the id, and where a row is.

    With times, a row reads the earlier rows of its id. Without, it reads those that are elsewhere:
    the other rows of its group, and a crossed id's rows in other groups.
    """
    result = np.zeros((*links.T.shape, 3), dtype=np.uint64)
    result[..., 0] = links.T
    if times is None:
        result[:1, :, 1], result[1:, :, 1] = numbers, links.T[:1]
    else:  # the bits of a float sort as it does, once those of negative ones are flipped
        bits = (times + 0.0).view(np.uint64)
        result[..., 1:] = np.where(times < 0, ~bits, bits | np.uint64(2**63))
    return result


class Ranges(NamedTuple):
    """The sorted rows that each address reads: from `first` to `end`, less those of a `hole`."""

    first: np.ndarray
    hole: np.ndarray
    hole_end: np.ndarray
    end: np.ndarray

    def sums(self, totals: np.ndarray) -> np.ndarray:
        return (totals[self.hole] - totals[self.first]) + (totals[self.end] - totals[self.hole_end])


class LinkIndex:
    """The rows of one column of ids, sorted by their addresses."""

    def __init__(self, addresses: np.ndarray) -> None:
        self.order = np.lexsort(addresses.T[::-1])
        self.sorted = _as_bytes(addresses[self.order])

    def totals(self, terms: np.ndarray) -> np.ndarray:
        """Return the running sums of the rows' (n, D) terms, from 0."""
        return np.vstack([np.zeros(terms.shape[1]), terms[self.order].cumsum(0, dtype=np.float64)])

    def ranges(self, addresses: np.ndarray, *, only_before: bool) -> Ranges:
        lowest, highest = addresses.copy(), addresses.copy()
        lowest[:, 1:], highest[:, 1:] = 0, _LAST
        first, hole = self.sorted.searchsorted(_as_bytes(np.array([lowest, addresses])))
        if only_before:
            return Ranges(first, hole, hole, hole)
        ends = self.sorted.searchsorted(_as_bytes(np.array([addresses, highest])), "right")
        return Ranges(first, hole, *ends)


def _as_bytes(addresses: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(addresses, dtype=">u8").view("S24")[..., 0]
