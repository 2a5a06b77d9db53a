"""Random supports of the shapes that people have, with queries to score them on."""

from typing import NamedTuple

import numpy as np


class Episode(NamedTuple):
    examples: np.ndarray
    labels: np.ndarray
    unlabelled: np.ndarray
    queries: np.ndarray
    answers: np.ndarray  # a stranger's is the number of classes


class Shape(NamedTuple):
    """How many examples and queries each class has. A class without examples is the strangers'."""

    examples: tuple
    queries: tuple | int = 4
    unlabelled: int = 0
    wrong: float = 0.0  # the share of the examples that carry another class's label

    def draw(self, X, y, rng):
        n_classes = len(self.examples)
        counts = np.transpose(np.broadcast_arrays(self.examples, self.unlabelled, self.queries))
        parts = [
            np.split(rng.permutation(np.flatnonzero(y == name)), np.cumsum(own))[:3]
            for name, own in zip(rng.permutation(np.unique(y))[:n_classes], counts, strict=True)
        ]
        examples, unlabelled, queries = (X[np.hstack(rows)] for rows in zip(*parts, strict=True))
        labels, _, answers = (np.arange(n_classes).repeat(each) for each in counts.T)
        wrong = rng.permutation(len(labels))[: round(self.wrong * len(labels))]
        labels[wrong] = (labels[wrong] + rng.integers(1, n_classes, len(wrong))) % n_classes
        return Episode(examples, labels, unlabelled, queries, answers)

    def episodes(self, X, y, n, seed):
        rng = np.random.default_rng(seed)
        return [self.draw(X, y, rng) for _ in range(n)]
