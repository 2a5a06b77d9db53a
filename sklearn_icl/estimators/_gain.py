"""The one test behind every choice of a fit: do held-out prompts clearly gain by it?"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

_STANDARD_ERRORS = 1.5
_WORTHWHILE = 0.0005  # in log loss; a smaller gain is not worth the time that it costs


class Gain(NamedTuple):
    """By how much something lowers the log loss, compared prompt by prompt."""

    mean: float
    error: float

    @classmethod
    def of(cls, losses_without: np.ndarray, losses_with: np.ndarray) -> Self:
        gains = losses_without - losses_with
        return cls(float(gains.mean()), float(gains.std() / np.sqrt(len(gains))))

    def is_clear(self, worthwhile: float = _WORTHWHILE, n_errors: float = _STANDARD_ERRORS) -> bool:
        return self.mean > max(n_errors * self.error, worthwhile)

    def __str__(self) -> str:
        """The rest of a sentence that begins with what was tested."""
        verb = "raised" if round(self.mean, 4) < 0 else "lowered"
        return f"{verb} the held-out log loss by {abs(self.mean):.4f} (+-{self.error:.4f})"


@torch.enable_grad()
def best_shares(
    log_proba_of: Callable[[Tensor], Tensor],
    answers: Tensor,
    start: np.ndarray,
    bounds: tuple[float, float],
) -> tuple[np.ndarray, np.ndarray]:
    """Return the shares of least log loss, and each prompt's loss under them.

    `log_proba_of` maps shares to an array like `answers`, which holds weighted one-hot labels.
    """

    def losses(shares: Tensor) -> Tensor:
        return -(log_proba_of(shares) * answers).flatten(1).sum(1)

    def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
        shares = answers.new_tensor(values).requires_grad_()
        loss = losses(shares).mean()
        return loss.item(), torch.autograd.grad(loss, shares)[0].numpy()

    if len(start):
        start = minimize(
            loss_and_gradient, start, jac=True, bounds=[bounds] * len(start), tol=1e-5
        ).x
    return start, losses(answers.new_tensor(start)).numpy()
