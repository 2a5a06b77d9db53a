"""Clean tasks of each kind: embeddings, tables, several blocks, a trained model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from made_up_metric import N_EACH, MadeUpMetric
from made_up_tables import draw_table, field, log_uniform

from sklearn_icl.tasks import EmbeddingTasks

# How often a task has each number of classes.
N_CLASSES = {2: 22, 3: 11, 4: 10, 5: 16, 6: 9, 8: 11, 12: 8, 20: 7, 40: 4.5, 100: 2, 500: 0.3}
N_CLASSES_OF_TABLES = {2: 55, 3: 18, 4: 13, 6: 10, 8: 4}
UNKNOWN = 0.2  # the share of queries that are of no known class
LEAST_QUERIES = 16


@dataclass
class Task:
    rows: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    unlabelled: np.ndarray
    queries: np.ndarray
    truth: np.ndarray  # -1 for a query of no known class
    descriptions: np.ndarray  # a row for each class, or none at all
    fields: Any = None  # if the rows stand for a frame
    metric: Any = None

    @classmethod
    def of(cls, rows, wanted, **more):
        """A description is the mean of a few more rows of its class, until it is made untidy."""
        examples, unlabelled, queries, typical = np.split(rows, np.cumsum([*map(len, wanted[:3])]))
        labels, _, truth, described = wanted
        means = np.array([typical[described == each].mean(0) for each in np.unique(described)])
        weights = np.ones(len(labels))
        return cls(examples, labels, weights, unlabelled, queries, truth, means, **more)


def draw_clean_task(rng):
    kinds = {_embeddings: 56, _gaussians: 9, _table: 17, _layers: 10, _beside: 6, _trained: 12}
    return _choice(kinds, rng)(rng)


def _choice(frequencies, rng):
    chances = np.array([*frequencies.values()])
    return [*frequencies][rng.choice(len(chances), p=chances / chances.sum())]


def _counts(n_classes, rng):
    """Return how many examples each class has."""
    kind = rng.random()
    if kind < 0.15:
        return np.ones(n_classes, dtype=int)
    most = max(3, 800 // n_classes if kind > 0.97 else min(24, 260 // n_classes))
    shots = int(log_uniform(rng, max(2, most // 5) if kind > 0.97 else 2, most + 1))
    if rng.random() < 0.7:
        return np.full(n_classes, shots)
    factors = rng.lognormal(-0.6, rng.uniform(0.3, 1.3), n_classes).clip(0, 3)
    return np.ceil(shots * factors).astype(int)


def _wanted(counts, rng, unknown=UNKNOWN, described=0.4):
    """Return the labels of the examples, unlabelled rows, queries and rows behind descriptions."""
    k = len(counts)
    shares = counts * rng.lognormal(0, 1.2 * rng.random() ** 1.5, k)
    size = int(log_uniform(rng, min(2 * k, 400), min(60 * k, 500))) * (rng.random() < 0.18)
    unlabelled = rng.choice(k, size, p=shares / shares.sum())
    unlabelled[rng.random(size) < 2 * unknown * rng.random()] = -1
    queries = rng.permutation(np.arange(max(k, 48)) % k)[: np.clip(300 // k, LEAST_QUERIES, 48)]
    queries[rng.random(len(queries)) < unknown] = -1
    typical = log_uniform(rng, 1.5, min(30, 2 + 300 / k)) * rng.lognormal(0, 0.4, k)
    typical = np.ceil(typical).astype(int) * (rng.random() < described)
    return np.arange(k).repeat(counts), unlabelled, queries, np.arange(k).repeat(typical)


def _rows(p, labels, rng):
    tasks = EmbeddingTasks(p, max(2, labels.max() + 1))
    return tasks.draw_rows(rng.integers(2**62), labels, rng).astype(float)


def _unrelated(p, n, rng):
    """Return centred rows of length about 1, whose clusters say nothing of the labels."""
    rows = _rows(p, rng.integers(int(log_uniform(rng, 2, 20)), size=n), rng)
    return (rows - rows.mean(0)) / (_radius(rows) + 1e-12)


def _radius(rows):
    return np.sqrt(rows.var(0).sum())


def _embeddings(rng):
    wanted = _wanted(_counts(_choice(N_CLASSES, rng), rng), rng)
    p = int(log_uniform(rng, 2, 41) if rng.random() < 0.14 else log_uniform(rng, 64, 513))
    rows = _rows(p, np.concatenate(wanted), rng)
    # Clusters that say nothing, as topics do where the label is a mood.
    if rng.random() < (0.33 if len(wanted[1]) else 0.05):
        rows += _unrelated(p, len(rows), rng) * _radius(rows) * log_uniform(rng, 0.7, 4)
    if p >= 64 and rng.random() < 0.05:
        extra = _columns(np.concatenate(wanted), rng)
        size = _radius(rows) * log_uniform(rng, 0.2, 10)
        rows = np.c_[rows, extra * size / extra.std(0).clip(1e-9)]
    return Task.of(rows, wanted)


def _gaussians(rng):
    """Some columns tell, and the classes may differ greatly in their spread."""
    k = _choice(N_CLASSES, rng)
    wanted, p = _wanted(_counts(k, rng), rng), int(300 ** (rng.random() ** 1.4))
    labels = np.concatenate(wanted)
    n_telling = p if rng.random() < 0.5 else int(log_uniform(rng, 1, p + 1))
    means = rng.normal(size=(k + 20, p)) * (np.arange(p) < n_telling) * rng.lognormal(0.8, 0.7)
    means *= (np.log(k + 1) / n_telling**0.8) ** 0.5 * min(1, 6 * rng.random())
    labels = np.where(labels < 0, rng.integers(k, k + 20, len(labels)), labels)
    spreads = rng.lognormal(0, 2 * rng.random() * (rng.random() < 0.25), (k + 20, 1))
    rows = means[labels] + spreads[labels] * rng.normal(size=(len(labels), p))
    return Task.of(rows + rng.normal(0, 3 * rng.random() ** 2, p), wanted)


def _table(rng):
    k = _choice(N_CLASSES_OF_TABLES, rng)
    rows, labels, fields = draw_table(k, rng)
    members = [rng.permutation(np.flatnonzero(labels == label)) for label in range(k)]
    if min(map(len, members)) < 40:
        return _table(rng)
    n = log_uniform(rng, 3 * k, 250) if rng.random() < 0.93 else log_uniform(rng, 250, 700)
    shares = np.bincount(labels) / len(labels) if rng.random() < 0.8 else np.ones(k) / k
    counts = np.minimum(rng.multinomial(int(n), shares).clip(1), [len(x) - 30 for x in members])
    wanted = _wanted(counts, rng, unknown=0, described=0)
    chosen = [members[label][turn] for label in range(k) for turn in range(counts[label])]
    chosen += [rng.choice(members[label][counts[label] :]) for label in np.concatenate(wanted[1:])]
    return Task.of(rows[chosen], wanted, fields=fields)


def _columns(labels, rng):
    """Return a few columns, of which most say nothing."""
    n, p = len(labels), int(log_uniform(rng, 1, 9))
    effects = rng.normal(size=(labels.max() + 2, p)) * rng.lognormal(0, 0.8, p)
    values = rng.normal(size=(n, p)) + effects[labels] * (rng.random(p) < 0.25)
    values = np.where(rng.random(p) < 0.3, np.exp(values.clip(-4, 4)), values)
    return np.where(rng.random(p) < 0.25, values > np.median(values, 0), values)


def _beside(rng):
    wanted = _wanted(_counts(min(_choice(N_CLASSES, rng), 20), rng), rng)
    labels, p = np.concatenate(wanted), int(log_uniform(rng, 16, 400))
    block = _rows(p, labels, rng) if rng.random() < 0.9 else _unrelated(p, len(labels), rng)
    columns = _columns(labels, rng)
    fields = [field("vector", p)] + [field("number")] * columns.shape[1]
    return Task.of(np.c_[block, columns], wanted, fields=fields)


def _layers(rng):
    """The blocks either show the same rows more or less clearly, or come from separate sources."""
    is_text = rng.random() < 0.55
    counts = _counts(min(_choice(N_CLASSES, rng), 20), rng)
    wanted = _wanted(counts, rng, described=0.9 if is_text else 0.3)
    labels, p = np.concatenate(wanted), int(log_uniform(rng, 48 if is_text else 24, 160))
    n_blocks = int(log_uniform(rng, 5 if is_text else 2, 10))
    if not is_text and rng.random() < 0.3:
        sources = (
            labels if block == 0 or rng.random() < 0.6 else rng.permutation(labels)
            for block in range(min(n_blocks, 4))
        )
        blocks = [_rows(p, each, rng) for each in sources]
    else:
        clear, other = _rows(p, labels, rng), _unrelated(p, len(labels), rng)
        sizes = _radius(clear) * rng.lognormal([-0.3, -1], [1.2, 0.8], (n_blocks, 2))
        noises = rng.standard_normal((n_blocks, *clear.shape), np.float32) / p**0.5
        # Each view of a text has its own way to miss the point.
        others = [other + _unrelated(p, len(labels), rng) if is_text else other for _ in sizes]
        blocks = [
            clear + a * other + b * noise
            for (a, b), other, noise in zip(sizes, others, noises, strict=True)
        ]
    fields = [field("vector", p)] * len(blocks)
    if is_text:
        views = [[p, share] for share in rng.dirichlet([5] * n_blocks)]
        fields = [field("text", p * n_blocks) | {"views": views}]
        blocks = [each / np.linalg.norm(each, axis=1, keepdims=True) for each in blocks]
    return Task.of(np.hstack(blocks), wanted, fields=fields)


def _trained(rng):
    k, p = min(_choice(N_CLASSES, rng), 100), int(log_uniform(rng, 48, 140))
    wanted, n_old = _wanted(_counts(k, rng), rng, described=0.04), int(log_uniform(rng, 12, 80))
    labels = np.concatenate([k + np.arange(n_old).repeat(N_EACH), *wanted])
    rows = _rows(p, labels, rng)
    rank = rng.integers(1, 12)  # of a variation that says nothing, and that a metric can remove
    nuisance = rng.normal(size=(len(rows), rank)) @ rng.normal(size=(rank, p)) / (rank * p) ** 0.5
    rows += nuisance * _radius(rows) * 2 * rng.random() ** 2
    old, rows = np.split(rows, [n_old * N_EACH])
    task = Task.of(rows, wanted)
    shift = 0 if rng.random() < 0.65 else rng.random() ** 2
    task.metric = MadeUpMetric(old.reshape(n_old, N_EACH, p), task, shift, rng)
    # The rows may be familiar while the labels are about something else, if that can be seen.
    if rng.random() < 0.12 and len(task.labels) >= 4 * k:
        share = min(1, rng.uniform(0.3, 1.7))
        for labels in (task.labels, task.truth):
            moved = np.flatnonzero((labels >= 0) & (rng.random(len(labels)) < share))
            labels[moved] = rng.permutation(labels[moved])
    elif not len(task.unlabelled):
        task.truth = task.metric.own_labels(task, rng)
    return task
