"""What training on old classes is worth, when they stay in use and when the data set changes."""

import _pools
import numpy as np
import pandas as pd
from _episode_peers import cosine
from _report import Report, mean_and_error, mean_and_range
from _supports import EVEN_SHAPES, trained
from joblib import Parallel, delayed, parallel_config
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupShuffleSplit

from sklearn_icl import InContextClassifier

report = Report(__doc__)
N_OLD, N_NEW = 30, 2  # examples of each class; its rows after the first 30 are the queries


def old_beside_new(X, y, family, split):
    """The support holds the old classes too. No query is in it, or was trained on."""
    new = next(GroupShuffleSplit(test_size=0.3, random_state=split).split(X, groups=family))[1]
    is_new, slots = np.isin(y, y[new]), np.unique(y, return_inverse=True)[1]
    shuffled = pd.Series(y).sample(frac=1, random_state=split)
    rank = shuffled.groupby(shuffled).cumcount().sort_index().to_numpy()
    shown, asked = rank < np.where(is_new, N_NEW, N_OLD), rank >= N_OLD
    support, old = (X[shown], slots[shown]), shown & ~is_new

    classifiers = {
        "trained on the old classes": InContextClassifier(
            trained(X[old], y[old], report), priors="uniform"
        ),
        "pretrained alone": InContextClassifier(priors="uniform"),
        "balanced logistic regression": LogisticRegression(
            C=100, class_weight="balanced", max_iter=500
        ),
    }
    guesses = {name: each.fit(*support).predict(X[asked]) for name, each in classifiers.items()}
    scores = cosine(*support, centred=True)(*support, X[asked])
    guesses["cosine with the class mean"] = scores.argmax(1)
    right = pd.DataFrame({name: guess == slots[asked] for name, guess in guesses.items()})
    parts = {"all": right, "old": right[~is_new[asked]], "new": right[is_new[asked]]}
    return pd.DataFrame({f"{name} classes": part.mean() for name, part in parts.items()})


def another_data_set(model, X, y):
    for name, shape in EVEN_SHAPES.items():
        losses = []
        for each in shape.episodes(X, y, report.size(100, 2), seed=0):
            fits = [InContextClassifier(m).fit(each.examples, each.labels) for m in (None, model)]
            right = np.arange(len(each.answers)), each.answers
            losses.append([-fit.predict_log_proba(each.queries)[right].mean() for fit in fits])
        alone, joined = np.transpose(losses)
        yield {
            "support": name,
            "pretrained alone": f"{alone.mean():.3f}",
            "trained on the intents": f"{joined.mean():.3f}",
            "difference": mean_and_error(joined - alone, sign="+"),
        }


intents = questions = _pools.made_up()
if not report.quick:
    intents, questions = _pools.load("intents", "MiniLM"), _pools.load("questions", "MiniLM")
with parallel_config("loky", inner_max_num_threads=1):
    jobs = (delayed(old_beside_new)(*intents, split) for split in range(report.size(5, 1)))
    accuracies = pd.concat(Parallel(report.size(-1, 1))(jobs))
by_method = accuracies.groupby(level=0, sort=False).agg(mean_and_range, 3)
report.table("old_beside_new", by_method.rename_axis("method").reset_index())
report.table("another_data_set", another_data_set(trained(*intents[:2], report), *questions[:2]))
