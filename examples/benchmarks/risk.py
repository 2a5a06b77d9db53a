"""KL risk against training tasks and against seconds, beside what a user would write."""

from itertools import product

import matplotlib.pyplot as plt
import pandas as pd
from _baselines import boosting_on_summaries, nearest_class_mean, sklearn_mlp, stock_transformer
from _measure import risk_and_seconds
from _report import Report
from joblib import Parallel, delayed, parallel_config
from sklearn.dummy import DummyClassifier

from sklearn_icl import ICLMLPClassifier, ICLTransformerClassifier
from sklearn_icl.tasks import DirichletHistogramTasks, GaussianMixtureTasks

report = Report(__doc__)
steps, epochs = report.size("auto", 2), report.size(None, 1)
sizes = report.size([1_000, 3_000, 10_000], [200, 400])
FAMILIES = {"Gaussian": (GaussianMixtureTasks(), 12), "histogram": (DirichletHistogramTasks(), 16)}
MODELS = {
    "ICLTransformerClassifier": lambda _: ICLTransformerClassifier(max_steps=steps, random_state=0),
    "ICLMLPClassifier": lambda _: ICLMLPClassifier(max_steps=steps, random_state=0),
    "stock transformer": lambda tasks: stock_transformer(tasks, max_epochs=epochs),
    "stock, shuffled": lambda tasks: stock_transformer(tasks, shuffle=True, max_epochs=epochs),
    "nearest class mean": lambda _: nearest_class_mean(),
    "boosting on summaries": boosting_on_summaries,
    "scikit-learn's MLP": lambda _: sklearn_mlp(),
}


def run(n_tasks, family, name):
    tasks, n_context = FAMILIES[family]
    model = MODELS[name](tasks)
    risk, seconds = risk_and_seconds(model, tasks, n_tasks, n_context, report.size(4000, 200))
    return {"family": family, "model": name, "T": n_tasks, "risk": risk, "seconds": seconds}


with parallel_config("loky", inner_max_num_threads=1):
    jobs = (delayed(run)(*job) for job in product(sizes[::-1], FAMILIES, MODELS))
    results = pd.DataFrame(Parallel(report.size(-1, 1))(jobs))

figure, axes = plt.subplots(2, 2, figsize=(9, 7.5), sharey="row", layout="constrained")
rows = {name: {"model": name} for name in MODELS}
for family, (by_tasks, by_seconds) in zip(FAMILIES, axes, strict=True):
    for name in MODELS:
        own = results[(results.family == family) & (results.model == name)]
        by_tasks.loglog(own["T"], own.risk, marker="o", label=name)
        by_seconds.loglog(own.seconds, own.risk, marker="o")
        largest = own.iloc[0]
        rows[name][f"{family}: KL"] = f"{largest.risk:.4f}"
        rows[name][f"{family}: seconds"] = f"{largest.seconds:.0f}"
    tasks, n_context = FAMILIES[family]
    guessing, _ = risk_and_seconds(DummyClassifier(), tasks, sizes[-1], n_context)
    for ax in (by_tasks, by_seconds):
        ax.axhline(guessing, color="black", ls="-.", lw=1, label="guessing")
    by_tasks.set(xlabel="training tasks T", ylabel=f"KL risk, {family} tasks")
    by_tasks.set_xticks([], minor=True)
    by_tasks.set_xticks(sizes, [f"{size:,}" for size in sizes])
    by_seconds.set(xlabel="seconds to fit, on one core")
figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
report.figure("risk", figure)
report.table("risk", rows.values())
