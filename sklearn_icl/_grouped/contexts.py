"""Which of a group's rows make a context, in prediction and in training."""

from dataclasses import dataclass

import numpy as np

from .._core.arrays import ceil_divide
from .._tables.known_rows import KnownRows
from ..estimators._train.batches import SHORTENED_SHARE
from ..prompts._examples import Examples, Pool


@dataclass(frozen=True)
class ContextRule:
    """Which of a query's available rows make a context.

    Without an order, any `n_context` of them. With one, the latest rows always fill half of the
    context, and the older ones take turns in the other half.
    """

    n_context: int
    ordered: bool

    @property
    def n_latest(self) -> int:
        return (self.n_context + 1) // 2 if self.ordered else 0

    @property
    def n_rotating(self) -> int:
        return self.n_context - self.n_latest

    def n_subsets(self, n_available: np.ndarray) -> np.ndarray:
        """How many contexts it takes to use every row."""
        if not self.n_rotating:
            return np.ones_like(n_available)
        return np.maximum(1, ceil_divide(n_available - self.n_latest, self.n_rotating))

    def subset(self, n_available: np.ndarray, index: np.ndarray) -> np.ndarray:
        """Return the (B, n_context) offsets of fixed subset `index`, spread over the rows."""
        n_older = (n_available - self.n_latest).clip(0)[:, None]
        n_subsets, slot = self.n_subsets(n_available)[:, None], np.arange(self.n_rotating)
        # The subsets interleave; scaling repeats a few rows, in different subsets, to fill all.
        spread = (slot * n_subsets + index[:, None]) * n_older // (n_subsets * max(1, len(slot)))
        older = np.where(n_older > len(slot), spread, np.where(slot < n_older, slot, -1))
        return self.with_latest(older, n_available)

    def with_latest(self, older: np.ndarray, n_available: np.ndarray) -> np.ndarray:
        latest = (n_available[:, None] - np.arange(self.n_latest, 0, -1)).clip(-1)
        return np.hstack([np.sort(older, axis=1), latest])


class PromptSampler:
    """Draws a group, then distinct rows of it, so that no query meets itself in its context.

    A group weighs as much as its rows until they fill a prompt, and as the root of further rows:
    large groups have more to teach, but are still one task each.
    """

    def __init__(
        self,
        rows: KnownRows,
        weights: np.ndarray,
        groups: np.ndarray,
        rule: ContextRule,
        n_classes: int,
        *,
        shorten: bool,
    ) -> None:
        self.rows, self.groups, self.rule, self.shorten = rows, groups, rule, shorten
        self.pool = Pool(rows.features, rows.labels, weights, n_classes)
        self.starts, self.sizes = rows.spans(groups)
        odds = np.sqrt(self.sizes * np.minimum(self.sizes, rule.n_context + 1))
        self.cumulative = odds.cumsum() / odds.sum()

    def __call__(self, size: int, seed: int) -> Examples:
        rng = np.random.default_rng(seed)
        chosen = np.searchsorted(self.cumulative[:-1], rng.random(size), side="right")
        starts, sizes = self.starts[chosen], self.sizes[chosen]
        query = rng.integers(sizes)
        if self.rule.ordered:
            _, n_earlier = self.rows.spans(self.groups[chosen], self.rows.times[starts + query])
            older = _distinct(n_earlier - self.rule.n_latest, self.rule.n_rotating, rng)
            context = self.rule.with_latest(older, n_earlier)
        else:
            context = np.sort(_distinct(sizes - 1, self.rule.n_context, rng), axis=1)
            context += context >= query[:, None]
        if self.shorten:  # large groups alone would never show a short context
            n_hidden = rng.integers(1, self.rule.n_context + 1, size)
            n_hidden *= rng.random(size) < SHORTENED_SHARE
            place = np.broadcast_to(np.arange(self.rule.n_context), context.shape)
            hiding_order = place if self.rule.ordered else rng.permuted(place, axis=1)
            context[hiding_order < n_hidden[:, None]] = -1
        return self.pool.examples(row_numbers(starts, np.c_[context, query]))


def row_numbers(starts: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Place (B, n) offsets within groups among all rows; -1 stays padding."""
    return np.where(offsets < 0, -1, starts[:, None] + offsets)


def _distinct(n_choices: np.ndarray, n_draws: int, rng: np.random.Generator) -> np.ndarray:
    """Draw without replacement from each range(n), by Floyd's algorithm; -1 where it runs out."""
    drawn = np.full((len(n_choices), n_draws), -1)
    for index, uniform in enumerate(rng.random((n_draws, len(n_choices)))):
        top = n_choices - n_draws + index
        candidate = (uniform * (top + 1)).astype(np.int64)
        taken = (drawn[:, :index] == candidate[:, None]).any(1)
        drawn[:, index] = np.where(top < 0, -1, np.where(taken, top, candidate))
    return drawn
