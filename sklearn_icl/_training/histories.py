"""Train a network for tables on windows of groups' histories."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
import torch

from ..nn import Histories, HistoryNetwork, HistoryQuantiles, NetworkSpec
from ..prompts import Slots
from .batches import Batch, Batches
from .checkpoint import checkpoint_file
from .linear_mixed import start_from_linear_mixed_model
from .mixed_effects import start_from_mixed_effects
from .settings import Settings, Treatment, check_step_size, floor_parameter, plan_steps
from .trained import Trained
from .trainer import train


class Windows(NamedTuple):
    """Histories, with each row's weight as a target."""

    histories: Histories
    weights: np.ndarray

    def batch(self, *, of_classes: bool) -> Batch:
        labels, weights = self.histories.labels, torch.from_numpy(self.weights).float()[:, None]
        answers = labels * weights if of_classes else torch.cat([labels, weights], 1)
        targets = labels.argmax(1) if of_classes else labels[:, 0]
        return self.histories._asdict() | {"answers": answers[:, None]}, targets


@dataclass(frozen=True, kw_only=True)
class HistoryData:
    slots: Slots
    draw: Callable[[int, np.random.Generator], Windows]  # so many windows of training groups
    batch_size: int  # if the user gives none
    window_length: int  # on average
    sample: Windows  # of distinct training groups
    validation: Sequence[Windows]
    n_rows: int
    contents: tuple[np.ndarray, ...]  # all that `draw` reads, to identify a checkpoint
    l1_penalty: float


@dataclass
class _WindowBatches(Batches):
    windows: Sequence[Windows]
    of_classes: bool

    def __iter__(self) -> Iterator[Batch]:
        return (each.batch(of_classes=self.of_classes) for each in self.windows)

    @property
    def X(self) -> np.ndarray:
        return np.vstack([each.histories.features for each in self.windows])

    @property
    def y(self) -> np.ndarray:
        return np.concatenate([targets for _, targets in self])


def fit_history_network(
    spec: NetworkSpec, data: HistoryData, settings: Settings, rng: np.random.Generator
) -> Trained:
    """Start from a mixed-effects model, and keep it unless training beats it on held-out groups."""
    seed, batch_size = int(rng.integers(2**31)), settings.batch_size or data.batch_size
    cost = spec.outline.cost(data.window_length, data.window_length)
    check_step_size(spec, batch_size, cost, f"windows of {data.window_length} rows")
    network = cast(HistoryNetwork, spec.build(seed))
    network.floor.epsilon = floor_parameter(settings.epsilon, data.n_rows, network.n_classes)
    if isinstance(network, HistoryQuantiles):
        start_from_linear_mixed_model(network, *data.sample)
    else:
        start_from_mixed_effects(network, *data.sample)
    of_classes = network.predicts_classes
    plan = plan_steps(
        spec,
        settings,
        n_prompts=math.isqrt(data.n_rows),  # rows of one group repeat each other
        batch_size=batch_size,
        l1_penalty=data.l1_penalty,
        validates=bool(data.validation),
        seed=seed,
    )

    def draw(step: int) -> Batch:
        return data.draw(plan.batch_size, np.random.default_rng([seed, step])).batch(
            of_classes=of_classes
        )

    sample = _WindowBatches([data.draw(plan.batch_size, rng)], of_classes)
    validation = _WindowBatches(data.validation, of_classes) if data.validation else None
    checkpoint = checkpoint_file(spec, network, plan, data.contents, settings)
    net, continuation = train(
        spec, network, draw, sample, validation, plan, settings, checkpoint=checkpoint
    )
    return Trained(
        spec=spec,
        net=net,
        continuation=continuation,
        slots=data.slots,
        treatment=Treatment(exchangeable=not network.ordered, every_position=True),
        symmetric_classes=False,
        n_prompts=data.n_rows,
        seed=seed,
    )
