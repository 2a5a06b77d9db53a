"""All that one view makes of a support: its reads of any query, and the evidence for them."""

import numpy as np

from .copies import squared_lengths
from .evidence import evidence_of
from .exemplars import Exemplars
from .kernels import Kernels
from .means import Means
from .views import KINDS, Stages, View

N_READS = 12
_LARGEST_READ = 300.0
_MOST_PROBES, _MOST_PROBED_SCORES = 512, 2**17


class Reads:
    """Scores each class for a query in closed form, in units of the scores of wrong classes."""

    def __init__(self, view: View, rows: Stages, examples: Exemplars, unlabelled: Stages) -> None:
        self.view, points = view, view.of(rows)
        self.factor = _between_classes(points, examples) ** -0.5
        points, n_classes = points * self.factor, len(examples.counts)
        probes = examples.spread(min(_MOST_PROBES, max(64, _MOST_PROBED_SCORES // n_classes)), 1)
        extra = self.points(unlabelled) if len(unlabelled.plain) else points[:0]
        self.means, self.kernels = Means(points, examples, extra), Kernels(points, examples)
        left_out = self._without(points[probes], probes, points[probes])
        self.evidence = evidence_of(left_out, examples[probes], examples.has_company[probes])
        self.facts = [
            *(float(view.kind == kind) for kind in KINDS),
            np.log(self.kernels.gap) + 1,
            np.log(self.means.spread / 0.35),
            np.log(self.means.length + 0.01),
            np.log(_effective_dimension(points[probes])) - 2,
        ]

    def points(self, rows: Stages) -> np.ndarray:
        """Return rows in this view, where examples of different classes are about 1 apart."""
        points = self.view.of(rows)
        points *= self.factor
        return points

    def read(self, queries: Stages, out: np.ndarray) -> None:
        """Write the (R, K, Q) reads."""
        points = self.points(queries)
        self.means.read(points, out[:6])
        self.kernels.read(points, out[6:])
        self._standardise(out)

    def read_without(self, queries: Stages, positions: np.ndarray, rows: Stages) -> np.ndarray:
        """Return each query's reads as if one example, at its position and row, were not there."""
        return self._standardise(self._without(self.points(queries), positions, self.points(rows)))

    def _without(self, queries: np.ndarray, positions: np.ndarray, rows: np.ndarray) -> np.ndarray:
        out = np.empty((N_READS, len(self.means.class_facts), len(queries)))
        self.means.read_without(queries, positions, rows, out[:6])
        self.kernels.read_without(queries, positions, rows, out[6:])
        return out

    def _standardise(self, out: np.ndarray) -> np.ndarray:
        out -= self.evidence.centres[:, None, None].astype(out.dtype)
        out /= self.evidence.scales[:, None, None].astype(out.dtype)
        return np.clip(out, -_LARGEST_READ, _LARGEST_READ, out=out)


def _between_classes(points: np.ndarray, examples: Exemplars) -> float:
    """Return the mean squared distance between two examples of different classes."""
    members, counts = examples.members, examples.counts
    sums, squares = members @ points, members @ squared_lengths(points)
    total = squares @ (counts.sum() - counts) - (sums.sum(0) ** 2).sum() + (sums**2).sum()
    distance = 2 * total / (counts.sum() ** 2 - counts @ counts)
    # Stretching rows that hardly differ would only show their rounding.
    return float(max(distance, 2e-3 * squares.sum() / counts.sum())) or 1.0


def _effective_dimension(points: np.ndarray) -> float:
    centred = points - points.mean(0)
    gram = centred @ centred.T
    return float((np.trace(gram) ** 2 + 1e-9) / ((gram**2).sum() + 1e-9))
