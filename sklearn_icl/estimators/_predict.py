"""Run a fitted network on many prompts, in bounded memory."""

from collections.abc import Iterator

import numpy as np
import torch

from .._utils import row_chunks
from ..nn import PrivateCopy, PromptNetwork, Prompts

_MIN_SHARED_RUN = 32
_CHUNK_BYTES = 2**26


class Predictor(PrivateCopy[PromptNetwork]):
    """Runs a network on prompts, a chunk at a time."""

    def log_proba(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Map features (T, N + 1, p) and one-hot labels (T, N, K) to (T, K), in slot order."""
        result = np.empty((len(features), self.module.n_classes))
        alone = np.ones(len(features), dtype=bool)
        for run in self._shared_runs(features, labels):
            alone[run] = False
            first = slice(run.start, run.start + 1)
            context, queries = features[first, :-1], features[None, run, -1]
            result[run] = self.shared(context, labels[first], queries)[0]
        rest = slice(None) if alone.all() else alone
        result[rest] = self.shared(features[rest, :-1], labels[rest], features[rest, -1:])[:, 0]
        return result

    def shared(self, context: np.ndarray, labels: np.ndarray, queries: np.ndarray) -> np.ndarray:
        """Map contexts (B, N, p), their labels (B, N, K) and queries (B, Q, p) to (B, Q, K)."""
        n_prompts, n_queries, _ = queries.shape
        length, budget = labels.shape[1] + 1, _CHUNK_BYTES // self.dtype.itemsize
        first_cost = self.module.cost(length, 1)
        further_cost = self.module.cost(length, 2) - first_cost
        at_once = max(1, budget // max(1, further_cost)) if self.module.many_targets else 1
        result = np.empty((n_prompts, n_queries, self.module.n_classes))
        for some in row_chunks(n_queries, 1, at_once):
            cost = first_cost + (some.stop - some.start - 1) * further_cost
            for rows in row_chunks(n_prompts, cost, budget):
                features = np.concatenate([context[rows], queries[rows, some]], axis=1)
                with torch.inference_mode():
                    log_proba = self.module(self.prompts(features, labels[rows]))
                    result[rows, some] = log_proba.cpu().double().log_softmax(2).numpy()
        return result

    def prompts(self, features: np.ndarray, labels: np.ndarray) -> Prompts:
        arrays = (np.array(each, dtype=np.float32) for each in (features, labels))
        return Prompts.from_context(*map(self.tensor, arrays))

    def _shared_runs(self, features: np.ndarray, labels: np.ndarray) -> Iterator[slice]:
        """Yield the long runs of consecutive prompts that have the same context."""
        if not self.module.many_targets or not labels.size:
            return
        same = (labels[1:] == labels[:-1]).all((1, 2))
        if same.any():
            same &= (features[1:, :-1] == features[:-1, :-1]).all((1, 2))
        edges = np.r_[0, np.flatnonzero(~same) + 1, len(labels)]
        for index in np.flatnonzero(np.diff(edges) >= _MIN_SHARED_RUN):
            yield slice(edges[index], edges[index + 1])
