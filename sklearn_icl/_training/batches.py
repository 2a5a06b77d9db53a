"""Turn prompts into skorch batches, choosing which examples to predict and what each may see."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from .sources import Examples, PromptSource

Batch = tuple[dict[str, torch.Tensor], torch.Tensor]

_SHORTENED_SHARE = 0.25


@dataclass(frozen=True)
class Targets:
    """How many of a prompt's examples are predicted.

    The true query always is, and comes first. If the examples are exchangeable, the others are
    as good a query, each predicted from the rest. If not, `count` is 1 and prompts are left as is.
    """

    n_classes: int
    count: int
    exchangeable: bool

    def batch(self, examples: Examples, rng: np.random.Generator, *, training: bool) -> Batch:
        """Return the fields of `Prompts`, the targets' labels and weights, and the queries' y."""
        features, labels, weights = examples
        query = labels.shape[1] - 1
        others = rng.permutation(query)[: self.count - 1]
        targets = np.concatenate([[query], others])
        context = labels if len(others) else labels[:, :-1]
        visible = context >= 0
        if training and self.exchangeable:
            # Hiding part of some contexts teaches every shorter length.
            shortened = rng.random((len(labels), 1)) < _SHORTENED_SHARE
            kept_share = np.where(shortened, rng.random(shortened.shape), 1.0)
            visible = visible & (rng.random(visible.shape) < kept_share)
        real = labels[:, targets] >= 0
        arrays = {
            "features": features,
            "labels": context[..., None] == np.arange(self.n_classes),
            "visible": visible[:, None] & (targets[:, None] != np.arange(context.shape[1])),
            "target_weights": real * (weights / real.sum(1))[:, None],
        }
        inputs = {name: torch.from_numpy(np.array(a, np.float32)) for name, a in arrays.items()}
        # skorch wants a row for each prompt in every field.
        inputs["targets"] = torch.from_numpy(targets).expand(len(labels), -1)
        inputs["target_labels"] = torch.from_numpy(labels[:, targets].clip(0))
        return inputs, inputs["target_labels"][:, 0]


class Batches(Dataset[Any]):
    """A skorch dataset that makes whole batches, which is far faster than collating rows."""

    def __iter__(self) -> Iterator[Batch]:
        raise NotImplementedError


@dataclass
class TrainingBatches(Batches):
    """Each iteration is one epoch: the next `epoch_steps` steps, up to `last_step`."""

    source: PromptSource
    targets: Targets
    batch_size: int
    epoch_steps: int
    last_step: int
    seed: int
    step: int = 0

    def __len__(self) -> int:
        return self.epoch_steps * self.batch_size

    def __iter__(self) -> Iterator[Batch]:
        for step in range(self.step, min(self.step + self.epoch_steps, self.last_step)):
            rng = np.random.default_rng([self.seed, step])
            self.step = step + 1
            yield self.targets.batch(self.source.batch(step, self.batch_size), rng, training=True)


@dataclass
class ValidationBatches(Batches):
    """The same held-out prompts and targets at every iteration."""

    examples: Examples
    targets: Targets
    batch_size: int

    def __len__(self) -> int:
        return len(self.examples.labels)

    def __iter__(self) -> Iterator[Batch]:
        rng = np.random.default_rng(0)
        for start in range(0, len(self), self.batch_size):
            chunk = self.examples.take(slice(start, start + self.batch_size))
            yield self.targets.batch(chunk, rng, training=False)
