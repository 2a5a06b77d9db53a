"""Step 4 of a fit: weigh the parts that were trained apart, and keep the best candidate."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax

from .._core.ranges import FeatureRanges
from .._training.batches import Batches
from .._training.trained import Trained
from ..nn._base import PromptNetwork
from ..nn._predictor import Predictor
from ..prompts._examples import Examples
from ._criterion import prompts_of
from ._fitted import PromptFit
from ._inspect.findings import Findings
from ._job import Job
from ._read.data import TrainingData
from ._train.candidates import Candidate

_STANDARD_ERRORS = 1.5  # by which a part has to lower the held-out loss


def combine_parts(
    job: Job, data: TrainingData, findings: Findings, candidates: list[Candidate]
) -> PromptFit:
    device, previous = job.settings.device, job.previous
    whole = [each._replace(trained=_with_useful_parts(each, device)) for each in candidates]
    if (validation := data.validation) is not None and len(whole) > 1:
        whole.sort(key=lambda each: _query_loss(each.trained.network, validation, device))
    trained, symmetries, scaling, examples, n_prompts, _ = whole[0]
    names = data.feature_names
    ranges = previous.ranges if previous and job.single_pass else FeatureRanges.of(examples)
    if previous is not None:
        trained = replace(trained, seed=previous.trained.seed)  # loading builds the module from it
        names = names or previous.feature_names
        if ranges is not None and previous.ranges is not None:
            ranges = ranges.joined(previous.ranges)
    split_state = None if findings.episodes else job.split_state
    return PromptFit(
        trained, data.slots, symmetries, n_prompts, scaling, names, ranges, split_state
    )


def _query_loss(network: PromptNetwork, validation: Examples, device: str) -> float:
    features, labels, weights = validation
    log_proba = Predictor(network, device).log_proba(features, labels[:, :-1])
    return -float(np.average(log_proba[labels[:, -1]], weights=weights))


def _with_useful_parts(candidate: Candidate, device: str) -> Trained:
    """A part that adds nothing is left out."""
    spec, network = candidate.trained.spec, candidate.trained.network
    for part, held_out in candidate.apart:
        votes, answers = _opinions(network, part, held_out, device)
        shares = _shares(votes, answers)
        if shares is None or not _gains_under(network.floor, votes, shares, answers):
            spec = spec.changed(**part.left_out)
        else:
            part.share(torch.from_numpy(shares))
            setattr(network, part.name, part)
    return replace(candidate.trained, spec=spec)


@torch.no_grad()
def _opinions(
    network: Any, part: Any, held_out: Batches, device: str
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (T, Q, K, 1 + G) votes, the network's first, and the weighted answers."""
    network.to(device), part.to(device)
    votes, answers = [], []
    for inputs, _ in held_out:
        prompts = prompts_of(inputs, device)
        votes.append(torch.cat([network(prompts)[..., None], part.votes(prompts)], dim=3).cpu())
        answers.append(inputs["answers"])
    network.cpu(), part.cpu()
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
