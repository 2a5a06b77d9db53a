"""
Search width and depth by truncated KL
======================================

Each task is the exclusive or of two features out of seven, so a network needs room for 21 rules.
Fit transformers and MLPs of four sizes in parallel, all with the same parts and steps. Score each
against the exact Bayes probabilities, and check the best on new prompts.

The networks are given their optional part "rules", which learns such rules quickly. The last fit
shows what the plain network achieves in as many steps.
"""

from pathlib import Path

import matplotlib.pyplot as plt
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV

from sklearn_icl import (
    ICLMLPClassifier,
    ICLTransformerClassifier,
    make_truncated_kl_scorer,
    truncated_kl,
)
from sklearn_icl.tasks import ParityTasks

tasks = ParityTasks(n_features=7)
X, y = tasks.sample(6_000, n_context=16, random_state=0)
X_new, _ = tasks.sample(2_000, n_context=16, random_state=1)
truth = tasks.bayes_proba(X_new)
guessing_risk = truncated_kl(truth, DummyClassifier().fit(X, y).predict_proba(X_new))
widths, depths = [4, 32], [1, 2]
figure, panels = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained", sharey=True)

for Classifier, panel in zip((ICLTransformerClassifier, ICLMLPClassifier), panels, strict=True):
    search = GridSearchCV(
        Classifier(parts=["rules"], max_steps=250, early_stopping=False, random_state=0),
        {"width": widths, "depth": depths},
        scoring=make_truncated_kl_scorer(oracle=tasks.bayes_proba),
        cv=3,
        n_jobs=-1,
        error_score="raise",
    ).fit(X, y)
    results = search.cv_results_
    risks, spreads = -results["mean_test_score"], results["std_test_score"]
    print(f"{Classifier.__name__}\nwidth  depth  KL risk  std over folds")
    for size, risk, spread in zip(results["params"], risks, spreads, strict=True):
        print(f"{size['width']:5}  {size['depth']:5}  {risk:7.4f}  {spread:14.4f}")
    plain = clone(search.best_estimator_).set_params(parts=[]).fit(X, y)
    best_risk, plain_risk = (truncated_kl(truth, x.predict_proba(X_new)) for x in (search, plain))
    print(f"Best width: {search.best_params_['width']}. Its KL risk on new prompts is", end=" ")
    print(f"{best_risk:.3f}, and {plain_risk:.3f} without the rules.\n", flush=True)

    sizes = [f"width {size['width']}\ndepth {size['depth']}" for size in results["params"]]
    panel.bar_label(panel.bar(sizes, risks, yerr=spreads), fmt="%.3f")
    panel.axhline(guessing_risk, color="black", ls="-.", lw=1, label="guessing")
    panel.set(title=Classifier.__name__)

panels[0].set(ylabel="cross-validated KL risk")
panels[0].margins(y=0.1)
panels[0].legend(loc="center right")
Path("output").mkdir(exist_ok=True)
figure.savefig("output/grid_search.png", dpi=110)
print("Saved output/grid_search.png")
