"""Train a network's bank and its columns apart, and weigh the two on held-out prompts.

A bank partly memorises its training prompts. Trained together with it, the columns would trust it
too much, and would end up worse than alone on the families that they read well.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax
from skorch.utils import to_device

from .._training import Batches, BatchSource, Plan, Trained, train
from ..nn import NetworkSpec, Prompts
from ._criterion import LogLoss
from ._data import TrainingData
from ._plan import ClassifierSettings, Symmetries, plan_bank

_STANDARD_ERRORS = 1.5  # by which the bank has to lower the held-out loss


def train_with_bank(
    spec: NetworkSpec,
    network: Any,
    source: BatchSource,
    criterion: LogLoss,
    plan: Plan,
    data: TrainingData,
    settings: ClassifierSettings,
    symmetries: Symmetries,
) -> Trained:
    """A bank that adds nothing is left out of the result."""
    bank, network.bank = network.bank, None
    own_source, own_plan, held_out = plan_bank(bank, spec, source, plan, data, settings, symmetries)
    # Like the search for rules, this is part of the start, which a resumed fit makes again.
    unwatched = replace(settings, callbacks=(), checkpoint=None)
    alone = train(spec, bank, own_source, LogLoss(bank), own_plan, unwatched)
    rival = min(alone.net.history[:, "valid_loss"])
    trained = train(spec, network, source, criterion, plan, settings, rival=rival)

    votes, answers = _opinions(network, bank, held_out, settings.device)
    shares = _shares(votes, answers)
    if shares is None or not _gains_under(network.floor, votes, shares, answers):
        return replace(trained, spec=spec.offer(bank=False))
    with torch.no_grad():
        bank.share_of_columns.fill_(shares[0])
        bank.shares.copy_(torch.from_numpy(shares[1:]))
    network.bank = bank
    return trained


@torch.no_grad()
def _opinions(
    network: Any, bank: Any, held_out: Batches, device: str
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (T, Q, K, 1 + G) votes, the columns' first, and the weighted answers."""
    network.to(device), bank.to(device)
    votes, answers = [], []
    for inputs, _ in held_out:
        x = to_device(inputs, device)
        prompts = Prompts(x["features"], x["labels"], x["targets"][0], x["visible"])
        votes.append(torch.cat([network(prompts)[..., None], bank.votes(prompts)], dim=3).cpu())
        answers.append(inputs["answers"])
    network.cpu(), bank.cpu()
    return torch.cat(votes).double().numpy(), torch.cat(answers).double().numpy()


def _shares(votes: np.ndarray, answers: np.ndarray) -> np.ndarray | None:
    """Return the best share of each vote, or None if the first vote does as well alone."""
    shares, losses = _fit(votes, answers)
    gains = _fit(votes[..., :1], answers)[1] - losses
    standard_error = gains.std() / np.sqrt(len(gains))
    return shares if gains.mean() > _STANDARD_ERRORS * standard_error + 1e-6 else None


def _gains_under(floor: Any, votes: np.ndarray, shares: np.ndarray, answers: np.ndarray) -> bool:
    """The shares may only have undone a high floor, which the network's last step puts back."""
    log_proba = floor(torch.from_numpy(votes @ shares)).numpy()
    return bool(((log_proba - votes[..., 0]) * answers).sum() > 0)


def _fit(votes: np.ndarray, answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the shares, from 0 to 2, of least log loss, and each prompt's loss under them."""

    def loss_and_gradient(shares: np.ndarray) -> tuple[float, np.ndarray]:
        log_proba = log_softmax(votes @ shares, axis=2)
        errors = np.exp(log_proba) * answers.sum(2, keepdims=True) - answers
        return -(log_proba * answers).sum(), np.tensordot(errors, votes, 3)

    n_votes = votes.shape[3]
    start, bounds = np.full(n_votes, 1 / n_votes), [(0, 2)] * n_votes
    shares = minimize(loss_and_gradient, start, jac=True, bounds=bounds).x
    return shares, -(log_softmax(votes @ shares, axis=2) * answers).sum((1, 2))
