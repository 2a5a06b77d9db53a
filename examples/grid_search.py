"""
Search width and depth by truncated KL
======================================

Fit transformers of four sizes in parallel, score each against the exact Bayes probabilities, and
compare the best with those probabilities on new prompts.
"""

from pathlib import Path

import matplotlib.pyplot as plt
from sklearn.model_selection import GridSearchCV

from sklearn_icl import ICLTransformerClassifier, make_truncated_kl_scorer, truncated_kl
from sklearn_icl.tasks import GaussianMixtureTasks

tasks = GaussianMixtureTasks(n_features=4, n_classes=3)
X, y = tasks.sample(6_000, n_context=12, random_state=0)
widths, depths = [16, 32], [1, 2]
search = GridSearchCV(
    ICLTransformerClassifier(max_steps=400, random_state=0),
    {"width": widths, "depth": depths},
    scoring=make_truncated_kl_scorer(oracle=tasks.bayes_proba),
    cv=3,
    n_jobs=-1,
    error_score="raise",
    verbose=1,
).fit(X, y)

results = search.cv_results_
print("width  depth  KL risk  std over folds  seconds a fit")
columns = ("param_width", "param_depth", "mean_test_score", "std_test_score", "mean_fit_time")
for width, depth, score, spread, seconds in zip(*(results[c] for c in columns), strict=True):
    print(f"{width:5}  {depth:5}  {-score:7.4f}  {spread:14.4f}  {seconds:13.0f}")

X_new, _ = tasks.sample(2_000, n_context=12, random_state=1)
truth, predicted = tasks.bayes_proba(X_new), search.predict_proba(X_new)
risk = truncated_kl(truth, predicted)
print(f"Best: {search.best_params_}, with KL risk {risk:.4f} on new prompts")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
risks = -results["mean_test_score"].reshape(len(depths), len(widths))
figure.colorbar(left.imshow(risks, cmap="Blues", vmin=0, vmax=2 * risks.max(), origin="lower"))
for row in range(len(depths)):
    for column in range(len(widths)):
        left.text(column, row, f"{risks[row, column]:.4f}", ha="center", va="center")
left.set_xticks(range(len(widths)), widths)
left.set_yticks(range(len(depths)), depths)
left.set(xlabel="width", ylabel="depth", title="Cross-validated KL risk")
right.scatter(truth, predicted, s=3, alpha=0.3)
right.axline((0, 0), slope=1, color="black", linewidth=0.8)
right.set(xlabel="Bayes probability", ylabel="predicted", title=f"New prompts: KL {risk:.4f}")

Path("output").mkdir(exist_ok=True)
figure.savefig("output/grid_search.png", dpi=110)
print("Saved output/grid_search.png")
