"""
Choosing what to label next
===========================

We start with one label for each digit. In each round, ``suggest`` names five unlabelled images,
and ``partial_fit`` adds them with their labels. The same loop on random images is the comparison.
The bands show the range over five starts.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from sklearn_icl import InContextClassifier

N_ROUNDS, N_A_ROUND = 10, 5


def label(seed, suggested):
    """Return the accuracy before each round and after the last, and the rows that were chosen."""
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=seed)
    labelled = np.unique(y, return_index=True)[1]
    classifier = InContextClassifier(priors="uniform").fit(X[labelled], y[labelled])
    accuracies, rng = [classifier.score(X_test, y_test)], np.random.default_rng(seed)
    for _ in range(N_ROUNDS):
        pool = np.setdiff1d(np.arange(len(X)), labelled)
        if suggested:
            chosen = pool[classifier.suggest(X[pool], n=N_A_ROUND)]
        else:
            chosen = rng.choice(pool, N_A_ROUND, replace=False)
        classifier.partial_fit(X[chosen], y[chosen])  # here, a person would give the labels
        labelled = np.append(labelled, chosen)
        accuracies.append(classifier.score(X_test, y_test))
    return accuracies, X[labelled[10:]]


figure, (curves, images) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
n_labels = 10 + N_A_ROUND * np.arange(N_ROUNDS + 1)
for name in ("random", "suggested"):
    accuracies, chosen = zip(*(label(seed, name == "suggested") for seed in range(5)), strict=True)
    curves.plot(n_labels, np.mean(accuracies, 0), label=name)
    curves.fill_between(n_labels, np.min(accuracies, 0), np.max(accuracies, 0), alpha=0.2)
    print(f"accuracy with {n_labels[-1]} {name} labels: {np.mean(accuracies, 0)[-1]:.2f}")
curves.set(xlabel="labelled images", ylabel="accuracy")
curves.legend(loc="lower right")

tiles = np.pad(chosen[0].reshape(N_ROUNDS, N_A_ROUND, 8, 8), [(0, 0), (0, 0), (1, 1), (1, 1)])
images.imshow(np.hstack([np.vstack(each) for each in tiles]), cmap="gray_r")
images.set(title="The suggestions after one start", xlabel="round", yticks=[])
images.set_xticks(10 * np.arange(N_ROUNDS) + 4.5, range(1, N_ROUNDS + 1))
Path("output").mkdir(exist_ok=True)
figure.savefig("output/labelling_loop.png", dpi=100)
print("Saved output/labelling_loop.png")
