"""Classes whose means differ in a few oblique directions, under noise that is loud in others."""

from functools import cache

import numpy as np

from sklearn_icl import ICLTransformerClassifier
from sklearn_icl.tasks import EpisodeTasks

P, N_TELLING = 10, 3
ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(P, P)))[0]
SPREAD = 2.0


def pool(n_classes=60, n_rows=12, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(n_classes).repeat(n_rows)
    telling = rng.normal(0, SPREAD, (n_classes, N_TELLING))[y] + rng.normal(
        size=(len(y), N_TELLING)
    )
    return np.c_[telling, rng.normal(0, 4, (len(y), P - N_TELLING))] @ ROTATION, y


def bayes_proba(support, labels, queries):
    """The exact predictive for equally likely classes."""
    support, queries = ((each @ ROTATION.T)[:, :N_TELLING] for each in (support, queries))
    columns = []
    for label in np.unique(labels):
        own = support[labels == label]
        precision = len(own) + SPREAD**-2
        variance, errors = 1 + 1 / precision, queries - own.sum(0) / precision
        columns.append(np.exp(-(errors**2).sum(1) / variance / 2) / variance ** (N_TELLING / 2))
    return np.column_stack(columns) / np.sum(columns, axis=0)[:, None]


@cache
def trained(Classifier=ICLTransformerClassifier):
    model = Classifier(width=4, max_steps=40, random_state=0)
    return model.fit_tasks(EpisodeTasks(*pool(), n_classes=4), n_context=12)
