"""What a user asks of the loop, and the plan that follows once every "auto" is settled."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from skorch.callbacks import LRScheduler

from .._core.arrays import ceil_divide
from .._core.files import FilePath
from ..nn._base import TrainingDefaults
from ..nn._spec import NetworkSpec
from .batches import Batch, Batches
from .net import Criterion
from .user_callbacks import without_names

VALIDATION_BATCH_FACTOR = 4  # without gradients, larger batches fit
_WIDEST_AT_FULL_RATE = 64
_MIN_EPOCHS = 4
_CONSTANT_RATE_DIVISOR = 3  # a rate that is never lowered has to start lower


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Checked parameters; None stands for "auto". Those that compare are part of a fingerprint."""

    max_steps: int | None
    batch_size: int | None
    learning_rate: float | None
    weight_decay: float | None
    early_stopping: bool
    skorch_callbacks: tuple[Any, ...] = field(compare=False)
    device: str = field(compare=False)
    checkpoint: FilePath | None = field(compare=False)
    verbose: int = field(compare=False)

    def steps(self, auto: float) -> int:
        return self.max_steps or math.ceil(auto)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """How long and how fast a network learns."""

    n_steps: int
    batch_size: int
    seed: int
    l1_penalty: float
    learning_rate: float
    weight_decay: float
    of_parts: dict[str, tuple[float, float]]  # each voter's factor on the rate, and its decay
    spare_steps: int  # taken only while they pay
    scheduled: bool  # whether the package sets the rate of each step
    single_pass: bool  # one epoch at a constant rate, as partial_fit makes
    most_epochs: int = 20  # that the planned steps are cut into
    least_epoch_steps: int = 25  # so that validation stays a small share of a short fit
    patience: int = 8  # in epochs
    least_gain: float = 0.0  # the share by which the held-out loss has to fall in that time
    tolerance: float = -math.inf  # or the amount by which it has to rise, to stop the fit
    averaging_lag: int = 5  # early on, the weights' average spans 1 / (lag + 1) of the steps
    chance: float = math.inf  # the loss on a plateau that the network may have to cross
    start_competes: bool = True  # whether the initial weights may be kept as the best

    @classmethod
    def of(
        cls,
        spec: NetworkSpec,
        settings: Settings,
        *,
        n_steps: int,
        l1_penalty: float,
        validates: bool,
        single_pass: bool = False,
        **given: Any,
    ) -> Self:
        defaults, theirs = spec.outline.training_defaults, without_names(settings.skorch_callbacks)
        scheduled = not single_pass and not any(isinstance(each, LRScheduler) for each in theirs)
        adapts = scheduled and settings.max_steps is None and validates and settings.early_stopping
        narrowing = min(1, math.sqrt(_WIDEST_AT_FULL_RATE / spec.arguments["width"]))

        def rate_and_decay(own: TrainingDefaults) -> tuple[float, float]:
            rate = own.learning_rate * narrowing / (_CONSTANT_RATE_DIVISOR if single_pass else 1)
            decay = own.weight_decay if settings.weight_decay is None else settings.weight_decay
            return settings.learning_rate or rate, decay

        (rate, decay), of_parts = rate_and_decay(defaults), {}
        for name, voter in spec.outline._voters().items():
            own_rate, own_decay = rate_and_decay(voter.training_defaults)
            of_parts[name] = own_rate / rate, own_decay
        return cls(
            n_steps=n_steps,
            l1_penalty=l1_penalty if decay and not single_pass else 0.0,
            learning_rate=rate,
            weight_decay=decay,
            of_parts=of_parts,
            spare_steps=int(defaults.spare_share * n_steps) if adapts else 0,
            scheduled=scheduled,
            single_pass=single_pass,
            **given,
        )

    @property
    def epoch_steps(self) -> int:
        if self.single_pass:
            return self.n_steps
        shortest = min(self.least_epoch_steps, ceil_divide(self.n_steps, _MIN_EPOCHS))
        return max(shortest, ceil_divide(self.n_steps, self.most_epochs))


@dataclass(frozen=True)
class TrainingSetup:
    """What a network is trained on, for how long, by which loss and with which callbacks.

    The data are values without closures or tensors, so that a checkpoint can be named after them.
    Callbacks run after the user's, unless they have `runs_first`. No weights are kept as the best
    before a callback's `settling_steps`.
    """

    draw: Callable[[int], Batch]  # a step's batch; the same whenever asked again
    sample: Batches  # of the training data
    validation: Batches | None
    plan: Plan
    criterion: Criterion
    callbacks: Sequence[Any] = ()
