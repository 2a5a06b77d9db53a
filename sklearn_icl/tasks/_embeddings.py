"""Made-up classes that resemble those of real embeddings, pixels and small tables."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.fft import dct
from scipy.special import expit

from .._core.seeds import Seed, as_generator
from ._base import Drawn
from ._simulated import SimulatedTasks, family

Generator = np.random.Generator

_MOST_COLUMNS_OF_A_TABLE = 40
_MOST_MODES, _MOST_FAMILIES = 8, 24
_N_FOREIGN = 8  # topics that no class has, and from which strangers come


@family
@dataclass(frozen=True)
class EmbeddingTasks(SimulatedTasks):
    """The main family that the pretrained :class:`~sklearn_icl.InContextClassifier` has seen.

    A class consists of one or several *topics*, which come in families and have a few modes each.
    Rows vary in how typical they are, some mix two topics, and they may form clusters that say
    nothing of the class. All variances fall off by a power law, and each task draws its own.

    A task shows its rows in one of four ways: as an encoder would, with words that rows share, an
    offset, and perhaps a ReLU or unit length; as sparse counts of words; on a curved surface of few
    dimensions; or as a table whose columns have their own units and shapes. There are no known
    Bayes probabilities.

    Examples
    --------
    >>> from sklearn_icl.tasks import EmbeddingTasks
    >>> tasks = EmbeddingTasks(n_features=64, n_classes=3)
    >>> tasks.sample(100, n_context=6, random_state=0)[0].shape
    (100, 469)
    >>> tasks.draw_rows(7, [0, 0, 1, 2, -1], random_state=0).shape
    (5, 64)
    """

    n_features: int = 64
    n_classes: int = 5

    feature_range = (-np.inf, np.inf)

    def draw_tasks(self, n_tasks: int, rng: Generator) -> np.ndarray:
        """Return (T,): a task is the seed from which all its parameters follow."""
        return rng.integers(2**62, size=n_tasks)

    def draw_examples(self, tasks: np.ndarray, n_examples: int, rng: Generator) -> Drawn:
        labels = rng.integers(self.n_classes, size=(len(tasks), n_examples))
        rows = [self.draw_rows(task, each, rng) for task, each in zip(tasks, labels, strict=True)]
        return np.stack(rows), labels

    def draw_rows(self, task: int, labels: ArrayLike, random_state: Seed = None) -> np.ndarray:
        """Return a row of one task for each of these labels.

        Parameters
        ----------
        task : int
            Any number from 0 up names a task.
        labels : array-like of shape (n,)
            From 0 to K - 1, or -1 for a stranger, which is of none of the classes.
        random_state : int, Generator, RandomState or None, default=None
            With an int, the rows are repeatable.

        Returns
        -------
        X : ndarray of shape (n, p)
        """
        labels, p = np.asarray(labels), self.n_features
        if labels.ndim != 1 or not np.isin(labels, np.arange(-1, self.n_classes)).all():
            raise ValueError(f"labels must be a list of numbers from -1 to {self.n_classes - 1}.")
        # Whatever `fixed` draws is the task's, so its draws must not depend on the labels.
        fixed, rng = np.random.default_rng(task), as_generator(random_state)
        topics, kind = _topics(labels.astype(np.intp), self.n_classes, fixed, rng), fixed.random()
        if kind < (0.75 if p <= _MOST_COLUMNS_OF_A_TABLE else 0.02):
            return _as_table(_points(topics, p, _OF_TABLES, fixed, rng), fixed, rng)
        if kind > 0.82:
            rank = int(_log_uniform(fixed, 4, 64))
            return _bent(_points(topics, rank, _OF_SURFACES, fixed, rng), p, fixed, rng)
        if kind > 0.77:
            counts = _words(topics, p, 1, fixed, rng)
            return counts if fixed.random() < 0.3 else _unit(counts)
        is_text = kind > 0.25
        share = fixed.uniform(0.1, 0.9) if is_text else fixed.uniform(0, 0.6)
        points = _points(topics, p, _OF_TEXTS if is_text else _OF_IMAGES, fixed, rng)
        words = _unit(_words(topics, p, 12, fixed, rng)) * p**0.5
        return _encoded((1 - share) ** 0.5 * points + share**0.5 * words, is_text, fixed, rng)


class _Style(NamedTuple):
    separation: float  # the usual log ratio of the variances between and within topics
    mismatch: float  # up to how much the log of that ratio differs between directions
    decays: tuple[float, float]  # the range of the power at which variances fall off


_OF_TABLES, _OF_SURFACES = _Style(0.1, 1.5, (0.4, 2)), _Style(-0.2, 0.6, (0.4, 1.6))
_OF_TEXTS, _OF_IMAGES = _Style(-0.2, 0.5, (0.2, 1.0)), _Style(-0.6, 0.7, (0.7, 1.8))


class _Topics(NamedTuple):
    """What each row is about."""

    first: np.ndarray  # (n,)
    second: np.ndarray  # (n,) a topic that the row touches on
    mixing: np.ndarray  # (n, 1) and its share
    typicality: np.ndarray  # (n, 1) how plainly the row shows them
    families: np.ndarray  # of each topic
    kinship: np.ndarray  # (n_topics, 1) the share of a topic that is its family's


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def _normal(rng: Generator, n: int, variances: np.ndarray) -> np.ndarray:
    """Return n vectors whose expected squared length is 1."""
    deviations = np.sqrt(variances / variances.sum()).astype(np.float32)
    return rng.standard_normal((n, len(variances)), np.float32) * deviations


def _factors(rng: Generator, n: int, deviation: float) -> np.ndarray:
    return rng.lognormal(0, deviation, (n, 1)).astype(np.float32)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)


def _topics(labels: np.ndarray, n_classes: int, fixed: Generator, rng: Generator) -> _Topics:
    """Each class has its own topics, and those of the strangers come last."""
    counts, kind = np.ones(n_classes + 1, dtype=np.intp), fixed.random()
    if kind < 0.1:
        counts[:] = fixed.integers(2, 6)
    elif kind < 0.16:
        counts = fixed.integers(1, 5, n_classes + 1)
    elif kind < 0.2:  # one class is a miscellany
        counts[fixed.integers(n_classes)] = fixed.integers(5, 30)
    counts[-1] = fixed.choice([1, 2, _N_FOREIGN])
    n, n_topics = len(labels), counts.sum()
    is_mixed = rng.random((n, 1)) < 0.35 * fixed.random() ** 2
    typicality = 1 + fixed.uniform(0.03, 0.4) * rng.normal(size=(n, 1))
    families = fixed.integers(int(_log_uniform(fixed, 4, _MOST_FAMILIES)), size=n_topics)
    kinship = fixed.normal(0.7 * fixed.random(), 0.25, (_MOST_FAMILIES, 1)).clip(0, 0.95)
    return _Topics(
        first=(counts.cumsum() - counts)[labels] + rng.integers(counts[labels]),
        second=rng.integers(n_topics, size=n),
        mixing=is_mixed * rng.uniform(0, fixed.uniform(0.4, 0.8), (n, 1)),
        typicality=typicality.clip(0, 1.4),
        families=families,
        kinship=kinship[families],
    )


def _points(
    topics: _Topics, size: int, style: _Style, fixed: Generator, rng: Generator
) -> np.ndarray:
    n, n_topics = len(topics.first), len(topics.families)
    within = (np.arange(size) + _log_uniform(fixed, 1, 30)) ** -fixed.uniform(*style.decays)
    between = within ** fixed.uniform(1, 1.5)
    between *= fixed.lognormal(0, style.mismatch * fixed.random(), size)
    means = topics.kinship**0.5 * _normal(fixed, _MOST_FAMILIES, between)[topics.families]
    means += (1 - topics.kinship) ** 0.5 * _normal(fixed, n_topics, between)
    means *= _factors(fixed, n_topics, 0.35 * fixed.random())
    signal = (1 - topics.mixing) * means[topics.first] + topics.mixing * means[topics.second]

    # A topic's modes also span the directions in which its rows vary most.
    n_modes, sharpness = int(fixed.integers(1, _MOST_MODES + 1)), fixed.random()
    modes = _normal(fixed, n_topics * n_modes, within).reshape(n_topics, n_modes, size)
    loadings = (1 - sharpness) ** 0.5 * _normal(rng, n, np.ones(n_modes))
    loadings[np.arange(n), rng.integers(n_modes, size=n)] += sharpness**0.5 * (n_modes > 1)
    manners = _normal(fixed, int(fixed.integers(2, 12)), within)
    shares = fixed.dirichlet([1.2, 0.15, 2.0]) ** 0.5
    noise = shares[0] * (loadings[:, None] @ modes[topics.first])[:, 0]
    noise += shares[1] * manners[rng.integers(len(manners), size=n)]
    noise += shares[2] * _normal(rng, n, within) * _factors(rng, n, 0.25 * fixed.random())
    noise *= _factors(fixed, n_topics, 0.25 * fixed.random())[topics.first]

    share = expit(fixed.normal(style.separation, 0.85))
    return (share**0.5 * topics.typicality * signal + (1 - share) ** 0.5 * noise) * size**0.5


def _words(topics: _Topics, size: int, spread: int, fixed: Generator, rng: Generator) -> np.ndarray:
    """Add up a few words for each row, each of which has `spread` columns.

    Two rows that happen to share a word are far more alike than is usual, as in real data.
    """
    n, n_topics, n_words = len(topics.first), len(topics.families), fixed.integers(300, 3000)
    columns = fixed.integers(size, size=(n_words, spread))
    values = fixed.normal(size=columns.shape) if spread > 1 else fixed.uniform(1, 2, columns.shape)
    values *= np.log(2 + np.arange(n_words))[:, None] ** fixed.uniform(0, 1.5)  # as in TF-IDF
    n_own, length = int(_log_uniform(fixed, 4, 60)), int(_log_uniform(fixed, 3, 14))
    of_families = fixed.integers(n_words, size=(_MOST_FAMILIES, n_own))[topics.families]
    is_shared = fixed.random(of_families.shape) < topics.kinship
    own = np.where(is_shared, of_families, fixed.integers(n_words, size=of_families.shape))

    # Ranks that are uniform on a log scale follow Zipf's law.
    luck = rng.random((4, n, length))
    about = np.where(luck[0] < topics.mixing, topics.second[:, None], topics.first[:, None])
    on_topic = own[about, ((n_own + 1) ** luck[1]).astype(int) - 1]
    common = (4 * (n_words / 4) ** luck[2]).astype(int) - 1
    focus = fixed.uniform(0.25, 0.95) * _factors(fixed, n_topics, 0.25)[topics.first]
    words = np.where(luck[3] < focus * topics.typicality, on_topic, common)
    cells = np.arange(n)[:, None, None] * size + columns[words]
    return np.bincount(cells.ravel(), values[words].ravel(), n * size).reshape(n, size)


def _rotated(points: np.ndarray, fixed: Generator) -> np.ndarray:
    p = points.shape[1]
    return dct(points[:, fixed.permutation(p)], norm="ortho")


def _encoded(points: np.ndarray, is_text: bool, fixed: Generator, rng: Generator) -> np.ndarray:
    n, p = points.shape
    rows, offset = _rotated(points, fixed), fixed.normal(size=p)
    if fixed.random() < (0.03 if is_text else 0.4):
        rows = np.maximum(rows + 0.6 * fixed.random() * offset - fixed.uniform(-0.5, 1.5), 0)
    else:
        rows = rows + _log_uniform(fixed, 0.1, 2.5) * offset
    rows *= fixed.lognormal(0, 0.6 * fixed.random() ** 3, p)
    if fixed.random() < (0.75 if is_text else 0.3):
        return _unit(rows)
    return rows * _factors(rng, n, 0.35 * fixed.random() ** 2)


def _bent(points: np.ndarray, p: int, fixed: Generator, rng: Generator) -> np.ndarray:
    rank = points.shape[1]
    weights = _normal(fixed, p, np.ones(rank)).T * _log_uniform(fixed, 0.4, 2)
    inputs = points @ weights + fixed.normal(-0.5 * fixed.random(), 0.7, p)
    rows = [np.tanh(inputs), np.cos(inputs), inputs.clip(0), inputs.clip(0, 1)][fixed.integers(4)]
    rows = rows * fixed.lognormal(0, 0.5 * fixed.random(), p)
    return rows + 0.3 * fixed.random() ** 2 * rng.standard_normal(rows.shape, np.float32)


def _as_table(points: np.ndarray, fixed: Generator, rng: Generator) -> np.ndarray:
    n, p = points.shape
    rows = points.copy()
    if fixed.random() < 0.7:  # a few strong factors make the columns correlate
        strengths = (1 + np.arange(p)) ** -fixed.uniform(0, 1.2)
        rows = points @ _normal(fixed, p, strengths**2).T / (1 + p / 8) ** 0.25
    is_useless = fixed.random(p) < 0.8 * fixed.random() ** 2
    rows = np.where(is_useless, rng.normal(size=(n, p)), rows)
    skews = fixed.uniform(0.1, 1, p)
    rows = np.where(fixed.random(p) < fixed.random(), np.exp(skews * rows.clip(-5, 5)), rows)
    is_coded = fixed.random(p) < fixed.random() ** 3
    rows = np.where(is_coded, np.where(fixed.random(p) < 0.5, rows > 0.6, rows.round()), rows)
    rows = rows + fixed.uniform(0, 6, p) * (fixed.random() < 0.7)
    return rows * fixed.lognormal(0, fixed.choice([0.1, 0.5, 1.5, 2.5]), p)
