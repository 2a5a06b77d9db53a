"""Few-shot classification of classes that training never saw, beside the usual methods."""

import time

import _pools
import numpy as np
import pandas as pd
from _episode_peers import PEERS
from _measure import seconds
from _report import Report, mean_and_range
from _supports import trained
from joblib import Parallel, delayed, parallel_config
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupShuffleSplit

from sklearn_icl import ICLMLPClassifier, InContextClassifier

report = Report(__doc__)
POOLS = {"intents": "MiniLM", "characters": "pixels"}
SHAPES = {
    "5 classes of 1": [1] * 5,
    "5 of 5": [5] * 5,
    "20 of 5": [5] * 20,
    "10 of 1 to 12": [1, 1, 2, 2, 3, 4, 5, 7, 9, 12],
}
N_QUERIES = 4


def answers(method, X, y, n_episodes):
    """Return, for each shape, the logits of its queries and their slots."""
    rng, members = np.random.default_rng(0), [np.flatnonzero(y == each) for each in np.unique(y)]
    results = []
    for counts in SHAPES.values():
        slots, logits = np.arange(len(counts)), []
        for _ in range(n_episodes):
            rows = [rng.permutation(members[c]) for c in rng.permutation(len(members))[slots]]
            support = np.hstack([each[:count] for each, count in zip(rows, counts, strict=True)])
            queries = np.hstack([each[-N_QUERIES:] for each in rows])
            logits.append(method(X[support], slots.repeat(counts), X[queries]))
        results.append((np.vstack(logits), np.tile(slots.repeat(N_QUERIES), n_episodes)))
    return results


def log_loss(log_temperature, logits, slots):
    return -log_softmax(np.exp(log_temperature) * logits, 1)[np.arange(len(slots)), slots].mean()


def tuned(fit, settings, X, y, family):
    """Choose the setting, and a temperature for each shape, on held-out families."""
    inner, held = next(GroupShuffleSplit(test_size=0.3, random_state=0).split(X, groups=family))
    trials = []
    for setting in report.size(settings, settings[:1]):
        results = answers(fit(X[inner], y[inner], setting), X[held], y[held], report.size(50, 2))
        best = [minimize_scalar(log_loss, bounds=(-6, 6), args=each) for each in results]
        trials.append((np.prod([each.fun for each in best]), setting, [each.x for each in best]))
    _, setting, log_temperatures = min(trials)
    return fit(X, y, setting), log_temperatures


def ours(model):
    def log_proba(support, slots, queries):
        classifier = InContextClassifier(model, priors="uniform")
        return classifier.fit(support, slots).predict_log_proba(queries)

    return log_proba, [0] * len(SHAPES)


def run(name, X, y, family, split):
    old, new = next(GroupShuffleSplit(test_size=0.3, random_state=split).split(X, groups=family))
    fits = {
        "transformer": lambda: ours(trained(X[old], y[old], report)),
        "MLP": lambda: ours(trained(X[old], y[old], report, ICLMLPClassifier)),
        "pretrained alone": lambda: ours(None),
    }
    for label, peer in PEERS.items():
        fits[label] = lambda peer=peer: tuned(*peer, X[old], y[old], family[old])
    rows = []
    for label, fit in fits.items():
        start = time.process_time()
        method, log_temperatures = fit()
        row = {"data": name, "method": label, "seconds": time.process_time() - start}
        results = answers(method, X[new], y[new], report.size(150, 2))
        for shape, result, temperature in zip(SHAPES, results, log_temperatures, strict=True):
            row[shape] = log_loss(temperature, *result)
        rows.append(row)
        if label == "transformer":
            row["serving"] = serving_time(method, X, y)
    table = pd.DataFrame(rows)
    best = table.loc[table["method"].isin(PEERS), list(SHAPES)].min()
    return table.assign(ratio=(table[list(SHAPES)] / best).mean(axis=1))


def serving_time(method, X, y):
    """The time for 10,000 queries against 150 classes of 5, over logistic regression's."""
    support = np.hstack([np.flatnonzero(y == each)[:5] for each in np.unique(y)[:150]])
    task = X[support], y[support], X[np.arange(10_000) % len(X)]

    def regression(rows, labels, queries):
        return LogisticRegression().fit(rows, labels).predict_proba(queries)

    ours, theirs = (
        min(seconds(each, *task, clock=time.process_time) for _ in range(3))
        for each in (method, regression)
    )
    return ours / theirs


pools = {"made up": _pools.made_up()}
if not report.quick:
    pools = {source: _pools.load(source, encoder) for source, encoder in POOLS.items()}
with parallel_config("loky", inner_max_num_threads=1):
    splits = range(report.size(3, 1))
    jobs = (delayed(run)(name, *pool, split) for name, pool in pools.items() for split in splits)
    table = pd.concat(Parallel(report.size(-1, 1))(jobs))
report.table(
    "episodes",
    [
        {"data": name, "method": method}
        | {shape: f"{runs[shape].mean():.3f}" for shape in SHAPES}
        | {"over the best peer": mean_and_range(runs["ratio"], 2)}
        | {"seconds to fit": f"{runs['seconds'].mean():.0f}"}
        | {"serving": f"{runs['serving'].mean():.1f}" if method == "transformer" else ""}
        for (name, method), runs in table.groupby(["data", "method"], sort=False)
    ],
)
