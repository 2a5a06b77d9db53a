"""Run a fitted network on many prompts, in bounded memory."""

import copy
from collections.abc import Iterator

import numpy as np
import torch

from .._utils import row_chunks
from ..nn._base import PromptNetwork, Prompts
from ._networks import Blueprint

_MIN_SHARED_RUN = 32
_CHUNK_BUDGET = 2**22


class Predictor:
    """A private float64 copy of a network.

    In float64 a row's result does not depend on the rows around it, and rows sum to one as closely
    as scikit-learn's checks demand. The copy makes concurrent calls safe.
    """

    def __init__(self, module: PromptNetwork, blueprint: Blueprint, device: str = "cpu") -> None:
        self.device = torch.device(device)
        if self.device.type == "cuda" and not torch.cuda.is_available():
            self.device = torch.device("cpu")  # a model fitted on a GPU predicts anywhere
        self.dtype = torch.float32 if self.device.type == "mps" else torch.float64
        self.module = copy.deepcopy(module).to(self.device, self.dtype).eval()
        self.blueprint = blueprint

    def log_proba(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Map features (T, N + 1, p) and context slots (T, N) to (T, K), in slot order."""
        prompt_size = self.blueprint.prompt_size(features.shape[1], 1)
        query_size = self.blueprint.prompt_size(features.shape[1], 2) - prompt_size
        result = np.empty((len(features), self.module.n_classes))
        alone = np.ones(len(features), dtype=bool)
        for run in self._shared_runs(features, labels):
            alone[run] = False
            context, queries = features[run.start, :-1], features[run, -1]
            for rows in row_chunks(len(queries), query_size, _CHUNK_BUDGET):
                examples = np.concatenate([context, queries[rows]])[None]
                result[run][rows] = self.run(examples, labels[run.start][None])[0]
        remaining = np.flatnonzero(alone)
        for rows in row_chunks(len(remaining), prompt_size, _CHUNK_BUDGET):
            chosen = remaining[rows]
            result[chosen] = self.run(features[chosen], labels[chosen])[:, 0]
        return result

    @torch.no_grad()
    def run(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Map features (B, N + Q, p) and context slots (B, N) to log-probabilities (B, Q, K)."""
        one_hot = labels[..., None] == np.arange(self.module.n_classes)
        # Rounded to float32 first, as in training, so that tied feature values stay tied.
        arrays = (np.array(each, dtype=np.float32) for each in (features, one_hot))
        tensors = (torch.from_numpy(each).to(self.device, self.dtype) for each in arrays)
        return self.module(Prompts.from_context(*tensors)).cpu().double().log_softmax(2).numpy()

    def _shared_runs(self, features: np.ndarray, labels: np.ndarray) -> Iterator[slice]:
        """Yield the long runs of consecutive prompts that have the same context."""
        if self.blueprint.name.startswith("Paper") or not labels.size:
            return
        same = (labels[1:] == labels[:-1]).all(1)
        if same.any():
            same &= (features[1:, :-1] == features[:-1, :-1]).all((1, 2))
        edges = np.r_[0, np.flatnonzero(~same) + 1, len(labels)]
        for index in np.flatnonzero(np.diff(edges) >= _MIN_SHARED_RUN):
            yield slice(edges[index], edges[index + 1])
