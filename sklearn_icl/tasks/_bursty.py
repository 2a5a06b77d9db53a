"""Bursty cluster matching."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np
from scipy.special import log_softmax, logsumexp, ndtr

from .._core.arrays import ceil_divide, one_hot
from .._core.parameters import check_number, check_option
from ._base import Drawn, unsquash
from ._bursty_oracle import BurstyOracle
from ._distinct import draw_sets
from ._simulated import SimulatedTasks, family

_IN_CONTEXT_TESTS = ("new_clusters", "swapped_labels")


@family
@dataclass(frozen=True)
class BurstyClusterTasks(SimulatedTasks):
    """The context holds bursts of examples from a few clusters; the query joins one of them.

    After Reddy (2024) and Tong and Pehlevan (2025). The clusters and their labels are fixed, so a
    network can either memorise them or match the query to the context. Train on the default
    `mode`, then test on the other three to see which it did.

    The bursts of one prompt have distinct labels and are shuffled together. The last is shorter if
    `burstiness` does not divide N. The query shares the cluster of a random context example.
    Features are mapped to [0, 1] by the normal distribution function. The oracle is exact in every
    mode.

    Parameters
    ----------
    n_classes : int, default=32
        The number of classes K. Cluster c has label ``c % K``.
    n_clusters : int, default=2048
        A multiple of K. Cluster centres are standard normal.
    burstiness : int, default=4
        The number of examples in a burst.
    noise : float, default=0.1
        The standard deviation within a cluster, relative to that of the centres.
    bursty_share : float, default=1.0
        The share of training prompts that have bursts. In the others, each example and the query
        draw their clusters independently.
    zipf_exponent : float, default=0.0
        Cluster c is drawn with a probability proportional to ``(c + 1) ** -zipf_exponent``. The
        clusters of a prompt's bursts are such draws, on the condition that their labels differ.
    mode : {"train", "new_clusters", "swapped_labels", "in_weights"}, default="train"
        "train" has the fixed clusters with their labels. Two tests can be passed only by reading
        the context: "new_clusters" has fresh clusters in every prompt, and "swapped_labels" has
        the fixed ones, each under a label other than its own. Both always have bursts, and draw
        all clusters alike. "in_weights" can be passed only from memory: its examples are drawn
        independently from all clusters except the query's.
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
    bursty_share: float = 1.0
    zipf_exponent: float = 0.0
    mode: Literal["train", "new_clusters", "swapped_labels", "in_weights"] = "train"
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("bursty_share", self.bursty_share, 0, 1, "[]")
        check_number("zipf_exponent", self.zipf_exponent, 0, 10, "[]")
        check_option("mode", self.mode, ("train", *_IN_CONTEXT_TESTS, "in_weights"))
        if self.n_clusters % self.n_classes:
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

    def draw_examples(self, tasks: np.ndarray, n_examples: int, rng: np.random.Generator) -> Drawn:
        share = self._share_with_bursts()
        bursty = rng.random(len(tasks)) < share if 0 < share < 1 else np.full(len(tasks), share > 0)
        centres = np.empty((len(tasks), n_examples, self.n_features))
        labels = np.empty((len(tasks), n_examples), dtype=np.int64)
        if share > 0:
            centres[bursty], labels[bursty] = self._draw_bursts(tasks[bursty], n_examples - 1, rng)
        if share < 1:
            clusters = self._draw_independently(int((~bursty).sum()), n_examples - 1, rng)
            centres[~bursty], labels[~bursty] = self.centres[clusters], clusters % self.n_classes
        noise = self.noise * rng.standard_normal(centres.shape)
        return ndtr((centres + noise) / np.hypot(1, self.noise)), labels

    def posterior_predictive(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        oracle = BurstyOracle(
            points=unsquash(features) * np.hypot(1, self.noise),
            members=one_hot(labels, self.n_classes),
            centres=self.centres,
            log_weights=self._log_weights(),
            burstiness=self.burstiness,
            noise=self.noise,
        )
        share, kinds = self._share_with_bursts(), []
        if share > 0:
            kinds.append(np.log(share) + oracle.bursts(self.mode))
        if self.mode == "in_weights":
            kinds.append(oracle.without_query_cluster())
        elif share < 1:
            kinds.append(np.log1p(-share) + oracle.independent())
        joint = logsumexp(kinds, axis=0)
        with np.errstate(invalid="ignore"):
            return np.exp(joint - logsumexp(joint, axis=1, keepdims=True))

    def _share_with_bursts(self) -> float:
        return self.bursty_share if self.mode == "train" else float(self.mode in _IN_CONTEXT_TESTS)

    def _log_weights(self) -> np.ndarray:
        exponent = 0.0 if self.mode in _IN_CONTEXT_TESTS else self.zipf_exponent
        return log_softmax(-exponent * np.log(np.arange(1, self.n_clusters + 1)))

    def _draw_bursts(
        self, tasks: np.ndarray, n_context: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the centre and the label of each example, and of the query."""
        n_tasks, k = len(tasks), self.n_classes
        if n_context > k * self.burstiness:
            raise ValueError(
                f"n_context must be at most n_classes * burstiness = {k * self.burstiness}, since "
                f"bursts have distinct labels; got {n_context}."
            )
        labels = tasks[:, : max(1, ceil_divide(n_context, self.burstiness))]
        if self.mode == "new_clusters":
            centres = rng.standard_normal((*labels.shape, self.n_features))
        elif self.mode == "train" and self.zipf_exponent:
            clusters = self._draw_skewed_clusters(tasks, labels.shape[1], rng)
            centres, labels = self.centres[clusters], clusters % k
        else:
            shift = rng.integers(1, k, labels.shape) if self.mode == "swapped_labels" else 0
            among_label = rng.integers(self.n_clusters // k, size=labels.shape)
            centres = self.centres[among_label * k + (labels + shift) % k]
        order = rng.random((n_tasks, n_context)).argsort(1)
        bursts = np.c_[order, rng.integers(max(1, n_context), size=n_tasks)] // self.burstiness
        rows = np.arange(n_tasks)[:, None]
        return centres[rows, bursts], labels[rows, bursts]

    def _draw_skewed_clusters(
        self, tasks: np.ndarray, n_bursts: int, rng: np.random.Generator
    ) -> np.ndarray:
        log_weights = self._log_weights().reshape(-1, self.n_classes)  # a column for each label
        chosen = draw_sets(logsumexp(log_weights, axis=0), n_bursts, len(tasks), rng)
        labels = tasks[np.take_along_axis(chosen, tasks, 1)].reshape(-1, n_bursts)
        thresholds = np.exp(log_softmax(log_weights, axis=0)).cumsum(0)[:-1]
        among_label = np.empty_like(labels)
        for label in np.unique(labels):
            own = labels == label
            among_label[own] = thresholds[:, label].searchsorted(rng.random(own.sum()))
        return among_label * self.n_classes + labels

    def _draw_independently(
        self, n_tasks: int, n_context: int, rng: np.random.Generator
    ) -> np.ndarray:
        weights = np.exp(self._log_weights())
        ends, draws = weights.cumsum(), rng.random((n_tasks, n_context + 1))
        if self.mode == "in_weights":  # the examples' draws skip the query's stretch of [0, 1]
            query, context = ends[:-1].searchsorted(draws[:, -1:]), draws[:, :-1]
            context *= 1 - weights[query]
            context += weights[query] * (context > ends[query] - weights[query])
        return ends[:-1].searchsorted(draws)

    def _working_size(self, n_examples: int) -> int:
        of_clusters = n_examples * self.n_clusters if self._share_with_bursts() < 1 else 0
        return super()._working_size(n_examples) + of_clusters // 4

    def _impossible(self) -> str:
        pattern = f"bursts of {self.burstiness} examples" if self._share_with_bursts() == 1 else ""
        return (
            f"its context is not {pattern or 'made of examples'}, each near a cluster that can "
            "have its label. Use the oracle of the mode that the prompts were sampled in."
        )
