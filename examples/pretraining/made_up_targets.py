"""Tasks with a numeric target, which may be skewed, graded, cut off or spoiled by outliers."""

import numpy as np
from made_up_tables import draw_columns, draw_scores, field, log_uniform

from sklearn_icl.tasks import EmbeddingTasks

N_QUERIES = 40


def draw_regression(rng):
    """Return the examples' rows and targets, those of the queries, and any fields."""
    n = int(log_uniform(rng, 6, 130) if rng.random() < 0.96 else log_uniform(rng, 130, 400))
    rows, signal, fields = (_table if rng.random() < 0.8 else _embeddings)(n + N_QUERIES, rng)
    y = _targets(signal / (signal.std() + 1e-9), rng)
    if len(set(y[:n])) < 2 or len(np.unique(rows[:n], axis=0)) < 2:
        return draw_regression(rng)
    return rows[:n], y[:n], rows[n:], y[n:], fields


def _table(n, rng):
    rows, causes, kinds = draw_columns(rng)
    return rows[:n], draw_scores(causes[:n], 1, rng)[:, 0], [field(kind) for kind in kinds]


def _embeddings(n, rng):
    """The target depends on the topic, and on a direction."""
    p, n_topics = int(log_uniform(rng, 30, 400)), int(log_uniform(rng, 2, 30))
    topics = rng.integers(n_topics, size=n)
    rows = EmbeddingTasks(p, n_topics).draw_rows(rng.integers(2**62), topics, rng).astype(float)
    along = (rows - rows.mean(0)) @ rng.normal(size=p)
    signal = rng.normal(size=n_topics)[topics] + rng.lognormal() * along / (along.std() + 1e-9)
    return rows, signal, None


def _targets(signal, rng):
    noise = rng.standard_t(log_uniform(rng, 3, 60), len(signal))
    noise *= np.exp(rng.normal(0, 0.2) * signal.clip(-3, 3))
    y = signal * np.exp(rng.normal(0.3, 0.9)) + noise
    y, kind = (y - y.mean()) / y.std(), rng.random()
    if kind < 0.35:
        y = np.exp(log_uniform(rng, 0.15, 1.3) * y.clip(-5, 5))
    elif kind < 0.45:
        y = (y * rng.uniform(0.8, 2.5) + rng.normal(0, 0.7)).round().clip(-2, rng.integers(1, 8))
    elif kind < 0.52:
        y = (y + rng.uniform(0, 1.5)).clip(0)
    else:
        y = y + rng.uniform(0, 8)
    is_wrong = rng.random(len(y)) < 0.04 * (rng.random() < 0.08)
    return np.where(is_wrong, y * log_uniform(rng, 3, 100), y)
