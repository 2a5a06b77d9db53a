"""The pretrained classifier on public texts and images, beside the usual methods."""

from itertools import product

import _pools
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from _report import Report, mean_and_error
from _support_peers import SETTINGS, tuned, usual_regression
from _supports import EVEN_SHAPES, Shape
from joblib import Parallel, delayed, parallel_config
from sklearn.metrics import roc_auc_score

from sklearn_icl import InContextClassifier

report = Report(__doc__)
POOLS = {
    "questions": ["MiniLM", "MPNet", "E5"],
    "intents": ["MiniLM"],
    "clothes": ["DINOv2", "ResNet"],
    "characters": ["pixels"],
    "digits": ["pixels"],
}
SHAPES = EVEN_SHAPES | {
    "5 of 1 to 12": Shape((12, 8, 4, 2, 1), queries=(8, 5, 3, 1, 1)),
    "5 of 10, a fifth wrong": Shape((10,) * 5, wrong=0.2),
    "5 of 2, and 70 unlabelled": Shape((2,) * 5, unlabelled=14),
}
WITH_UNKNOWN = Shape((5, 5, 5, 5, 0))
OURS, USUAL = "InContextClassifier()", "LogisticRegression()"
METHODS = [OURS, USUAL, *SETTINGS]
N_TUNING, N_TEST = report.size((40, 100), (2, 2))


def pretrained(episode, **parameters):
    classifier = InContextClassifier(**parameters)
    classifier.fit(episode.examples, episode.labels, X_unlabeled=episode.unlabelled)
    return classifier.predict_log_proba(episode.queries)


def score_queries(pool, X, y, shape):
    """Return a row for each method and query."""
    tuning = SHAPES[shape].episodes(X, y, N_TUNING, seed=0)
    methods = {OURS: pretrained, USUAL: usual_regression}
    methods |= {name: tuned(settings, tuning) for name, settings in SETTINGS.items()}
    frames = []
    for number, episode in enumerate(SHAPES[shape].episodes(X, y, N_TEST, seed=1)):
        for name, method in methods.items():
            log_proba = method(episode)
            columns = {"pool": pool, "shape": shape, "episode": number, "method": name}
            columns["loss"] = -log_proba[np.arange(len(log_proba)), episode.answers]
            columns["right"] = log_proba.argmax(1) == episode.answers
            frames.append(pd.DataFrame(columns | {"confidence": np.exp(log_proba.max(1))}))
    return pd.concat(frames)


def find_unknown(pool, X, y):
    """A peer rejects a query if its best score is low, in the setting that is best at that."""

    def areas(novelty, episodes):
        return [roc_auc_score(each.answers == 4, novelty(each)) for each in episodes]

    def doubt(method):
        return lambda episode: -method(episode).max(1)

    tuning = WITH_UNKNOWN.episodes(X, y, N_TUNING, seed=0)
    methods = {USUAL: doubt(usual_regression)}
    for name, settings in SETTINGS.items():
        methods[name] = max(map(doubt, settings), key=lambda each: np.mean(areas(each, tuning)))
    test = WITH_UNKNOWN.episodes(X, y, N_TEST, seed=1)
    ours = [np.exp(pretrained(each, other=4, other_share=0.2)[:, 4]) for each in test]
    found = {OURS: [roc_auc_score(x.answers == 4, p) for x, p in zip(test, ours, strict=True)]}
    found |= {name: areas(method, test) for name, method in methods.items()}
    found["our mean probability of none"] = [each.mean() for each in ours]
    return {"data": pool} | {name: mean_and_error(each, 2) for name, each in found.items()}


def comparison(queries, by):
    """The log loss and accuracy, and our paired difference from the better tuned peer."""
    episodes = queries.groupby([by, "episode", "method"], sort=False)[["loss", "right"]].mean()
    for name, own in episodes.groupby(by, sort=False):
        loss, right = own["loss"].unstack(), own["right"].unstack()
        row = {each: f"{loss[each].mean():.3f}, {right[each].mean():.1%}" for each in METHODS}
        peer = loss[list(SETTINGS)].mean().idxmin()
        excess = mean_and_error(loss[OURS] - loss[peer], sign="+")
        yield {"data" if by == "pool" else "support": name} | row | {"our excess loss": excess}


def reliability(queries):
    """Return the mean confidence, accuracy and count in ten bins of the confidence."""
    bins = queries.groupby(np.ceil(10 * queries["confidence"]))
    return bins.agg(confidence=("confidence", "mean"), right=("right", "mean"), n=("right", "size"))


def calibration_error(queries):
    bins = reliability(queries)
    return np.average((bins["confidence"] - bins["right"]).abs(), weights=bins["n"])


def draw_reliability(queries):
    figure, axes = plt.subplots(
        2, 4, figsize=(10, 5.6), sharex=True, sharey=True, layout="constrained"
    )
    for ax, (pool, own) in zip(axes.flat, queries.groupby("pool", sort=False), strict=False):
        ax.plot([0, 1], [0, 1], color="black", ls=":", lw=1)
        for name in METHODS:
            bins = reliability(own[own["method"] == name]).query("n >= 50")
            style = {"lw": 2.5, "zorder": 3} if name == OURS else {"lw": 1}
            ax.plot(bins["confidence"], bins["right"], marker=".", label=name, **style)
        ax.set_title(pool, fontsize="medium")
    figure.supxlabel("probability given to the predicted class", fontsize="medium")
    figure.supylabel("share of those predictions that were right", fontsize="medium")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


pools = {"made up": _pools.made_up()[:2]}
if not report.quick:
    pairs = [(source, encoder) for source, encoders in POOLS.items() for encoder in encoders]
    pools = {", ".join(pair): _pools.load(*pair)[:2] for pair in pairs}
with parallel_config("loky", inner_max_num_threads=1), Parallel(report.size(-1, 1)) as parallel:
    jobs = product(pools, SHAPES)
    queries = pd.concat(parallel(delayed(score_queries)(a, *pools[a], b) for a, b in jobs))
    unknown = parallel(delayed(find_unknown)(name, *pool) for name, pool in pools.items())
queries = queries.reset_index(drop=True)
report.table("few_labels_by_data", comparison(queries, "pool"))
report.table("few_labels_by_shape", comparison(queries, "shape"))
report.table("few_labels_unknown", unknown)
errors = (
    queries.groupby(["pool", "method"], sort=False).apply(calibration_error).unstack(sort=False)
)
report.table(
    "few_labels_calibration", errors.map("{:.3f}".format).rename_axis("data").reset_index()
)
report.figure("few_labels_reliability", draw_reliability(queries))
