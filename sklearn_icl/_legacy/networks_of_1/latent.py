"""Linear attention that fits a small softmax regression to each target's context.

The task is a latent vector z with a standard normal prior, which shifts the logits along learned
basis functions. Each step attends to the examples' residuals ``y - softmax(logits)`` and is
preconditioned by the curvature at z = 0, which makes the first one a Newton step. Every target has
its own z, fitted without its own label.
"""

import torch
from torch import Tensor, nn

from ...nn._layers import linear, positive, zeros
from ...nn._standard.context import weighted_outer
from ...nn._standard.regression import log_variance, posterior_covariance
from .attention import Context


class PerClassRegression(nn.Module):
    """Logits ``basis(x) . z_k``: one basis for all classes, and one latent vector for each."""

    def __init__(
        self, size: int, rank: int, n_steps: int, generator: torch.Generator | None
    ) -> None:
        super().__init__()
        self.basis = linear(size, rank, generator, 0.4 * (8 / rank) ** 0.5)
        self.basis.bias.data[0] = 2.0  # start from a model with a random intercept for each class
        self.curvature = zeros(1)
        self.step_sizes = zeros(n_steps - 1)

    def forward(self, context: Context, pooled: Tensor) -> list[Tensor]:
        """Return the logits' shift after the last and the first step, and its log-variance."""
        weights, labels = context.weights, context.labels
        basis, query_basis = self.basis(context.examples), self.basis(context.queries)
        # z is a weighted sum of the examples' basis vectors. Where there are fewer examples than
        # basis functions, it is cheaper to solve for those N weights.
        dual = basis.shape[1] < basis.shape[2]
        write, read, query_read = basis, basis, query_basis  # residuals to z, and z to logits
        if dual:
            read, query_read = basis @ basis.mT, query_basis @ basis.mT
            write = torch.eye(basis.shape[1], dtype=basis.dtype, device=basis.device).expand_as(
                read
            )
        scale = positive(self.curvature) / labels.shape[2]
        covariance = posterior_covariance(weighted_outer(weights, read, write) * scale)

        first = z = weighted_outer(weights, labels - pooled.softmax(2), write) @ covariance
        for step_size in positive(self.step_sizes):
            shift = (z.flatten(1, 2) @ read.mT).unflatten(1, z.shape[1:3])  # (B, Q, K, N)
            residuals = labels.mT[:, None] - (pooled.mT[:, None] + shift).softmax(2)
            gradient = ((residuals * weights[:, :, None]).flatten(1, 2) @ write).view_as(z) - z
            z = z + step_size * (gradient @ covariance)  # (B, Q, K, rank or N)

        solved = (covariance * query_read[:, :, None]).sum(3) * query_read
        variance = solved.sum(2)
        if dual:
            variance = query_basis.square().sum(2) - scale * (solved * weights).sum(2)
        shift, first_shift = ((each * query_read[:, :, None]).sum(3) for each in (z, first))
        return [shift, first_shift, log_variance(variance)[..., None].expand_as(shift)]
