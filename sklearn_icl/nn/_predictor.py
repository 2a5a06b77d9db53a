"""Run a fitted network on many prompts, in bounded memory."""

from collections.abc import Iterator

import numpy as np
import torch

from .._core.arrays import row_chunks
from ._base import PromptNetwork, Prompts
from ._copies import PrivateCopy

_MIN_SHARED_RUN = 32
_CHUNK_BYTES = 2**25
_MOST_QUERIES = 1024  # they stay in the processor's cache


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

    @torch.inference_mode()
    def shared(self, context: np.ndarray, labels: np.ndarray, queries: np.ndarray) -> np.ndarray:
        """Map contexts (B, N, p), their labels (B, N, K) and queries (B, Q, p) to (B, Q, K)."""
        n_prompts, n_queries, _ = queries.shape
        length = labels.shape[1] + 1
        at_once = self._queries_at_once(length)
        cost = self.module.cost(length, min(n_queries, at_once))
        result = np.empty((n_prompts, n_queries, self.module.n_classes))
        for rows in row_chunks(n_prompts, cost, _CHUNK_BYTES // self.dtype.itemsize):
            examples, slots = self._single(context[rows]), self._single(labels[rows])
            for some in row_chunks(n_queries, 1, at_once):
                features = torch.cat([examples, self._single(queries[rows, some])], dim=1)
                output = self.module(Prompts.from_context(features, slots))
                result[rows, some] = output.cpu().double().log_softmax(2).numpy()
        return result

    def prompts(self, features: np.ndarray, labels: np.ndarray) -> Prompts:
        return Prompts.from_context(self._single(features), self._single(labels))

    def _single(self, array: np.ndarray) -> torch.Tensor:
        return self.tensor(np.array(array, dtype=np.float32, order="C"))

    def _queries_at_once(self, length: int) -> int:
        further_cost = max(1, self.module.cost(length, 2) - self.module.cost(length, 1))
        # Each chunk reads the context anew, so a long context needs larger chunks.
        budget = max(_CHUNK_BYTES // self.dtype.itemsize, self.module.cost(length, 1))
        affordable = budget // further_cost
        return max(1, min(affordable, _MOST_QUERIES)) if self.module.many_targets else 1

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
