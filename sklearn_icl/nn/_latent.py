"""Linear attention that fits a small softmax regression to each target's context.

The task is a latent vector z with a standard normal prior, which shifts the logits along learned
basis functions. Each step attends to the examples' residuals ``y - softmax(logits)`` and is
preconditioned by the curvature at z = 0, which makes the first one a Newton step. Every target has
its own z, fitted without its own label.
"""

import torch
from torch import Tensor, nn

from ._attention import Context, weighted_outer
from ._layers import linear, positive, zeros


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
        covariance = _posterior_covariance(weighted_outer(weights, read, write) * scale)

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
        return [shift, first_shift, _log_variance(variance)[..., None].expand_as(shift)]


class SharedRegression(nn.Module):
    """Logits ``basis_k(x) . z``: one latent vector, which each class uses in its own way."""

    def __init__(
        self, size: int, n_classes: int, rank: int, n_steps: int, generator: torch.Generator | None
    ) -> None:
        super().__init__()
        self.shape = (n_classes, rank)
        self.basis = linear(size, n_classes * rank, generator, 0.1)
        nn.init.normal_(self.basis.bias, std=0.3, generator=generator)
        self.step_sizes = zeros(n_steps - 1)

    def forward(self, context: Context, pooled: Tensor, query_pooled: Tensor) -> list[Tensor]:
        """Return the logits' shift and its log-variance, each (B, Q, K)."""
        weights, labels, proba = context.weights, context.labels, pooled.softmax(2)
        basis = self._centred_basis(context.examples, proba)  # (B, N, K, rank)
        weighted = basis * proba[..., None]
        if weights.shape[1] == 1:  # one product for the context, not one for each example
            weighted = weighted * weights.mT[..., None]
            curvature = (weighted.flatten(1, 2).mT @ basis.flatten(1, 2))[:, None]
        else:
            curvature = (weights @ (weighted.mT @ basis).flatten(2)).unflatten(
                2, (self.shape[1], -1)
            )
        covariance = _posterior_covariance(curvature)
        gradient = weights @ ((labels - proba)[..., None] * basis).sum(2)
        z = (covariance * gradient[:, :, None]).sum(3)  # (B, Q, rank)
        flat_basis = basis.transpose(1, 2).flatten(1, 2)  # (B, K * N, rank)
        for step_size in positive(self.step_sizes):
            shift = (z @ flat_basis.mT).unflatten(2, pooled.mT.shape[1:])  # (B, Q, K, N)
            residuals = labels.mT[:, None] - (pooled.mT[:, None] + shift).softmax(2)
            gradient = (residuals * weights[:, :, None]).flatten(2) @ flat_basis - z
            z = z + step_size * (covariance * gradient[:, :, None]).sum(3)
        query_basis = self._centred_basis(context.queries, query_pooled.softmax(2))
        variance = ((query_basis @ covariance) * query_basis).sum(3)
        return [(query_basis * z[:, :, None]).sum(3), _log_variance(variance)]

    def _centred_basis(self, embedded: Tensor, proba: Tensor) -> Tensor:
        basis = self.basis(embedded).unflatten(2, self.shape)
        return basis - (proba[..., None] * basis).sum(2, keepdim=True)


def _posterior_covariance(curvature: Tensor) -> Tensor:
    """Invert ``I + curvature``; the jitter keeps that possible when rounding swallows the I."""
    trace = curvature.detach().diagonal(dim1=2, dim2=3).sum(2)[..., None, None]
    jitter = 8 * torch.finfo(curvature.dtype).eps * trace
    identity = torch.eye(curvature.shape[2], dtype=curvature.dtype, device=curvature.device)
    return torch.linalg.inv_ex(curvature + (1 + jitter) * identity).inverse


def _log_variance(variance: Tensor) -> Tensor:
    return torch.log1p(variance.clamp(min=0))
