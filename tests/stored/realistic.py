"""Classifiers of rows that are large or untidy enough to take every path to their base scores."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.datasets import load_digits, load_wine

from sklearn_icl import ICLTransformerClassifier, InContextClassifier
from sklearn_icl.tasks import EmbeddingTasks, EpisodeTasks

N_QUERIES = 60


def embeddings(n_features, labels, seed):
    """Return examples with these labels, then queries and their labels."""
    n_classes = labels.max() + 1
    truth = np.arange(N_QUERIES) % n_classes
    rows = EmbeddingTasks(n_features, n_classes).draw_rows(seed, np.r_[labels, truth], seed)
    return *np.split(rows.astype(np.float32), [len(labels)]), truth


def classifiers():
    """Yield a name, a fitted classifier, queries and their true labels."""
    rng = np.random.default_rng(0)

    labels = np.arange(160) % 20
    X, queries, truth = embeddings(192, labels, seed=3)
    yield "embeddings", InContextClassifier().fit(X, labels), queries, truth

    labels = np.r_[np.arange(30).repeat(56), np.arange(30, 40).repeat(2)]
    X, queries, truth = embeddings(24, labels, seed=5)
    yield "landmarks", InContextClassifier(priors="uniform").fit(X, labels), queries, truth

    X, y = load_digits(return_X_y=True)
    X, names = X.astype(np.float32), np.where(y < 8, y.astype(str), "other")
    classifier = InContextClassifier(other="other", other_share=0.2)
    classifier.fit(X[:40], names[:40], rng.uniform(0.3, 2, 40), X_unlabeled=X[100:300])
    yield "digits", classifier, X[-N_QUERIES:], names[-N_QUERIES:]

    labels = np.arange(120 + N_QUERIES) % 6
    chances = np.where(rng.random((6, 3000)) < 0.02, 0.15, 0.004)
    words = (rng.random((len(labels), 3000)) < chances[labels]).astype(np.float32)
    classifier = InContextClassifier().fit(csr_array(words[:120]), labels[:120])
    yield "words", classifier, words[120:], labels[120:]

    X, y = load_wine(return_X_y=True)
    table = pd.DataFrame(np.r_[X[::4], X[:12:4], 1000 * X[:1]]).add_prefix("x")
    classifier = InContextClassifier(priors={0: 3, 1: 4, 2: 3}).fit(table[:40], y[:160:4])
    classifier.partial_fit(table[40:], np.r_[y[160::4], 0, 0, 1, 2])
    yield "table", classifier, X[::3], y[::3]

    labels = np.arange(30).repeat(20)
    X, queries, truth = embeddings(32, labels, seed=7)
    model = ICLTransformerClassifier(width=4, max_steps=30, random_state=0)
    model.fit_tasks(EpisodeTasks(X[:400], labels[:400], n_classes=5), n_context=15)
    yield "old_and_new", model.with_context(X[::5], labels[::5]), queries, truth
