"""The pretrained classifier on public texts, beside SetFit and logistic regression."""

import time
from itertools import product
from typing import NamedTuple

import _pools
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from _report import Report, mean_and_error
from _text_peers import HEADS, frozen_vectors, setfit_vectors
from _text_sources import TEXTS
from joblib import Parallel, delayed, parallel_config
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.metrics import log_loss

from sklearn_icl import InContextClassifier

report = Report(__doc__)
ENCODERS = {"E5": (_pools.E5, "query: "), "MiniLM": (_pools.MINILM, "")}
OURS, SETFIT, REGRESSION = "InContextClassifier", "SetFit", "logistic regression"
SETTING = ["encoder", "labels a class", "described"]
N_DRAWS, N_QUERIES = report.size((3, 50), (2, 4))
N_TEMPLATED = 2  # copies of each description among a peer's examples, as is SetFit's default


class Task(NamedTuple):
    texts: list
    labels: list
    queries: list
    answers: list
    descriptions: list | None


def draw(table, n_labels, is_described, seed):
    shuffled = table.sample(frac=1, random_state=seed)
    labels, descriptions = shuffled["y"].factorize(sort=True)
    classes = shuffled.assign(y=labels).groupby("y")
    shown, asked = classes.head(n_labels), classes.tail(N_QUERIES)
    columns = [rows[name].tolist() for rows in (shown, asked) for name in ("input", "y")]
    return Task(*columns, list(descriptions) if is_described else None)


def count_words(texts):
    return HashingVectorizer(n_features=32).transform(texts).toarray()


def ours(task, encoder):
    """The model is loaded anew, so that no text's vectors are known from an earlier run."""
    from sentence_transformers import SentenceTransformer

    name, revision = ENCODERS[encoder][0]
    model = (
        count_words if report.quick else SentenceTransformer(name, revision=revision, device="cpu")
    )
    start = time.process_time()
    classifier = InContextClassifier(encoder=model, descriptions=task.descriptions)
    proba = classifier.fit(task.texts, task.labels).predict_proba(task.queries)
    yield "", proba, time.process_time() - start


def peer(vectors_of, task, encoder, seed):
    templated = (task.descriptions or []) * N_TEMPLATED
    texts = task.texts + templated
    labels = task.labels + [task.descriptions.index(each) for each in templated]
    if report.quick:  # which needs neither an encoder nor a download
        examples, queries, seconds = count_words(texts), count_words(task.queries), 0
    else:
        examples, queries, seconds = vectors_of(
            *ENCODERS[encoder], texts, labels, task.queries, seed
        )
    for name, head in HEADS.items():
        start = time.process_time()
        proba = head.fit(examples, labels).predict_proba(queries)
        yield name, proba, seconds + time.process_time() - start


def run(seed, data, table, encoder, n_labels, is_described):
    task = draw(table, n_labels, is_described, seed)
    methods = {
        OURS: ours(task, encoder),
        SETFIT: peer(setfit_vectors, task, encoder, seed),
        REGRESSION: peer(frozen_vectors, task, encoder, seed),
    }
    setting = dict(zip(SETTING, (encoder, n_labels, "yes" if is_described else "no"), strict=True))
    return pd.DataFrame(
        setting
        | {"data": data, "draw": seed, "method": method, "head": head, "seconds": seconds}
        | {"accuracy": 100 * np.mean(proba.argmax(1) == task.answers)}
        | {"loss": log_loss(task.answers, proba / proba.sum(1, keepdims=True))}
        for method, results in methods.items()
        for head, proba, seconds in results
    )


def with_best_heads(runs):
    """Hindsight gives a peer the head of least log loss, for each data set and setting."""
    case = [*SETTING, "data", "method"]
    losses = runs.groupby([*case, "head"], as_index=False)["loss"].mean()
    best = losses.loc[losses.groupby(case)["loss"].idxmin(), [*case, "head"]]
    return runs.merge(best)


def summary(runs):
    for setting, own in runs.groupby(SETTING):
        means = own.pivot_table(["accuracy", "loss", "seconds"], "data", "method")
        row = dict(zip(SETTING, setting, strict=True))
        for name in (OURS, SETFIT, REGRESSION):
            accuracy, loss, seconds = means.xs(name, axis=1, level=1).mean()
            row[name] = f"{accuracy:.1f}%, {loss:.2f}, {seconds:.1f} s"
        lead = means.xs(OURS, axis=1, level=1) - means.xs(SETFIT, axis=1, level=1)
        row["our accuracy less SetFit's"] = mean_and_error(lead["accuracy"], 1, "+")
        yield row | {"our loss less SetFit's": mean_and_error(lead["loss"], 2, "+")}


def by_data(runs):
    for (data, encoder), own in runs.groupby(["data", "encoder"], sort=False):
        row = {"data": data, "encoder": encoder}
        for (n_labels, described), cases in own.groupby(SETTING[1:]):
            accuracy = cases.pivot_table("accuracy", "draw", "method")
            lead = mean_and_error(accuracy[OURS] - accuracy[SETFIT], 0, "+")
            heading = f"{n_labels} labels" + ", described" * (described == "yes")
            row[heading] = f"{accuracy[OURS].mean():.0f}% ({lead})"
        yield row


def draw_accuracy_and_seconds(runs):
    figure, axes = plt.subplots(
        1, 2, figsize=(8.5, 3.6), sharex=True, sharey=True, layout="constrained"
    )
    for ax, (n_labels, own) in zip(axes, runs.groupby("labels a class"), strict=True):
        for colour, name in enumerate((OURS, SETFIT, REGRESSION)):
            for described, cases in own[own["method"] == name].groupby("described"):
                accuracy = cases.groupby("draw")["accuracy"].mean()
                style = {"fmt": "o", "color": f"C{colour}", "markersize": 8}
                style |= {"label": name} if described == "yes" else {"markerfacecolor": "white"}
                ax.errorbar(cases["seconds"].mean(), accuracy.mean(), accuracy.sem(), **style)
        ax.set(title=f"{n_labels} labels a class", xscale="log", xlabel="seconds on one core")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.grid(alpha=0.3)
    axes[0].set_ylabel("mean accuracy on six data sets (%)")
    title = "filled: with descriptions of the classes; hollow: without"
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, title=title
    )
    return figure


if report.quick:
    words = [
        f"{kind} number {number} of them" for kind in ("pears", "plums") for number in range(12)
    ]
    tables = {"made up": pd.DataFrame({"input": words, "y": [each[:5] for each in words]})}
else:
    tables = {name: read() for name, read in TEXTS.items()}
cases = product(range(N_DRAWS), tables.items(), ENCODERS, (2, 8), (False, True))
with parallel_config("loky", inner_max_num_threads=1):
    jobs = (delayed(run)(seed, *data, *setting) for seed, data, *setting in cases)
    runs = with_best_heads(pd.concat(Parallel(report.size(-1, 1))(jobs)))
report.table("texts", summary(runs))
report.table("texts_by_data", by_data(runs))
report.figure("texts", draw_accuracy_and_seconds(runs.query("encoder == 'E5'")))
