"""The skorch callbacks that make up a fit."""

import math
from dataclasses import dataclass
from typing import Any, Self

import torch
from skorch.callbacks import Callback
from torch import nn
from torch.optim.swa_utils import get_ema_multi_avg_fn


@dataclass(eq=False)
class L1Penalty(Callback):
    """An L1 penalty on the feature weights, so that few tasks pick few features."""

    strength: float

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        self.weights_ = net.module_._penalties()

    def on_grad_computed(self, net: Any, named_parameters: Any, **kwargs: Any) -> None:
        for weight, factor in self.weights_:
            if weight.grad is not None:
                weight.grad.add_(weight.detach().sign(), alpha=self.strength * factor)


class ClipGradients(Callback):
    """Limit the gradient's norm to 1. skorch's own callback walks the module at every step."""

    def on_grad_computed(self, net: Any, named_parameters: Any, **kwargs: Any) -> None:
        parameters = [each for group in net.optimizer_.param_groups for each in group["params"]]
        nn.utils.clip_grad_norm_(parameters, 1.0, foreach=parameters[0].is_cpu or None)


@dataclass(eq=False)
class AverageWeights(Callback):
    """Keep a moving average of the weights, and put it in the module whenever that is not training.

    Validation, users' callbacks and the fitted model therefore all see the average, which lacks
    most of the optimiser's noise. A weight that a callback sets or freezes stays as it was left.
    """

    checkpointed = ("average_", "live_")

    decay: float = 0.99
    lag: int = 5

    def initialize(self) -> Self:
        self.average_: dict[str, torch.Tensor] = {}
        self.live_: dict[str, torch.Tensor] = {}  # empty unless the module holds the average
        return self

    def on_train_begin(self, net: Any, X: Any = None, **kwargs: Any) -> None:
        self.weights_ = dict(net.get_all_learnable_params())
        self.average_ = {name: each.detach().clone() for name, each in self.weights_.items()}
        self.step_ = X.step

    def on_batch_begin(self, net: Any, training: bool = False, **kwargs: Any) -> None:
        if training:
            self._show_live()
        else:
            self._show_average()

    def on_batch_end(self, net: Any, training: bool = False, **kwargs: Any) -> None:
        if training:
            # Early on, a short memory keeps the initial weights out of the average.
            update = get_ema_multi_avg_fn(min(self.decay, self.step_ / (self.step_ + self.lag)))
            update([self.average_[name] for name in self.weights_], [*self.weights_.values()], None)
            self.step_ += 1

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        self._show_average()

    def on_train_end(self, net: Any, **kwargs: Any) -> None:
        self._show_average()

    @torch.no_grad()
    def _show_average(self) -> None:
        if not self.live_:
            for name, weight in self.weights_.items():
                self.live_[name] = weight.clone()
                weight.copy_(self.average_[name])

    @torch.no_grad()
    def _show_live(self) -> None:
        for name, live in self.live_.items():
            weight, average = self.weights_[name], self.average_[name]
            if weight.requires_grad and weight.equal(average):
                weight.copy_(live)
            else:
                average.copy_(weight)
        self.live_ = {}


class DivergenceCheck(Callback):
    """Raise rather than return a network that has blown up.

    The floor bounds the loss, so a wrecked network need not produce NaN. It shows instead as
    every epoch being far worse than both guessing and the starting point.
    """

    checkpointed = ("first_epoch_",)

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        self.first_epoch_ = len(net.history)

    def on_batch_end(self, net: Any, **kwargs: Any) -> None:
        if not math.isfinite(kwargs["loss"].item()):
            self._fail(net, "the loss is not finite")

    def on_train_end(self, net: Any, **kwargs: Any) -> None:
        if net.interrupted_:
            return
        if not all(each.isfinite().all() for each in net.module_.parameters()):
            self._fail(net, "the weights are not finite")
        epochs = net.history[self.first_epoch_ :]
        # The first epoch is left out: its first steps come before any damage.
        losses = [epoch["train_loss"] for epoch in epochs[1:] if "train_loss" in epoch]
        if not losses:
            return
        start = max(epochs[0]["batches"][0]["train_loss"], net.criterion_.guessing_loss)
        if min(losses) > 1.25 * start + 0.05:
            self._fail(net, f"the loss went from {start:.3g} to {losses[-1]:.3g}")

    def _fail(self, net: Any, symptom: str) -> None:
        raise DivergedError(
            f"Training diverged: {symptom}. Lower learning_rate (now {net.lr:g}). A network "
            "that does not scale its input, such as the paper's, also needs features near [0, 1]: "
            "use PromptPreprocessor(MinMaxScaler())."
        )


class DivergedError(ValueError, RuntimeError):
    """A fit blew up; the cause may be a parameter's value or the data."""


class Progress(Callback):
    """Moves the one bar of a whole fit, which may have had other runs and may have more."""

    def __init__(self, bar: Any, label: str, later_steps: int = 0) -> None:
        self.bar_, self.label, self.later_steps = bar, label, later_steps

    def on_train_begin(self, net: Any, X: Any = None, **kwargs: Any) -> None:
        self.offset_ = self.bar_.n - X.first_step

    def on_epoch_begin(self, net: Any, dataset_train: Any = None, **kwargs: Any) -> None:
        self.bar_.total = self.offset_ + dataset_train.last_step + self.later_steps
        self.bar_.n = self.offset_ + dataset_train.step
        self.bar_.set_description(" + ".join([self.label, *net.module_._parts()]))

    def on_batch_end(self, net: Any, training: bool = False, **kwargs: Any) -> None:
        self.bar_.update(int(training))

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        epoch = net.history[-1]
        losses = {key: epoch[key] for key in ("train_loss", "valid_loss") if key in epoch}
        self.bar_.set_postfix(losses, refresh=False)

    def on_train_end(self, net: Any, **kwargs: Any) -> None:
        self.bar_.total = self.bar_.n + self.later_steps
        del self.bar_

    def __getstate__(self) -> dict[str, Any]:
        # skorch's Checkpoint may pickle the net, and a bar holds an open stream.
        return {name: value for name, value in vars(self).items() if name != "bar_"}
