"""Where training prompts come from. Arrays, task families and tables serve one protocol."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np


class Examples(NamedTuple):
    """Prompts with their queries' labels; the query comes last."""

    features: np.ndarray  # (B, N + 1, p)
    labels: np.ndarray  # (B, N + 1) slot numbers, -1 for padding
    weights: np.ndarray  # (B,), with mean 1 over the source

    def take(self, rows: slice | np.ndarray) -> "Examples":
        return Examples(self.features[rows], self.labels[rows], self.weights[rows])


class PromptSource(Protocol):
    def batch(self, step: int, size: int) -> Examples:
        """Return the prompts for a training step; the same ones whenever asked again."""


@dataclass(frozen=True)
class RowSource:
    """Passes over a fixed set of rows, each in a new order. Rows are read only when needed."""

    read: Callable[[np.ndarray], Examples]
    rows: np.ndarray
    seed: int

    def batch(self, step: int, size: int) -> Examples:
        n_batches = -(-len(self.rows) // size)
        n_pass, index = divmod(step, n_batches)
        # Batches of nearly equal size: a small last one would give its rows too much weight.
        chosen = _permutation(len(self.rows), self.seed, n_pass)[index::n_batches]
        return self.read(np.sort(self.rows[chosen]))


@lru_cache(maxsize=4)
def _permutation(n_rows: int, seed: int, n_pass: int) -> np.ndarray:
    return np.random.default_rng([seed, n_pass]).permutation(n_rows)


@dataclass(frozen=True)
class StreamSource:
    """Fresh prompts at every step."""

    draw: Callable[[int, int], Examples]  # from a size and a seed
    seed: int

    def batch(self, step: int, size: int) -> Examples:
        return self.draw(size, int(np.random.SeedSequence([self.seed, step]).generate_state(1)[0]))
