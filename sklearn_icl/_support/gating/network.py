"""The gating network of a mixture of experts, whose experts are the base scores.

It treats classes alike, and takes any number of them and of views. L is the shortlist's length.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

SHORTLIST, DEPTH, EPSILON = 4, 2, 1e-6
LEAST_SHARE = 0.2  # of the largest; a view with less is not worth its time


class MixtureWeights(NamedTuple):
    """What the network makes of a support, before any query. Each field has a row for each view."""

    gates: np.ndarray  # (V,) the logits of the views' shares
    remoteness: np.ndarray  # (V,) how much a query's distance from the examples counts
    weights: np.ndarray  # (V, S) from base scores to logits; none is negative
    biases: np.ndarray  # (V, K)
    scales: np.ndarray  # (V, S) from base scores to a token's inputs
    classes: np.ndarray  # (V, K, width) what each class adds to its tokens

    def of_views(self, chosen: np.ndarray, shares: np.ndarray) -> "MixtureWeights":
        """Keep some views, each weighted by its share."""
        return MixtureWeights(*((each[chosen].T * shares).T for each in self))


class GatingNetwork:
    def __init__(self, parameters: dict[str, np.ndarray]) -> None:
        self.parameters = parameters

    def mixture_weights(
        self, statistics: np.ndarray, meta_features: np.ndarray, class_features: np.ndarray
    ) -> MixtureWeights:
        """The inputs are (V, S, .), (V, .) and (V, K, .)."""
        n_views, n_scores, _ = statistics.shape
        lead = statistics - statistics.mean(0)
        inputs = [statistics, 3 * lead, meta_features[:, None].repeat(n_scores, 1)]
        scores = self._mlp("score_encoder", np.concatenate(inputs, axis=2))
        views = self._mlp("view_encoder", np.hstack([scores.reshape(n_views, -1), meta_features]))
        others = [np.tile(views.mean(0), (n_views, 1)), views.max(0) - views]
        views += self._mlp("view_mixer", np.hstack([views, *others]))
        outputs = self._linear("view_head", views / np.sqrt(np.mean(views**2, 1, keepdims=True)))
        ends = np.cumsum([1, 1, n_scores, n_scores, class_features.shape[2]])
        gates, sharpness, weights, scales, of_classes, context = np.hsplit(outputs, ends)
        weights = np.logaddexp(0, 4 * (weights + self._linear("score_head", scores)[..., 0]))
        weights /= n_scores
        return MixtureWeights(
            gates=2 * gates[:, 0],
            remoteness=np.ones(n_views),
            weights=weights * np.exp(sharpness),
            biases=(class_features @ of_classes[..., None])[..., 0] * np.exp(sharpness) / 3,
            scales=np.exp(scales),
            classes=self._linear("class_encoder", class_features) + context[:, None],
        )

    def logits(
        self,
        mixture: MixtureWeights,
        scores: np.ndarray,
        remoteness: np.ndarray,
        shortlist: int = SHORTLIST,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Map (V, S, K, Q) scores to (Q, K) log-probabilities, and the log odds of no known class.

        Both are for equal priors, and `remoteness` is (V, Q). The weighted scores give every class
        a logit, and a query's best few classes then become tokens, which correct those logits.
        """
        dtype, (n_classes, n_queries) = scores.dtype, scores.shape[2:]
        first = np.tensordot(mixture.weights.astype(dtype), scores).T
        first = log_softmax(np.add(first, mixture.biases.sum(0).astype(dtype), order="C"), axis=1)
        chosen, queries = _largest(first, min(shortlist + 1, n_classes)), np.arange(n_queries)
        best = first[queries, chosen]
        # A class fades in as it enters the shortlist, so that nothing jumps and ties stay ties.
        cut = best[-1] if n_classes > shortlist else -np.inf
        best, chosen = best[:shortlist], chosen[:shortlist]  # (L, Q)
        presence = -np.expm1(cut - best)
        attention = presence * np.exp(np.maximum((best - best[0]) / 2, -30)) + 1e-9
        attention /= attention.sum(0)

        def pooled(values: np.ndarray) -> np.ndarray:
            return np.einsum("lq,lqi->qi", attention, values)

        listed = scores[:, :, chosen, queries]
        listed = np.einsum("vslq,vs->lqs", listed, mixture.scales.astype(dtype))
        far = np.broadcast_to((mixture.remoteness @ remoteness).astype(dtype), best.shape)
        rank = np.stack([np.exp(best), _squashed(best), np.log(1e-3 - np.expm1(best)) / 3, far], 2)
        inputs = [_squashed(listed), _squashed(listed - pooled(listed)), rank]
        tokens = self._linear("token_encoder", np.concatenate(inputs, axis=2))  # (L, Q, width)
        tokens += mixture.classes.sum(0).astype(dtype)[chosen]
        for block in range(DEPTH):
            context = self._linear(f"token_mixers.{block}", pooled(tokens))
            tokens += self._mlp(f"blocks.{block}", tokens + context)

        sharpness, unknown = self._mlp("query_head", pooled(tokens)).T
        logits = first * np.exp(2 * np.tanh(sharpness))[:, None]
        logits[queries, chosen] += presence * self._linear("token_head", tokens)[..., 0]
        return log_softmax(logits, axis=1).astype(np.float64), 3 * unknown.astype(np.float64)

    def _linear(self, name: str, inputs: np.ndarray) -> np.ndarray:
        outputs = inputs.reshape(-1, inputs.shape[-1]) @ self.parameters[f"{name}.weight"].T
        outputs += self.parameters[f"{name}.bias"]
        return outputs.reshape(*inputs.shape[:-1], -1)

    def _mlp(self, name: str, inputs: np.ndarray) -> np.ndarray:
        half = self._linear(f"{name}.0", inputs) / 2
        return self._linear(f"{name}.2", half + half * np.tanh(half))  # SiLU, without overflow


def kept_shares(gates: np.ndarray) -> np.ndarray:
    shares = (np.exp(gates - gates.max()) - LEAST_SHARE).clip(0)
    return shares / shares.sum()


def _largest(values: np.ndarray, n: int) -> np.ndarray:
    """Return as (n, Q) the columns of each row's `n` largest values, the largest first."""
    values, columns = values.copy(), []
    for _ in range(n):
        columns.append(values.argmax(1))
        values[np.arange(len(values)), columns[-1]] = -np.inf
    return np.array(columns)


def _squashed(values: np.ndarray) -> np.ndarray:
    return values / (2 + np.abs(values) / 3)
