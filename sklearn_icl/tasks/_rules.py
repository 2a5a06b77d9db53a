"""Two classes that follow a noisy rule on features which the task picks."""

import itertools
import math
from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass

import numpy as np

from .._core.parameters import check_number
from ._base import Drawn
from ._simulated import SimulatedTasks, family

_MAX_SUBSETS = 2**16


class _RuleTasks(SimulatedTasks):
    """Features are uniform. A task's last number says whether it swaps its rule's answers."""

    n_classes = 2
    flip: float

    @abstractmethod
    def _answers(self, tasks: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Return the (T, n) answers of T rules on features (T or 1, n, p), before any swap."""

    @abstractmethod
    def _all_rules(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the answers (T, R, N + 1) of every distinct rule, and its prior weight (T, R)."""

    def draw_examples(self, tasks: np.ndarray, n_examples: int, rng: np.random.Generator) -> Drawn:
        features = rng.random((len(tasks), n_examples, self.n_features))
        flipped = rng.random(features.shape[:2]) < self.flip
        labels = self._answers(tasks, features) ^ (tasks[:, -1:] == 1) ^ flipped
        return features, labels.astype(np.int64)

    def posterior_predictive(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        answers, prior = self._all_rules(features)
        signs = np.where(answers, 1, -1)
        label_signs = np.where(labels < 0, 0, 2 * labels - 1)
        margins = (signs[..., :-1] * label_signs[:, None]).sum(2)  # agreements less the others
        log_odds = margins * math.log(1 / self.flip - 1) / 2
        log_odds = np.where(prior > 0, log_odds, 0)
        largest = np.abs(log_odds).max(1, keepdims=True)
        as_it_is, swapped = prior * np.exp(log_odds - largest), prior * np.exp(-log_odds - largest)
        lean = ((as_it_is - swapped) * signs[..., -1]).sum(1) / (as_it_is + swapped).sum(1)
        return 0.5 + np.outer(lean * (0.5 - self.flip), [-1, 1])

    def log_joint(self, tasks: np.ndarray, features: np.ndarray) -> np.ndarray:
        ones = (self._answers(tasks, features[None]) ^ (tasks[:, -1:] == 1)).T
        return np.log(np.where(np.stack([~ones, ones], axis=2), 1 - self.flip, self.flip))


@family
@dataclass(frozen=True)
class ThresholdTasks(_RuleTasks):
    """Each task picks one feature, a threshold on it, and the side that gets the label 1.

    The features are uniform on [0, 1], and there are two classes.

    Parameters
    ----------
    margin : float, default=0.25
        Thresholds are uniform between `margin` and ``1 - margin``.

    Examples
    --------
    >>> from sklearn_icl.tasks import ThresholdTasks
    >>> ThresholdTasks(n_features=1, flip=0.1).bayes_proba([[0.9, 0, 1, 0.8, 0, 0]])
    array([[0.18, 0.82]])
    """

    n_features: int = 8
    _: KW_ONLY
    margin: float = 0.25
    flip: float = 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("margin", self.margin, 0, 0.5, "[)")

    def draw_tasks(self, n_tasks: int, rng: np.random.Generator) -> np.ndarray:
        """Return (T, 3): the feature, the threshold, and 1 if low values get the label 1."""
        feature = rng.integers(self.n_features, size=n_tasks)
        threshold = rng.uniform(self.margin, 1 - self.margin, n_tasks)
        return np.column_stack([feature, threshold, rng.integers(2, size=n_tasks)])

    def _answers(self, tasks: np.ndarray, features: np.ndarray) -> np.ndarray:
        chosen = np.take_along_axis(features, tasks[:, :1, None].astype(np.int64), axis=2)
        return chosen[..., 0] > tasks[:, 1:2]

    def _all_rules(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """All thresholds between two neighbouring values give the same answers."""
        values, ends = features.swapaxes(1, 2), (self.margin, 1 - self.margin)
        edges = np.sort(values.clip(*ends), axis=2)
        edges = np.pad(edges, ((0, 0), (0, 0), (1, 1)), constant_values=((0, 0), (0, 0), ends))
        answers = values[:, :, None] > edges[:, :, :-1, None]
        n_prompts, length, _ = features.shape
        return answers.reshape(n_prompts, -1, length), np.diff(edges).reshape(n_prompts, -1)

    def _working_size(self, n_examples: int) -> int:
        return self.n_features * n_examples * (n_examples + 1)


@family
@dataclass(frozen=True)
class ParityTasks(_RuleTasks):
    """Each task picks a few features, and the label says whether an odd number are above 1/2.

    With two of them this is their exclusive or. No single feature says anything about the label.
    The features are uniform on [0, 1], and half of the tasks swap the two classes.

    Parameters
    ----------
    n_relevant : int, default=2
        How many of them a task picks. There may be 65,536 ways to do so.

    Examples
    --------
    >>> from sklearn_icl.tasks import ParityTasks
    >>> ParityTasks(n_features=2, flip=0.1).bayes_proba([[0.9, 0.2, 0, 1, 0.1, 0.7, 0, 0]])
    array([[0.18, 0.82]])
    """

    n_features: int = 5
    _: KW_ONLY
    n_relevant: int = 2
    flip: float = 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
        p = self.n_features
        check_number("n_relevant", self.n_relevant, 1, p, "[]")
        if math.comb(p, self.n_relevant) > _MAX_SUBSETS:
            raise ValueError(
                f"There are more than {_MAX_SUBSETS:,} ways to pick n_relevant={self.n_relevant} "
                f"of n_features={p}. Lower one of them."
            )

    def draw_tasks(self, n_tasks: int, rng: np.random.Generator) -> np.ndarray:
        """Return (T, p + 1): 1 for each chosen feature, then 1 if even counts get the label 1."""
        chosen = rng.random((n_tasks, self.n_features)).argsort(1) < self.n_relevant
        return np.column_stack([chosen, rng.integers(2, size=n_tasks)])

    def _answers(self, tasks: np.ndarray, features: np.ndarray) -> np.ndarray:
        return ((features > 0.5) * tasks[:, None, :-1]).sum(2) % 2 == 1

    def _all_rules(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        subsets = np.array([*itertools.combinations(range(self.n_features), self.n_relevant)])
        answers = (features > 0.5).swapaxes(1, 2)[:, subsets].sum(2) % 2 == 1
        return answers, np.ones(answers.shape[:2])

    def _working_size(self, n_examples: int) -> int:
        return math.comb(self.n_features, self.n_relevant) * self.n_relevant * n_examples
