"""From queries to probabilities, by the mixture of base scores that the network has chosen."""

from typing import Any

import numpy as np
from scipy.special import softmax

from .._core.arrays import allows_float32
from .base_scores.descriptions import DescriptionScores
from .examples import BY_CHANCE
from .features import SupportFeatures
from .gating.network import GatingNetwork, kept_shares
from .geometry.views import ScaledRows
from .priors import ClassPriors

_LEAST_GAP_IN_FLOAT32 = 0.03  # between neighbouring examples; closer ones magnify rounding
_ABSENT = 5.0  # minus the base scores of a class that has no example left
_PSEUDOCOUNTS = (0.25, 12.0)  # what the network's answer is worth beside a copy, and a repeat


class Mixture:
    """The mixture weights are computed once, and then serve any number of queries."""

    def __init__(
        self,
        features: SupportFeatures,
        network: GatingNetwork,
        priors: ClassPriors,
        descriptions: DescriptionScores | None = None,
    ) -> None:
        self.network, self.priors, self.support = network, priors, features.support
        self.descriptions = descriptions
        weights = network.mixture_weights(**features.network_inputs())
        shares = kept_shares(weights.gates)
        kept = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
        self.weights, self.features = weights.of_views(kept, shares[kept]), features.of_views(kept)

    def proba(self, queries: Any, left_out: np.ndarray | None = None) -> np.ndarray:
        """`left_out` names a row for each query. The weights and the priors stay as they are."""
        features, n_queries = self.features, queries.shape[0]
        is_fast = allows_float32(n_queries) and features.least_gap >= _LEAST_GAP_IN_FLOAT32
        dtype = np.float32 if is_fast else features.geometry.dtype
        result = np.empty((n_queries, len(self.priors.classes)))
        for some in features.chunks(n_queries):
            rows = features.geometry.scaled(queries[some], dtype)
            gone = None if left_out is None else left_out[some]
            logits, odds = self._logits(rows, gone)
            odds = odds[:, None] + self._odds_of_described(rows)
            logits = self.priors.joint(self._with_repeats(rows, gone, logits), odds)
            result[some] = softmax(logits, axis=1)
        return result

    def unknown_odds(self, queries: Any) -> np.ndarray:
        """Return the log odds that each query is of no known class, for equal priors."""
        features = self.features
        scaled = (features.geometry.scaled(queries[x]) for x in features.chunks(queries.shape[0]))
        return np.hstack([self._logits(rows, None)[1] for rows in scaled])

    def _logits(self, rows: ScaledRows, left_out: np.ndarray | None) -> tuple[np.ndarray, ...]:
        examples, vanished = self.support.examples, np.empty((2, 0), dtype=np.intp)
        scores, remoteness = self.features.base_scores(rows, left_out)
        if left_out is not None:
            gone, places = examples.of_rows(left_out)
            vanished = np.array([examples.labels[gone], places])[:, ~examples.has_classmates[gone]]
        scores[:, :, *vanished] = -_ABSENT
        logits, odds = self.network.logits(self.weights, scores, remoteness)
        logits.T[*vanished] = -(_ABSENT**3)
        # No base score looks at the columns that never varied, but a stranger may show there.
        return logits, odds + np.log1p(self.features.geometry.deviations(rows.given))

    def _odds_of_described(self, rows: ScaledRows) -> Any:
        """A class without examples must be unlike the examples, and like its description."""
        scores = self.descriptions
        if scores is None or scores.has_examples[scores.is_described].all():
            return 0
        return scores.log_odds(rows.given) * ~scores.has_examples

    def _with_repeats(self, rows: ScaledRows, left_out: Any, logits: np.ndarray) -> np.ndarray:
        """Update by the labels of the example that a query repeats, as a Dirichlet prior would."""
        support = self.support
        repeated = support.duplicates.find(rows.columns)
        if left_out is not None:
            repeated[repeated == left_out] = -1
        if (found := np.flatnonzero(repeated >= 0)).size:
            worth = np.interp(support.coincidences[repeated[found]], [0, BY_CHANCE], _PSEUDOCOUNTS)
            # The labels were drawn by the support's own frequencies, which are divided out.
            frequencies = support.labels.counts + 1
            votes = support.labels.totals[:, repeated[found]].toarray().T / frequencies
            likelihoods = np.exp(logits[found])
            evidence = votes * (likelihoods @ frequencies / worth)[:, None]
            logits[found] = np.log(likelihoods + evidence + 1e-300)
        return logits
