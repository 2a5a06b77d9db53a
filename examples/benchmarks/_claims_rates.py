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
# p, r, and whether the surface is coiled.
SURFACES = [(1, 1, False), (12, 1, False), (3, 1, True), (12, 1, True), (3, 3, False)]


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
    """Return the slopes and last risks by network and surface."""
    sizes, beta = page.size([500, 1_500, 4_000, 12_000], [60, 80, 100]), 1.5
    figure, axes = plt.subplots(1, 2, figsize=(10, 6.2), sharey=True, layout="constrained")
    fits, rows = {}, {}
    for ax, (kind, Classifier) in zip(axes, CLASSIFIERS.items(), strict=True):
        model, frames = Classifier(architecture="paper", max_steps=page.size("auto", 2)), []
        for p, r, coiled in SURFACES:
            name = f"p = {p}, r = {r}" + ", coiled" * coiled
            shape = {"beta": beta, "intrinsic_dimension": r, "coiled": coiled}
            families = [HolderMixtureTasks(p, **shape, seed=x) for x in range(page.size(3, 1))]
            options = {"n_tasks": sizes, "n_context": N_CONTEXT, **page.options}
            frames.append(
                pd.DataFrame(worst_case(risk_vs_tasks({name: model}, families, **options)))
            )
            fit, last = slopes_of(frames[-1]).loc[name], frames[-1].query(f"n_tasks == {sizes[-1]}")
            ambient, intrinsic = (
                -theory.rate_exponent(x * (N_CONTEXT + 1), 1, beta) for x in (p, r)
            )
            fits[kind, name] = {**fit, "risk": last.risk.mean(), "ambient": ambient}
            fits[kind, name]["intrinsic"] = intrinsic
            rates = f"{ambient:.2f}; {intrinsic:.2f}"
            row = rows.setdefault(name, {"features": name, "rate at p(N + 1); at r(N + 1)": rates})
            row[f"{kind}: last risk"] = mean_and_range(last.risk, 3)
            row[f"{kind}: slope"] = interval(fit)
        TaskScalingDisplay(pd.concat(frames)).plot(ax).ax_.set_title(f"The paper's {kind}")
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), title="slope [95% interval]")
    page.figure("claims_dimension", figure)
    page.values["dimension"] = markdown(rows.values())
    return pd.DataFrame(fits).T
