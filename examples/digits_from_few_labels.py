"""
Digits from a few labels
========================

``InContextClassifier()`` gets a few labelled images of each digit, trains nothing, and classifies
all the others. Logistic regression with its defaults gets the same images. The curves are means
over 20 draws of those images, and the bands are two standard errors wide on each side.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import sem
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedShuffleSplit, cross_validate

from sklearn_icl import InContextClassifier

X, y = load_digits(return_X_y=True)
classifiers = [InContextClassifier(), LogisticRegression(max_iter=1000)]
metrics = {"accuracy": "accuracy", "log loss (lower is better)": "neg_log_loss"}
shots = [1, 2, 3, 5, 10]
splits = [StratifiedShuffleSplit(20, train_size=10 * n, random_state=0) for n in shots]

figure, axes = plt.subplots(1, 2, figsize=(8, 2.8), layout="constrained")
for classifier in classifiers:
    name = type(classifier).__name__
    runs = [cross_validate(classifier, X, y, cv=split, scoring=metrics) for split in splits]
    for ax, metric in zip(axes, metrics, strict=True):
        scores = np.abs([run[f"test_{metric}"] for run in runs])
        mean, margin = scores.mean(1), 2 * sem(scores, axis=1)
        print(f"{name}, {metric}, with {shots} examples: {mean.round(2)}")
        ax.plot(shots, mean, marker="o", label=name)
        ax.fill_between(shots, mean - margin, mean + margin, alpha=0.2)
        ax.set(xlabel="labelled images of each digit", ylabel=metric, xticks=shots)
axes[0].legend()
Path("output").mkdir(exist_ok=True)
figure.savefig("output/digits_from_few_labels.png", dpi=100)
print("Saved output/digits_from_few_labels.png")
