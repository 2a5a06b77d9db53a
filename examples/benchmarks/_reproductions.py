"""Three published findings on in-context learning, tried with both layouts of tokens."""

import math
from dataclasses import replace

import matplotlib.pyplot as plt
import pandas as pd
import torch
from _report import markdown, mean_and_range
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from sklearn_icl import ICLMLPClassifier, ICLTransformerClassifier
from sklearn_icl.experiments import (
    PoolSizeDisplay,
    TrainingCurveDisplay,
    TransferDisplay,
    risk_vs_pool_size,
    risk_vs_steps,
    transfer_risk,
)
from sklearn_icl.tasks import BurstyClusterTasks, GaussianMixtureTasks

BATCH_SIZE = 128
# Shuffled labels would leave nothing to memorise, so the prompts are trained on as they are drawn.
AS_DRAWN = {
    "exchangeable": False,
    "symmetric_classes": False,
    "validation_fraction": None,
    "batch_size": BATCH_SIZE,
}
BURSTY = BurstyClusterTasks(n_features=8, n_classes=8, n_clusters=128)
GAUSSIAN = GaussianMixtureTasks(n_features=4, n_classes=3)
TESTS = {"in context": "new_clusters", "in weights": "in_weights"}


def transformers(loss_at="query", **settings):
    return {
        name: ICLTransformerClassifier(architecture=name, loss_at=loss_at, **AS_DRAWN, **settings)
        for name in ("interleaved", "vanilla")
    }


def tests_of(family):
    return {name: replace(family, mode=mode) for name, mode in TESTS.items()}


def memory_or_context(page):
    """Return the mean accuracy by network, control, its value and test."""
    controls = {
        "n_clusters": page.size([8, 32, 64, 128, 512], [8, 512]),
        "bursty_share": page.size([0, 0.9, 1], [0, 0.9]),
        "zipf_exponent": page.size([0, 1, 2], [0, 2]),
    }
    figure, axes = plt.subplots(2, 3, figsize=(11, 6.4), sharey=True, layout="constrained")
    frames = []
    for row, (name, model) in zip(
        axes, transformers(max_steps=page.size(1_000, 2)).items(), strict=True
    ):
        for ax, (control, values) in zip(row, controls.items(), strict=True):
            for value in values:
                family = replace(BURSTY, **{control: value})
                options = {"n_tasks": None, "n_context": 8, "test_tasks": tests_of(family)}
                table = transfer_risk(
                    {name: model}, {f"{value:g}": family}, **options, **page.options
                )
                frames.append(pd.DataFrame(table).assign(control=control, value=value))
            TransferDisplay(pd.concat(frames[-len(values) :])).plot(ax, metric="accuracy")
            ax.set(xlabel=control, title=name)
    page.figure("reproductions_bursty", figure)
    runs = pd.concat(frames)
    return runs.groupby(["estimator", "control", "value", "test"]).accuracy.mean()


def sudden_learning(page):
    """Return the in-context accuracy, with a row a step and a column a network and seed."""
    family, steps = replace(BURSTY, n_clusters=512), page.size(range(0, 601, 10), range(3))
    tests = {"in context": tests_of(family)["in context"]}
    options = {"steps": steps, "n_context": 8, "test_tasks": tests, **page.options}
    table = risk_vs_steps(transformers(), family, **options | {"n_test": 500})
    figure, ax = plt.subplots(figsize=(6.5, 3.6), layout="constrained")
    TrainingCurveDisplay(table).plot(ax, metric="accuracy")
    ax.axhline(0.5, color="grey", ls="--", lw=1, label="guessing between the two labels")
    ax.legend(fontsize="small")
    page.figure("reproductions_steps", figure)
    runs = pd.DataFrame(table)
    return runs.pivot(index="step", columns=["estimator", "seed"], values="accuracy")


