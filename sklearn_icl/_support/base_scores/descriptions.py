"""Scores that compare a query with what each class is said to mean. They need no example."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import log_softmax, logsumexp, softmax

from ..geometry.distances import squared_lengths, unit
from ..geometry.layout import BLOCK, Layout

_MOST_DIMENSIONS = 128  # with fewer, a large cosine is more often chance
_HALF_A_MATCH = 0.1  # a description with a lower score speaks against its class
# Descriptions may say nothing. Otherwise, this is how sharply a cosine becomes a logit.
_SHARPNESSES = np.r_[0, 10 * 1.4 ** np.arange(-4, 5)]
PRIOR_TRUST = 0.85
_PRIOR = np.r_[1 - PRIOR_TRUST, PRIOR_TRUST * softmax(-(np.arange(-4, 5) ** 2) / 6)]


class DescribedBlock(NamedTuple):
    columns: slice
    weight: float
    vectors: np.ndarray  # (K, width), with zeros for a class that is not described


def described_blocks(layout: Layout, vectors: dict[int, np.ndarray]) -> list[DescribedBlock]:
    """Cut each source column's descriptions into its blocks, as far as they reach."""
    if layout.is_plain:
        return [DescribedBlock(slice(None), 1.0, each) for each in vectors.values()][:1]
    result = []
    for source, own in vectors.items():
        parts = np.flatnonzero((layout.sources == source) & (layout.kinds == BLOCK))
        slices, priors = layout.slices(parts), layout.priors[parts]
        # The first is an encoder's own embedding, the only one that was trained to match names.
        weights = priors + priors.sum() * 0.75 * (parts == parts[0])
        for columns, weight in zip(slices, weights / 1.75, strict=True):
            block, own = np.hsplit(own, [columns.stop - columns.start])
            result += [DescribedBlock(columns, weight, block)] if block.any() else []
    return result


class DescriptionScores:
    """Cosines with the descriptions, from a centre that the examples settle as they come.

    `members` is (K, n), and holds each row's weight in each class.
    """

    def __init__(self, blocks: list[DescribedBlock], rows: Any, members: csr_array) -> None:
        counts = members.sum(1)
        self.has_examples = counts > 0
        self.is_described: np.ndarray = np.array([each.vectors.any(1) for each in blocks]).max(0)
        is_known = self.is_described | self.has_examples
        shares = 1 / (counts + 1) / is_known.sum() @ members
        total = sum(each.weight for each in blocks)
        self.blocks = [
            _Cosines(each._replace(weight=each.weight / total), rows, shares, is_known)
            for each in blocks
        ]
        # Described classes must not gain on the others by what all descriptions share.
        cosines = self._cosines(rows)
        self.offset = shares @ cosines[:, self.is_described].mean(1) / (shares.sum() or 1)
        cosines -= self.offset * self.is_described
        labelled, rivals = members.tocoo(), np.where(is_known, 0, -np.inf)
        logits = (log_softmax(each * cosines + rivals, axis=1) for each in _SHARPNESSES)
        fits = [each[labelled.col, labelled.row] @ labelled.data for each in logits]
        posterior = softmax(np.log(_PRIOR) + fits)
        self.trust, self.sharpness = float(1 - posterior[0]), float(posterior @ _SHARPNESSES)

    def __call__(self, rows: Any) -> np.ndarray:
        """Return (Q, K) scores, which are 0 for a class that is not described."""
        return self._cosines(rows) - self.offset * self.is_described

    def log_odds(self, rows: Any) -> np.ndarray:
        """Return (Q, K) log odds of each class against one with examples, for equal priors."""
        logits = self.sharpness * np.where(self.is_described, self(rows), _HALF_A_MATCH)
        rivals = logits[:, self.has_examples if self.has_examples.any() else self.is_described]
        return (logits - logsumexp(rivals, 1, 1 / rivals.shape[1], True)) * self.is_described

    def _cosines(self, rows: Any) -> np.ndarray:
        return np.sum([block(rows) for block in self.blocks], axis=0)


class _Cosines:
    def __init__(self, block: DescribedBlock, rows: Any, shares: Any, is_known: Any) -> None:
        self.columns, vectors, rows = block.columns, unit(block.vectors), rows[:, block.columns]
        is_described, width = squared_lengths(vectors) > 0, vectors.shape[1]
        centre = (shares / _lengths(rows)) @ rows
        directions = unit(vectors - vectors.sum(0) / is_known.sum(), 1e-9) * is_described[:, None]
        directions *= block.weight * np.sqrt(min(width / _MOST_DIMENSIONS, 1))
        # Lengths are measured from here, since all of an encoder's vectors may point one way.
        self.origin = centre + (1 - shares.sum()) * vectors[is_described].mean(0)
        self.axes, self.biases = np.vstack([self.origin, directions]).T, directions @ centre

    def __call__(self, rows: Any) -> np.ndarray:
        rows = rows[:, self.columns]
        inner = rows @ self.axes / _lengths(rows)[:, None]
        squares = 1 - 2 * inner[:, :1] + self.origin @ self.origin
        return (inner[:, 1:] - self.biases) / np.sqrt(squares.clip(0) + 1e-4)


def _lengths(rows: Any) -> np.ndarray:
    return np.sqrt((rows.astype(np.float64) ** 2).sum(axis=1)) + 1e-150
