"""The length of an automatic run follows the parts that are still in use."""

import math
from dataclasses import dataclass, replace
from typing import Any

from skorch.callbacks import Callback

from ..._training.pacing import Schedule
from ..._training.plan import Plan

# Most of a plain step is overhead, so half as many steps of twice the size and rate are quicker.
_PLAIN_STRIDE = 2
_EPOCHS_OF_VOTERS = 7  # their steps are so cheap that validation would take much of the time


def steps_per_root_prompt(network: Any) -> float:
    """Return that of the network or of a voter, whichever learns for the longest."""
    learners = [network, *network._voters().values()]
    return max(each.training_defaults.steps_per_root_prompt for each in learners)


@dataclass(eq=False)
class Pace(Callback):
    plan: Plan
    steps_per_root_prompt: float  # that the plan was made for
    may_stride: bool

    def on_epoch_begin(self, net: Any, dataset_train: Any = None, **kwargs: Any) -> None:
        stride = _PLAIN_STRIDE if self.may_stride and not net.module_._parts() else 1
        share = steps_per_root_prompt(net.module_) / self.steps_per_root_prompt / stride
        plan = replace(self.plan, n_steps=math.ceil(share * self.plan.n_steps))
        if "columns" in net.module_._silenced:
            plan = replace(plan, most_epochs=_EPOCHS_OF_VOTERS)
        draw = replace(dataset_train.source.draw, size=stride * plan.batch_size)
        dataset_train.source = replace(dataset_train.source, draw=draw)
        dataset_train.batch_size, dataset_train.epoch_steps = draw.size, plan.epoch_steps
        may_extend = not net.module_._voters()  # their steps include the spare ones of the columns
        for _, callback in net.callbacks_:
            if isinstance(callback, Schedule):
                callback.replan(dataset_train, plan.n_steps, stride, may_extend)
