"""From queries to probabilities, by the mixture of base scores that the network has chosen."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from .._core.arrays import allows_float32, one_hot
from .base_scores.descriptions import DescriptionScores
from .examples import BY_CHANCE
from .features import SupportFeatures
from .gating.network import GatingNetwork, kept_shares
from .geometry.memo import once
from .geometry.views import ScaledRows
from .priors import ClassPriors

_LEAST_GAP_IN_FLOAT32 = 0.03  # between neighbouring examples; closer ones magnify rounding
_ABSENT = 5.0  # minus the base scores of a class that has no example left
_PSEUDOCOUNTS = (0.25, 12.0)  # what the network's answer is worth beside a copy, and a repeat
_PSEUDOCOUNT_LEFT_OUT = 4.0  # less, since the answer then knows nothing of the repeats


class Mixture:
    """The mixture weights are computed once, and then serve any number of queries."""

    def __init__(
        self,
        features: SupportFeatures,
        network: GatingNetwork,
        priors: ClassPriors,
        descriptions: DescriptionScores | None = None,
        ignored: Any = (),
    ) -> None:
        self.network, self.priors, self.support = network, priors, features.support
        self.descriptions = descriptions
        weights = network.mixture_weights(**features.network_inputs(ignored))
        shares = kept_shares(weights.gates)
        kept = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
        self.weights, self.features = weights.of_views(kept, shares[kept]), features.of_views(kept)

    def proba(self, queries: Any, left_out: Any = None, shared: Any = None) -> np.ndarray:
        """`left_out` names a row for each query. The weights and the priors stay as they are.

        The mixtures of several tags keep in `shared` what they work out of the same queries.
        """
        features, n_queries = self.features, queries.shape[0]
        is_fast = allows_float32(n_queries) and features.least_gap >= _LEAST_GAP_IN_FLOAT32
        dtype = np.float32 if is_fast else features.geometry.dtype
        result = np.empty((n_queries, len(self.priors.classes)))
        for some in features.chunks(n_queries):
            scaled = partial(features.geometry.scaled, queries[some], dtype)
            rows = once(shared, (some.start, some.stop, dtype), scaled)
            if shared is not None and rows.of_tags is None:
                rows.of_tags = {}
            gone = None if left_out is None else left_out[some]
            logits, odds = self._logits(rows, gone, *features.base_scores(rows, gone))
            repeated = once(
                rows.of_tags, "repeated", partial(self.support.duplicates.find, rows.columns)
            )
            if gone is not None:
                repeated[repeated == gone] = -1
            result[some] = self._posterior(rows, self._with_repeats(logits, repeated), odds)
        return result

    def proba_of_examples(self, numbers: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Leave out each of these pairs of a distinct row and a label, with the row's copies.

        The other repeats of a discrete row stay, since they are observations of their own.
        """
        features, support, pieces = self.features, self.support, []
        for some in features.chunks(len(numbers)):
            gone = numbers[some]
            rows = features.geometry.scaled(support.rows(gone), features.geometry.dtype)
            logits, odds = self._logits(rows, gone, *features.scores_of_examples(rows, gone))
            repeated = np.where(support.coincidences[gone] > BY_CHANCE, gone, -1)
            logits = self._with_repeats(logits, repeated, codes[some])
            pieces.append(self._posterior(rows, logits, odds))
        return np.vstack(pieces)

    def unknown_odds(self, queries: Any) -> np.ndarray:
        """Return the log odds that each query is of no known class, for equal priors."""
        features = self.features
        scaled = (features.geometry.scaled(queries[x]) for x in features.chunks(queries.shape[0]))
        return np.hstack([self._logits(x, None, *features.base_scores(x))[1] for x in scaled])

    def _logits(
        self, rows: ScaledRows, left_out: Any, scores: np.ndarray, remoteness: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        examples, vanished = self.support.examples, np.empty((2, 0), dtype=np.intp)
        if left_out is not None:
            gone, places = examples.of_rows(left_out)
            vanished = np.array([examples.labels[gone], places])[:, ~examples.has_classmates[gone]]
        scores[:, :, *vanished] = -_ABSENT
        logits, odds = self.network.logits(self.weights, scores, remoteness)
        logits.T[*vanished] = -(_ABSENT**3)
        deviations = partial(self.features.geometry.deviations, rows.given)
        # No base score looks at the columns that never varied, but a stranger may show there.
        return logits, odds + np.log1p(once(rows.of_tags, "deviations", deviations))

    def _posterior(self, rows: ScaledRows, logits: np.ndarray, odds: np.ndarray) -> np.ndarray:
        odds = odds[:, None] + self._odds_of_described(rows)
        return softmax(self.priors.joint(logits, odds), axis=1)

    def _odds_of_described(self, rows: ScaledRows) -> Any:
        """A class without examples must be unlike the examples, and like its description."""
        scores = self.descriptions
        if scores is None or scores.has_examples[scores.is_described].all():
            return 0
        return scores.log_odds(rows.given) * ~scores.has_examples

    def _with_repeats(
        self, logits: np.ndarray, repeated: np.ndarray, own: Any = None
    ) -> np.ndarray:
        """Update by the labels of the row that a query repeats, as a Dirichlet prior would.

        One vote for each query's `own` label is not counted.
        """
        support = self.support
        if (found := np.flatnonzero(repeated >= 0)).size:
            worth = np.interp(support.coincidences[repeated[found]], [0, BY_CHANCE], _PSEUDOCOUNTS)
            # The labels were drawn by the support's own frequencies, which are divided out.
            frequencies = support.labels.counts + 1
            votes = support.labels.totals[:, repeated[found]].toarray().T
            if own is not None:
                votes = (votes - one_hot(own[found], len(frequencies))).clip(0)
                worth = np.full(len(found), _PSEUDOCOUNT_LEFT_OUT)
            likelihoods = np.exp(logits[found])
            evidence = votes / frequencies * (likelihoods @ frequencies / worth)[:, None]
            logits[found] = np.log(likelihoods + evidence + 1e-300)
        return logits
