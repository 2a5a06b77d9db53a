"""What the parts of a default network say of the held-out prompts, and what each of them adds."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._training.batches import Batches
from .._criterion import prompts_of
from .._gain import best_shares

_MOST_SHARE = 2.0

Votes = dict[str, Tensor]


class HeldOutVotes:
    """The logits of the columns and of each voter, and the losses under their best shares."""

    def __init__(self, net: Any, held_out: Batches) -> None:
        self.network, self.device, self.held_out = net.module_.eval(), net.device, held_out
        self.votes, self.answers = self._collect()
        self.losses = self.fit_shares(self.votes)

    def without(self, name: str) -> tuple[Votes, np.ndarray]:
        """Return the votes and the losses that there would be without a part, or the columns."""
        if name == "rules":  # they have no vote of their own, and change that of the columns
            with self.network._without("rules", *self.network._voters()):
                votes = self.votes | self._collect()[0]
        else:
            votes = self.votes | {name: 0 * self.votes[name]}
        losses = self.fit_shares(votes)
        if name in self.network._voters():  # even without a vote, it puts a floor on the rest
            with self.network._without(name):
                losses = min(losses, self.fit_shares(votes), key=np.mean)
        return votes, losses

    def loss_alone(self, name: str) -> float:
        alone = {each: own * (each == name) for each, own in self.votes.items()}
        return float(self.fit_shares(alone).mean())

    def fit_shares(self, votes: Votes) -> np.ndarray:
        """Give the voters their best shares, and return each prompt's loss under them."""
        network, voters = self.network, self.network._voters()
        sizes = [len(each.shares) for each in voters.values()]

        def by_voter(shares: Tensor) -> Votes:
            return dict(zip(voters, shares.split(sizes) if voters else (), strict=True))

        start = np.array([1 / size for size in sizes for _ in range(size)])
        start[:1] *= bool(votes["columns"].any())  # without a gradient, it stays at 0
        shares, losses = best_shares(
            lambda x: network._combined(votes, by_voter(x)), self.answers, start, (0, _MOST_SHARE)
        )
        for name, own in by_voter(torch.from_numpy(shares)).items():
            voters[name].shares.data.copy_(own)
        return losses

    @torch.no_grad()
    def _collect(self) -> tuple[Votes, Tensor]:
        """Return the votes, and the prompts' weighted labels."""
        joined, done = {}, 0
        for inputs, queries in self.held_out:
            found = self.network._votes(prompts_of(inputs, self.device))
            # Small pieces that outlived their batch would fragment the heap.
            for name, piece in (found | {"answers": inputs["answers"]}).items():
                if name not in joined:
                    shape = (len(self.held_out), *piece.shape[1:])
                    joined[name] = torch.empty(shape, dtype=torch.float64, device="cpu")
                joined[name][done : done + len(queries)] = piece
            done += len(queries)
        return joined, joined.pop("answers")
