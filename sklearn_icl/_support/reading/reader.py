"""From a support and some queries to log-probabilities, through the pretrained network."""

from typing import Any

import numpy as np
import torch
from scipy.special import log_softmax, softmax

from ..._core.arrays import row_chunks
from ..shares import Shares
from .judge import Verdict
from .metric import MOST_SCORED_CLASSES, OwnScores, TrainedMetric
from .study import Study
from .views import Stages
from .weights import Pretrained

_LEAST_SHARE = 0.1  # a view with less is not worth its time
_MIN_ROWS_FOR_FLOAT32 = 2000
_LEAST_GAP_IN_FLOAT32 = 0.03  # between neighbouring examples; closer ones magnify rounding
_NUMBERS_AT_ONCE, _MOST_QUERIES = 2**22, 1024
_ABSENT = 5.0  # the reads of a class that has no example left
_GATE_OF_METRIC = 1.3  # what its view gains on its own domain, as a logit
_USUAL_TRUST, _DOUBT_OF_TRUST = (0.25, 0.7), 0.2  # on another domain, and on its own
_DOUBTS = (0.25, 4.0)


class Reader:
    """The network's verdict on a study is reached once. It then serves any number of queries.

    With a trained `metric`, the study's last view is the metric's.
    """

    def __init__(
        self, study: Study, pretrained: Pretrained, shares: Shares, metric: TrainedMetric | None
    ) -> None:
        self.study, self.pretrained, self.shares = study, pretrained, shares
        summary = {name: torch.from_numpy(each)[None] for name, each in study.summary().items()}
        verdict = pretrained.double.judge(
            **summary, present=torch.ones_like(summary["facts"][..., 0])
        )
        if metric is not None:
            verdict.gates[0, -1] += _GATE_OF_METRIC * metric.familiarity + np.log(metric.sense)
        gates = (verdict.gates.softmax(1) - _LEAST_SHARE).clamp(min=0)
        kept = gates[0].argsort(descending=True, stable=True)[: gates.count_nonzero()]
        self.verdict, self.gates = verdict.of_views(kept), gates[:, kept] / gates.sum()
        study.reads = [study.reads[view] for view in kept]
        self.own_scores, self.trust = None, 0.0
        if metric is not None and len(study.counts) <= MOST_SCORED_CLASSES:
            self.own_scores = OwnScores(metric, study.rows, study.examples)
            self.trust = metric.sense * self._trust_in(self.own_scores, metric.familiarity)

    def log_proba(self, queries: Any) -> np.ndarray:
        n_queries = queries.shape[0]
        is_crowded = min(each.kernels.gap for each in self.study.reads) < _LEAST_GAP_IN_FLOAT32
        dtype = np.float64 if n_queries < _MIN_ROWS_FOR_FLOAT32 or is_crowded else np.float32
        result = np.empty((n_queries, len(self.shares.classes)))
        for some in self.chunks(n_queries):
            rows = self.study.prepared(queries[some], dtype)
            logits, odds = self._logits(self.study.read(rows))
            repeated = self.study.copies.find(rows.columns)
            result[some] = self._finished(self._blended(logits, rows.given), odds, repeated)
        return result

    def log_proba_without(self, queries: Any, positions: np.ndarray) -> np.ndarray:
        """Leave one example out for each query. The verdict and the priors stay as they are."""
        rows = self.study.prepared(queries)
        logits, odds = self._logits_without(rows, positions)
        repeated = self.study.copies.find(rows.columns)
        repeated[repeated == self.study.examples.rows[positions]] = -1
        return self._finished(self._blended(logits, queries, positions), odds, repeated)

    def points(self, rows: Any) -> np.ndarray:
        """Return rows in the view that counts most."""
        return self.study.reads[0].points(self.study.prepared(rows))

    def chunks(self, n_queries: int) -> list[slice]:
        study = self.study
        held = (36 * len(study.counts), len(study.reads[0].kernels.rows), 4 * study.columns.width)
        at_once = np.clip(_NUMBERS_AT_ONCE // max(held), 16, _MOST_QUERIES)
        return list(row_chunks(n_queries, 1, at_once))

    def _logits(self, reads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tensor = torch.from_numpy(reads)[None]
        network = self.pretrained.single if reads.dtype == np.float32 else self.pretrained.double
        verdict = Verdict(*(each.to(tensor.dtype) for each in self.verdict))
        outputs = network.logits(verdict, self.gates.to(tensor.dtype), tensor)
        return outputs[0][0].double().numpy(), outputs[1][0].double().numpy()

    def _logits_without(self, rows: Stages, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        study, examples = self.study, self.study.examples
        gone = study.prepared(study.rows[positions])
        reads = np.stack([each.read_without(rows, positions, gone) for each in study.reads])
        alone = np.flatnonzero(~examples.has_company[positions])
        vanished = examples.labels[positions[alone]]
        reads[:, :, vanished, alone] = -_ABSENT
        logits, odds = self._logits(reads)
        logits[alone, vanished] = -(_ABSENT**3)
        return logits, odds

    def _blended(self, logits: np.ndarray, queries: Any, without: Any = None) -> np.ndarray:
        if self.own_scores is None:
            return logits
        own = self.own_scores.logits(queries, without)
        return log_softmax((1 - self.trust) * logits + self.trust * own, axis=1)

    def _trust_in(self, own_scores: OwnScores, familiarity: float) -> float:
        """Return the posterior mean of the share that a model's own scores deserve."""
        examples, shares = self.study.examples, np.linspace(0, 0.9, 10)
        # Its scores know nothing of unlabelled rows, which make the other reads better.
        usual = np.interp(0 if self.study.n_unlabelled else familiarity, [0, 1], _USUAL_TRUST)
        evidence = -((shares - usual) ** 2) / (2 * _DOUBT_OF_TRUST**2)
        probes = examples.spread(128, seed=1)
        if len(probes := probes[examples.has_company[probes]]):
            rows = self.study.prepared(self.study.rows[probes])
            ours, own = self._logits_without(rows, probes)[0], own_scores.logits(rows.given, probes)
            for index, share in enumerate(shares):
                proba = softmax((1 - share) * ours + share * own, axis=1)
                right = proba[np.arange(len(probes)), examples.labels[probes]]
                evidence[index] += np.log(right + 1e-3) @ examples.weights[probes]
        return float(softmax(evidence) @ shares)

    def _finished(self, logits: np.ndarray, odds: np.ndarray, repeated: np.ndarray) -> np.ndarray:
        """Apply the priors, then the labels of examples that a query repeats, then the floor."""
        log_proba = torch.from_numpy(self.shares.joint(logits, odds)).log_softmax(1).numpy()
        if (found := np.flatnonzero(repeated >= 0)).size:
            votes = self.shares.votes(self.study.tally[:, repeated[found]].toarray().T)
            log_proba[found] = np.log(votes + self._doubt() * np.exp(log_proba[found]) + 1e-300)
        return self.pretrained.double.floor(torch.from_numpy(log_proba)).numpy()

    def _doubt(self) -> float:
        """How many labels the network's answer is worth: more where equal rows often disagree."""
        n_labels = np.bincount(self.study.tally.indices)
        return float(np.interp(np.mean(n_labels > 1), [0, 0.2], _DOUBTS))
