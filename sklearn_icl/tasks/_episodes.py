"""Tasks made of the classes of a labelled data set."""

import copy
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length

from .._core.arrays import spread_rows
from .._core.inputs import check_index, check_rows, column_names
from .._core.parameters import check_integer, check_number
from .._core.references import related
from .._core.seeds import Seed, as_generator
from ..prompts._examples import origin_of
from ..prompts._labels import check_labels, group_numbers
from ..prompts._layout import PromptLayout, check_layout_size
from ._base import Drawn, TaskFamily


@related("sklearn_icl.nn.MetricNetwork, sklearn_icl.InContextClassifier", "episodes")
class EpisodeTasks(TaskFamily):
    """Each task, or *episode*, is a few classes of a data set under new slot names.

    A prompt's classes have uneven counts, and each has an example if there is room. The query is
    equally likely to be of any class that has one. No row occurs twice in a prompt. Real data has
    no known Bayes probabilities, so score predictions against the labels.

    Parameters
    ----------
    X : array, data frame or tensor of shape (n_rows, p)
        Numeric features, such as embeddings. They are kept as float32.
    y : array-like of shape (n_rows,)
        The rows' classes. Each needs at least two rows.
    n_classes : int, default=5
        The number of classes in a task, K.

    Attributes
    ----------
    classes : ndarray
        The data set's labels, sorted.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn_icl.tasks import EpisodeTasks
    >>> tasks = EpisodeTasks(*load_digits(return_X_y=True), n_classes=3)
    >>> old, new = tasks.split(4, random_state=0)
    >>> len(old.classes), len(new.classes), new.sample(100, n_context=9)[0].shape
    (6, 4, (100, 670))
    """

    feature_range = (-np.inf, np.inf)

    def __init__(self, X: ArrayLike, y: ArrayLike, *, n_classes: int = 5) -> None:
        self.n_classes = check_integer("n_classes", n_classes, 2)
        check_index(X, y, "y")
        features, labels = check_rows(X), check_labels(y)
        self._origin = origin_of(features[spread_rows(len(features), 2000)])
        features = features.astype(np.float64 if self._origin.any() else np.float32)
        check_consistent_length(features, labels)
        self.n_features, self._column_names = features.shape[1], column_names(X)
        check_layout_size(PromptLayout(self.n_features, self.n_classes, 0))
        self._hold(features, labels, "y has")

    def split(
        self, test_size: float, *, groups: ArrayLike | None = None, random_state: Seed = None
    ) -> tuple[Self, Self]:
        """Return two families that have no class in common: one to train on, and one to test.

        Parameters
        ----------
        test_size : float or int
            The share, or the number, of the classes to test on.
        groups : array-like of shape (n_rows,), default=None
            Each row's group, such as its domain or alphabet. A group's classes stay together, so
            the test family comes as near to `test_size` as whole groups in a random order allow.
        random_state : int, Generator, RandomState or None, default=None
            With an int, the split is repeatable.

        Returns
        -------
        train, test : EpisodeTasks
            Each has the rows of its own classes, in their original order.
        """
        if isinstance(test_size, Integral):
            wanted = check_number("test_size", test_size, 1, len(self.classes), "[)")
        else:
            wanted = check_number("test_size", test_size, 0, 1) * len(self.classes)
        group_of = np.arange(len(self.classes)) if groups is None else self._groups(groups)
        order = as_generator(random_state).permutation(group_of.max() + 1)
        totals = np.bincount(group_of)[order].cumsum()[:-1]
        tested = np.isin(group_of, order[: np.abs(totals - wanted).argmin() + 1])[self._codes]
        train, test = copy.copy(self), copy.copy(self)
        for part, rows, name in ((train, ~tested, "training"), (test, tested, "test")):
            where = f"With test_size={test_size}, the {name} family would have"
            part._hold(self._features[rows], self.classes[self._codes[rows]], where)
        return train, test

    def draw_tasks(self, n_tasks: int, rng: np.random.Generator) -> np.ndarray:
        """Return (T, K): the place in `classes` of each slot's class."""
        return np.array(
            [rng.choice(len(self.classes), self.n_classes, replace=False) for _ in range(n_tasks)]
        )

    def draw_examples(self, tasks: np.ndarray, n_examples: int, rng: np.random.Generator) -> Drawn:
        slots = self._draw_slots(tasks, n_examples - 1, rng)
        rows = np.empty_like(slots)
        for index, classes in enumerate(tasks):
            for slot, count in enumerate(np.bincount(slots[index])):
                members = self._members[classes[slot]]
                rows[index, slots[index] == slot] = rng.choice(members, count, replace=False)
        return self._features[rows], slots

    def bayes_proba(self, X: ArrayLike) -> np.ndarray:
        """Raise NotImplementedError: real data has no known Bayes probabilities."""
        raise NotImplementedError(
            "EpisodeTasks has no Bayes probabilities, since its data is real. Score against the "
            "labels, with make_truncated_kl_scorer() and no oracle."
        )

    def __repr__(self) -> str:
        size = f"{len(self._codes):,} rows of {len(self.classes):,} classes"
        return f"EpisodeTasks(<{size}>, n_classes={self.n_classes})"

    def _hold(self, features: np.ndarray, labels: np.ndarray, where: str) -> None:
        classes, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        if len(classes) < self.n_classes:
            raise ValueError(
                f"{where} {len(classes)} classes, too few for episodes of "
                f"n_classes={self.n_classes}. Lower n_classes, or give it more classes."
            )
        if len(lone := classes[sizes < 2]):
            raise ValueError(
                f"A class needs two rows, an example and a query, but {len(lone):,} have only one, "
                f"such as {lone[:5].tolist()}. Add rows to those classes, or leave them out."
            )
        self.classes, self._features, self._codes, self._sizes = classes, features, codes, sizes
        self._members = np.split(codes.argsort(kind="stable"), sizes.cumsum()[:-1])

    def _draw_slots(
        self, tasks: np.ndarray, n_context: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return the slots (T, N + 1). Examples arrive at a rate of each class's own."""
        smallest = np.argsort(self._sizes, kind="stable")[: self.n_classes]
        if (room := self._sizes[smallest].sum() - 1) < n_context:
            raise ValueError(
                f"n_context={n_context} is too long for the smallest classes: an episode of "
                f"{self.classes[smallest].tolist()} has only {room} rows besides its query. Lower "
                "n_context, raise n_classes, or leave out the classes with too few rows."
            )
        n_tasks, k = tasks.shape
        query, depth = rng.integers(k, size=(n_tasks, 1)), min(n_context + 1, self._sizes.max())
        waits = rng.exponential(size=(n_tasks, k, depth)) / rng.exponential(size=(n_tasks, k, 1))
        arrivals, is_asked = waits.cumsum(2), np.arange(k) == query
        arrivals[..., 0] = -rng.random((n_tasks, k)) - is_asked  # first one of each class
        arrivals[np.arange(depth) >= (self._sizes[tasks] - is_asked)[..., None]] = np.inf
        context = arrivals.reshape(n_tasks, -1).argsort(1)[:, :n_context] // depth
        return np.hstack([rng.permuted(context, axis=1), query])

    def _groups(self, groups: Any) -> np.ndarray:
        numbers = group_numbers(groups, len(self._codes))
        group_of = numbers[[rows[0] for rows in self._members]]
        if (astray := group_of[self._codes] != numbers).any():
            label = self.classes.tolist()[self._codes[astray.argmax()]]
            raise ValueError(f"The class {label!r} has rows in several groups; it must have one.")
        if not group_of.any():
            raise ValueError("groups has a single value, so no whole group can be held out.")
        return group_of
