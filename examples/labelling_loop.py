"""
Labelling, checking and knowing when to stop
============================================

We start with three labels for each digit. In each round, ``suggest`` names ten images, a made-up
person labels them and slips once in ten, and ``partial_fit`` adds them. The person then looks again
at the two labels that ``review`` finds least probable, and ``relabel`` corrects them. The loop
stops when the report's log loss has not clearly fallen for five rounds.

The same loop on random images is the comparison. With suggested images, which are the hard ones,
the report's accuracy is at first far below that on new images, so the loop stops late.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from sklearn_icl import InContextClassifier

N_A_ROUND, N_CHECKED, PATIENCE = 10, 2, 5
X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)


def label(suggested):
    """Yield the number of labels, the report and the accuracy on new images, after each round."""
    rng, checked, losses = np.random.default_rng(0), [], []
    labelled = np.concatenate([np.flatnonzero(y == digit)[:3] for digit in range(10)])
    classifier = InContextClassifier(priors="uniform").fit(X[labelled], y[labelled])
    while True:
        pool = np.setdiff1d(np.arange(len(X)), labelled)
        if suggested:
            chosen = pool[classifier.suggest(X[pool], n=N_A_ROUND)]
        else:
            chosen = rng.choice(pool, N_A_ROUND, replace=False)
        slips = (rng.random(N_A_ROUND) < 0.1) * rng.integers(1, 10, N_A_ROUND)
        classifier.partial_fit(X[chosen], (y[chosen] + slips) % 10)
        labelled = np.append(labelled, chosen)

        table = classifier.review()
        ranked = table["row"][table["probability"].argsort()]
        doubtful = [row for row in ranked if row not in checked][:N_CHECKED]
        classifier.relabel(doubtful, y[labelled[doubtful]])
        checked += doubtful

        report = classifier.fit_report_
        yield len(labelled), report.accuracy, classifier.score(X_test, y_test)
        losses.append(report.log_loss)
        if len(losses) > PATIENCE and losses[-1 - PATIENCE] - losses[-1] < report.log_loss_error:
            return


figure, ax = plt.subplots(figsize=(7, 3.8), layout="constrained")
for name, colour in (("random", "C0"), ("suggested", "C1")):
    n_labels, reported, accuracy = np.transpose(list(label(name == "suggested")))
    ax.plot(n_labels, accuracy, color=colour, label=f"{name}, on new images")
    ax.plot(n_labels, reported, ":", color=colour, label=f"{name}, in the report")
    print(f"accuracy with {n_labels[-1]:.0f} {name} labels: {accuracy[-1]:.2f}")
ax.set(xlabel="labelled images", ylabel="accuracy")
ax.legend(loc="lower right")
Path("output").mkdir(exist_ok=True)
figure.savefig("output/labelling_loop.png", dpi=100)
print("Saved output/labelling_loop.png")
