"""Try a network's parts while it trains, and set aside those that do not help."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from skorch.callbacks import Callback
from torch import Tensor

from ..._training.batches import Batches
from ..._training.pacing import at_chance
from ..._training.report import Decision
from .._criterion import prompts_of
from .._evidence import Gain, best_shares

_LOOKS = (0.1, 0.2, 0.3, 0.4, 0.6, 0.8)  # shares of the planned steps
# A voter starts from nothing. At the first looks, it may trail by this share of the lead on chance.
_HEAD_STARTS = (0.1, 0.03)
_LEAST_STEPS = 50  # before a look
_WORTH_THE_COLUMNS = 0.005  # in log loss; beside a voter, they take two thirds of a step
_MOST_SHARE = 2.0

Votes = dict[str, Tensor]


@dataclass(eq=False)
class PartTrials(Callback):
    """Looks at held-out prompts a few times, and once more at the end.

    Each look tests the parts `on_trial`, the dearest first, and sets the voters' shares. If the
    fit `may_rest` the columns, it tests them too: once the voters do all, they stop training.
    Without validation, the held-out prompts come back into the `whole` draw as soon as they can.
    """

    checkpointed = ("n_looks_", "silenced_", "decisions_")

    on_trial: list[str]
    may_rest: bool
    n_steps: int
    chance: float  # while the loss stays there, nothing can be judged

    def set_data(self, held_out: Batches, whole: Any) -> None:
        self.held_out_, self.whole_ = held_out, whole

    def initialize(self) -> Self:
        self.n_looks_ = 0
        self.silenced_: list[str] = []
        self.decisions_: list[list[str]] = []
        return self

    @property
    def decisions(self) -> list[Decision]:
        """The latest on each subject."""
        return list({each[0]: Decision(*each) for each in self.decisions_}.values())

    def on_epoch_begin(self, net: Any, dataset_train: Any = None, **kwargs: Any) -> None:
        self._apply(net)
        if self._has_let_go(net.module_):
            draw = replace(dataset_train.source.draw, draw=self.whole_)
            dataset_train.source = replace(dataset_train.source, draw=draw)

    def on_epoch_end(self, net: Any, dataset_train: Any = None, **kwargs: Any) -> None:
        step = dataset_train.step
        is_ripe = step >= min(_LEAST_STEPS, self.n_steps / 2)
        n_due = is_ripe * sum(step >= share * self.n_steps for share in _LOOKS)
        if n_due > self.n_looks_ and step < dataset_train.last_step:
            losses = net.history[-1, "batches", :, "train_loss"]
            if at_chance(float(np.mean(losses)), self.chance) and n_due < len(_LOOKS):
                return
            if not self._has_let_go(net.module_):
                head_start = (*_HEAD_STARTS, 0)[min(self.n_looks_, len(_HEAD_STARTS))]
                self._look(net, step, head_start, self.may_rest)
            self.n_looks_ = n_due
            self._apply(net)

    def on_train_end(self, net: Any, X: Any = None, **kwargs: Any) -> None:
        self._apply(net)
        if not net.interrupted_ and not self._has_let_go(net.module_):
            # Columns that were trained no further may still help a little.
            self._silence(net.module_, {*self.silenced_} - {"columns"})
            if self.n_looks_ == len(_LOOKS):  # without validation, this look would not take place
                self.on_trial = []
            self._look(net, X.step, 0, may_rest=False)
        del self.held_out_, self.whole_

    def _apply(self, net: Any) -> None:
        net.module_._silenced, net.criterion_.teaches_shares = set(self.silenced_), False
        net.criterion_.in_doubt = ["rules"] if self._doubts_rules(net.module_) else []

    def _doubts_rules(self, network: Any) -> bool:
        is_open = "rules" in self.on_trial and "rules" in network._parts()
        return is_open and not self.n_looks_

    def _has_let_go(self, network: Any) -> bool:
        is_needed = self._doubts_rules(network) or network._voters()
        return self.whole_ is not None and (not is_needed or self.n_looks_ == len(_LOOKS))

    def _look(self, net: Any, step: int, head_start: float, may_rest: bool) -> None:
        network = net.module_
        if not network._voters() and not self._doubts_rules(network):
            return
        votes, answers = self._votes(net)
        losses = _weigh(network, votes, answers)
        # For each part, the votes that would take the place of today's without it.
        rivals = {
            name: {name: 0 * votes[name]} for name in reversed(votes) if name in self.on_trial
        }
        if self._doubts_rules(network):
            with network._without("rules", *network._voters()):
                rivals["rules"] = self._votes(net)[0]
        for name, instead in rivals.items():
            without = _weigh(network, votes | instead, answers)
            with network._without(name):  # a voter without a vote still puts a floor on the rest
                without = min(without, _weigh(network, votes | instead, answers), key=np.mean)
            gain = Gain.of(without, losses)
            if not gain.is_clear() and head_start and name in network._voters():
                alone = {each: own * (each == name) for each, own in votes.items()}
                behind = _weigh(network, alone, answers).mean() - losses.mean()
                if behind < head_start * (self.chance - losses.mean()):
                    may_rest = False
                    continue
            self._decide(name, "kept" if gain.is_clear() else "dropped", gain, step)
            if not gain.is_clear():
                votes, losses = votes | instead, without
                self._silence(network, {*self.silenced_, name} - {"columns"})
        if may_rest and network._voters() and "columns" not in self.silenced_:
            rested = votes | {"columns": 0 * votes["columns"]}
            gain = Gain.of(_weigh(network, rested, answers), losses)
            if not gain.is_clear(_WORTH_THE_COLUMNS):
                self._decide("columns", "trained no further", gain, step)
                self._silence(network, {*self.silenced_, "columns"})
                votes = rested
        _weigh(network, votes, answers)

    def _decide(self, subject: str, outcome: str, gain: Gain, step: int) -> None:
        self.decisions_.append([subject, outcome, f"{gain} at step {step}"])

    def _silence(self, network: Any, names: set[str]) -> None:
        self.silenced_, network._silenced = sorted(names), names

    @torch.no_grad()
    def _votes(self, net: Any) -> tuple[Votes, Tensor]:
        """Return the votes on the held-out prompts, and their weighted labels."""
        network, joined, done = net.module_.eval(), {}, 0
        for inputs, queries in self.held_out_:
            found = network._votes(prompts_of(inputs, net.device)) | {"answers": inputs["answers"]}
            # Small pieces that outlived their batch would fragment the heap.
            for name, piece in found.items():
                if name not in joined:
                    shape = (len(self.held_out_), *piece.shape[1:])
                    joined[name] = torch.empty(shape, dtype=torch.float64, device="cpu")
                joined[name][done : done + len(queries)] = piece
            done += len(queries)
        return joined, joined.pop("answers")

    def __getstate__(self) -> dict[str, Any]:
        """skorch's Checkpoint may pickle the net, which must not take the prompts along."""
        return {k: v for k, v in vars(self).items() if k not in ("held_out_", "whole_")}


def _weigh(network: Any, votes: Votes, answers: Tensor) -> np.ndarray:
    """Give the voters their best shares, and return each prompt's loss under them."""
    voters = network._voters()
    sizes = [len(each.shares) for each in voters.values()]

    def by_voter(shares: Tensor) -> dict[str, Tensor]:
        return dict(zip(voters, shares.split(sizes) if voters else (), strict=True))

    start = np.array([1 / size for size in sizes for _ in range(size)])
    start[:1] *= bool(votes["columns"].any())  # without a gradient, it stays at 0
    shares, losses = best_shares(
        lambda each: network._combined(votes, by_voter(each)), answers, start, (0, _MOST_SHARE)
    )
    for name, own in by_voter(torch.from_numpy(shares)).items():
        voters[name].shares.data.copy_(own)
    return losses
