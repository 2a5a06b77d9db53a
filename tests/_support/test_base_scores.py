"""The base scores equal scikit-learn's, and their shortcuts agree with the plain path."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import cosine_similarity

from sklearn_icl import InContextClassifier
from sklearn_icl._support.base_scores import kernels
from sklearn_icl._support.base_scores.centroids import Centroids
from sklearn_icl._support.examples import WeightedExamples
from sklearn_icl._support.geometry import columns

RNG = np.random.default_rng(0)
LABELS = np.arange(3).repeat([4, 6, 10])
ROWS, QUERIES = RNG.normal(0, 0.3, (20, 5)), RNG.normal(0, 0.3, (20, 5))
EXAMPLES = WeightedExamples(np.arange(20), LABELS, RNG.uniform(0.5, 1, 20))
DIGITS, Y = load_digits(return_X_y=True)


def usual_scores(kept, queries, fitted):
    """Return the distance and the cosine to the means, and the six scores of the kernels."""
    rows, weights, members = ROWS[kept], EXAMPLES.weights[kept], np.eye(3)[LABELS[kept]]
    shares = members.T * weights / (weights @ members)[:, None]
    distances = cdist(rows, queries, "sqeuclidean")
    scores = [
        -cdist(shares @ rows, queries, "sqeuclidean"),
        cosine_similarity(shares @ rows, queries),
    ]
    scores += [np.log(shares @ np.exp(-each * distances)) / each for each in fitted.sharpnesses]
    for rate, ridges in zip(fitted.rates, kernels._RIDGES, strict=True):
        kernel = 1 + np.exp(-rate * cdist(rows, rows, "sqeuclidean"))
        for ridge in ridges:
            model = KernelRidge(alpha=ridge, kernel="precomputed").fit(kernel, members, weights)
            scores.append(model.predict(1 + np.exp(-rate * distances.T)).T)
    return np.array(scores)


@pytest.mark.parametrize("most_exact", [20, 19], ids=["exact", "all rows as landmarks"])
@pytest.mark.parametrize("queries", [QUERIES, ROWS], ids=["new rows", "the examples"])
def test_scores_with_and_without_an_example(monkeypatch, most_exact, queries):
    monkeypatch.setattr(kernels, "MOST_EXACT", most_exact)
    monkeypatch.setattr(WeightedExamples, "stratified", lambda self, *_, **__: np.arange(len(self)))
    means, fitted = Centroids(ROWS, EXAMPLES, ROWS[:0]), kernels.Kernels(ROWS, EXAMPLES)
    whole, without, every = np.empty((12, 3, 20)), np.empty((12, 3, 20)), np.arange(20)
    for part, half in [(means, slice(6)), (fitted, slice(6, 12))]:
        part.score(queries, whole[half])
        part.score_without(queries, every, ROWS, without[half])
    whole[3] /= means.length
    without[3] /= means.length
    compared = [0, 3, *range(6, 12)]
    assert_allclose(whole[compared], usual_scores(every, queries, fitted), atol=1e-4)
    refits = [usual_scores(every != row, queries[[row]], fitted) for row in every]
    assert_allclose(without[compared], np.concatenate(refits, axis=2), atol=1e-3)


def test_a_row_that_is_left_out_takes_all_its_labels_along():
    """Rows 0 to 3 also carry the label 2."""
    examples = WeightedExamples(np.r_[0:20, 0:4], np.r_[LABELS, [2] * 4], np.linspace(0.5, 3, 24))
    means, fitted = Centroids(ROWS, examples, ROWS[:0]), kernels.Kernels(ROWS, examples)
    scores, every = np.empty((12, 3, 20)), np.arange(20)
    means.score_without(QUERIES, every, ROWS, scores[:6])
    fitted.score_without(QUERIES, every, ROWS, scores[6:])
    kernel = 1 + np.exp(-fitted.rates[0] * cdist(np.r_[ROWS, QUERIES], ROWS, "sqeuclidean"))
    for row in every:
        kept = examples[examples.rows != row]
        members = np.eye(3)[kept.labels]
        centres = (members.T * kept.weights) @ ROWS[kept.rows] / kept.counts[:, None]
        assert_allclose(scores[0, :, row], -((centres - QUERIES[row]) ** 2).sum(1))
        model = KernelRidge(alpha=kernels._RIDGES[0][0], kernel="precomputed")
        model.fit(kernel[np.ix_(kept.rows, kept.rows)], members, kept.weights)
        assert_allclose(
            scores[8, :, row], model.predict(kernel[[20 + row]][:, kept.rows])[0], atol=1e-7
        )


def test_an_example_that_is_left_out_takes_its_landmark_along(monkeypatch):
    monkeypatch.setattr(kernels, "MOST_EXACT", 19)
    monkeypatch.setattr(kernels, "N_LANDMARKS", 12)
    fitted, scores, every = kernels.Kernels(ROWS, EXAMPLES), np.empty((6, 3, 20)), np.arange(20)
    fitted.score_without(ROWS, every, ROWS, scores)
    kernel = 1 + np.exp(-fitted.rates[1] * cdist(ROWS, ROWS, "sqeuclidean"))
    for row in every:
        kept, landmarks = every != row, np.setdiff1d(fitted.kept[fitted.landmarks], row)
        root = np.linalg.cholesky(kernel[np.ix_(landmarks, landmarks)])
        features = np.linalg.solve(root, kernel[landmarks]).T  # Nyström's
        model = Ridge(kernels._RIDGES[1][0], fit_intercept=False)
        model.fit(features[kept], np.eye(3)[LABELS[kept]], EXAMPLES.weights[kept])
        assert_allclose(scores[4, :, row], model.predict(features[[row]])[0], atol=1e-6)


def test_landmarks_agree_with_the_full_kernel(monkeypatch):
    def proba():
        return InContextClassifier().fit(DIGITS[:1200:2], Y[:1200:2]).predict_proba(DIGITS[1::4])

    plain = proba()
    monkeypatch.setattr(kernels, "MOST_EXACT", 300)
    monkeypatch.setattr(kernels, "N_LANDMARKS", 300)
    monkeypatch.setattr(kernels, "MOST_NEIGHBOURS", 500)
    short = proba()
    assert np.abs(short - plain).sum(1).mean() < 0.04
    assert log_loss(Y[1::4], short) < log_loss(Y[1::4], plain) + 0.03


def test_hashed_columns_agree_with_all_columns(monkeypatch):
    rng, labels = np.random.default_rng(0), np.arange(400) % 4
    chances = np.where(rng.random((4, 6000)) < 0.02, 0.12, 0.004)
    X = sparse.csr_array(rng.random((400, 6000)) < chances[labels])
    plain = InContextClassifier().fit(X[:100], labels[:100])
    monkeypatch.setattr(columns, "_MOST_DENSE_NUMBERS", 1)
    hashed = InContextClassifier().fit(X[:100], labels[:100])
    widths = [len(each._predictor.support.selector.layout.parts) for each in (hashed, plain)]
    assert widths[0] == 1024 + 1 < widths[1]
    assert np.mean(hashed.predict(X[100:]) == plain.predict(X[100:])) > 0.97
