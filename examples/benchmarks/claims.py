"""Regenerate the manual's page "The paper's claims, measured". A killed run resumes."""

import shutil
from itertools import product
from pathlib import Path
from string import Template

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from _report import Report, markdown, provenance
from scipy.special import softmax

from sklearn_icl import ICLMLPClassifier, ICLTransformerClassifier, theory, truncated_kl
from sklearn_icl.experiments import (
    ErrorDecompositionDisplay,
    PoolSizeDisplay,
    TaskScalingDisplay,
    risk_vs_tasks,
)
from sklearn_icl.tasks import GaussianMixtureTasks, HolderTasks

report = Report(__doc__)
CACHE = Path("output/claims_cache") / report.size("full", "quick")
RUN = {"memory": CACHE} | report.size({"n_jobs": -1, "n_seeds": 2}, {"n_seeds": 1, "n_test": 200})
STEPS = {"max_steps": report.size("auto", 2)}
PAPER = {"architecture": "paper", **STEPS}
MODELS = {
    "standard transformer": ICLTransformerClassifier(**STEPS),
    "standard MLP": ICLMLPClassifier(**STEPS),
    "paper transformer": ICLTransformerClassifier(**PAPER),
    "paper transformer, softmax gradient": ICLTransformerClassifier(
        attention_gradient="softmax", **PAPER
    ),
    "paper MLP": ICLMLPClassifier(**PAPER),
}
gaussian = GaussianMixtureTasks(n_features=4, n_classes=3)


def summarise(display):
    """A row an estimator: its mean risk at the largest T, and its slope."""
    runs = pd.DataFrame(display.table)
    last = runs[runs.n_tasks == runs.n_tasks.max()].groupby("estimator").risk.mean()
    return [
        {
            "network": fit.estimator,
            f"risk at T = {runs.n_tasks.max():,}": f"{last[fit.estimator]:.4f}",
            "slope [95% interval]": f"{fit.slope:.2f} [{fit.low:.2f}, {fit.high:.2f}]",
        }
        for fit in pd.DataFrame(display.slopes).itertuples()
    ]


def architectures():
    figure, ax = plt.subplots(figsize=(9.5, 4.5), layout="constrained")
    sizes = report.size([250, 1_000, 4_000, 16_000], [100, 150, 200])
    display = TaskScalingDisplay.from_estimator(
        MODELS, gaussian, n_tasks=sizes, n_context=12, ax=ax, **RUN
    )
    ax.legend(
        loc="center left", bbox_to_anchor=(1, 0.5), title="slope [95% interval]", fontsize="small"
    )
    report.figure("claims_architectures", figure)
    return markdown(summarise(display))


def slopes():
    figure, axes = plt.subplots(2, 2, figsize=(9.5, 8), sharey=True, layout="constrained")
    models = {name: MODELS[name] for name in ("paper transformer", "paper MLP")}
    sizes, rows = report.size([500, 2_000, 8_000, 32_000], [100, 150, 200]), []
    for ax, (n_context, beta) in zip(axes.flat, product((1, 3), (0.5, 2.0)), strict=True):
        display = TaskScalingDisplay.from_estimator(
            models, HolderTasks(beta=beta), n_tasks=sizes, n_context=n_context, ax=ax, **RUN
        )
        d, fits = display.table["d"][0], display.slopes
        ax.set_title(f"β = {beta:g}, d = {d}")
        theirs = {
            "paper's, at d": f"{fits['paper_slope'][0]:.2f}",
            "at p(N + 1)": f"{fits['paper_slope_continuous'][0]:.2f}",
        }
        rows += [{"β": f"{beta:g}", "d": d} | row | theirs for row in summarise(display)]
    report.figure("claims_slopes", figure)
    return markdown(rows)


def floor():
    T = report.size(2_000, 100)
    choices = {value: f"{value:g}" for value in (1e-5, 1e-2, 0.1, 0.3)}
    choices[T**-0.75 / 3] = '"auto"'
    choices[theory.optimal_epsilon(T, K=3, d=91, alpha=1, beta=2)] = "Theorem 15, C = 1"
    rows = {value: {"eps": f"{value:.2g}", "source": ""} for value in sorted(choices)}
    figure, ax = plt.subplots(figsize=(6.5, 4), layout="constrained")
    for name in ("standard transformer", "paper transformer"):
        models = {v: type(MODELS[name])(**MODELS[name].get_params() | {"epsilon": v}) for v in rows}
        table = risk_vs_tasks(models, gaussian, n_tasks=[T], n_context=12, **RUN | {"n_seeds": 1})
        ax.loglog(list(rows), table["risk"], marker="o", label=name)
        for row, risk in zip(rows.values(), table["risk"], strict=True):
            row[name] = f"{risk:.4f}"
    for value, label in list(choices.items())[-2:]:
        rows[value]["source"] = label
        ax.axvline(value, color="grey", linestyle=":")
        ax.text(
            value,
            0.55,
            label,
            rotation=90,
            ha="right",
            va="top",
            transform=ax.get_xaxis_transform(),
        )
    ax.set(xlabel="eps", ylabel="truncated KL risk")
    ax.legend(loc="center left")
    report.figure("claims_floor", figure)
    return markdown(rows.values())


def truncation():
    X, y = gaussian.sample(report.size(50_000, 500), 12, random_state=0)
    truth, powers = gaussian.bayes_proba(X), np.geomspace(0.5, 16, 21)
    sharpened = [softmax(power * np.log(truth), axis=1) for power in powers]
    figure, axes = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
    rows = {B: {"B": B} for B in (2, 3, 5, 30)}
    targets = {"Bayes probabilities": truth, "hard labels": np.eye(3)[y]}
    for ax, (name, target) in zip(axes, targets.items(), strict=True):
        for B, row in rows.items():
            risks = [truncated_kl(target, proba, truncation=B) for proba in sharpened]
            ax.semilogx(powers, risks, label=f"B = {B}")
            row[f"best power against {name}"] = f"{powers[np.argmin(risks)]:.1f}"
        ax.set(xlabel="power applied to p0", ylabel="truncated KL", title=f"Against {name}")
        ax.set_xticks([0.5, 1, 2, 4, 8, 16], ["0.5", "1", "2", "4", "8", "16"])
        ax.set_ylim(top=ax.get_ylim()[0] + 0.8)
        ax.legend()
    report.figure("claims_truncation", figure)
    return markdown(rows.values())


def diversity_and_decomposition():
    name, once = "standard transformer", RUN | {"n_seeds": 1}
    pools = report.size([2, 8, 32, 128, 1024], [2, 8])
    display = PoolSizeDisplay.from_estimator(
        {name: MODELS[name]},
        gaussian,
        pool_sizes=pools,
        n_tasks=report.size(2_000, 100),
        n_context=12,
        **once,
    )
    report.figure("claims_pool", display.figure_)
    display = ErrorDecompositionDisplay.from_estimator(
        MODELS["paper MLP"],
        HolderTasks(beta=0.5),
        n_tasks=report.size([250, 1_000, 4_000], [100]),
        n_context=1,
        n_reference=report.size(50_000, 200),
        **RUN,
    )
    report.figure("claims_decomposition", display.figure_)


tables = {each.__name__: each() for each in (architectures, slopes, floor, truncation)}
diversity_and_decomposition()
template = Template(Path(__file__).with_name("claims_page.md").read_text(encoding="utf-8"))
page = report.pages / "claims.md"
page.write_text(template.substitute(tables, provenance=provenance()), encoding="utf-8")
shutil.rmtree(CACHE)  # so that the next run measures the code as it then is
print(f"Wrote {page}")
