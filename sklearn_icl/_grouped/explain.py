"""Take predictions apart: what the known rows added, and which of them mattered."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.parameters import check_integer
from .._tables.known_rows import KnownRows
from .queries import Queries

# From (M, n, ...) predictions and the n queries that they are for, to the (M, n) numbers explained.
Summary = Callable[[np.ndarray, np.ndarray], np.ndarray]


def explanation(
    model: Any,
    rows: KnownRows,
    queries: Queries,
    informed: np.ndarray,
    summary: Summary,
    n_rows: int,
) -> tuple[dict[str, Any], list[np.ndarray]]:
    """Return the table of `explain`, and the positions in `rows` of the rows that it names."""
    n_rows, ensemble, known = check_integer("n_rows", n_rows, 0), model._ensemble, model._known
    # The features that hold the effect of each crossed id are 0 if it is unknown.
    crossed = {} if known.crossed is None else known.crossed.columns(known.reader.crossed)
    every_query = np.arange(len(queries.times))
    informed = summary(informed, every_query)
    alone = _ignorant(queries, *crossed.values())._replace(n_known=np.zeros_like(queries.n_known))
    named, effects = [], []
    for query, n_known in enumerate(queries.n_known):
        moves = np.zeros(0)
        if n_known and n_rows:
            without = ensemble.predict_without_each(rows, queries.take(every_query[[query]]))
            moves = informed[:, query].mean() - summary(without, np.full(n_known, query)).mean(0)
        largest = np.argsort(-np.abs(moves), kind="stable")[:n_rows]
        named.append(queries.starts[query] + largest)
        effects.append(moves[largest].tolist())
    table = {
        "n_known": queries.n_known,
        "pooled": summary(ensemble.predict(rows, alone), every_query).mean(0),
        "informed": informed.mean(0),
        "spread": informed.std(0) if len(informed) > 1 else np.full(len(every_query), np.nan),
        "rows": [known.reader.names_of(rows, each) for each in named],
        "row_effects": effects,
    }
    for name, columns in crossed.items():
        without = summary(ensemble.predict(rows, _ignorant(queries, columns)), every_query)
        table[f"effect_of_{name}"] = (informed - without).mean(0)
    return table, named


def _ignorant(queries: Queries, *columns: slice) -> Queries:
    features = queries.features.copy()
    for each in columns:
        features[:, each] = 0
    return queries._replace(features=features)
