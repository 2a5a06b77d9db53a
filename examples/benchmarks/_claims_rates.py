"""The sections of the claims page that measure risk against T."""

from functools import partial

import matplotlib.pyplot as plt
import pandas as pd
from _report import markdown, mean_and_range
from _theorem_classes import grown

from sklearn_icl import ICLMLPClassifier, ICLTransformerClassifier, theory
from sklearn_icl.experiments import TaskScalingDisplay, fit_slopes, risk_vs_tasks, worst_case
from sklearn_icl.tasks import GaussianMixtureTasks, HolderMixtureTasks

GAUSSIAN = GaussianMixtureTasks(n_features=4, n_classes=3)
N_CONTEXT = 2  # for the families of known smoothness
CLASSIFIERS = {"transformer": ICLTransformerClassifier, "MLP": ICLMLPClassifier}


def interval(fit):
    return f"{fit.slope:.2f} [{fit.low:.2f}, {fit.high:.2f}]"


def slopes_of(table, **known):
    return pd.DataFrame(fit_slopes(table, **known)).set_index("estimator")


def architectures(page):
    steps = {"max_steps": page.size("auto", 2)}
    small, large = page.size([1_000, 4_000, 16_000], [60, 80]), page.size(200_000, 100)
    frames = []
    for architecture, sizes in (("paper", [*small, large]), ("standard", small)):
        name = architecture.replace("standard", "default")
        models = {
            f"{name} {kind}": Classifier(architecture=architecture, **steps)
            for kind, Classifier in CLASSIFIERS.items()
        }
        table = risk_vs_tasks(models, GAUSSIAN, n_tasks=sizes, n_context=12, **page.options)
        frames.append(pd.DataFrame(table))
    runs = pd.concat(frames)
    figure, ax = plt.subplots(figsize=(9.5, 4.5), layout="constrained")
    TaskScalingDisplay(runs).plot(ax)
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), title="slope [95% interval]")
    page.figure("claims_architectures", figure)

    fits, risks = slopes_of(runs), runs.groupby(["estimator", "n_tasks"]).risk
    rows = {name: {"network": name} for name in fits.index}
    for (name, size), own in risks:
        if size >= small[-1]:
            rows[name][f"risk at T = {size:,}"] = mean_and_range(own)
    rows = [row | {"slope [95% interval]": interval(fits.loc[name])} for name, row in rows.items()]
    X, _ = GAUSSIAN.sample(page.size(50_000, 1_000), 12, random_state=0)
    alpha, guessing = theory.estimate_alpha(GAUSSIAN.bayes_proba(X)), runs.guessing_risk.mean()
    page.values |= {"architectures": markdown(rows), "alpha": f"{alpha:.2f}"}
    page.values["guessing"] = f"{guessing:.2f}"
    return risks.mean(), guessing, alpha


def theorems(page):
    sizes = page.size([500, 1_500, 4_000, 12_000], [60, 80, 100])
    d, fixed = 3 * (N_CONTEXT + 1), {"max_steps": page.size("auto", 2)}
    figure, axes = plt.subplots(1, 2, figsize=(10, 4.8), sharey=True, layout="constrained")
    rows, classes, results = [], [], {}
    for ax, beta in zip(axes, (1.25, 2.5), strict=True):
        models = {
            kind: partial(grown, kind, first_T=sizes[0], d=d, beta=beta, **fixed)
            for kind in ("transformer", "MLP")
        }
        families = [HolderMixtureTasks(beta=beta, seed=seed) for seed in range(page.size(3, 1))]
        table = risk_vs_tasks(models, families, n_tasks=sizes, n_context=N_CONTEXT, **page.options)
        worst = pd.DataFrame(worst_case(table))
        TaskScalingDisplay(worst, beta=beta).plot(ax).ax_.set_title(f"β = {beta:g}")
        for kind, fit in slopes_of(worst, beta=beta).iterrows():
            last = worst[(worst.estimator == kind) & (worst.n_tasks == sizes[-1])].risk
            results[beta, kind] = {**fit, "risk": last.mean()}
            row = {"β": beta, "network": kind, f"risk at T = {sizes[-1]:,}": mean_and_range(last)}
            row["slope [95% interval]"] = interval(fit)
            row["theorem, at d = 9"] = f"{fit.paper_slope:.2f}"
            rows.append(row | {"at 3": f"{fit.paper_slope_continuous:.2f}"})
        for T in (sizes[0], sizes[-1]):
            classes.append(
                {"β": beta, "T": f"{T:,}"} | _sizes(*(each(T) for each in models.values()))
            )
    page.figure("claims_slopes", figure)
    page.values |= {"slopes": markdown(rows), "classes": markdown(classes)}
    return pd.DataFrame(results).T


def _sizes(transformer, mlp):
    limits = transformer.constraints
    encoder = (
        transformer.depth,
        transformer.n_heads,
        transformer.width,
        limits.max_transformer_nonzero,
    )
    listed = {
        "transformer: M, H, W1, S1": encoder,
        "its head: L, W, S": (limits.head_depth, limits.head_width, limits.max_nonzero),
        "MLP: L, W, S": (mlp.depth, mlp.width, mlp.constraints.max_nonzero),
    }
    return {"eps": f"{mlp.epsilon:.3f}"} | {k: ", ".join(map(str, v)) for k, v in listed.items()}


def intrinsic_dimension(page):
    sizes, beta = page.size([500, 1_500, 4_000, 12_000], [60, 80, 100]), 1.5
    model = ICLMLPClassifier(architecture="paper", max_steps=page.size("auto", 2))
    frames, bounds = [], {}
    for p, r in ((1, 1), (3, 1), (12, 1), (3, 3)):
        name = f"p = {p}, r = {r}"
        families = [
            HolderMixtureTasks(p, beta=beta, intrinsic_dimension=r, seed=seed)
            for seed in range(page.size(3, 1))
        ]
        options = {"n_tasks": sizes, "n_context": N_CONTEXT, **page.options}
        frames.append(pd.DataFrame(worst_case(risk_vs_tasks({name: model}, families, **options))))
        bounds[name] = [-theory.rate_exponent(each * (N_CONTEXT + 1), 1, beta) for each in (p, r)]
    runs = pd.concat(frames)
    figure, ax = plt.subplots(figsize=(9.5, 4.5), layout="constrained")
    TaskScalingDisplay(runs).plot(ax)
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), title="slope [95% interval]")
    page.figure("claims_dimension", figure)
    fits, last = slopes_of(runs), runs[runs.n_tasks == sizes[-1]].groupby("estimator").risk
    page.values["dimension"] = markdown(
        {
            "features": name,
            f"risk at T = {sizes[-1]:,}": mean_and_range(last.get_group(name)),
            "slope [95% interval]": interval(fits.loc[name]),
            "rate at p(N + 1)": f"{ambient:.2f}",
            "rate at r(N + 1)": f"{intrinsic:.2f}",
        }
        for name, (ambient, intrinsic) in bounds.items()
    )
    early = runs[runs.n_tasks <= sizes[1]]
    return fits.assign(
        risk=last.mean(),
        ambient={name: each[0] for name, each in bounds.items()},
        early_share=(early.risk / early.guessing_risk).groupby(early.estimator).mean(),
    )
