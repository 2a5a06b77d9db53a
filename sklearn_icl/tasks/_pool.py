"""A finite pool of tasks, for studies of task diversity."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from .._core.arrays import row_chunks
from .._core.parameters import check_integer
from .._core.references import related
from .._core.seeds import Seed, as_generator
from ..prompts._examples import real_examples
from ._base import Drawn, TaskFamily


@related("TaskFamily, sklearn_icl.experiments.risk_vs_pool_size", "bayes")
class FinitePoolTasks(TaskFamily):
    """Every prompt comes from one of a fixed set of tasks, and the oracle enumerates them.

    Parameters
    ----------
    family : TaskFamily
        The kind of task. It must implement ``log_joint``, so a task's examples are independent.
    pool : int or array-like
        How many tasks to draw from `family`, or the tasks' parameters themselves, in the form
        that ``family.draw_tasks`` returns.
    random_state : int, Generator, RandomState or None, default=0
        Decides which tasks are drawn into the pool.

    Attributes
    ----------
    tasks : ndarray
        The parameters of the pool's tasks.

    Examples
    --------
    >>> from sklearn_icl.tasks import FinitePoolTasks, GaussianMixtureTasks
    >>> tasks = FinitePoolTasks(GaussianMixtureTasks(), 16)
    >>> X, y = tasks.sample(100, n_context=12, random_state=0)
    >>> tasks.bayes_proba(X).shape
    (100, 3)
    """

    def __init__(
        self, family: TaskFamily, pool: int | ArrayLike, *, random_state: Seed = 0
    ) -> None:
        if getattr(type(family), "log_joint", TaskFamily.log_joint) is TaskFamily.log_joint:
            raise ValueError(
                f"family must be a TaskFamily that implements log_joint; {family!r} does not."
            )
        self.family = family
        self.n_features, self.n_classes = family.n_features, family.n_classes
        self.feature_range = family.feature_range
        if np.ndim(pool) == 0:
            size = check_integer("pool", pool, 1)
            self.tasks = family.draw_tasks(size, as_generator(random_state))
            return
        self.tasks = np.array(pool)
        shape = family.draw_tasks(1, np.random.default_rng(0)).shape[1:]
        if self.tasks.shape[1:] != shape or not len(self.tasks):
            raise ValueError(
                f"pool must hold one or more tasks, each of shape {shape}; got {self.tasks.shape}."
            )

    def draw_tasks(self, n_tasks: int, rng: np.random.Generator) -> np.ndarray:
        return self.tasks[rng.integers(len(self.tasks), size=n_tasks)]

    def draw_examples(self, tasks: np.ndarray, n_examples: int, rng: np.random.Generator) -> Drawn:
        return self.family.draw_examples(tasks, n_examples, rng)

    def log_joint(self, tasks: np.ndarray, features: np.ndarray) -> np.ndarray:
        joint = self.family.log_joint(tasks, features)
        if joint.shape != (expected := (len(features), len(tasks), self.n_classes)):
            raise ValueError(f"log_joint returned shape {joint.shape}; expected {expected}.")
        return joint

    def posterior_predictive(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        n_prompts, length, p = features.shape
        real = real_examples(labels >= 0)
        # Padding borrows the query's features, so that log_joint sees only possible values.
        features = np.where(real[..., None], features, features[:, -1:])
        total = np.full((n_prompts, self.n_classes), -np.inf)  # log P(prompt, query label)
        for members in row_chunks(len(self.tasks), length * self.n_classes, 2**14):
            tasks = self.tasks[members]
            for rows in row_chunks(n_prompts, length * len(tasks) * self.n_classes):
                joint = self.log_joint(tasks, features[rows].reshape(-1, p))
                joint = joint.reshape(-1, length, len(tasks), self.n_classes)
                known = labels[rows]
                seen = joint[np.arange(len(known))[:, None], np.arange(length - 1), :, known]
                evidence = np.where(real[rows, :-1, None], seen, 0.0).sum(1)
                mixed = logsumexp(evidence[..., None] + joint[:, -1], axis=1)
                total[rows] = np.logaddexp(total[rows], mixed)
        with np.errstate(invalid="ignore"):
            return np.exp(total - logsumexp(total, axis=1, keepdims=True))

    def __repr__(self) -> str:
        return f"FinitePoolTasks({self.family!r}, {len(self.tasks)})"
