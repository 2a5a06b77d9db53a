"""Linear attention that fits a small softmax regression to each target's context.

The task is a latent vector z with a normal prior, which shifts the logits along learned basis
functions. Each step attends to the examples' residuals ``y - softmax(logits)`` and is
preconditioned by the curvature at z = 0, which makes the first one a Newton step. Every target has
its own z, fitted without its own label.
"""

import torch
from torch import Tensor, nn

from .._layers import linear, positive, zeros
from .context import Context, weighted_outer

N_REGRESSION_READS = 4
_SHARED_RANK = 8


class Regression(nn.Module):
    """Logits ``basis(x) . z_k``, where features without evidence get a narrow prior."""

    own_feature: Tensor

    def __init__(
        self, n_features: int, size: int, rank: int, n_steps: int, generator: torch.Generator | None
    ) -> None:
        super().__init__()
        # Basis function j starts as feature j, and the last one as an intercept.
        own_feature = nn.functional.pad(torch.eye(rank - 1, n_features), (0, 0, 0, 1))
        self.register_buffer("own_feature", own_feature, persistent=False)
        self.basis = linear(size, rank, generator, 0.15)
        self.basis.bias.data[-1] = 2.0
        self.slopes = nn.Parameter(torch.full((n_features,), 0.6))
        self.curvature = zeros(1)
        self.step_sizes = zeros(n_steps - 1)

    def forward(
        self,
        context: Context,
        embedded: Tensor,
        features: Tensor,
        relevance: Tensor,
        pooled: Tensor,
    ) -> Tensor:
        """Return (B, Q, K, 4): the last and first shift of the logits, its variance, and the fit.

        `relevance` (B, Q, p) scales the prior, and `pooled` holds the examples' starting logits.
        """
        weights, labels = context.weights, context.labels
        functions = self.basis(embedded) + features @ (self.own_feature * self.slopes).T
        basis, query_basis = context.split(functions)
        spread = 1 + (relevance - 1) @ self.own_feature.T  # (B, Q, rank)
        prior = spread[..., None] * spread[:, :, None]
        curvature = weighted_outer(weights, basis, basis) * prior
        inverse = posterior_covariance(curvature * (positive(self.curvature) / labels.shape[2]))
        spread = spread[:, :, None]

        # z is in units of its prior's spread.
        first_gradient = weighted_outer(weights, labels - pooled.softmax(2), basis) * spread
        first = z = first_gradient @ inverse  # (B, Q, K, rank)
        for step_size in positive(self.step_sizes):
            shift = ((z * spread).flatten(1, 2) @ basis.mT).unflatten(1, z.shape[1:3])
            residuals = labels.mT[:, None] - (pooled.mT[:, None] + shift).softmax(2)
            gradient = ((residuals * weights[:, :, None]).flatten(1, 2) @ basis).view_as(z)
            z = z + step_size * ((gradient * spread - z) @ inverse)

        query = query_basis[:, :, None] * spread
        variance = ((inverse * query).sum(3) * query[:, :, 0]).sum(2, keepdim=True)
        explained = (first * first_gradient).sum((2, 3))[..., None] / (context.total + 1)
        reads = [(z * query).sum(3), (first * query).sum(3), log_variance(variance), explained]
        return torch.stack(torch.broadcast_tensors(*reads), dim=3)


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

    def forward(
        self,
        weights: Tensor,
        labels: Tensor,
        examples: tuple[Tensor, Tensor],
        queries: tuple[Tensor, Tensor],
    ) -> list[Tensor]:
        """Return the logits' shift and its log-variance, each (B, Q, K).

        `examples` and `queries` each hold embeddings, and the logits before any context.
        """
        (embedded, pooled), (query_embedded, query_pooled) = examples, queries
        proba = pooled.softmax(2)
        basis = self._centred_basis(embedded, proba)  # (B, N, K, rank)
        weighted = basis * proba[..., None]
        if weights.shape[1] == 1:  # one product for the context, not one for each example
            weighted = weighted * weights.mT[..., None]
            curvature = (weighted.flatten(1, 2).mT @ basis.flatten(1, 2))[:, None]
        else:
            curvature = weights @ (weighted.mT @ basis).flatten(2)
            curvature = curvature.unflatten(2, (self.shape[1], -1))
        covariance = posterior_covariance(curvature)
        gradient = weights @ ((labels - proba)[..., None] * basis).sum(2)
        z = (covariance * gradient[:, :, None]).sum(3)  # (B, Q, rank)
        flat_basis = basis.transpose(1, 2).flatten(1, 2)  # (B, K * N, rank)
        for step_size in positive(self.step_sizes):
            shift = (z @ flat_basis.mT).unflatten(2, pooled.mT.shape[1:])  # (B, Q, K, N)
            residuals = labels.mT[:, None] - (pooled.mT[:, None] + shift).softmax(2)
            gradient = (residuals * weights[:, :, None]).flatten(2) @ flat_basis - z
            z = z + step_size * (covariance * gradient[:, :, None]).sum(3)
        query_basis = self._centred_basis(query_embedded, query_pooled.softmax(2))
        variance = ((query_basis @ covariance) * query_basis).sum(3)
        return [(query_basis * z[:, :, None]).sum(3), log_variance(variance)]

    def _centred_basis(self, embedded: Tensor, proba: Tensor) -> Tensor:
        basis = self.basis(embedded).unflatten(2, self.shape)
        return basis - (proba[..., None] * basis).sum(2, keepdim=True)


class ClassIdentity(nn.Module):
    """Everything that treats one class differently from another."""

    def __init__(
        self, size: int, width: int, n_classes: int, n_steps: int, generator: torch.Generator | None
    ) -> None:
        super().__init__()
        self.pooled_logits = linear(size, n_classes, generator, 0.0)
        self.regression = SharedRegression(size, n_classes, _SHARED_RANK, n_steps, generator)
        self.vectors = zeros(n_classes, width)
        self.message = linear(width, 1, generator, bias=False)
        self.crosstalk = zeros(n_classes, n_classes)


def posterior_covariance(curvature: Tensor) -> Tensor:
    """Invert ``I + curvature``; the jitter keeps that possible when rounding swallows the I."""
    trace = curvature.detach().diagonal(dim1=2, dim2=3).sum(2)[..., None, None]
    jitter = 8 * torch.finfo(curvature.dtype).eps * trace
    identity = torch.eye(curvature.shape[2], dtype=curvature.dtype, device=curvature.device)
    return torch.linalg.inv_ex(curvature + (1 + jitter) * identity).inverse


def log_variance(variance: Tensor) -> Tensor:
    return torch.log1p(variance.clamp(min=0))
