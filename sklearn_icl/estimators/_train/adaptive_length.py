"""The length of an automatic run follows the parts that are still in use."""

import math
from dataclasses import dataclass, replace
from typing import Any

from skorch.callbacks import Callback

from ..._training.pacing import Schedule
from ..._training.plan import Plan

# Most of a plain step is overhead, so half as many steps of twice the size and rate are quicker.
_PLAIN_BATCH_FACTOR = 2
_EPOCHS_OF_VOTERS = 7  # their steps are so cheap that validation would take much of the time


def steps_per_root_prompt(network: Any) -> float:
    """Return that of the network or of a voter, whichever learns for the longest."""
    learners = [network, *network._voters().values()]
    return max(each.training_defaults.steps_per_root_prompt for each in learners)


@dataclass(eq=False)
class AdaptiveLength(Callback):
    plan: Plan
    steps_per_root_prompt: float  # that the plan was made for
    may_enlarge: bool  # the batches, and the rate with them

    def on_epoch_begin(self, net: Any, dataset_train: Any = None, **kwargs: Any) -> None:
        factor = _PLAIN_BATCH_FACTOR if self.may_enlarge and not net.module_._parts() else 1
        share = steps_per_root_prompt(net.module_) / self.steps_per_root_prompt / factor
        plan = replace(self.plan, n_steps=math.ceil(share * self.plan.n_steps))
        if "columns" in net.module_._disabled:
            plan = replace(plan, most_epochs=_EPOCHS_OF_VOTERS)
        dataset_train.batch_size = factor * plan.batch_size
        dataset_train.draw = replace(dataset_train.draw, size=dataset_train.batch_size)
        dataset_train.epoch_steps = plan.epoch_steps
        may_extend = not net.module_._voters()  # their steps include the spare ones of the columns
        for _, callback in net.callbacks_:
            if isinstance(callback, Schedule):
                callback.replan(dataset_train, plan.n_steps, factor, may_extend)
