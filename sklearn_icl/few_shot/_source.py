"""Fresh training prompts from the groups of a table."""

import numpy as np

from .._training.sources import Examples
from ._rows import ContextRule, KnownRows

_SHORTENED_SHARE = 0.25


class PromptSampler:
    """Draws a group, then distinct rows of it, so that no query meets itself in its context.

    A group weighs as much as its rows until they fill a prompt, and as the root of further rows:
    large groups have more to teach, but are still one task each.
    """

    def __init__(
        self, rows: KnownRows, groups: np.ndarray, rule: ContextRule, shorten: bool
    ) -> None:
        self.rows, self.groups, self.rule, self.shorten = rows, groups, rule, shorten
        self.starts, self.sizes = rows.spans(groups)
        weights = np.sqrt(self.sizes * np.minimum(self.sizes, rule.n_context + 1))
        self.cumulative = weights.cumsum() / weights.sum()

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
            hidden = rng.integers(1, self.rule.n_context + 1, size) * (
                rng.random(size) < _SHORTENED_SHARE
            )
            place = np.broadcast_to(np.arange(self.rule.n_context), context.shape)
            context[
                (place if self.rule.ordered else rng.permuted(place, axis=1)) < hidden[:, None]
            ] = -1
        return Examples(*self.rows.gather(starts, np.c_[context, query]), np.ones(size))


def _distinct(n_choices: np.ndarray, n_draws: int, rng: np.random.Generator) -> np.ndarray:
    """Draw without replacement from each range(n), by Floyd's algorithm; -1 where it runs out."""
    drawn = np.full((len(n_choices), n_draws), -1)
    for index, uniform in enumerate(rng.random((n_draws, len(n_choices)))):
        top = n_choices - n_draws + index
        candidate = (uniform * (top + 1)).astype(np.int64)
        taken = (drawn[:, :index] == candidate[:, None]).any(1)
        drawn[:, index] = np.where(top < 0, -1, np.where(taken, top, candidate))
    return drawn
