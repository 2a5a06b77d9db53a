"""Turn prompts into batches, choosing which examples to predict and what each may see."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from ..._training.batches import Batch, Batches
from ...prompts._examples import Examples, Slots
from .._data.training_data import Draw

SHORTENED_SHARE = 0.25


@dataclass(frozen=True, kw_only=True)
class BatchBuilder:
    """How prompts are varied, and how many of a prompt's examples are predicted.

    The last example always is, and comes first among the targets. If the examples are
    exchangeable, the others are as good a query, each predicted from the rest. If they are
    `in_order`, each is predicted from those before it. With `own_class`, only those of the
    query's class stand in for it, which leaves the counts of the classes as they are.
    """

    n_targets: int = 1
    in_order: bool = False
    own_class: bool = False
    shorten_contexts: bool = False
    shuffle_examples: bool = False
    shuffle_classes: bool = False

    def batch(self, examples: Examples, rng: np.random.Generator) -> Batch:
        """Return the fields of `Prompts` with the weighted answers, and the queries' slots."""
        if self.shuffle_examples and self.own_class:
            examples = examples.shuffled(rng, examples.slots).with_shuffled_context(rng)
        elif self.shuffle_examples:
            examples = examples.shuffled(rng, examples.real)
        if self.shuffle_classes:
            examples = examples.renamed(rng)
        n_prompts, query = len(examples.labels), examples.labels.shape[1] - 1
        others = rng.permutation(query)[: self.n_targets - 1]
        is_target = examples.real
        if self.own_class and len(others) and not self.in_order:
            examples, others = _classmates_first(examples, rng), np.arange(len(others))
            is_target = examples.slots == examples.slots[:, -1:]
        (features, labels, weights), real = examples, examples.real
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
        shares = weights * is_target[:, targets] / is_target[:, targets].sum(1, keepdims=True)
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


def _classmates_first(examples: Examples, rng: np.random.Generator) -> Examples:
    """All prompts of a batch have their targets at the same positions."""
    keys = (examples.slots != examples.slots[:, -1:]) + rng.random(examples.real.shape)
    keys[:, -1] = 2
    return examples.reordered(keys.argsort(1))


@dataclass(frozen=True)
class StepBatch:
    """Maps a step to its batch."""

    draw: Draw
    builder: BatchBuilder
    size: int
    seed: int

    def __call__(self, step: int) -> Batch:
        rng = np.random.default_rng([self.seed, step])
        return self.builder.batch(self.draw(step, self.size), rng)


@dataclass
class PromptBatches(Batches):
    examples: Examples
    builder: BatchBuilder
    batch_size: int
    slots: Slots | None = None  # for a callback to read other prompts as these were

    def __iter__(self) -> Iterator[Batch]:
        rng = np.random.default_rng(0)
        for start in range(0, len(self.examples.labels), self.batch_size):
            yield self.builder.batch(self.examples.take(slice(start, start + self.batch_size)), rng)

    @property
    def X(self) -> np.ndarray:
        return self.examples.tokens().reshape(len(self), -1)

    @property
    def y(self) -> np.ndarray:
        return self.examples.labels[:, -1].argmax(1)
