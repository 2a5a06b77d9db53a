"""A pool of rows whose classes recur from prompt to prompt, and episodes drawn from it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._core.arrays import row_chunks
from ...tasks._episodes import EpisodeTasks
from .outliers import are_inliers
from .pool import RowPool

_N_PATTERNS = 1000
_LEAST_WEIGHT = 0.01  # of a class, or a whole fold could be one that does not count
_QUERIES_A_CLASS = 3
_PRIOR_QUERIES, _PRIOR_QUERIES_OF_NO_EXAMPLE = 20, 0.01  # they steady the chances of rare counts
_SHARE_WITH_AN_EMPTY_SLOT = 0.2  # of the shortened episodes


@dataclass(frozen=True)
class Episodes:
    """Labelled rows, and what the prompts made of them look like."""

    features: np.ndarray  # (n, p)
    members: list[np.ndarray]  # the rows of each class
    weights: np.ndarray  # how often each class is to be drawn
    counts: np.ndarray  # (T, K): how many examples each class has, in some prompts
    chances: np.ndarray  # how often a class is the query's, by its number of examples

    @classmethod
    def of(cls, pool: RowPool, k: int) -> Self:
        features, classes, weights, slots = pool
        members = np.split(classes.argsort(kind="stable"), np.bincount(classes).cumsum()[:-1])
        is_kept = are_inliers(features, classes)  # one outlier is most of the variance
        members = [each[is_kept[each]] if is_kept[each].sum() > 1 else each for each in members]
        counted = np.flatnonzero(weights > _LEAST_WEIGHT * weights.mean())
        if len(counted) >= 2 * k:
            members, weights = [members[each] for each in counted], weights[counted]
        counts = np.array([np.bincount(row[:-1] + 1, minlength=k + 1)[1:] for row in slots])
        occurred = np.bincount(counts.ravel())
        asked = np.bincount(counts[np.arange(len(slots)), slots[:, -1]], minlength=len(occurred))
        prior = np.where(np.arange(len(occurred)), _PRIOR_QUERIES, _PRIOR_QUERIES_OF_NO_EXAMPLE)
        chances = (asked + prior) / (occurred + k * _PRIOR_QUERIES)
        return cls(features, members, weights / weights.mean(), counts, chances)

    @classmethod
    def of_tasks(cls, tasks: EpisodeTasks, n_context: int, rng: np.random.Generator) -> Self:
        chunks = row_chunks(_N_PATTERNS, tasks.n_classes * n_context)
        drawn = (tasks.draw_tasks(each.stop - each.start, rng) for each in chunks)
        slots = np.vstack([tasks._draw_slots(each, n_context, rng) for each in drawn])
        features = (tasks._features - tasks._origin) if tasks._origin.any() else tasks._features
        features, weights = features.astype(np.float32, copy=False), np.ones(len(tasks.classes))
        return cls.of(RowPool(features, tasks._codes, weights, slots), tasks.n_classes)

    def draw(
        self, classes: np.ndarray, k: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return an episode of `k` of these classes, as row numbers with -1 for padding.

        The three arrays are the rows (N + Q,), their slots, and the weights of the queries (Q,).
        """
        counts = rng.permutation(self.counts[rng.integers(len(self.counts))])[:k]
        chances = self.chances[counts]
        if rng.random() < 0.5:  # shorter contexts teach every count, down to one example
            counts = counts.clip(max=1) + rng.binomial((counts - 1).clip(0), rng.random() ** 2)
            if rng.random() < _SHARE_WITH_AN_EMPTY_SLOT:
                counts[0], chances[0] = 0, self.chances[0]
        n_context, examples, slots = self.n_context, [], []
        queries = np.full((k, _QUERIES_A_CLASS), -1)
        for slot, chosen in enumerate(self.some_classes(classes, k, rng)):
            rows = self.some_rows(chosen, counts[slot] + _QUERIES_A_CLASS, rng)
            shown, asked = np.split(rows, [min(counts[slot], len(rows) - 1)])
            queries[slot, : len(asked)] = asked
            examples += list(shown)
            slots += [slot] * len(shown)
        padding = [-1] * (n_context - len(examples))
        weights = (queries >= 0) * (chances / chances.sum() / (queries >= 0).sum(1))[:, None]
        query_slots = np.arange(k).repeat(_QUERIES_A_CLASS)
        rows = np.array([*examples, *padding, *queries.ravel()])
        return rows, np.array([*slots, *padding, *query_slots]), weights.ravel()

    @property
    def n_context(self) -> int:
        return int(self.counts.sum(1).max())

    def some_classes(self, classes: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
        waits = rng.exponential(size=len(classes)) / self.weights[classes]
        return classes[waits.argpartition(n - 1)[:n]]

    def some_rows(self, of_class: int, limit: int, rng: np.random.Generator) -> np.ndarray:
        members = self.members[of_class]
        return rng.choice(members, min(limit, len(members)), replace=False)
