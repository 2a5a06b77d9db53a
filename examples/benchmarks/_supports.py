"""Random supports of the shapes that people have, and models trained on old classes."""

from typing import NamedTuple

import numpy as np

from sklearn_icl import ICLTransformerClassifier
from sklearn_icl.tasks import EpisodeTasks


class Episode(NamedTuple):
    examples: np.ndarray
    labels: np.ndarray
    unlabelled: np.ndarray
    queries: np.ndarray
    answers: np.ndarray  # the number of classes, for a query of none of them


class Shape(NamedTuple):
    """How many examples and queries each class has. One without examples is unknown."""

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


EVEN_SHAPES = {
    "5 classes of 1": Shape((1,) * 5),
    "5 of 5": Shape((5,) * 5),
    "10 of 16": Shape((16,) * 10),
}


def trained(X, y, report, Classifier=ICLTransformerClassifier):
    model = Classifier(max_steps=report.size("auto", 2), random_state=0)
    return model.fit_tasks(EpisodeTasks(X, y, n_classes=10), n_context=50)
