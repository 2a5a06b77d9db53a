"""What a model that was trained on episodes adds: one more view, and its own scores of classes."""

from typing import Any

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from ..._core.arrays import dense, group_starts, one_hot, row_chunks, spread_rows
from ..._support.examples import WeightedExamples
from ..._support.geometry.views import ScaledRows
from ...nn._copies import PrivateCopy
from ...nn._standard.context import Context
from ...nn._standard.metric.part import Embeddings
from ...nn._torch_state import torch_defaults
from .._fitted import PromptFit

_ROWS_MEASURED = 1000
_OTHER_SCALE = (1.6, 2.0)  # a smaller ratio of lengths may be the chance of a few classes
_MOST_A_CLASS, _MOST_EXAMPLES = 32, 8192  # that the model's own scores rest on


class FittedMetric:
    """A model's metric, with how far it can be trusted on the rows of one support.

    In the metric's coordinates, rows of its own domain have a known size and spread. Rows of
    another domain are larger, since they vary in directions that were quiet in training.
    """

    @torch_defaults()
    def __init__(self, fit: PromptFit, device: str, rows: Any) -> None:
        self.copy = PrivateCopy(fit.trained.network, device)
        self.metric = self.copy.module.metric.requires_grad_(False)
        self.origin, self.log_priors = fit.slots.origin, fit.log_priors
        sample = dense(rows[spread_rows(rows.shape[0], _ROWS_MEASURED)])
        sample, discriminant = np.unique(sample, axis=0), self.metric.discriminant
        centre, scale = discriminant.centre.cpu().numpy(), discriminant.scale.cpu().numpy()
        usual = ((centre + self.origin) ** 2).sum() + (scale[scale > 0] ** -2.0).sum()
        self.factor = _factor_to(usual, np.median((sample.astype(np.float64) ** 2).sum(1)))
        z = (self.describe(sample).z[0] / (1 + discriminant.spread).sqrt()).cpu().numpy()
        size = np.median((z**2).mean(1))
        deviations = (sample - sample.mean(0)) * self.factor * scale
        spread = np.median((deviations**2).mean(1)) * len(z) / max(1, len(z) - 1)  # 1 in training
        # Rows from another place, or from another encoder, leave nothing to trust.
        self.is_valid = bool(size < 2.5 and spread > 0.05)
        chance = max(0.03, 0.5 / np.sqrt(z.shape[1]))  # with few axes, the size varies more
        self.familiarity = float(expit((1 + chance - size) / chance))

    def classifier(self, rows: Any, examples: WeightedExamples) -> "MetricClassifier":
        return MetricClassifier(self, rows, examples)

    def describe(self, rows: Any) -> Embeddings:
        features = (dense(rows) * self.factor - self.origin).astype(np.float32, order="C")
        return self.metric.describe(self.copy.tensor(features[None]))

    @torch_defaults()
    def described(self, rows: ScaledRows) -> Embeddings:
        """The embedding and the model's own scores need the same description."""
        if "described" not in rows.shared:
            rows.shared["described"] = self.describe(rows.given)
        return rows.shared["described"]

    def embed(self, rows: ScaledRows) -> np.ndarray:
        described = self.described(rows)
        points = torch.cat([described.direction, described.embedded], 2)[0].cpu().numpy()
        return points.astype(rows.sections[0].compressed.dtype) / 2**0.5


class MetricClassifier:
    """The logits that the model itself gives, from a few dozen examples of each class."""

    @torch_defaults()
    def __init__(self, trained: FittedMetric, rows: Any, examples: WeightedExamples) -> None:
        self.trained, self.every, metric = trained, examples, trained.metric
        kept = examples.stratified(_MOST_EXAMPLES, seed=0, most_a_class=_MOST_A_CLASS)
        self.kept = np.flatnonzero(np.isin(examples.rows, kept))
        self.examples = examples[self.kept]
        self.most = min(np.bincount(self.examples.labels).max(), _MOST_A_CLASS)
        self.described = trained.describe(rows[self.examples.rows])
        labels = trained.copy.tensor(one_hot(self.examples.labels, len(examples.counts))[None])
        context = _context(labels, trained.copy.tensor(self.examples.weights[None]))
        self.summary = metric.summarise(self.described, context)
        self.log_priors = trained.log_priors(self.examples.counts)  # the mixture applies its own

    @torch_defaults()
    def __call__(self, queries: ScaledRows, without: np.ndarray | None = None) -> np.ndarray:
        """Return (Q, K) logits. `without` names a row to leave out for each query."""
        metric, asked = self.trained.metric, self.trained.described(queries)
        logits = metric.score(self.summary, asked)[0].cpu().double().numpy()
        if without is not None:
            gone, places = self.every.of_rows(without)
            for some in row_chunks(len(gone), 1, 64):
                chosen = Embeddings(*(each[0, places[some], None] for each in asked))
                own = self._of_own_class(chosen, gone[some])
                logits[places[some], self.every.labels[gone[some]]] = own
        return logits - self.log_priors

    def _of_own_class(self, asked: Embeddings, without: np.ndarray) -> np.ndarray:
        """An example bears on the logit of its own class alone."""
        labels, last = self.every.labels[without], len(self.kept) - 1
        places = group_starts(self.examples.labels)[labels, None] + np.arange(self.most)
        is_used, places = places <= last, np.minimum(places, last)
        is_used &= self.examples.labels[places] == labels[:, None]
        is_used &= self.kept[places] != without[:, None]
        weights = self.trained.copy.tensor(is_used * self.examples.weights[places])
        members = Embeddings(*(each[0, places] for each in self.described))
        context = _context(torch.ones_like(weights)[..., None], weights)
        summary = self.trained.metric.summarise(members, context)
        return self.trained.metric.score(summary, asked).flatten().cpu().numpy()


def _factor_to(usual: float, squared_length: float) -> float:
    """Return what brings rows back to their length in training, if that is clearly another."""
    log_ratio = np.log(usual / squared_length) / 2 if usual and squared_length else 0.0
    return float(np.exp(log_ratio * np.interp(abs(log_ratio), np.log(_OTHER_SCALE), [0, 1])))


def _context(labels: Tensor, weights: Tensor) -> Context:
    return Context.of(labels, labels.new_empty(0).long(), weights[:, None])
