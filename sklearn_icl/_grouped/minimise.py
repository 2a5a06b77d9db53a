"""Fit a few parameters by a smooth loss, as the mixed model and the forecast both do."""

from collections.abc import Callable

import torch
from torch import Tensor


def minimise(loss_of: Callable[[], Tensor], parameters: list[Tensor], n_iterations: int) -> None:
    solver = torch.optim.LBFGS(
        parameters, max_iter=n_iterations, tolerance_change=1e-5, line_search_fn="strong_wolfe"
    )

    def step() -> Tensor:
        solver.zero_grad()
        loss = loss_of()
        loss.backward()
        return loss

    solver.step(step)


def logistic_losses(errors: Tensor, log_scale: Tensor) -> Tensor:
    """The log loss of a logistic distribution, which outliers sway less than a normal one."""
    distance = 1.75 * errors / log_scale.exp()
    return log_scale + distance + 2 * torch.nn.functional.softplus(-distance)
