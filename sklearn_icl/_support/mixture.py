"""From queries to probabilities, by the mixture of base scores that the network has chosen."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax

from .._core.arrays import allows_float32
from .advice import influences, suggestions
from .features import SupportFeatures
from .gating.network import EPSILON, GatingNetwork
from .geometry.scaling import ScaledRows
from .interfaces import TrainedMetric
from .priors import ClassPriors

_LEAST_SHARE = 0.1  # a view with less is not worth its time
_LEAST_GAP_IN_FLOAT32 = 0.03  # between neighbouring examples; closer ones magnify rounding
_ABSENT = 5.0  # minus the base scores of a class that has no example left
_PSEUDOCOUNTS = (0.25, 4.0)
_GATE_OF_METRIC = 1.3  # what its view gains on its own domain, as a logit
# The prior of the share of a metric's own logits: its mean on another domain and on its own.
_PRIOR_MEANS, _PRIOR_DEVIATION = (0.25, 0.7), 0.2
_MOST_CLASSES_OF_METRIC = 1024


class MixturePredictor:
    """The mixture weights are computed once, and then serve any number of queries.

    With a trained `metric`, the last view is the metric's, and its own logits are blended in.
    """

    def __init__(
        self,
        features: SupportFeatures,
        network: GatingNetwork,
        priors: ClassPriors,
        metric: TrainedMetric | None,
    ) -> None:
        self.network, self.priors, self.examples = network, priors, features.labels.examples
        mixture = network.mixture_weights(**features.network_inputs())
        if metric is not None:
            mixture.gates[-1] += _GATE_OF_METRIC * metric.familiarity + np.log(metric.validity)
        shares = (softmax(mixture.gates) - _LEAST_SHARE).clip(0)
        kept = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
        self.mixture = mixture.of_views(kept, shares[kept] / shares.sum())
        self.features = replace(features, scorers=[features.scorers[view] for view in kept])
        self.metric_logits, self.metric_share = None, 0.0
        if metric is not None and len(self.examples.counts) <= _MOST_CLASSES_OF_METRIC:
            self.metric_logits = metric.classifier(features.rows, self.examples)
            self.metric_share = metric.validity * self._share_of(self.metric_logits, metric)

    def log_proba(self, queries: Any) -> np.ndarray:
        features, n_queries = self.features, queries.shape[0]
        is_crowded = min(each.kernels.gap for each in features.scorers) < _LEAST_GAP_IN_FLOAT32
        dtype = np.float32 if allows_float32(n_queries) and not is_crowded else np.float64
        result = np.empty((n_queries, len(self.priors.classes)))
        for some in features.chunks(n_queries):
            rows = features.geometry.scaled(queries[some], dtype)
            logits, odds = self.network.logits(self.mixture, features.base_scores(rows))
            result[some] = self._posterior(rows, logits, odds)
        return result

    def log_proba_without(self, queries: Any, left_out: np.ndarray) -> np.ndarray:
        """Leave one example out for each query. The weights and the priors stay as they are."""
        rows = self.features.geometry.scaled(queries)
        logits, odds = self._logits_without(rows, left_out)
        return self._posterior(rows, logits, odds, left_out)

    def influences(self, queries: Any, log_proba: Any, n_rows: int) -> tuple[np.ndarray, ...]:
        return influences(self.features, self.log_proba_without, queries, log_proba, n_rows)

    def suggestions(self, rows: Any, n: int) -> np.ndarray:
        return suggestions(self.features, self.log_proba, rows, n)

    def _logits_without(self, rows: ScaledRows, left_out: np.ndarray) -> tuple[np.ndarray, ...]:
        scores = self.features.base_scores_without(rows, left_out)
        alone = np.flatnonzero(~self.examples.has_classmates[left_out])
        vanished = self.examples.labels[left_out[alone]]
        scores[:, :, vanished, alone] = -_ABSENT
        logits, odds = self.network.logits(self.mixture, scores)
        logits[alone, vanished] = -(_ABSENT**3)
        return logits, odds

    def _share_of(self, metric_logits: Any, metric: TrainedMetric) -> float:
        """Return the posterior mean of the share that a metric's own logits deserve."""
        examples, geometry, shares = self.examples, self.features.geometry, np.linspace(0, 0.9, 10)
        # They know nothing of unlabelled rows, which make the base scores better.
        mean = np.interp(0 if geometry.n_unlabelled else metric.familiarity, [0, 1], _PRIOR_MEANS)
        log_posterior = -((shares - mean) ** 2) / (2 * _PRIOR_DEVIATION**2)
        left_out = examples.stratified(128, seed=1)
        if len(left_out := left_out[examples.has_classmates[left_out]]):
            rows = geometry.scaled(self.features.rows[left_out])
            mixed = self._logits_without(rows, left_out)[0]
            own = metric_logits(rows.given, left_out)
            for index, share in enumerate(shares):
                proba = softmax((1 - share) * mixed + share * own, axis=1)
                right = proba[np.arange(len(left_out)), examples.labels[left_out]]
                log_posterior[index] += np.log(right + 1e-3) @ examples.weights[left_out]
        return float(softmax(log_posterior) @ shares)

    def _posterior(
        self, rows: ScaledRows, logits: np.ndarray, odds: np.ndarray, left_out: Any = None
    ) -> np.ndarray:
        """Apply any metric, the priors, the labels of examples that a query repeats, the floor."""
        if self.metric_logits is not None:
            own = self.metric_logits(rows.given, left_out)
            logits = log_softmax((1 - self.metric_share) * logits + self.metric_share * own, axis=1)
        proba = softmax(self.priors.joint(logits, odds), axis=1)
        repeated = self.features.geometry.distinct.duplicates.find(rows.columns)
        if left_out is not None:
            repeated[repeated == self.examples.rows[left_out]] = -1
        if (found := np.flatnonzero(repeated >= 0)).size:
            totals = self.features.labels.totals
            # The network's answer is worth more labels where equal rows often disagree.
            worth = np.interp(np.mean(np.bincount(totals.indices) > 1), [0, 0.2], _PSEUDOCOUNTS)
            votes = self.priors.votes(totals[:, repeated[found]].toarray().T) + worth * proba[found]
            proba[found] = votes / votes.sum(1, keepdims=True)
        return np.log(proba + EPSILON) - np.log1p(proba.shape[1] * EPSILON)