def flops_of_a_step(model, tasks, n_context):
    """Count the matrix products of one forward and backward pass."""
    X, y = tasks.sample(BATCH_SIZE, n_context, random_state=0)
    network = model.set_params(max_steps=1).fit(X, y).module_
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        network(torch.from_numpy(X).float()).sum().backward()
    return counter.get_total_flops()


def equal_compute(page):
    """Return the mean risk by family, budget and network, and guessing's by family."""
    many = replace(BURSTY, n_clusters=2048)
    problems = {
        "cluster matching": (many, replace(many, mode="new_clusters"), 8),
        "Gaussian mixtures": (GAUSSIAN, GAUSSIAN, 12),
    }
    models = transformers()
    for width in (128, 256):
        models[f"MLP, width {width}"] = ICLMLPClassifier(
            architecture="vanilla", width=width, **AS_DRAWN
        )
    figure, axes = plt.subplots(1, 2, figsize=(9.5, 3.8), layout="constrained")
    frames = []
    for ax, (family, (tasks, test, n_context)) in zip(axes, problems.items(), strict=True):
        flops = {name: flops_of_a_step(each, tasks, n_context) for name, each in models.items()}
        options = {"n_tasks": None, "n_context": n_context, "test_tasks": test, **page.options}
        budgets = page.size([100, 400, 1_600], [1])  # in steps of the vanilla transformer
        for budget in budgets:
            total = budget * flops["vanilla"]
            for name, model in models.items():
                model.set_params(max_steps=max(1, round(total / flops[name])))
            table = transfer_risk(models, {f"{total / 1e9:.0f}": tasks}, **options)
            frames.append(pd.DataFrame(table).assign(family=family, budget=budget))
        TransferDisplay(pd.concat(frames[-len(budgets) :])).plot(ax)
        ax.set(title=family, xlabel="training compute in GFLOP")
    axes[0].axhline(math.log(2), color="grey", ls="--", lw=1, label="between the two labels")
    axes[0].legend(fontsize="small")
    page.figure("reproductions_compute", figure)
    runs = pd.concat(frames)
    page.values["compute"] = markdown(
        {"family": family, "GFLOP": gflop}
        | {name: mean_and_range(own[own.estimator == name].risk, 4) for name in models}
        | {"guessing": f"{own.guessing_risk.mean():.2f}"}
        for (family, gflop), own in runs.groupby(["family", "train"], sort=False)
    )
    risks = runs.groupby(["family", "budget", "estimator"]).risk.mean()
    return risks, runs.groupby("family").guessing_risk.mean()


def task_diversity(page):
    """Return the mean of each column of `risk_vs_pool_size` by network and pool size."""
    figure, axes = plt.subplots(1, 2, figsize=(10, 4.4), sharey=True, layout="constrained")
    options = {"n_tasks": None, "n_context": 12, **page.options}
    options["pool_sizes"], frames = page.size([2, 8, 32, 128, 512], [2, 8]), []
    for ax, (name, model) in zip(
        axes, transformers("all", max_steps=page.size(1_000, 2)).items(), strict=True
    ):
        frames.append(pd.DataFrame(risk_vs_pool_size({name: model}, GAUSSIAN, **options)))
        PoolSizeDisplay(frames[-1]).plot(ax).ax_.set_title(name)
    page.figure("reproductions_pool", figure)
    runs, rows = pd.concat(frames), []
    for size, own in runs.groupby("pool_size"):
        rows.append({"tasks in the pool": f"{size:,}"})
        for name, each in own.groupby("estimator"):
            rows[-1][f"{name}, pool's tasks"] = mean_and_range(each.risk_pool, 2)
            rows[-1][f"{name}, new tasks"] = mean_and_range(each.risk_prior, 2)
        rows[-1]["pool's oracle, new tasks"] = mean_and_range(each.pool_oracle_risk, 2)
    page.values["pool"] = markdown(rows)
    return runs.groupby(["estimator", "pool_size"]).mean()
