"""What people do with a few labelled rows. Each method maps an episode to its queries' scores."""

from functools import partial
from itertools import product

import numpy as np
from _episode_peers import class_means
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler, normalize

VIEWS = ("unit", "centred", "standardised")


def in_view(episode, view):
    """Return the examples, the unlabelled rows and the queries, as unit vectors."""
    scaler = StandardScaler(with_mean=view != "unit", with_std=view == "standardised")
    scaler.fit(np.vstack([episode.examples, episode.unlabelled]))
    rows = np.vstack([episode.examples, episode.unlabelled, episode.queries])
    return np.split(normalize(scaler.transform(rows)), [len(episode.labels), -len(episode.queries)])


def usual_regression(episode):
    model = LogisticRegression(max_iter=1000).fit(episode.examples, episode.labels)
    return model.predict_log_proba(episode.queries)


def regression(episode, view, C):
    examples, _, queries = in_view(episode, view)
    span = np.linalg.qr(examples.T).Q  # the weights lie in it, and the fit is quicker there
    model = LogisticRegression(C=C, class_weight="balanced", max_iter=1000)
    return model.fit(examples @ span, episode.labels).predict_log_proba(queries @ span)


def nearest_mean(episode, view, sharpness):
    """Soft k-means of this sharpness moves the means towards any unlabelled rows."""
    examples, unlabelled, queries = in_view(episode, view)
    means = sums = class_means(examples, episode.labels) * np.bincount(episode.labels)[:, None]
    for _ in range(5 if sharpness and len(unlabelled) else 0):
        means = sums + softmax(sharpness * unlabelled @ normalize(means).T, 1).T @ unlabelled
    return queries @ normalize(means).T


SETTINGS = {
    "tuned logistic regression": [
        partial(regression, view=view, C=C) for view, C in product(VIEWS, (1, 10, 100))
    ],
    "tuned nearest mean": [
        partial(nearest_mean, view=view, sharpness=each)
        for view, each in product(VIEWS, (0, 10, 30))
    ],
}


def log_counts(episode):
    return np.tile(np.log(np.bincount(episode.labels)), (len(episode.queries), 1))


def calibrated(scores, log_prior, parameters):
    log_sharpness, prior_weight = parameters
    return log_softmax(np.exp(log_sharpness) * scores + prior_weight * log_prior, axis=1)


def tuned(settings, episodes):
    """Return the setting of least log loss, at its best temperature and weight of the counts."""
    answers = np.concatenate([each.answers for each in episodes])
    log_prior = np.vstack([log_counts(each) for each in episodes])

    def loss(parameters, scores):
        return -calibrated(scores, log_prior, parameters)[np.arange(len(answers)), answers].mean()

    fits = [
        minimize(loss, [0, 0], np.vstack([method(each) for each in episodes]), bounds=[(-6, 6)] * 2)
        for method in settings
    ]
    best = np.argmin([fit.fun for fit in fits])
    return lambda episode: calibrated(settings[best](episode), log_counts(episode), fits[best].x)
