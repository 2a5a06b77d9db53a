"""Shrink a new network towards the class frequencies, as far as its prompts leave it in doubt.

Early stopping alone is not enough: among a few held-out prompts, some epoch looks good by chance.
"""

import copy
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ..._training.batches import Batches
from ..._training.report import Decision
from ..._training.trained import Trained
from .._criterion import prompts_of

_SHARES = (1.0, 0.8, 0.6, 0.45, 0.3, 0.2, 0.1)  # of the way to the trained weights
_PSEUDO_PROMPTS = 3  # whose labels follow the frequencies
_BEYOND_DOUBT = 4  # a gain in log loss, times the root of the number of prompts


def frequency_weights(network: Any) -> dict[str, Tensor]:
    """Return the weights with which an untrained network predicts by its intercepts alone."""
    network = copy.deepcopy(network).requires_grad_(False)
    network._zero_output()
    return dict(network.named_parameters())


@torch.no_grad()
def shrunk(
    trained: Trained,
    origin: dict[str, Tensor],
    prompts: Batches,
    frequencies: Tensor,
    chance: float,
) -> Trained:
    """Move the weights towards `origin` as far as that makes the prompts more probable."""
    network, run, n_prompts = trained.network, trained.runs[0], len(prompts)
    if run.held_out_loss and (chance - run.held_out_loss) * n_prompts**0.5 > _BEYOND_DOUBT:
        return trained
    weights = {name: each for name, each in network.named_parameters() if each.requires_grad}
    fitted = {name: each.clone() for name, each in weights.items()}

    def losses_at(share: float) -> tuple[float, float]:
        """Return the loss with that of the pseudo-prompts, and without."""
        for name, each in weights.items():
            each.copy_(fitted[name].lerp(origin[name], 1 - share))
        loss = penalty = 0.0
        for inputs, _ in prompts:
            log_proba, answers = network(prompts_of(inputs, "cpu")), inputs["answers"]
            loss -= float((log_proba * answers).sum()) / n_prompts
            penalty -= float((log_proba * frequencies * answers.sum(2, True)).sum()) / n_prompts
        return loss + _PSEUDO_PROMPTS / n_prompts * penalty, loss

    best = min(_SHARES, key=losses_at)
    loss = losses_at(best)[1]
    if best == 1:
        return trained
    evidence = "Nearer to the class frequencies, the network explained the prompts better."
    decision = Decision("weights", f"shrunk by {1 - best:.0%}", evidence)
    run = run._replace(held_out_loss=run.held_out_loss and loss)
    return replace(trained, runs=[run], decisions=[*trained.decisions, decision])
