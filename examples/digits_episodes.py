"""
Few-shot episodes of digits
===========================

A network learns from the digits 0 to 5 what makes two images alike. It then gets a few examples
of 6, 7, 8 and 9, which it has never seen, and classifies all the other images of those digits.
The pretrained classifier and logistic regression have only those few examples. Six classes are
very few to learn from; with a hundred, the gain is larger.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedShuffleSplit, cross_validate

from sklearn_icl import ICLTransformerClassifier, InContextClassifier
from sklearn_icl.tasks import EpisodeTasks

images, digits = load_digits(return_X_y=True)
old = digits < 6
tasks = EpisodeTasks(images[old], digits[old], n_classes=3)
model = ICLTransformerClassifier(random_state=0).fit_tasks(tasks, n_context=20)

classifiers = {
    "trained on 0 to 5": InContextClassifier(model),
    "pretrained alone": InContextClassifier(),
    "logistic regression": LogisticRegression(C=0.1, max_iter=1000),
}
metrics, shots = {"accuracy": "accuracy", "log loss": "neg_log_loss"}, [1, 2, 5, 10]
figure, axes = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
for name, classifier in classifiers.items():
    splits = [StratifiedShuffleSplit(20, train_size=4 * n, random_state=0) for n in shots]
    runs = [
        cross_validate(classifier, images[~old], digits[~old], cv=cv, scoring=metrics)
        for cv in splits
    ]
    for ax, metric in zip(axes, metrics, strict=True):
        means = np.abs([run[f"test_{metric}"].mean() for run in runs])
        print(f"{name:20} {metric:9} with {shots} examples: {means.round(3)}")
        ax.plot(shots, means, marker="o", label=name)
        ax.set(xlabel="examples of each new digit", ylabel=metric, xticks=shots)
axes[0].legend()
Path("output").mkdir(exist_ok=True)
figure.savefig("output/digits_episodes.png", dpi=110)
print("Saved output/digits_episodes.png")
