"""Several tags a row. Each tag is a problem of two classes, and all share what knows no labels."""

from typing import Any

import numpy as np

from .._core.arrays import dense, row_chunks
from .._core.inputs import from_tensor, n_columns_of
from .advice import LEAST_DOUBT, points_among, suggestions
from .base_scores.descriptions import DescribedBlock
from .geometry.layout import Layout
from .review import estimates

MOST_TAGS = 1000
_QUERIES_AT_ONCE = 1024


def are_tags(y: Any) -> bool:
    """A single column is a column of labels."""
    return (n_columns_of(y) or 0) > 1


def checked_tags(y: Any) -> np.ndarray:
    problem = "y has several columns, so it must hold tags: a 0 or 1 for each row and tag."
    try:
        tags = np.asarray(dense(from_tensor(y)))
        tags = np.array(tags.tolist()) if tags.dtype == object else tags
    except ValueError as error:
        raise ValueError(f"{problem} MultiLabelBinarizer makes those from lists.") from error
    if tags.dtype.kind not in "biuf" or not np.isin(tags, (0, 1)).all():
        raise ValueError(f"{problem} MultiLabelBinarizer makes those from lists.")
    if tags.shape[1] > MOST_TAGS:
        raise ValueError(f"y has {tags.shape[1]:,} tags, beyond the limit of {MOST_TAGS:,}.")
    return tags


def blocks_of_tag(blocks: list[DescribedBlock], tag: int) -> list[DescribedBlock]:
    """The other tags' descriptions stand for this one's absence."""
    pairs = ((each, each.vectors[tag]) for each in blocks if each.vectors[tag].any())
    return [x._replace(vectors=np.array([x.vectors.sum(0) - own, own])) for x, own in pairs]


class TagPredictor:
    """Its probabilities are those of each tag's presence."""

    def __init__(self, predictors: list[Any], rows: Any, layout: Layout) -> None:
        self.predictors, self.rows, self.layout = predictors, rows, layout

    @property
    def trust(self) -> float | None:
        trusts = [each.trust for each in self.predictors if each.trust is not None]
        return float(np.mean(trusts)) if trusts else None

    def relevance(self) -> tuple[np.ndarray, np.ndarray]:
        sources, weights = zip(*(each.relevance() for each in self.predictors), strict=True)
        return np.hstack(sources), np.hstack([each / each.sum() for each in weights])

    def log_proba(self, queries: Any) -> np.ndarray:
        result = np.empty((queries.shape[0], len(self.predictors)))
        for some in row_chunks(len(result), 1, _QUERIES_AT_ONCE):
            chunk, scaled = queries[some], {}  # type: ignore[var-annotated]
            for tag, predictor in enumerate(self.predictors):
                result[some, tag] = predictor.log_proba(chunk, scaled)[:, 1]
        return result

    def proba_left_out(self) -> np.ndarray:
        return np.column_stack([each.left_out.proba[:, 1] for each in self.predictors])

    def estimates(self, tags: np.ndarray) -> dict[str, float]:
        """Return the means over the tags that have been seen both ways."""
        pairs = zip(self.predictors, tags.T.astype(np.intp), strict=True)
        found = [estimates(x.left_out, codes, x.priors) for x, codes in pairs if np.ptp(codes)]
        found = [each for each in found if each]
        return {key: float(np.mean([x[key] for x in found])) for key in (found[0] if found else ())}

    def influences(self, queries: Any, log_proba: np.ndarray, n_rows: int) -> tuple[list, list]:
        """Each query is explained for its most probable tag."""
        positions, changes = ([None] * len(log_proba) for _ in range(2))
        for tag in np.unique(best := log_proba.argmax(1)):
            chosen = np.flatnonzero(best == tag)
            present = np.tile([-np.inf, 0], (len(chosen), 1))
            found = self.predictors[tag].influences(queries[chosen], present, n_rows)
            for query, rows, effects in zip(chosen, *found, strict=True):
                positions[query], changes[query] = rows, effects
        return positions, changes

    def suggestions(self, rows: Any, counts: np.ndarray, n: int) -> np.ndarray:
        def doubt(candidates: Any) -> np.ndarray:
            proba = np.exp(self.log_proba(candidates))
            return np.minimum(proba, 1 - proba).sum(1) + LEAST_DOUBT

        points = points_among(rows, self.rows, self.layout)
        return suggestions(self.rows, rows, counts, n, points, doubt)
