"""Whole batches, in the form of the data sets that skorch and its callbacks expect."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from skorch.dataset import Dataset

# What the criterion reads, and the targets that skorch's scoring callbacks read.
Batch = tuple[dict[str, torch.Tensor], torch.Tensor]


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
class TrainingBatches(Batches):
    """A run's steps. To a callback that predicts for it, it is a sample of the training data."""

    draw: Callable[[int], Batch]
    sample: Batches
    validation: Batches | None
    batch_size: int
    epoch_steps: int
    last_step: int
    first_step: int = 0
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
