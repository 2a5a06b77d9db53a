"""Run a fitted network on many prompts, in bounded memory."""

import copy
from collections.abc import Iterator

import numpy as np
import torch

from .._utils import row_chunks
from ..nn._base import PromptNetwork, Prompts
from ._networks import Blueprint

_MIN_SHARED_RUN = 32
_CHUNK_BYTES = 2**26


class Predictor:
    """A private copy of a network, by default in float64.

    In float64 a row's result does not depend on the rows around it, and rows sum to one as closely
    as scikit-learn's checks demand. The copy makes concurrent calls safe.
    """

    def __init__(
        self,
        module: PromptNetwork,
        blueprint: Blueprint,
        device: str,
        dtype: torch.dtype = torch.float64,
    ) -> None:
        self.device = torch.device(device)
        if self.device.type == "cuda" and not torch.cuda.is_available():
            self.device = torch.device("cpu")  # a model fitted on a GPU predicts anywhere
        self.dtype = torch.float32 if self.device.type == "mps" else dtype
        self.module = copy.deepcopy(module).to(self.device, self.dtype).eval()
        self.blueprint = blueprint

    def log_proba(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Map features (T, N + 1, p) and context slots (T, N) to (T, K), in slot order."""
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
        """Map contexts (B, N, p), their slots (B, N) and queries (B, Q, p) to (B, Q, K)."""
        n_prompts, n_queries, _ = queries.shape
        budget = _CHUNK_BYTES // self.dtype.itemsize
        one, two = (self.blueprint.prompt_size(labels.shape[1] + 1, count) for count in (1, 2))
        # The paper's networks take one query at a time, and their size does not depend on Q.
        query_size = two - one or budget
        result = np.empty((n_prompts, n_queries, self.module.n_classes))
        for some in row_chunks(n_queries, query_size, budget):
            size = one + (some.stop - some.start - 1) * query_size
            for rows in row_chunks(n_prompts, size, budget):
                features = np.concatenate([context[rows], queries[rows, some]], axis=1)
                result[rows, some] = self._run(features, labels[rows])
        return result

    @torch.inference_mode()
    def _run(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        one_hot = labels[..., None] == np.arange(self.module.n_classes)
        # Rounded to float32 first, as in training, so that tied feature values stay tied.
        arrays = (np.array(each, dtype=np.float32) for each in (features, one_hot))
        tensors = (torch.from_numpy(each).to(self.device, self.dtype) for each in arrays)
        return self.module(Prompts.from_context(*tensors)).cpu().double().log_softmax(2).numpy()

    def _shared_runs(self, features: np.ndarray, labels: np.ndarray) -> Iterator[slice]:
        """Yield the long runs of consecutive prompts that have the same context."""
        if self.blueprint.is_paper or not labels.size:
            return
        same = (labels[1:] == labels[:-1]).all(1)
        if same.any():
            same &= (features[1:, :-1] == features[:-1, :-1]).all((1, 2))
        edges = np.r_[0, np.flatnonzero(~same) + 1, len(labels)]
        for index in np.flatnonzero(np.diff(edges) >= _MIN_SHARED_RUN):
            yield slice(edges[index], edges[index + 1])
