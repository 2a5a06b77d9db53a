"""What happens to a clean task on its way to a user. Each function changes the task in place."""

import numpy as np
from made_up_tables import log_uniform


def make_untidy(task, rng):
    chances = {_wrong_labels: 0.19, _weights: 0.06, _near_copies: 0.12, _outliers: 0.09}
    for change, chance in chances.items():
        if rng.random() < chance:
            change(task, rng)
    if len(task.descriptions):
        _vague_descriptions(task, rng)


def _vague_descriptions(task, rng):
    """Names lie apart from the rows, and some are poor, missing, or those of other classes."""
    vectors, k = task.descriptions, len(task.descriptions)
    centre = vectors.mean(0)
    spreads = np.vstack([task.queries, vectors]).std(0)
    deviations, others = vectors - centre, task.queries[rng.integers(len(task.queries), size=k)]
    others = (others - task.queries.mean(0)) * rng.choice([-1, 1], len(centre))
    size = np.sqrt((deviations**2).sum() / ((others**2).sum() + 1e-12))
    is_meaningless = rng.random(k) < rng.choice([0, 0.3, 1], p=[0.76, 0.16, 0.08])
    deviations[is_meaningless] = 0
    deviations += others * size * rng.lognormal(-0.9, 0.7) * rng.lognormal(0, 0.3, (k, 1))
    misplaced = np.flatnonzero(rng.random(k) < rng.choice([0, 0.5, 1], p=[0.9, 0.05, 0.05]))
    deviations[misplaced] = deviations[np.roll(misplaced, 1)]
    vectors = centre + deviations + spreads * rng.normal(0, rng.random(), len(centre))
    is_missing = rng.random(k) < rng.random() * (rng.random() < 0.12)
    is_missing[rng.integers(k)] = False
    task.descriptions = vectors * ~is_missing[:, None]


def _relabelled(task, is_wrong, rng):
    k = task.labels.max() + 1
    shifts = rng.integers(1, k, len(is_wrong) if rng.random() < 0.8 else 1)
    labels = (task.labels + is_wrong * shifts) % k
    return labels if len(set(labels)) == k else task.labels


def _wrong_labels(task, rng):
    if len(task.labels) >= 4 * (task.labels.max() + 1):
        task.labels = _relabelled(task, rng.random(len(task.labels)) < rng.uniform(0.02, 0.25), rng)


def _weights(task, rng):
    """They may be arbitrary, or mark the labels that are in doubt."""
    n = len(task.labels)
    if rng.random() < 0.5:
        task.weights = rng.lognormal(0, 2 * rng.random(), n)
        return
    is_light = rng.random(n) < rng.uniform(0.1, 0.9)
    is_light[np.unique(task.labels, return_index=True)[1]] = False
    task.weights = np.where(is_light, log_uniform(rng, 0.003, 0.3), 1)
    task.labels = _relabelled(task, is_light & (rng.random(n) < 1.2 * rng.random() ** 2), rng)


def _is_amount(task):
    if task.fields is None:
        return np.ones(task.rows.shape[1], dtype=bool)
    return np.repeat(
        [x["kind"] != "category" for x in task.fields], [x["width"] for x in task.fields]
    )


def _near_copies(task, rng):
    n = len(task.labels)
    if n > 160:
        return
    share = 1 if rng.random() < 0.5 else rng.random() ** 2
    copied = np.flatnonzero(rng.random(n) < share).repeat(
        int(log_uniform(rng, 1, 2.5 + 120 / n**1.2))
    )
    least = 0.02 if task.rows.shape[1] < 10 else 0.25  # closer copies are merged, and teach little
    size = log_uniform(rng, 1e-4, least) if rng.random() < 0.15 else log_uniform(rng, least, 1.2)
    known = np.nan_to_num(task.rows)
    spreads = known.std(0) if task.fields or rng.random() < 0.5 else known.std(0).mean()
    is_redrawn = rng.random(known.shape[1]) < 0.3 * (rng.random() < 0.2)
    spreads = spreads * np.where(is_redrawn, 1, size) * _is_amount(task)

    def noisy(chosen):
        return task.rows[chosen] + spreads * rng.normal(size=(len(chosen), len(spreads)))

    if len(copied) and rng.random() < 0.15:  # and the queries may be such copies too
        twins = np.flatnonzero((task.truth >= 0) & (rng.random(len(task.truth)) < rng.random()))
        chosen = rng.choice(copied, len(twins))
        task.queries[twins], task.truth[twins] = noisy(chosen), task.labels[chosen]
    every = np.r_[np.arange(n), copied]
    task.rows = np.vstack([task.rows, noisy(copied)])
    task.labels, task.weights = task.labels[every], task.weights[every]


def _outliers(task, rng):
    """Rows of zeros, rows of another scale, and single wild entries."""
    n, is_amount = len(task.labels), _is_amount(task)
    chosen = rng.integers(n, size=1 + rng.binomial(n, 0.08 * rng.random()))
    rows, kind = task.rows[chosen], rng.integers(3)
    factor = 0 if kind == 0 else log_uniform(rng, 5, 1e4)
    is_hit = is_amount & (rng.random(rows.shape) < (1 if kind < 2 else 2 / rows.shape[1]))
    wild = factor * rows * (1 if rng.random() < 0.4 else rng.normal(size=rows.shape))
    task.rows = np.vstack([task.rows, np.where(is_hit, wild, rows)])
    labels = task.labels[chosen if rng.random() < 0.5 else rng.integers(n, size=len(chosen))]
    task.labels, task.weights = (
        np.r_[task.labels, labels],
        np.r_[task.weights, task.weights[chosen]],
    )
