"""Train a paper network as if its inputs were standardised, while its weights stay literal.

The paper's networks have no layer that scales their input, and they learn badly from raw prompts.
But scaling is a linear change of their parameters, so the optimiser can step in the scaled ones.
"""

from typing import Any

import numpy as np
import torch
from skorch.callbacks import Callback
from torch import Tensor

Scaling = dict[str, np.ndarray]  # the map from a network's inputs to standardised ones
_LEAST_VARIANCE = 1e-3  # of a direction of the tokens, whose entries have a mean square of 1


def _inverse(sizes: np.ndarray) -> np.ndarray:
    return 1 / np.where(sizes > 1e-30, sizes, 1.0)


class MLPCoordinates:
    """``W_0 x - nu_1`` equals ``W (x - centre) * factors - nu`` for standard weights W and nu."""

    def __init__(self, network: Any, scaling: Scaling) -> None:
        self.weight, self.shift = network.head.weights[0], network.head.shifts[0]
        self.factors = torch.tensor(scaling["factors"]).to(self.weight)
        self.centre = torch.tensor(scaling["centre"]).to(self.weight)

    @staticmethod
    def measure(tokens: np.ndarray, *, sparse: bool) -> Scaling:
        deviations = tokens.reshape(-1, tokens.shape[2]).std(0)
        factors = np.tile(_inverse(deviations), tokens.shape[1])
        return {"factors": factors, "centre": tokens.mean(0).ravel()}

    def to_standard(self) -> None:
        if self.weight.grad is not None:
            if self.shift.grad is not None:
                self.weight.grad.addr_(self.shift.grad, self.centre)
                self.shift.sub_(self.weight @ self.centre)
            self.weight.grad.mul_(self.factors)
            self.weight.div_(self.factors)

    def to_literal(self) -> None:
        if self.weight.requires_grad:
            self.weight.mul_(self.factors)
            if self.shift.requires_grad:
                self.shift.add_(self.weight @ self.centre)
        if self.weight.grad is not None:
            self.weight.grad.div_(self.factors)  # it stays centred, as `Project` wants it


class TransformerCoordinates:
    """Each literal matrix is ``left @ W @ right``, where W acts on whitened tokens."""

    def __init__(self, network: Any, scaling: Scaling) -> None:
        whiten = scaling["matrix"]
        self.reading, self.writing = [], []
        for name, weight in network.named_parameters():
            if name.endswith(("W_Q", "W_K")):  # so that scores do not grow with the token's size
                self.reading.append((weight, *_and_inverse(whiten / len(whiten) ** 0.5, weight)))
            elif name.endswith(("W_V", "W_F1", "A_out")):
                self.reading.append((weight, *_and_inverse(whiten, weight)))
            elif name.endswith(("W_O", "W_F2")):
                self.writing.append((weight, *_and_inverse(np.linalg.inv(whiten), weight)))

    @staticmethod
    def measure(tokens: np.ndarray, *, sparse: bool) -> Scaling:
        """There are no biases to take a mean, but whitening shrinks the mean's direction."""
        rows = tokens.reshape(-1, tokens.shape[2])
        factors = _inverse(np.sqrt((rows**2).mean(0)))
        if sparse:  # mixing the entries would fill in the weights' zeros
            return {"matrix": np.diag(factors)}
        variances, axes = np.linalg.eigh((rows * factors).T @ (rows * factors) / len(rows))
        return {"matrix": axes / np.sqrt(variances.clip(_LEAST_VARIANCE)) @ axes.T * factors}

    def to_standard(self) -> None:
        for weight, right, inverse in self.reading:
            if weight.grad is not None:
                weight.copy_(weight @ inverse)
                weight.grad.copy_(weight.grad @ right.T)
        for weight, left, inverse in self.writing:
            if weight.grad is not None:
                weight.copy_(inverse @ weight)
                weight.grad.copy_(left.T @ weight.grad)

    def to_literal(self) -> None:
        for weight, right, inverse in self.reading:
            if weight.requires_grad:
                weight.copy_(weight @ right)
            if weight.grad is not None:
                weight.grad.copy_(weight.grad @ inverse.T)
        for weight, left, inverse in self.writing:
            if weight.requires_grad:
                weight.copy_(left @ weight)
            if weight.grad is not None:
                weight.grad.copy_(inverse.T @ weight.grad)


def _and_inverse(matrix: np.ndarray, like: Tensor) -> tuple[Tensor, Tensor]:
    return torch.tensor(matrix).to(like), torch.tensor(np.linalg.inv(matrix)).to(like)


class StandardSteps(Callback):
    """Show the optimiser the standard weights and gradients, for the length of its step."""

    runs_first = True

    def __init__(self, scaling: Scaling) -> None:
        self.scaling = scaling

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        self.coordinates_ = net.module_._coordinates(net.module_, self.scaling)
        self.is_standard_ = False

    @torch.no_grad()
    def on_grad_computed(self, net: Any, named_parameters: Any, **kwargs: Any) -> None:
        self.coordinates_.to_standard()
        self.is_standard_ = True

    @torch.no_grad()
    def on_batch_end(self, net: Any, **kwargs: Any) -> None:
        if self.is_standard_:
            self.coordinates_.to_literal()
            self.is_standard_ = False

    def on_train_end(self, net: Any, **kwargs: Any) -> None:
        self.on_batch_end(net)  # a callback may have ended the fit within a step
        del self.coordinates_
