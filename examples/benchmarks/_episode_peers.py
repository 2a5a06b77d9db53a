"""The usual few-shot methods. Each is fitted on some classes, and returns a map to logits."""

from itertools import product

import numpy as np
import torch
from scipy.linalg import eigh
from sklearn.covariance import shrunk_covariance
from sklearn.preprocessing import normalize
from torch import nn


def class_means(rows, labels):
    return np.array([rows[labels == each].mean(0) for each in np.unique(labels)])


def nearest_mean(embed):
    return lambda support, slots, queries: (
        normalize(embed(queries)) @ normalize(class_means(normalize(embed(support)), slots)).T
    )


def cosine(X, y, centred):
    centre = X.mean(0) * centred
    return nearest_mean(lambda rows: rows - centre)


def plda(X, y, shrinkages):
    means, centre = class_means(X, y), X.mean(0)
    residuals = X - means[np.unique(y, return_inverse=True)[1]]
    pairs = zip((means, residuals), shrinkages, strict=True)
    spread, axes = eigh(*(shrunk_covariance(np.cov(rows.T), share) for rows, share in pairs))

    def logits(support, slots, queries):
        counts = np.bincount(slots)[:, None]
        uncertainty = 1 / (counts + 1 / spread)
        expected = (class_means(support, slots) - centre) @ axes * counts * uncertainty
        errors = ((queries - centre) @ axes)[:, None] - expected
        return -(errors**2 / (1 + uncertainty) + np.log1p(uncertainty)).sum(2) / 2

    return logits


def prototypical(X, y, n_steps):
    """Snell, Swersky and Zemel's network, with cosines, a residual MLP and noisy inputs."""
    torch.manual_seed(0)
    rng, p, centre, scale = np.random.default_rng(0), X.shape[1], X.mean(0), X.std(0).mean()
    layers = nn.Sequential(nn.Linear(p, 512), nn.GELU(), nn.Linear(512, p))
    optimiser = torch.optim.AdamW(layers.parameters(), 0.003, weight_decay=1.0, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, n_steps)
    members = [np.flatnonzero(y == each) for each in np.unique(y)]

    def embed(rows, noise=0.0):
        x = torch.tensor((rows - centre) / scale).float()
        x = x + noise * torch.randn_like(x) if noise else x
        return nn.functional.normalize(x + layers(x), dim=-1)

    for _ in range(n_steps):
        classes = rng.permutation(len(members))[:24]
        rows = [rng.choice(members[each], 6, replace=False) for each in classes]
        support, queries = embed(X[np.array(rows)], noise=0.7).chunk(2, dim=1)
        logits = 12 * queries @ nn.functional.normalize(support.mean(1)).T  # (C, 3, C)
        loss = -logits.log_softmax(2).diagonal(dim1=0, dim2=2).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return nearest_mean(torch.no_grad()(lambda rows: embed(rows).numpy()))


PEERS = {
    "cosine with the class mean": (cosine, [False, True]),
    "PLDA": (plda, list(product((0.1, 0.5, 0.8, 0.95), (0.3, 0.7, 0.9, 0.97)))),
    "prototypical network": (prototypical, [10, 100, 800]),
}
