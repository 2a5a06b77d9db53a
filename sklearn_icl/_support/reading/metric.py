"""What a model that was trained on episodes adds: one more view, and its own scores of classes."""

from typing import Any

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from ..._core.arrays import group_starts, one_hot, row_chunks, spread_rows
from ...nn._copies import PrivateCopy
from ...nn._standard.context import Context
from ...nn._standard.metric.part import Views
from .columns import dense
from .exemplars import Exemplars
from .views import Stages, View

_ROWS_MEASURED = 1000
_OTHER_SCALE = (1.6, 2.0)  # a smaller ratio of lengths may be the luck of a few classes
_MOST_A_CLASS, _MOST_EXAMPLES = 32, 8192  # that the model's own scores rest on
MOST_SCORED_CLASSES = 1024


class TrainedMetric:
    """A model's metric, with how far it can be trusted on the rows of one support.

    In the metric's coordinates, rows of its own domain have a known size and spread. Rows of
    another domain are larger, since they vary in directions that were quiet in training.
    """

    def __init__(self, model: Any, rows: Any) -> None:
        self.copy = PrivateCopy(model.module_, model.device)
        self.metric = self.copy.module.metric.requires_grad_(False)
        self.origin = model._fit.slots.origin
        sample = dense(rows[spread_rows(rows.shape[0], _ROWS_MEASURED)])
        sample, discriminant = np.unique(sample, axis=0), self.metric.discriminant
        centre, scale = discriminant.centre.cpu().numpy(), discriminant.scale.cpu().numpy()
        usual = ((centre + self.origin) ** 2).sum() + (scale[scale > 0] ** -2.0).sum()
        self.factor = _factor_to(usual, np.median((sample.astype(np.float64) ** 2).sum(1)))
        z = (self.describe(sample).z[0] / (1 + discriminant.spread).sqrt()).cpu().numpy()
        size, deviations = (
            np.median((z**2).mean(1)),
            (sample - sample.mean(0)) * self.factor * scale,
        )
        spread = np.median((deviations**2).mean(1)) * len(z) / max(1, len(z) - 1)  # 1 in training
        # Rows from another place, or from another encoder, leave nothing to trust.
        self.sense = float(np.clip(min(2.5 - size, 10 * spread - 0.5), 0, 1))
        self.familiarity = float(expit((1.03 - size) / 0.03))

    @property
    def view(self) -> View:
        return View("cosine", self._points)

    def describe(self, rows: Any) -> Views:
        features = (dense(rows) * self.factor - self.origin).astype(np.float32, order="C")
        return self.metric.describe(self.copy.tensor(features[None]))

    def _points(self, rows: Stages) -> np.ndarray:
        parts = []
        for some in row_chunks(len(rows.plain), 1, 4096):
            described = self.describe(rows.given[some])
            parts.append(torch.cat([described.direction, described.embedded], 2)[0].cpu().numpy())
        return np.vstack(parts).astype(rows.plain.dtype) / 2**0.5


class OwnScores:
    """The logits that the model itself gives, from a few dozen examples of each class."""

    def __init__(self, trained: TrainedMetric, rows: Any, examples: Exemplars) -> None:
        self.trained, self.labels, metric = trained, examples.labels, trained.metric
        self.kept = examples.spread(_MOST_EXAMPLES, seed=0, most_a_class=_MOST_A_CLASS)
        self.examples, self.described = examples[self.kept], trained.describe(rows[self.kept])
        labels = self._tensor(one_hot(self.examples.labels, len(examples.counts))[None])
        context = _context(labels, self._tensor(self.examples.weights[None]))
        self.summary = metric.summarise(self.described, context)

    def logits(self, queries: Any, without: np.ndarray | None = None) -> np.ndarray:
        """Return (Q, K) logits. `without` names an example to leave out for each query."""
        metric, asked = self.trained.metric, self.trained.describe(queries)
        logits = metric.read(self.summary, asked)[0].cpu().double().numpy()
        if without is not None:
            for some in row_chunks(len(without), 1, 64):
                chosen = Views(*(each[0, some, None] for each in asked))
                own = self._of_own_class(chosen, without[some])
                logits[np.arange(some.start, some.stop), self.labels[without[some]]] = own
        return logits

    def _of_own_class(self, asked: Views, without: np.ndarray) -> np.ndarray:
        """An example bears on the logit of its own class alone."""
        labels, last = self.labels[without], len(self.kept) - 1
        places = group_starts(self.examples.labels)[labels, None] + np.arange(_MOST_A_CLASS)
        is_read, places = places <= last, np.minimum(places, last)
        is_read &= self.examples.labels[places] == labels[:, None]
        is_read &= self.kept[places] != without[:, None]
        weights = self._tensor(is_read * self.examples.weights[places])
        members = Views(*(each[0, places] for each in self.described))
        context = _context(torch.ones_like(weights)[..., None], weights)
        summary = self.trained.metric.summarise(members, context)
        return self.trained.metric.read(summary, asked).flatten().cpu().numpy()

    def _tensor(self, array: np.ndarray) -> Tensor:
        return self.trained.copy.tensor(array)


def _factor_to(usual: float, squared_length: float) -> float:
    """Return what brings rows back to their length in training, if that is clearly another."""
    log_ratio = np.log(usual / squared_length) / 2 if usual and squared_length else 0.0
    return float(np.exp(log_ratio * np.interp(abs(log_ratio), np.log(_OTHER_SCALE), [0, 1])))


def _context(labels: Tensor, weights: Tensor) -> Context:
    return Context.of(labels, labels.new_empty(0).long(), weights[:, None])
