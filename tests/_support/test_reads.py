"""The closed-form reads equal scikit-learn's, and their shortcuts agree with the plain path."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import cosine_similarity

from sklearn_icl import InContextClassifier
from sklearn_icl._support.reading import columns, kernels
from sklearn_icl._support.reading.exemplars import Exemplars
from sklearn_icl._support.reading.means import Means
from sklearn_icl.tasks import EmbeddingTasks

RNG = np.random.default_rng(0)
LABELS = np.arange(3).repeat([4, 6, 10])
ROWS, QUERIES = RNG.normal(0, 0.3, (20, 5)), RNG.normal(0, 0.3, (20, 5))
EXAMPLES = Exemplars(np.arange(20), LABELS, RNG.uniform(0.5, 1, 20))
DIGITS, Y = load_digits(return_X_y=True)


def usual_reads(kept, queries, fitted):
    """Return the distance and the cosine to the means, and the six reads of the kernels."""
    rows, weights, members = ROWS[kept], EXAMPLES.weights[kept], np.eye(3)[LABELS[kept]]
    shares = members.T * weights / (weights @ members)[:, None]
    distances = cdist(rows, queries, "sqeuclidean")
    reads = [
        -cdist(shares @ rows, queries, "sqeuclidean"),
        cosine_similarity(shares @ rows, queries),
    ]
    reads += [np.log(shares @ np.exp(-each * distances)) / each for each in fitted.sharpnesses]
    for rate, ridges in zip(fitted.rates, kernels._RIDGES, strict=True):
        kernel = 1 + np.exp(-rate * cdist(rows, rows, "sqeuclidean"))
        for ridge in ridges:
            model = KernelRidge(alpha=ridge, kernel="precomputed").fit(kernel, members, weights)
            reads.append(model.predict(1 + np.exp(-rate * distances.T)).T)
    return np.array(reads)


@pytest.mark.parametrize("most_exact", [20, 19], ids=["exact", "all rows as landmarks"])
@pytest.mark.parametrize("queries", [QUERIES, ROWS], ids=["new rows", "the examples"])
def test_reads_with_and_without_an_example(monkeypatch, most_exact, queries):
    monkeypatch.setattr(kernels, "MOST_EXACT", most_exact)
    monkeypatch.setattr(Exemplars, "spread", lambda self, *_, **__: np.arange(len(self)))
    means, fitted = Means(ROWS, EXAMPLES, ROWS[:0]), kernels.Kernels(ROWS, EXAMPLES)
    whole, without, every = np.empty((12, 3, 20)), np.empty((12, 3, 20)), np.arange(20)
    for part, half in [(means, slice(6)), (fitted, slice(6, 12))]:
        part.read(queries, whole[half])
        part.read_without(queries, every, ROWS, without[half])
    whole[3] /= means.length
    without[3] /= means.length
    compared = [0, 3, *range(6, 12)]
    assert_allclose(whole[compared], usual_reads(every, queries, fitted), atol=1e-4)
    refits = [usual_reads(every != row, queries[[row]], fitted) for row in every]
    assert_allclose(without[compared], np.concatenate(refits, axis=2), atol=1e-3)


def test_an_example_that_is_left_out_takes_its_landmark_along(monkeypatch):
    monkeypatch.setattr(kernels, "MOST_EXACT", 19)
    monkeypatch.setattr(kernels, "N_LANDMARKS", 12)
    fitted, reads, every = kernels.Kernels(ROWS, EXAMPLES), np.empty((6, 3, 20)), np.arange(20)
    fitted.read_without(ROWS, every, ROWS, reads)
    kernel = 1 + np.exp(-fitted.rates[1] * cdist(ROWS, ROWS, "sqeuclidean"))
    for row in every:
        kept, landmarks = every != row, np.setdiff1d(fitted.kept[fitted.landmarks], row)
        root = np.linalg.cholesky(kernel[np.ix_(landmarks, landmarks)])
        features = np.linalg.solve(root, kernel[landmarks]).T  # Nyström's
        model = Ridge(kernels._RIDGES[1][0], fit_intercept=False)
        model.fit(features[kept], np.eye(3)[LABELS[kept]], EXAMPLES.weights[kept])
        assert_allclose(reads[4, :, row], model.predict(features[[row]])[0], atol=1e-6)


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


def test_the_shortlist_agrees_with_a_token_for_every_class():
    labels = np.arange(40 * 8) % 40
    X = EmbeddingTasks(100, 40).draw_rows(3, labels, random_state=0)
    reader = InContextClassifier().fit(X[:160], labels[:160])._reader
    reads = torch.from_numpy(reader.study.read(reader.study.prepared(X[160:])))[None]
    short, plain = (
        reader.pretrained.double.logits(reader.verdict, reader.gates, reads, *shortlist)[0].exp()
        for shortlist in ([], [40])
    )
    assert 0 < (short - plain).abs().sum(2).mean() < 0.1


def test_hashed_columns_agree_with_all_columns(monkeypatch):
    rng, labels = np.random.default_rng(0), np.arange(400) % 4
    chances = np.where(rng.random((4, 6000)) < 0.02, 0.12, 0.004)
    X = sparse.csr_array(rng.random((400, 6000)) < chances[labels])
    plain = InContextClassifier().fit(X[:100], labels[:100])
    monkeypatch.setattr(columns, "_MOST_DENSE_NUMBERS", 1)
    hashed = InContextClassifier().fit(X[:100], labels[:100])
    assert hashed._reader.study.columns.width == 1024 < plain._reader.study.columns.width
    assert np.mean(hashed.predict(X[100:]) == plain.predict(X[100:])) > 0.97
