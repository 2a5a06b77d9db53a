"""Rows to predict, each with the known rows that it may read."""

from typing import NamedTuple, Protocol

import numpy as np

from .._tables.known_rows import KnownRows


class Queries(NamedTuple):
    features: np.ndarray
    times: np.ndarray  # (Q, 2)
    starts: np.ndarray  # where each query's group begins among the known rows
    n_known: np.ndarray  # how many rows from there on it reads

    def take(self, chosen: np.ndarray | slice) -> "Queries":
        return Queries(*(each[chosen] for each in self))


class Ensemble(Protocol):
    """The M fitted networks of a model, ready to predict."""

    looks_ahead: bool  # whether it was trained on every distance from the last known row

    def predict(self, rows: KnownRows, queries: Queries) -> np.ndarray:
        """Return (M, Q, K) predictions: probabilities, or for numbers the mean alone."""

    def predict_without_each(self, rows: KnownRows, query: Queries) -> np.ndarray:
        """Return one query's (M, n, K) predictions, with each of its n rows left out in turn."""
