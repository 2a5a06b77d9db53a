"""Check a network's parts on held-out prompts while it trains, and disable those of no use."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from skorch.callbacks import Callback

from ..._training.batches import Batches
from ..._training.pacing import KeepBest, at_chance
from ..._training.report import Decision
from .._data.training_data import Draw
from .._gain import Gain
from .held_out_votes import HeldOutVotes

_CHECKS = (0.1, 0.2, 0.3, 0.4, 0.6, 0.8)  # shares of the planned steps
_LEAST_STEPS = 50  # before a check
# A voter starts from nothing. At first, it may trail by this share of the lead on chance.
_TOLERANCES = (0.1, 0.03)
_WORTH_A_PART = 0.002  # in log loss, early on: with one, a fit takes about twice as long
_WORTH_THE_COLUMNS = 0.005  # in log loss; beside a voter, they take two thirds of a step


@dataclass(eq=False)
class PartSelection(Callback):
    """Checks a few times, and once more at the end. Each check takes three steps.

    1. Drop each of the `candidates` that held-out prompts do not clearly gain by.
    2. If the fit `may_freeze` the columns, do so once the voters do as well without them.
    3. Set the voters' shares.
    """

    checkpointed = ("n_checks_", "disabled_", "decisions_")

    candidates: list[str]
    may_freeze: bool
    n_steps: int
    chance: float  # while the loss stays there, nothing can be told

    def set_data(self, held_out: Batches, draw_all: Draw | None) -> None:
        """Without validation, `draw_all` takes over once the held-out prompts have served."""
        self.held_out_, self.draw_all_ = held_out, draw_all

    def initialize(self) -> Self:
        self.n_checks_ = 0
        self.disabled_: list[str] = []
        self.decisions_: list[list[str]] = []
        return self

    @property
    def decisions(self) -> list[Decision]:
        """The latest on each subject."""
        return list({each[0]: Decision(*each) for each in self.decisions_}.values())

    def on_epoch_begin(self, net: Any, dataset_train: Any = None, **kwargs: Any) -> None:
        self._disable(net, self.disabled_)  # a resumed fit has a new network
        if self._uses_all_data(net.module_):
            dataset_train.draw = replace(dataset_train.draw, draw=self.draw_all_)

    def on_epoch_end(self, net: Any, dataset_train: Any = None, **kwargs: Any) -> None:
        step = dataset_train.step
        n_due = sum(step >= share * self.n_steps for share in _CHECKS)
        has_enough_steps = min(_LEAST_STEPS, self.n_steps / 2) <= step < dataset_train.last_step
        if n_due <= self.n_checks_ or not has_enough_steps:
            return
        loss = float(np.mean(net.history[-1, "batches", :, "train_loss"]))
        if at_chance(loss, self.chance) and n_due < len(_CHECKS):
            return
        if not self._uses_all_data(net.module_):
            tolerance = (*_TOLERANCES, 0)[min(self.n_checks_, len(_TOLERANCES))]
            parts = net.module_._parts()
            self._check(net, step, tolerance, self.may_freeze)
            for _, callback in net.callbacks_:  # the best weights so far may have needed a part
                if isinstance(callback, KeepBest) and parts != net.module_._parts():
                    callback.forget_epochs()
        self.n_checks_ = n_due
        self._disable(net, self.disabled_)

    def on_train_end(self, net: Any, X: Any = None, **kwargs: Any) -> None:
        self._disable(net, self.disabled_)
        if not net.interrupted_ and not self._uses_all_data(net.module_):
            self._disable(net, {*self.disabled_} - {"columns"})  # frozen, they may still help
            if self.n_checks_ == len(_CHECKS):  # without validation, this check would not be made
                self.candidates = []
            self._check(net, X.step, tolerance=0, may_freeze=False)
        del self.held_out_, self.draw_all_

    def _check(self, net: Any, step: int, tolerance: float, may_freeze: bool) -> None:
        network = net.module_
        if not self._needs_checks(network):
            return
        held_out = HeldOutVotes(net, self.held_out_)
        names = [name for name in reversed(network._voters()) if name in self.candidates]
        names += ["rules"] * self._tests_rules(network)  # the dearest come first
        is_settled = [self._test_part(net, held_out, name, step, tolerance) for name in names]
        if may_freeze and all(is_settled) and network._voters() and "columns" not in self.disabled_:
            self._test_columns(net, held_out, step)
        held_out.fit_shares(held_out.votes)

    def _test_part(
        self, net: Any, held_out: HeldOutVotes, name: str, step: int, tolerance: float
    ) -> bool:
        """Keep or drop the part. Return False instead if it is a voter that may yet catch up."""
        votes, losses = held_out.without(name)
        gain, loss = Gain.of(losses, held_out.losses), held_out.losses.mean()
        is_kept = gain.is_clear(_WORTH_A_PART) if step < self.n_steps / 3 else gain.is_clear()
        may_wait = tolerance and not is_kept and name in net.module_._voters()
        if may_wait and held_out.loss_alone(name) - loss < tolerance * (self.chance - loss):
            return False
        self._record(name, "kept" if is_kept else "dropped", gain, step)
        if not is_kept:
            held_out.votes, held_out.losses = votes, losses
            self._disable(net, {*self.disabled_, name} - {"columns"})
        return True

    def _test_columns(self, net: Any, held_out: HeldOutVotes, step: int) -> None:
        votes, losses = held_out.without("columns")
        if not (gain := Gain.of(losses, held_out.losses)).is_clear(_WORTH_THE_COLUMNS):
            self._record("columns", "trained no further", gain, step)
            held_out.votes, held_out.losses = votes, losses
            self._disable(net, {*self.disabled_, "columns"})

    def _tests_rules(self, network: Any) -> bool:
        """The rules get one test, since the network has to learn to do without them too."""
        return "rules" in self.candidates and "rules" in network._parts() and not self.n_checks_

    def _needs_checks(self, network: Any) -> bool:
        return self._tests_rules(network) or bool(network._voters())

    def _uses_all_data(self, network: Any) -> bool:
        has_served = not self._needs_checks(network) or self.n_checks_ == len(_CHECKS)
        return self.draw_all_ is not None and has_served

    def _disable(self, net: Any, names: Any) -> None:
        self.disabled_, net.module_._disabled = sorted(names), set(names)
        net.criterion_.learns_shares = False
        net.criterion_.dropped_out = ["rules"] * self._tests_rules(net.module_)

    def _record(self, subject: str, outcome: str, gain: Gain, step: int) -> None:
        self.decisions_.append([subject, outcome, f"At step {step}, the {subject} {gain}."])

    def __getstate__(self) -> dict[str, Any]:
        """skorch's Checkpoint may pickle the net, which must not take the prompts along."""
        return {k: v for k, v in vars(self).items() if k not in ("held_out_", "draw_all_")}
