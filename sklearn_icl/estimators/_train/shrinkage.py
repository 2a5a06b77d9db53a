"""Shrink a new network towards the class frequencies, as far as its prompts leave it in doubt.

Early stopping alone is not enough: among a few held-out prompts, some epoch looks good by chance.
"""

import copy
from dataclasses import replace

import numpy as np
import torch

from ..._training.batches import Batches
from ..._training.report import Decision
from ..._training.trained import Trained
from .._criterion import prompts_of

_SHARES = (0.0, 0.2, 0.4, 0.55, 0.7, 0.8, 0.9)  # of the way to the frequencies
_PSEUDO_PROMPTS = 5  # whose labels follow the frequencies
_WORTHWHILE = 0.01  # in log loss
_BEYOND_DOUBT = 4  # a gain on chance, times the root of the number of prompts


@torch.no_grad()
def shrunk(trained: Trained, prompts: Batches, log_priors: np.ndarray, chance: float) -> Trained:
    """Move the last layer towards that of the priors, if that explains the prompts better."""
    network, run, n_prompts = trained.network, trained.runs[0], len(prompts)
    if run.held_out_loss and (chance - run.held_out_loss) * n_prompts**0.5 > _BEYOND_DOUBT:
        return trained
    plain, priors = copy.deepcopy(network), torch.from_numpy(log_priors).softmax(0)
    plain._zero_output()
    plain._start_from(torch.from_numpy(log_priors))
    pairs = zip(network.parameters(), plain.parameters(), strict=True)
    moved = [(x, x.clone(), goal) for x, goal in pairs if x.requires_grad and not x.equal(goal)]

    def losses_at(share: float) -> tuple[float, float]:
        """Return the loss with that of the pseudo-prompts, and without."""
        for weight, fitted, goal in moved:
            weight.copy_(fitted.lerp(goal, share))
        loss = penalty = 0.0
        for inputs, _ in prompts:
            log_proba, answers = network(prompts_of(inputs, "cpu")), inputs["answers"]
            loss -= float((log_proba * answers).sum()) / n_prompts
            penalty -= float((log_proba * priors * answers.sum(2, True)).sum()) / n_prompts
        return loss + _PSEUDO_PROMPTS / n_prompts * penalty, loss

    if not moved:  # a network that has no known last layer, such as the paper's or a user's
        return trained
    best = min(_SHARES, key=lambda share: losses_at(share)[0] + _WORTHWHILE * (share > 0))
    loss = losses_at(best)[1]
    evidence = "Nearer to the class frequencies, the network explained the prompts better."
    decisions = [Decision("confidence", f"lowered by {best:.0%}", evidence)] * (best > 0)
    run = run._replace(held_out_loss=loss) if best and run.held_out_loss else run
    return replace(trained, runs=[run], decisions=trained.decisions + decisions)
