"""What every task family does the same way: flatten, check and work in chunks."""

from abc import abstractmethod
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri
from sklearn.utils import check_array

from .._core.arrays import row_chunks
from .._core.class_names import StoredByName
from .._core.inputs import check_finite, from_tensor
from .._core.parameters import check_integer
from .._core.references import related
from .._core.seeds import Seed, as_generator
from ..prompts._layout import PromptLayout, as_tokens, find_fault, flatten, unflatten

Drawn: TypeAlias = tuple[np.ndarray, np.ndarray]  # features and labels


@related("GaussianMixtureTasks, FinitePoolTasks", "liu", "bayes")
class TaskFamily(StoredByName):
    """A distribution over tasks; subclass it to add your own.

    A subclass sets `n_features` and `n_classes`, and implements :meth:`draw_tasks` and
    :meth:`draw_examples`. For an oracle it adds :meth:`posterior_predictive`, or adds
    :meth:`log_joint` and is wrapped in :class:`FinitePoolTasks`.

    Attributes
    ----------
    n_features, n_classes : int
        p and K.
    feature_range : tuple of float
        The values that features can take; (0, 1) unless a subclass says otherwise.
    """

    n_features: int
    n_classes: int
    feature_range: tuple[float, float] = (0.0, 1.0)

    def sample(
        self, n_tasks: int, n_context: int, random_state: Seed = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw one prompt from each of `n_tasks` tasks.

        Parameters
        ----------
        n_tasks : int
            The number of tasks, T.
        n_context : int
            N, the number of labelled examples in a prompt.
        random_state : int, Generator, RandomState or None, default=None
            With an int, the result is repeatable.

        Returns
        -------
        X : ndarray of shape (T, (p + K) * (N + 1))
            Flattened prompts.
        y : ndarray of shape (T,)
            The queries' labels, from 0 to K - 1.
        """
        n_tasks = check_integer("n_tasks", n_tasks, 1)
        length = check_integer("n_context", n_context, 0) + 1
        rng = as_generator(random_state)
        X = np.empty((n_tasks, (self.n_features + self.n_classes) * length))
        y = np.empty(n_tasks, dtype=np.int64)
        for rows in row_chunks(n_tasks, self._working_size(length), 2**18):
            size = rows.stop - rows.start
            features, labels = self.draw_examples(self.draw_tasks(size, rng), length, rng)
            shapes = ((size, length, self.n_features), (size, length))
            if (features.shape, labels.shape) != shapes:
                raise ValueError(
                    f"draw_examples returned shapes {features.shape} and {labels.shape}; "
                    f"expected {shapes[0]} and {shapes[1]}."
                )
            if not np.isin(labels, np.arange(self.n_classes)).all():
                raise ValueError(
                    f"draw_examples must return labels from 0 to {self.n_classes - 1}."
                )
            X[rows], y[rows] = flatten(features, labels[:, :-1], self.n_classes), labels[:, -1]
        return X, y

    def bayes_proba(self, X: ArrayLike) -> np.ndarray:
        """Return p0: the probability of each query's label given its whole prompt.

        The unknown task is integrated out, so this is not the drawn task's own P(y | x).

        Parameters
        ----------
        X : array-like of shape (T, d)
            Flattened prompts of any context length, padded or not.

        Returns
        -------
        proba : ndarray of shape (T, K)
            The posterior predictive probabilities.
        """
        prompts = check_array(from_tensor(X), ensure_all_finite=False)
        check_finite(prompts)
        layout = self._read_layout(prompts)
        proba = np.empty((len(prompts), self.n_classes))
        for rows in row_chunks(len(prompts), self._working_size(layout.n_context + 1), 2**18):
            features, labels = unflatten(prompts[rows].astype(np.float64), layout)
            self._check_range(features, labels, layout, rows.start)
            proba[rows] = self.posterior_predictive(features, labels)
        if np.isnan(proba).any():
            raise ValueError(
                f"Row {np.isnan(proba).any(1).argmax()} of X cannot have come from {self}: "
                f"{self._impossible()}"
            )
        return proba

    @abstractmethod
    def draw_tasks(self, n_tasks: int, rng: np.random.Generator) -> np.ndarray:
        """Return the parameters of `n_tasks` tasks, one task along the first axis."""

    @abstractmethod
    def draw_examples(self, tasks: np.ndarray, n_examples: int, rng: np.random.Generator) -> Drawn:
        """Return features (T, n_examples, p) and labels (T, n_examples); the last is the query."""

    def posterior_predictive(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return (T, K) probabilities from features (T, N + 1, p) and context labels (T, N).

        The label -1 marks padding. A row of NaN says that the prompt is impossible.
        """
        raise NotImplementedError(
            f"{type(self).__name__} has no closed-form oracle. Implement posterior_predictive, or "
            "implement log_joint and wrap the family in FinitePoolTasks."
        )

    def log_joint(self, tasks: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Return ``log P(x, y = k | task)`` for S tasks and (n, p) features, as (n, S, K).

        Terms that are the same for all tasks and classes may be left out.
        """
        raise NotImplementedError(f"{type(self).__name__} does not implement log_joint.")

    def _working_size(self, n_examples: int) -> int:
        """Roughly how many numbers one prompt takes to draw or to explain."""
        task = self.draw_tasks(1, np.random.default_rng(0))
        return np.size(task) + n_examples * (self.n_features + self.n_classes)

    def _impossible(self) -> str:
        return "no task gives its examples a positive probability."

    def _read_layout(self, X: np.ndarray) -> PromptLayout:
        length, left_over = divmod(X.shape[1], self.n_features + self.n_classes)
        if left_over:
            raise ValueError(
                f"X has {X.shape[1]} columns, so it cannot have come from {self}, whose prompts "
                f"have a multiple of {self.n_features} features + {self.n_classes} label slots."
            )
        shape = (self.n_features, self.n_classes, length - 1)
        if (fault := find_fault(X, PromptLayout(*shape))) is None:
            return PromptLayout(*shape)
        if find_fault(X, PromptLayout(*shape, order="rows")) is None:
            return PromptLayout(*shape, order="rows")
        raise ValueError(fault)

    def _check_range(
        self, features: np.ndarray, labels: np.ndarray, layout: PromptLayout, first_row: int
    ) -> None:
        low, high = self.feature_range
        outside = (features < low) | (features > high)
        outside[:, :-1][labels < 0] = False
        if outside.any():
            row, position, feature = np.argwhere(outside)[0]
            column = as_tokens(np.arange(layout.n_columns)[None], layout)[0, position, feature]
            raise ValueError(
                f"Row {first_row + row}, column {column} of X is "
                f"{features[row, position, feature]:g}"
                f", but the features of {self} lie in [{low:g}, {high:g}]. Give the oracle the "
                "prompts as they were sampled, before any preprocessing."
            )


def draw_classes(proba: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a label for each probability vector along the last axis."""
    return (rng.random((*proba.shape[:-1], 1)) >= proba.cumsum(-1)[..., :-1]).sum(-1)


def unsquash(features: np.ndarray) -> np.ndarray:
    """Invert the normal distribution function; 0 and 1 arise from rounding, and stay finite."""
    return ndtri(features.clip(1e-16, 1 - 1e-16))
