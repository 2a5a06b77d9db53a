"""Random supports with random mixtures of untidiness, and the plain methods to compare with.

Run as a script with two numbers, it tries that range of seeds and prints the worst ones.
"""

import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from sklearn_icl import InContextClassifier

N_QUERIES = 300


def draw(seed):
    rng = np.random.default_rng(seed)
    k, p = rng.choice([2, 2, 3, 5, 12]), rng.choice([1, 2, 5, 20, 100, 300])
    counts = np.ceil(rng.choice([1, 3, 8, 25]) * rng.lognormal(0, rng.choice([0, 0.7]), k))
    counts = counts.astype(int).clip(1, 80)
    means = rng.normal(size=(k, p)) * rng.choice([0, 1, 2, 4]) / p**0.3
    spreads, is_discrete = rng.lognormal(0, rng.choice([0, 0, 0.6]), (k, 1)), rng.random() < 0.2

    def rows(labels):
        values = means[labels] + spreads[labels] * rng.normal(size=(len(labels), p))
        return values.round() if is_discrete else values

    y, truth = np.arange(k).repeat(counts), rng.choice(k, N_QUERIES, p=counts / counts.sum())
    task = SimpleNamespace(X=rows(y), y=y, weights=np.ones(len(y)), queries=rows(truth))
    task.n_examples = len(y)
    task.truth, task.k, task.unlabelled, task.changes = truth, k, None, []
    if rng.random() < 0.25:
        task.unlabelled = rows(rng.choice(k, 150, p=rng.dirichlet([1] * k)))
    for change in (wrong_labels, light_nonsense, copies, outliers, zeros, spam, offset):
        if rng.random() < 0.25:
            change(task, rng)
            task.changes.append(change.__name__)
    task.given = (
        as_frames(task, rng) if rng.random() < 0.3 else (task.X, task.queries, task.unlabelled)
    )
    return task


def add(task, rows, labels, weights):
    task.X, task.y = np.r_[task.X, rows], np.r_[task.y, labels]
    task.weights = np.r_[task.weights, np.broadcast_to(weights, len(labels))]


def wrong_labels(task, rng):
    chosen = np.flatnonzero((rng.random(len(task.y)) < 0.12) & (np.diff(task.y, prepend=-1) == 0))
    task.y[chosen] = rng.integers(task.k, size=len(chosen))


def light_nonsense(task, rng):
    chosen = rng.integers(len(task.y), size=len(task.y))
    noise = rng.normal(size=task.X.shape)
    add(task, task.X[chosen] + noise, rng.integers(task.k, size=len(chosen)), 0.01)
    task.weights *= rng.choice([1, 100])


def copies(task, rng):
    chosen = np.flatnonzero(rng.random(len(task.y)) < rng.choice([0.3, 1])).repeat(
        rng.integers(1, 5)
    )
    noise = rng.choice([0, 1e-4, 0.1, 0.4]) * rng.normal(size=task.X[chosen].shape)
    add(task, task.X[chosen] + noise, task.y[chosen], task.weights[chosen])


def outliers(task, rng):
    n = 1 + len(task.y) // 40
    add(
        task,
        rng.choice([30, 1e6]) * rng.normal(size=task.X[:n].shape),
        rng.choice(task.y, n),
        task.weights[0],
    )


def zeros(task, rng):
    add(task, 0 * task.X[:2], rng.choice(task.y, 2), task.weights[0])


def spam(task, rng):
    more = task.queries[0] + 0.02 * rng.normal(size=(200, task.X.shape[1]))
    task.unlabelled = more if task.unlabelled is None else np.r_[task.unlabelled, more]


def offset(task, rng):
    shift, factor = 1000 * rng.normal(size=task.X.shape[1]), rng.choice([1e-8, 1e8])
    task.X, task.queries = factor * (task.X + shift), factor * (task.queries + shift)
    if task.unlabelled is not None:
        task.unlabelled = factor * (task.unlabelled + shift)


def as_frames(task, rng):
    """Put useless columns of every kind beside the rows."""
    task.changes.append("frames")

    def frame(rows, first_id):
        n = len(rows)
        own = (
            {"vector": list(rows)}
            if rows.shape[1] > 5
            else {f"x{i}": x for i, x in enumerate(rows.T)}
        )
        return pd.DataFrame(own).assign(
            row_id=first_id + np.arange(n),
            colour=rng.choice(["red", "green", "blue", None], n),
            day=np.datetime64("2024-01-01") + rng.integers(900, size=n),
            version=3,
        )

    unlabelled = None if task.unlabelled is None else frame(task.unlabelled, 9000)
    return frame(task.X, 0), frame(task.queries, 5000), unlabelled


def shortfalls(seed):
    """Return the accuracy lost to the nearest mean, and the log loss lost to the frequencies.

    Each is less an allowance for luck, since a few examples may well look separable by chance.
    """
    task = draw(seed)
    X, queries, unlabelled = task.given
    classifier = InContextClassifier().fit(X, task.y, task.weights, X_unlabeled=unlabelled)
    proba, members = classifier.predict_proba(queries), np.eye(task.k)[task.y].T * task.weights
    nearest = cdist(task.queries, members @ task.X / members.sum(1, keepdims=True)).argmin(1)
    counts = members.sum(1) / task.weights.max() + 1
    losses = -np.log(proba[np.arange(N_QUERIES), task.truth] * counts.sum() / counts[task.truth])
    lost = np.mean(nearest == task.truth) - np.mean(proba.argmax(1) == task.truth)
    return lost - 1 / task.n_examples, losses.mean() - 6 / task.n_examples


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]), int(sys.argv[2]))
    for name, values in zip(
        ("accuracy", "log loss"), np.transpose([*map(shortfalls, seeds)]), strict=True
    ):
        print(
            name,
            "mean",
            values.mean().round(3),
            "quantiles",
            np.quantile(values, [0.9, 0.99, 1]).round(3),
        )
        for place in np.argsort(-values)[:8]:
            task = draw(seeds[place])
            print(f"  {values[place]:.2f} seed {seeds[place]}", task.X.shape, task.k, *task.changes)
