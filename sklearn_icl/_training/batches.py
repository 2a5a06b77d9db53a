"""Turn prompts into skorch batches, choosing which examples to predict and what each may see."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from skorch.dataset import Dataset

from ..prompts import Examples

Batch = tuple[dict[str, torch.Tensor], torch.Tensor]

SHORTENED_SHARE = 0.25


@dataclass(frozen=True, kw_only=True)
class BatchRecipe:
    """How prompts are varied, and how many of a prompt's examples are predicted.

    The last example always is, and comes first among the targets. If the examples are
    exchangeable, the others are as good a query, each predicted from the rest. If they are
    `in_order`, each is predicted from those before it.
    """

    n_targets: int = 1
    in_order: bool = False
    shorten_contexts: bool = False
    shuffle_examples: bool = False
    shuffle_classes: bool = False

    def batch(self, examples: Examples, rng: np.random.Generator) -> Batch:
        """Return the fields of `Prompts` with the weighted answers, and the queries' slots."""
        if self.shuffle_examples:
            examples = examples.shuffled(rng)
        if self.shuffle_classes:
            examples = examples.renamed(rng)
        (features, labels, weights), real = examples, examples.real
        n_prompts, query = len(labels), labels.shape[1] - 1
        others = rng.permutation(query)[: self.n_targets - 1]
        targets = np.concatenate([[query], others])
        n_labelled = query + 1 if len(others) else query
        visible = real[:, :n_labelled]
        if self.shorten_contexts:
            # Hiding part of some contexts teaches every shorter length.
            shortened = rng.random((n_prompts, 1)) < SHORTENED_SHARE
            kept_share = np.where(shortened, rng.random(shortened.shape), 1.0)
            visible = visible & (rng.random(visible.shape) < kept_share)
        may_read = np.greater if self.in_order else np.not_equal
        weights = weights[:, targets] if weights.ndim == 2 else weights[:, None]
        shares = weights / real[:, targets].sum(1, keepdims=True)
        arrays = {
            "features": features,
            "labels": labels[:, :n_labelled],
            "visible": visible[:, None] & may_read(targets[:, None], np.arange(n_labelled)),
            "answers": labels[:, targets] * shares[..., None],
        }
        inputs = {name: torch.from_numpy(np.array(a, np.float32)) for name, a in arrays.items()}
        # skorch wants a row for each prompt in every field.
        inputs["targets"] = torch.from_numpy(targets).expand(n_prompts, -1)
        inputs["seed"] = torch.full((n_prompts,), int(rng.integers(2**31)))
        return inputs, torch.from_numpy(labels[:, -1].argmax(1))


class Batches(Dataset):
    """The same whole batches at every iteration: collating rows is slow.

    Scoring callbacks read them as ``X`` and ``y``, or as an array.
    """

    def __iter__(self) -> Iterator[Batch]:
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self.y)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.X, dtype)


@dataclass
class PromptBatches(Batches):
    examples: Examples
    recipe: BatchRecipe
    batch_size: int

    def __iter__(self) -> Iterator[Batch]:
        rng = np.random.default_rng(0)
        for start in range(0, len(self.examples.labels), self.batch_size):
            yield self.recipe.batch(self.examples.take(slice(start, start + self.batch_size)), rng)

    @property
    def X(self) -> np.ndarray:
        tokens = np.concatenate([self.examples.features, self.examples.labels], axis=2)
        tokens[:, -1, self.examples.features.shape[2] :] = 0
        return tokens.reshape(len(tokens), -1)

    @property
    def y(self) -> np.ndarray:
        return self.examples.labels[:, -1].argmax(1)


@dataclass
class TrainingBatches(Batches):
    """A run's steps. To a callback that predicts for it, it is a sample of the training data."""

    draw: Callable[[int], Batch]  # a step's batch; the same whenever asked again
    sample: Batches
    validation: Batches | None
    batch_size: int
    epoch_steps: int
    last_step: int
    step: int = 0

    def __iter__(self) -> Iterator[Batch]:
        return iter(self.sample)

    def __len__(self) -> int:
        return self.epoch_steps * self.batch_size

    @property
    def X(self) -> np.ndarray:
        return self.sample.X

    @property
    def y(self) -> np.ndarray:
        return self.sample.y

    def next_epoch(self) -> Iterator[Batch]:
        for step in range(self.step, min(self.step + self.epoch_steps, self.last_step)):
            self.step = step + 1
            yield self.draw(step)
