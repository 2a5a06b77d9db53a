"""A pool of rows whose classes recur from prompt to prompt, and episodes drawn from it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..._core.arrays import row_chunks, spread_rows
from ...tasks._episodes import EpisodeTasks
from .._read.data import StoredPrompts

_N_PATTERNS = 1000
_MAX_NUMBERS_READ, _EXAMPLES_OF_A_FIRST_LOOK = 2**27, 2**18
_MAX_CLASHES = 0.1  # the share of prompts in which two slots seem to be one class
_QUERIES_A_CLASS = 3
_PRIOR_QUERIES, _PRIOR_QUERIES_OF_NO_EXAMPLE = 20, 0.01  # they steady the chances of rare counts
_SHARE_WITH_AN_EMPTY_SLOT = 0.2  # of the shortened episodes


@dataclass(frozen=True)
class Episodes:
    """Labelled rows, and what the prompts made of them look like."""

    features: np.ndarray  # (n, p)
    members: list[np.ndarray]  # the rows of each class
    counts: np.ndarray  # (T, K): how many examples each class has, in some prompts
    chances: np.ndarray  # how often a class is the query's, by its number of examples

    @classmethod
    def of(cls, features: np.ndarray, classes: np.ndarray, slots: np.ndarray, k: int) -> Self:
        """`slots` is (T, N + 1), with the query last and -1 for padding."""
        members = np.split(classes.argsort(kind="stable"), np.bincount(classes).cumsum()[:-1])
        counts = np.array([np.bincount(row[:-1] + 1, minlength=k + 1)[1:] for row in slots])
        occurred = np.bincount(counts.ravel())
        asked = np.bincount(counts[np.arange(len(slots)), slots[:, -1]], minlength=len(occurred))
        prior = np.where(np.arange(len(occurred)), _PRIOR_QUERIES, _PRIOR_QUERIES_OF_NO_EXAMPLE)
        return cls(features, members, counts, (asked + prior) / (occurred + k * _PRIOR_QUERIES))

    @classmethod
    def of_tasks(cls, tasks: EpisodeTasks, n_context: int, rng: np.random.Generator) -> Self:
        chunks = row_chunks(_N_PATTERNS, tasks.n_classes * n_context)
        drawn = (tasks.draw_tasks(each.stop - each.start, rng) for each in chunks)
        slots = np.vstack([tasks._draw_slots(each, n_context, rng) for each in drawn])
        features = (tasks._features - tasks._origin) if tasks._origin.any() else tasks._features
        return cls.of(features.astype(np.float32, copy=False), tasks._codes, slots, tasks.n_classes)

    @classmethod
    def of_prompts(cls, stored: StoredPrompts) -> Self | None:
        """Find the pool behind the prompts, if they are episodes of one.

        Examples that share a slot in some prompt are of one class, and equal examples are one row.
        The prompts are episodes if such classes recur, in other slots and beside other classes.
        """
        rows, layout = stored.rows, stored.slots.layout
        rows = rows[spread_rows(len(rows), _MAX_NUMBERS_READ // layout.n_columns + 1)]
        few = rows[spread_rows(len(rows), _EXAMPLES_OF_A_FIRST_LOOK // layout.n_context + 1)]
        found = cls._behind(stored, few)
        return found if found is None or len(few) == len(rows) else cls._behind(stored, rows)

    @classmethod
    def _behind(cls, stored: StoredPrompts, rows: np.ndarray) -> Self | None:
        X, slots, keys, numbers = stored.X, stored.slots, [], []
        k = slots.layout.n_classes
        for some in row_chunks(len(rows), X.shape[1]):
            examples = stored.read(rows[some])
            keys.append(_keys(examples.features))
            numbers.append(np.where(examples.real, examples.labels.argmax(2), -1))
        slot_of = np.vstack(numbers)
        prompt, position = np.nonzero(slot_of >= 0)
        real_keys = np.vstack(keys)[prompt, position]
        _, first, row_of = np.unique(real_keys, return_index=True, return_inverse=True)
        classes = _recurring_classes(row_of, prompt * k + slot_of[prompt, position], k)
        if classes is None:
            return None
        features = np.empty((len(first), slots.layout.n_features), dtype=np.float32)
        for some in row_chunks(len(first), X.shape[1]):
            found, _ = slots.read(X[rows[prompt[first[some]]]])
            features[some] = found[np.arange(len(found)), position[first[some]]]
        return cls.of(features, classes, slot_of, k)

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
        for slot, chosen in enumerate(rng.choice(classes, k, replace=False)):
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

    def some_rows(self, of_class: int, limit: int, rng: np.random.Generator) -> np.ndarray:
        members = self.members[of_class]
        return rng.choice(members, min(limit, len(members)), replace=False)


def _keys(features: np.ndarray) -> np.ndarray:
    """Hash each example's bits. Integers add up exactly, in whatever order."""
    factors = np.random.default_rng(0).integers(2**63, size=features.shape[2], dtype=np.uint64)
    bits = np.ascontiguousarray(features).view(np.uint32)
    return (bits * (2 * factors + 1)).sum(2)


def _recurring_classes(rows: np.ndarray, cells: np.ndarray, k: int) -> np.ndarray | None:
    """Return each row's class, given each example's row and its cell, ``prompt * k + slot``."""
    n_rows = rows.max() + 1
    size = n_rows + cells.max() + 1
    ends = np.array([rows, n_rows + cells], dtype=np.int32)  # SciPy 1.11 misreads wider indices
    links = coo_array((np.ones(len(rows), dtype=bool), tuple(ends)), shape=(size, size))
    component = connected_components(links.tocsr(), directed=False)[1]
    classes = np.unique(component[:n_rows], return_inverse=True)[1]
    cells, first = np.unique(cells, return_index=True)
    of_cell, ones = classes[rows[first]], np.ones(len(cells))
    in_prompts = coo_array((ones, (of_cell, cells // k))).tocsr()
    in_slots = coo_array((ones, (of_cell, cells % k))).tocsr()
    if (in_prompts > 1).sum() > _MAX_CLASHES * in_prompts.shape[1]:
        return None
    # A class of a grouped table meets only the other classes of its own group.
    company = np.diff((in_prompts @ in_prompts.T).indptr)
    recur = (np.diff(in_slots.indptr) > 1) & (company > k) & (np.bincount(classes) > 1)
    return classes if recur[of_cell].mean() > 0.5 else None
