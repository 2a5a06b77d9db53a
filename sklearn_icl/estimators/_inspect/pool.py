"""Find the pool of labelled rows behind prompts, if they are episodes of one.

Examples that share a slot in a prompt are of one class, and equal examples are one row. Some labels
are wrong and some rows fit several classes, so a class is a set of rows that mostly keep together.
The prompts are episodes if such classes recur, in other slots and beside other classes.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..._core.arrays import row_chunks, spread_rows
from .._data.repeats import ExampleKeys, numbered, tally
from .._data.training_data import StoredPrompts

_MAX_NUMBERS_READ, _EXAMPLES_OF_A_PRETEST = 2**27, 2**18
_LEAST_REPEATS = 0.02  # the share of examples that have occurred before
_MOST_AMBIGUITY = 0.05  # the share of a row's prompts that have it under two labels
_MOST_LINKS_OUTSIDE = 0.35  # of a whole class
_LEAST_MIXING = 0.15  # the links between two sets, over those expected within one class
_MAX_ROUNDS = 30
_LEAST_PURITY = 0.7  # the share of examples that are of their slot's class
_LEAST_LOOPS = 0.05  # for each example that has occurred before
_MAX_CLASHES = 0.1  # the share of prompts in which two slots seem to be one class


class RowPool(NamedTuple):
    features: np.ndarray  # (n, p)
    classes: np.ndarray  # (n,)
    weights: np.ndarray  # of each class: the mean weight of its prompts
    slots: np.ndarray  # (T, N + 1), with the query last and -1 for padding


def find_pool(stored: StoredPrompts) -> RowPool | None:
    rows, layout = stored.rows, stored.slots.layout
    rows = rows[spread_rows(len(rows), _MAX_NUMBERS_READ // layout.n_columns + 1)]
    few = rows[spread_rows(len(rows), _EXAMPLES_OF_A_PRETEST // layout.n_context + 1)]
    found = _behind(stored, few)
    return found if found is None or len(few) == len(rows) else _behind(stored, rows)


def _behind(stored: StoredPrompts, prompts: np.ndarray) -> RowPool | None:
    X, layout, keys_of, keys, numbers = stored.X, stored.slots.layout, ExampleKeys(stored), [], []
    for some in row_chunks(len(prompts), X.shape[1], 2**18):
        examples = stored.take(prompts[some])
        keys.append(keys_of(examples.features)[examples.real])
        numbers.append(examples.slots.astype(np.int32))
    if np.mean(np.diff(np.sort(np.concatenate(keys))) == 0) < _LEAST_REPEATS:
        return None
    row_of = numbered(np.concatenate(keys))[0]
    slots = np.vstack(numbers)
    prompt, position = np.nonzero(slots >= 0)
    cells = prompt * layout.n_classes + slots[prompt, position]
    clear = ~_is_ambiguous(row_of, cells, layout.n_classes)[row_of]
    if clear.mean() < _LEAST_PURITY:
        return None
    row_of, first = numbered(row_of[clear])
    prompt, position, cells = prompt[clear], position[clear], cells[clear]
    classes = _classes(_links(row_of, cells))
    if not _are_episodes(classes, row_of, cells, layout.n_classes):
        return None
    features = np.empty((len(first), layout.n_features), dtype=np.float32)
    for some in row_chunks(len(first), X.shape[1]):
        found, _ = stored.slots.split(X[prompts[prompt[first[some]]]])
        features[some] = found[np.arange(len(found)), position[first[some]]]
    totals = np.bincount(classes[row_of], stored.weights[prompts[prompt]])
    return RowPool(features, classes, totals / np.bincount(classes[row_of]), slots)


def _is_ambiguous(rows: np.ndarray, cells: np.ndarray, k: int) -> np.ndarray:
    """Mark rows that fit any class, such as zeros. A cell is ``prompt * k + slot``."""
    row, cell = tally(rows, cells).nonzero()
    in_prompts = tally(row, cell // k)
    return (in_prompts > 1).sum(1) > _MOST_AMBIGUITY * (in_prompts > 0).sum(1)


def _links(rows: np.ndarray, cells: np.ndarray) -> Any:
    """Count how often two rows share a cell. A few neighbours each will do, and keep it linear."""
    shuffled = np.random.default_rng(0).permutation(len(cells))
    order = shuffled[cells[shuffled].argsort(kind="stable")]
    rows, cells, pairs = rows[order].astype(np.int32), cells[order], []
    for lag in (1, 2, 3):
        is_link = (cells[lag:] == cells[:-lag]) & (rows[lag:] != rows[:-lag])
        pairs.append([rows[lag:][is_link], rows[:-lag][is_link]])
    one, other = np.hstack(pairs)
    links = tally(one, other, (rows.max() + 1,) * 2)
    return links + links.T


def _classes(links: Any) -> np.ndarray:
    """Join sets of rows until each keeps to itself, and let each row follow most of its links."""
    rows, sets = np.arange(links.shape[0]), np.arange(links.shape[0])
    for _ in range(_MAX_ROUNDS):
        n_sets, members = sets.max() + 1, tally(rows, sets)
        between = (members.T @ links @ members).tocoo()
        size = between.sum(1)
        is_open = between.diagonal() < (1 - _MOST_LINKS_OUTSIDE) * size
        one, other, count = between.row, between.col, between.data
        mixes = count * (1 / size[one] + 1 / size[other]) > _LEAST_MIXING
        may_join = (one != other) & (is_open[one] | mixes)
        joins = tally(*_strongest(one[may_join], other[may_join], count[may_join]), between.shape)
        sets = connected_components(joins, directed=False)[1][sets]
        members = tally(rows, sets)
        votes = (links @ members + 0.5 * members).tocoo()
        sets = numbered(_strongest(votes.row, votes.col, votes.data)[1])[0]
        if sets.max() + 1 == n_sets:
            break
    return sets


def _are_episodes(classes: np.ndarray, rows: np.ndarray, cells: np.ndarray, k: int) -> bool:
    votes = tally(cells, classes[rows]).tocoo()
    filled, of_cell = _strongest(votes.row, votes.col, votes.data)
    fits = of_cell[np.searchsorted(filled, cells)] == classes[rows]
    # Rows that are equal by chance string cells together, but hardly ever close a loop.
    graph = tally(rows[fits], cells[fits])
    n_rows, n_classes = np.count_nonzero(np.diff(graph.indptr)), len(np.unique(of_cell))
    n_loops = graph.nnz - n_rows - len(filled) + n_classes
    if fits.mean() < _LEAST_PURITY or n_loops < _LEAST_LOOPS * (len(rows) - len(classes)):
        return False
    in_prompts, in_slots = tally(of_cell, filled // k), tally(of_cell, filled % k)
    if (in_prompts > 1).sum() > _MAX_CLASHES * in_prompts.shape[1]:
        return False
    # A class of a grouped table meets only the other classes of its own group.
    n_met = np.diff((in_prompts @ in_prompts.T).indptr)
    has_rows = np.bincount(classes)[: len(n_met)] > 1
    recur = (np.diff(in_slots.indptr) > 1) & (n_met > k) & has_rows
    return bool(recur[of_cell].mean() > 0.5)


def _strongest(one: np.ndarray, other: np.ndarray, count: np.ndarray) -> tuple[Any, Any]:
    """Return each distinct `one`, in order, and the `other` that has its highest count."""
    order = np.lexsort([-count, one])
    best = order[np.unique(one[order], return_index=True)[1]]
    return one[best], other[best]
