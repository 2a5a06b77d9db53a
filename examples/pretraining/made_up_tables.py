"""Tables whose label follows from a few of their columns, by a random rule and some luck."""

import numpy as np
from scipy.special import softmax

N_POOLED = 2500  # rows, from which those of each class are taken


def log_uniform(rng, low, high):
    return low * (high / low) ** rng.random()


def field(kind, width=1):
    return {"kind": kind, "width": width, "is_id": False}


def draw_table(n_classes, rng):
    """Return a pool of rows with their labels, and the fields that the columns are read as."""
    p = int(log_uniform(rng, 1.5, 30) if rng.random() < 0.93 else log_uniform(rng, 30, 90))
    latent = rng.normal(size=(N_POOLED, p))
    if rng.random() < 0.3:  # rows come in kinds
        centres = rng.normal(0, rng.uniform(0.5, 2), (rng.integers(2, 7), p)) * (
            rng.random(p) < 0.5
        )
        latent += centres[rng.integers(len(centres), size=N_POOLED)]
    factors = rng.normal(size=(N_POOLED, 1 + p // 3))
    shared = (rng.random(p) < rng.random()) * rng.lognormal(0, 1, p)
    latent += shared * factors[:, rng.integers(factors.shape[1], size=p)]
    latent = (latent - latent.mean(0)) / latent.std(0)
    of_categories, of_levels = rng.random() ** 1.5, rng.random() ** 2
    columns = [_column(each, of_categories, of_levels, rng) for each in latent.T]
    rows, causes, kinds = zip(*columns, strict=True)
    rows, causes = np.column_stack(rows), np.column_stack(causes)
    labels = _labels((causes - causes.mean(0)) / (causes.std(0) + 1e-9), n_classes, rng)
    if rng.random() < 0.3:
        for column in np.flatnonzero(rng.random(p) < 0.3):
            telling = rng.lognormal(0, 0.7 * (rng.random() < 0.4), n_classes)[labels]
            rows[rng.random(N_POOLED) < 0.4 * rng.random() ** 2 * telling, column] = np.nan
    return rows, labels, [field(kind) for kind in kinds]


def _column(latent, of_categories, of_levels, rng):
    """Return the values as the table has them, and as the rule sees them."""
    if rng.random() < of_categories:
        n_levels = (
            2 if rng.random() < 0.45 else int(log_uniform(rng, 3, 12 + 40 * rng.random() ** 4))
        )
        cuts = np.quantile(latent[:200], rng.dirichlet([1.5] * n_levels).cumsum()[:-1].clip(0, 1))
        codes = cuts.searchsorted(latent)
        effects = rng.normal(size=n_levels) + rng.normal() * np.linspace(-1, 1, n_levels)
        return codes.astype(float), effects[codes], "category"
    values = np.exp(rng.uniform(0.1, 1.3) * latent) if rng.random() < 0.4 else latent
    if rng.random() < 0.12:  # mostly nothing
        values = (values - np.quantile(values[:200], rng.uniform(0.3, 0.9))).clip(0)
    if rng.random() < of_levels:
        values = (values * log_uniform(rng, 0.7, 6)).round()
    cause = np.arcsinh(values / (values.std() + 1e-9)) if rng.random() < 0.7 else latent
    return (values + rng.uniform(0, 6)) * rng.lognormal(0, 2), cause, "number"


def _labels(causes, n_classes, rng):
    p, n_outputs = causes.shape[1], 1 if n_classes == 2 or rng.random() < 0.3 else n_classes
    importance = rng.permutation((1 + np.arange(p)) ** -rng.uniform(0, 2))
    importance *= (rng.random(p) > 0.7 * rng.random() ** 2) | (importance == importance.max())
    rules = [_linear, _additive, _trees, _smooth]
    shares = rng.dirichlet([1.0, 0.35, 0.35, 0.2]) ** 0.5
    scores = sum(
        share * _standardised(rule(causes, importance, n_outputs, rng))
        for share, rule in zip(shares, rules, strict=True)
    )
    scores = _standardised(scores) * np.exp(rng.normal(0.75, 0.75))
    shares = rng.dirichlet([log_uniform(rng, 1.5, 30)] * n_classes) * 0.85 + 0.15 / n_classes
    if n_outputs == 1:  # ordered grades
        scores = scores[:, 0] + rng.logistic(size=len(scores))
        return np.quantile(scores, shares.cumsum()[:-1]).searchsorted(scores)
    for _ in range(3):
        scores += np.log(shares / (softmax(scores, axis=1).mean(0) + 1e-6))
    return (scores + rng.gumbel(size=scores.shape)).argmax(1)


def _standardised(values):
    return (values - values.mean(0)) / (values.std(0) + 1e-9)


def _linear(causes, importance, n_outputs, rng):
    return (causes * importance) @ rng.normal(size=(len(importance), n_outputs))


def _additive(causes, importance, n_outputs, rng):
    bumps = np.tanh(rng.lognormal(0.5, 0.8) * (causes - rng.normal(0, 0.8, causes.shape[1])))
    return _linear(
        np.where(rng.random(len(importance)) < 0.4, bumps**2, bumps), importance, n_outputs, rng
    )


def _trees(causes, importance, n_outputs, rng):
    result, chances = 0, importance**2 / (importance @ importance)
    for _ in range(rng.integers(1, 6)):
        columns = rng.choice(len(chances), rng.integers(1, 4), p=chances)
        leaves = (causes[:, columns] > rng.normal(0, 0.7, len(columns))) @ 2 ** np.arange(
            len(columns)
        )
        result = result + rng.normal(size=(8, n_outputs))[leaves]
    return result


def _smooth(causes, importance, n_outputs, rng):
    frequencies = rng.normal(size=(len(importance), 12)) * log_uniform(rng, 0.7, 2.5)
    angles = (causes * importance / np.linalg.norm(importance)) @ frequencies
    return np.cos(angles + rng.uniform(0, 7, 12)) @ rng.normal(size=(12, n_outputs))
