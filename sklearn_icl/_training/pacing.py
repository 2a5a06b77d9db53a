"""The callbacks that decide how fast a fit learns, and for how long."""

import copy
import math
from dataclasses import dataclass
from typing import Any, Self

import torch
from skorch.callbacks import Callback

_WARM_UP_STEPS = 20
_DECAY_SHARE = 0.8
_EXTENDED_BETWEEN = (0.3, 0.7)  # shares of the schedule; early on, every fit makes progress
_RECENT_EPOCHS = 3
_WORTHWHILE_GAIN = 0.001  # in held-out loss, over the recent epochs
_NEAR_CHANCE = 0.01


@dataclass(eq=False)
class Schedule(Callback):
    """Warm the learning rate up, hold it, then lower it linearly to zero at the last step.

    While the held-out loss is still falling, or has yet to leave `chance`, each epoch moves the
    end back by one epoch, until the spare steps are used up.
    """

    checkpointed = ("n_steps_", "uncounted_steps_", "spare_steps_")

    n_steps: int
    spare_steps: int
    chance: float

    def on_train_begin(self, net: Any, X: Any = None, **kwargs: Any) -> None:
        self.step_, self.uncounted_steps_, self.rate_factor_ = X.step, 0, 1.0
        self.n_steps_, self.spare_steps_, self.may_extend_ = self.n_steps, self.spare_steps, True

    def replan(self, batches: Any, n_steps: int, rate_factor: float, may_extend: bool) -> None:
        """Go on from the same point of a schedule that has another length and height."""
        self.uncounted_steps_ = self.step_ - int(self._progress() * n_steps + 1e-6)
        self.spare_steps_ = self.spare_steps_ * n_steps // self.n_steps_
        self.n_steps_, self.rate_factor_ = n_steps, rate_factor
        self.may_extend_ = may_extend
        batches.last_step = n_steps + self.uncounted_steps_

    def on_epoch_begin(self, net: Any, dataset_train: Any = None, **kwargs: Any) -> None:
        dataset_train.last_step = self.n_steps_ + self.uncounted_steps_
        if self.step_ >= dataset_train.last_step:
            raise KeyboardInterrupt

    def on_batch_begin(self, net: Any, training: bool = False, **kwargs: Any) -> None:
        if training:
            warm_up = (self.step_ + 1) / min(_WARM_UP_STEPS, 1 + self.n_steps // 10)
            decay = (1 - self._progress()) / _DECAY_SHARE
            rate = net.lr * self.rate_factor_
            for group in net.optimizer_.param_groups:
                group["lr"] = rate * group["rate_factor"] * min(warm_up, 1.0, decay)
            self.step_ += 1

    def on_epoch_end(self, net: Any, dataset_train: Any = None, **kwargs: Any) -> None:
        earliest, latest = _EXTENDED_BETWEEN
        if not (self.may_extend_ and self.spare_steps_ and earliest <= self._progress() <= latest):
            return
        losses = net.history[-1 - _RECENT_EPOCHS :, "valid_loss"]
        if losses[0] - losses[-1] > _WORTHWHILE_GAIN or at_chance(losses[-1], self.chance):
            further = min(dataset_train.epoch_steps, self.spare_steps_)
            self.uncounted_steps_ += further
            self.spare_steps_ -= further

    def _progress(self) -> float:
        return float(self.step_ - self.uncounted_steps_) / self.n_steps_


@dataclass(eq=False, kw_only=True)
class KeepBest(Callback):
    """Stop once the held-out loss has not fallen for `patience` epochs; end on the best weights.

    Falls count only once they add up to the share `least_gain`.
    A loss that stays at `chance` is a plateau, which a network may yet leave, so it stops nothing.
    Nor does one within `tolerance` of the best, which a lower rate may yet bring down.
    With `start_competes`, the initial weights are kept unless an epoch does better.
    """

    checkpointed = ("n_epochs_", "best_loss_", "best_epoch_", "best_weights_", "threshold_")

    patience: int | None
    first_epoch: int
    restore: bool
    chance: float
    start_competes: bool = False
    least_gain: float = 0.0
    tolerance: float = -math.inf

    def initialize(self) -> Self:
        self.n_epochs_, self.best_loss_, self.best_epoch_ = 0, math.inf, self.first_epoch
        self.threshold_ = math.inf  # what the loss has to pass for a fall to count
        self.best_weights_: dict[str, torch.Tensor] | None = None
        return self

    def on_train_begin(self, net: Any, X: Any = None, **kwargs: Any) -> None:
        if self.start_competes:
            held_out = X.validation
            losses = [(net.validation_step(batch)["loss"], len(batch[1])) for batch in held_out]
            self.best_loss_ = sum(float(loss) * size for loss, size in losses) / len(held_out)
            self.threshold_ = (1 - self.least_gain) * self.best_loss_
            self.best_weights_ = copy.deepcopy(net.module_.state_dict())

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        self.n_epochs_ += 1
        if self.n_epochs_ >= self.first_epoch and net.history[-1, "valid_loss"] < self.best_loss_:
            self.best_loss_ = net.history[-1, "valid_loss"]
            self.best_weights_ = copy.deepcopy(net.module_.state_dict())
            if self.best_loss_ < self.threshold_:
                self.best_epoch_ = self.n_epochs_
                self.threshold_ = (1 - self.least_gain) * self.best_loss_

    def on_epoch_begin(self, net: Any, **kwargs: Any) -> None:
        # Stopping here lets every other callback finish the previous epoch.
        if self.patience is None or self.n_epochs_ - self.best_epoch_ < self.patience:
            return
        loss = net.history[-2, "valid_loss"]
        if not at_chance(loss, self.chance) and loss >= self.best_loss_ + self.tolerance:
            raise KeyboardInterrupt

    def forget_epochs(self) -> None:
        """Start the comparison afresh, unless the fit must end no worse than it began."""
        if not self.start_competes:
            self.best_loss_, self.threshold_, self.best_weights_ = math.inf, math.inf, None
            self.best_epoch_ = self.n_epochs_

    def on_train_end(self, net: Any, **kwargs: Any) -> None:
        if self.restore and self.best_weights_ is not None:
            net.module_.load_state_dict(self.best_weights_)


def at_chance(loss: float, chance: float) -> bool:
    return abs(loss - chance) < _NEAR_CHANCE
