"""Bursty cluster matching."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np
from scipy.special import logsumexp, ndtr, softmax
from scipy.stats import chi2

from .._utils import check_integer, check_number, check_option
from ._base import TaskFamily, one_hot, unsquash


@dataclass(frozen=True)
class BurstyClusterTasks(TaskFamily):
    """The context holds bursts of examples from a few clusters; the query joins one of them.

    After Reddy (2024) and Tong and Pehlevan (2025). The clusters and their labels are fixed, so a
    network can either memorise them or match the query to the context. Train on the default
    `mode`, then test on the other two to see which it did.

    The bursts of one prompt have distinct labels and are shuffled together. The last is shorter if
    `burstiness` does not divide N. The query shares the cluster of a random context example.
    Features are mapped to [0, 1] by the normal distribution function. The oracle is exact in every
    mode.

    Parameters
    ----------
    n_features : int, default=8
        The number of features, p.
    n_classes : int, default=32
        The number of classes K. Cluster c has label ``c % K``.
    n_clusters : int, default=2048
        A multiple of K. Cluster centres are standard normal.
    burstiness : int, default=4
        The number of examples in a burst.
    noise : float, default=0.1
        The standard deviation within a cluster, relative to that of the centres.
    mode : {"train", "new_clusters", "swapped_labels"}, default="train"
        The fixed clusters with their labels; fresh clusters in every prompt; or the fixed clusters,
        each under a label other than its own.
    seed : int, default=0
        Decides the fixed clusters.

    Examples
    --------
    >>> from sklearn_icl.tasks import BurstyClusterTasks
    >>> X, y = BurstyClusterTasks().sample(100, n_context=8, random_state=0)
    >>> X_test, y_test = BurstyClusterTasks(mode="new_clusters").sample(100, 8, random_state=1)
    >>> X_test.shape
    (100, 360)
    """

    n_features: int = 8
    n_classes: int = 32
    _: KW_ONLY
    n_clusters: int = 2048
    burstiness: int = 4
    noise: float = 0.1
    mode: Literal["train", "new_clusters", "swapped_labels"] = "train"
    seed: int = 0

    def __post_init__(self) -> None:
        check_integer("n_features", self.n_features, 1)
        check_integer("n_classes", self.n_classes, 2)
        check_integer("burstiness", self.burstiness, 1)
        check_number("noise", self.noise, 0)
        check_option("mode", self.mode, ("train", "new_clusters", "swapped_labels"))
        check_integer("seed", self.seed, 0)
        if check_integer("n_clusters", self.n_clusters, 1) % self.n_classes:
            raise ValueError(
                f"n_clusters must be a multiple of n_classes={self.n_classes}; "
                f"got {self.n_clusters}."
            )

    @property
    def centres(self) -> np.ndarray:
        """The fixed clusters' centres, (n_clusters, p), before the map to [0, 1]."""
        # A stream of its own: sample(random_state=seed) must not redraw these as "new" clusters.
        rng = np.random.default_rng(np.random.SeedSequence(self.seed).spawn(1)[0])
        return rng.standard_normal((self.n_clusters, self.n_features))

    def draw_tasks(self, n_tasks: int, rng: np.random.Generator) -> np.ndarray:
        """Return (T, K): the labels in a random order, of which the bursts take the first few."""
        return rng.random((n_tasks, self.n_classes)).argsort(1)

    def draw_examples(
        self, tasks: np.ndarray, n_examples: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        n_tasks, n_context, k = len(tasks), n_examples - 1, self.n_classes
        if n_context > k * self.burstiness:
            raise ValueError(
                f"n_context must be at most n_classes * burstiness = {k * self.burstiness}, since "
                f"bursts have distinct labels; got {n_context}."
            )
        labels = tasks[:, : max(1, -(-n_context // self.burstiness))]
        if self.mode == "new_clusters":
            centres = rng.standard_normal((*labels.shape, self.n_features))
        else:
            shift = rng.integers(1, k, labels.shape) if self.mode == "swapped_labels" else 0
            among_label = rng.integers(self.n_clusters // k, size=labels.shape)
            centres = self.centres[among_label * k + (labels + shift) % k]
        order = rng.random((n_tasks, n_context)).argsort(1)
        bursts = np.c_[order, rng.integers(max(1, n_context), size=n_tasks)] // self.burstiness
        rows = np.arange(n_tasks)[:, None]
        noise = self.noise * rng.standard_normal((n_tasks, n_examples, self.n_features))
        return ndtr((centres[rows, bursts] + noise) / np.hypot(1, self.noise)), labels[rows, bursts]

    def posterior_predictive(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        points = unsquash(features) * np.hypot(1, self.noise)
        members = one_hot(labels, self.n_classes)
        counts = members.sum(1)
        # The query joins a burst; with an empty context, any label is as likely.
        chance = np.where(counts.any(1, keepdims=True), counts, 1)
        rows, bursts = np.nonzero(chance)
        n, query = counts[rows, bursts], points[rows, -1]
        total = (members.swapaxes(1, 2) @ points[:, :-1])[rows, bursts]
        squares = np.einsum("tnk,tn->tk", members, (points[:, :-1] ** 2).sum(2))[rows, bursts]

        if self.mode == "new_clusters":
            log_density, misfit = self._fresh_cluster(n, total, query)
        else:
            log_density, misfit = self._fixed_clusters(n, total, query, bursts)
        logits = np.full(counts.shape, -np.inf)
        logits[rows, bursts] = log_density + np.log(chance[rows, bursts])
        proba = softmax(logits, axis=1)

        freedom = n.clip(1) * self.n_features
        proba[rows[(squares + misfit) / self.noise**2 > chi2.isf(1e-15, freedom)]] = np.nan
        partial = (counts > 0) & (counts < self.burstiness)
        proba[(counts > self.burstiness).any(1) | (partial.sum(1) > 1)] = np.nan
        return proba

    def _fresh_cluster(
        self, n: np.ndarray, total: np.ndarray, query: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the query's log-density by burst, and its least sum of squares less |x|^2."""
        shrunken = n + self.noise**2
        variance = self.noise**2 * (1 + 1 / shrunken)
        distance = ((query - total / shrunken[:, None]) ** 2).sum(1)
        log_density = -distance / (2 * variance) - self.n_features / 2 * np.log(variance)
        return log_density, -(total**2).sum(1) / n.clip(1)

    def _fixed_clusters(
        self, n: np.ndarray, total: np.ndarray, query: np.ndarray, labels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        log_density, least = np.empty(len(n)), np.empty(len(n))
        all_centres = self.centres
        for label in np.unique(labels):
            own = np.arange(self.n_clusters) % self.n_classes == label
            centres, chosen = all_centres[own == (self.mode == "train")], labels == label
            norms, scale = (centres**2).sum(1), -0.5 / self.noise**2
            misfit = n[chosen, None] * norms - 2 * total[chosen] @ centres.T
            with_query = misfit + norms - 2 * query[chosen] @ centres.T
            log_density[chosen] = logsumexp(scale * with_query, 1) - logsumexp(scale * misfit, 1)
            least[chosen] = misfit.min(1)
        return log_density, least

    def _impossible(self) -> str:
        return (
            f"its context is not bursts of {self.burstiness} examples, each near a cluster that "
            "can have its label. Use the oracle of the mode that the prompts were sampled in."
        )
