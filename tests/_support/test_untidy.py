"""Near copies, weights, repeats, outliers and great sizes do a support no harm."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.ensemble import VotingClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from untidy_supports import shortfalls

from sklearn_icl import InContextClassifier, load, save


def blobs(n_classes, n_rows, p=60, distance=0.6, seed=0):
    """Return examples and their labels, then 400 queries and theirs."""
    rng, n = np.random.default_rng(seed), n_classes * n_rows
    y = np.arange(n + 400) % n_classes
    X = distance * rng.normal(size=(n_classes, p))[y] + rng.normal(size=(len(y), p))
    return X[:n], y[:n], X[n:], y[n:]


X, Y, QUERIES, TRUTH = blobs(6, 3)
NOISE = np.random.default_rng(1).normal(size=(400, 60))


def proba(X=X, y=Y, weights=None, queries=QUERIES, **arguments):
    return InContextClassifier().fit(X, y, weights, **arguments).predict_proba(queries)


def loss(*arguments, **more):
    return log_loss(TRUTH, proba(*arguments, **more))


TOO_BOLD = pytest.mark.xfail(reason="nine examples of pure noise happen to separate", strict=True)
SEEDS = [pytest.param(seed, marks=[TOO_BOLD] * (seed == 34)) for seed in range(60)]


@pytest.mark.filterwarnings("ignore:Most rows of X_unlabeled", "ignore:The rows of X are")
@pytest.mark.parametrize("seed", SEEDS)
def test_it_is_never_much_worse_than_the_nearest_mean_or_the_frequencies(seed):
    accuracy, log_loss = shortfalls(seed)
    assert accuracy < 0.15
    assert log_loss < 0.2


@pytest.mark.parametrize("noise", [0, 1e-4, 0.1, 0.3])
@pytest.mark.parametrize("copied", [np.arange(18), np.arange(5)], ids=["all", "some"])
def test_near_copies_do_no_harm(noise, copied):
    copied = copied.repeat(4)
    assert (
        loss(np.r_[X, X[copied] + noise * NOISE[: len(copied)]], np.r_[Y, Y[copied]]) < 1.2 * loss()
    )


def test_near_copies_of_meaningless_labels_give_no_confidence_except_in_further_copies():
    rows, labels = NOISE[:40, :8], np.arange(40) % 2
    copies = rows.repeat(4, 0) + 0.02 * NOISE[40:200, :8]
    classifier = InContextClassifier().fit(copies, labels.repeat(4))
    assert classifier.predict_proba(NOISE[200:, :8]).max(1).mean() < 0.65
    assert log_loss(labels, classifier.predict_proba(rows)) < 0.2


def test_an_explanation_names_a_group_of_near_copies_by_one_of_them():
    classifier = InContextClassifier().fit(np.r_[X, X + 0.01 * NOISE[:18]], np.r_[Y, Y])
    table, plain = (
        classifier.explain(QUERIES[:20]),
        InContextClassifier().fit(X, Y).explain(QUERIES[:20]),
    )
    assert np.mean(np.array(table["rows"])[:, 0] % 18 == np.array(plain["rows"])[:, 0]) > 0.8
    assert np.median(np.abs(table["row_effects"])[:, 0]) > 0.02


def test_unlabelled_near_copies_count_once():
    assert loss(X_unlabeled=QUERIES[0] + 0.01 * NOISE) < 1.15 * loss()


@pytest.mark.parametrize("factor", [1e-200, 0.01, 100, 1e200])
def test_weights_are_relative(factor):
    weights = np.random.default_rng(0).lognormal(size=len(Y))
    queries = np.r_[QUERIES, X]
    assert_allclose(
        proba(X, Y, factor * weights, queries), proba(X, Y, weights, queries), atol=1e-7
    )


def test_a_few_heavy_labels_outweigh_many_light_ones():
    X, y, queries, truth = blobs(3, 70, p=5, distance=2)
    is_heavy = np.arange(len(y)) < 15
    classifier = InContextClassifier().fit(
        X, np.where(is_heavy, y, (y + 1) % 3), 1 + 199 * is_heavy
    )
    assert classifier.score(queries, truth) > 0.9


def test_a_row_of_weight_0_leaves_no_trace_but_keeps_its_number(tmp_path):
    classifier = InContextClassifier().fit(X, Y, np.arange(18) != 3)
    classifier.partial_fit(QUERIES[:1], TRUTH[:1], sample_weight=[0])
    save(classifier.partial_fit(QUERIES[1:2], TRUTH[1:2]), tmp_path / "file")
    for stored in ((tmp_path / "file").read_bytes(), pickle.dumps(classifier)):
        assert X[4].tobytes() in stored
        assert X[3].tobytes() not in stored
        assert QUERIES[0].tobytes() not in stored
    assert load(tmp_path / "file").explain([X[4], QUERIES[1]], n_rows=1)["rows"] == [[4], [19]]


def test_repeats_of_discrete_rows_are_evidence_under_the_given_priors():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=3000)
    flags = 1.0 * (rng.random((3000, 3)) < np.where(y, 0.7, 0.3)[:, None])
    cells, codes = np.unique(flags, axis=0, return_inverse=True)
    of_0, of_1 = (np.bincount(codes.ravel()[y == k]) / np.sum(y == k) for k in (0, 1))
    result = InContextClassifier(priors=[0.9, 0.1]).fit(flags, y).predict_proba(cells)
    assert_allclose(result[:, 1], 0.1 * of_1 / (0.1 * of_1 + 0.9 * of_0), atol=0.02)


def test_a_value_between_the_known_ones_gets_a_probability_between_theirs():
    rng = np.random.default_rng(0)
    ratings = rng.integers(1, 6, size=(800, 1))
    y, asked = rng.random(800) < expit(1.5 * (ratings[:, 0] - 3)), np.array([1.5, 2, 3, 4, 4.5])
    assert_allclose(
        proba(ratings, y, queries=asked[:, None])[:, 1], expit(1.5 * (asked - 3)), atol=0.12
    )


@pytest.mark.parametrize("odd", [1e9 * NOISE[:1], 40 * NOISE[:2], 0 * NOISE[:6]])
def test_outliers_and_zero_rows_do_little_harm(odd):
    assert loss(np.r_[X, odd], np.r_[Y, np.arange(len(odd))]) < 1.2 * loss()
    assert loss(X_unlabeled=odd) < 1.1 * loss()


def test_a_failed_measurement_merges_no_examples():
    X, y, queries, truth = blobs(3, 50, p=2, distance=4, seed=2)
    X, queries = [48.85, 2.35] + 1e-4 * X, [48.85, 2.35] + 1e-4 * queries
    clean = InContextClassifier().fit(X, y).score(queries, truth)
    X[:3] = 0
    assert InContextClassifier().fit(X, y).score(queries, truth) > clean - 0.02 > 0.85


def test_spread_classes_beside_a_tight_one_are_kept():
    X, y, queries, truth = blobs(2, 12, p=10, distance=1)
    alone = InContextClassifier().fit(X, y).score(queries, truth)
    classifier = InContextClassifier().fit(np.r_[X, 0.01 * NOISE[:200, :10]], [*y, *[2] * 200])
    assert classifier.score(queries, truth) > alone - 0.05
    assert classifier.score(0.01 * NOISE[200:, :10], [2] * 200) == 1


@pytest.mark.parametrize("p", [20, 500])
def test_one_telling_column_is_found_among_many(p):
    rng, y = np.random.default_rng(0), np.arange(340) % 2
    X = rng.normal(size=(340, p))
    X[:, 7] += 5 * y
    classifier = InContextClassifier().fit(X[:40], y[:40])
    assert classifier.score(X[40:], y[40:]) > 0.95
    assert classifier.fit_report_.relevance[7] > 0.5


def test_columns_that_are_chosen_on_meaningless_labels_give_no_confidence():
    assert proba(NOISE[:40], np.arange(40) % 2, queries=NOISE[40:]).max(1).mean() < 0.65


def test_a_stranger_shows_in_a_constant_column():
    classifier = InContextClassifier(other=-1).fit(np.c_[X, [3] * 18], Y)
    usual, strange = (classifier.predict_proba(np.c_[QUERIES, [x] * 400])[:, 0] for x in (3, 300))
    assert usual.mean() < 0.2 < 0.8 < strange.mean()


def test_a_thousand_classes_stay_calibrated():
    X, y, queries, truth = blobs(1000, 2, p=24, distance=1.4)
    result = proba(X, y, queries=queries)
    assert result.max(1).mean() == pytest.approx(np.mean(result.argmax(1) == truth), abs=0.07)


def test_suggestions_reach_a_cluster_without_a_label_and_keep_a_sparse_pool_sparse():
    pool = np.r_[QUERIES, 10 + NOISE[:100]]
    assert (InContextClassifier().fit(X, Y).suggest(pool, n=6) >= 400).any()
    words = sparse.random(2020, 50_000, 3e-4, "csr", random_state=np.random.default_rng(0))
    classifier = InContextClassifier().fit(words[:20], np.arange(20) % 4)
    tracemalloc.start()
    classifier.suggest(words[20:], n=2)
    peak, _ = tracemalloc.get_traced_memory()[1], tracemalloc.stop()
    assert peak < 8 * 2000 * 50_000 / 4  # a quarter of the pool as a dense matrix


def test_partial_fit_keeps_the_declared_classes_and_may_start_with_one():
    classifier = InContextClassifier().partial_fit(X[:1], Y[:1], classes=range(6))
    assert_allclose(classifier.predict_proba(QUERIES[:1]), [[2 / 7] + [1 / 7] * 5], atol=1e-5)
    assert len(set(TRUTH[classifier.suggest(QUERIES, n=6)])) > 3
    assert classifier.explain(QUERIES[:1])["rows"] == [[]]
    rest = np.arange(1, 18)
    first, last = rest[Y[rest] < 5], rest[Y[rest] == 5]
    unseen = pickle.loads(pickle.dumps(classifier.partial_fit(X[first], Y[first]))).predict_proba(
        QUERIES
    )[:, 5]
    assert unseen[TRUTH == 5].mean() > 2 * unseen[TRUTH < 5].mean()
    assert_allclose(
        classifier.partial_fit(X[last], Y[last]).predict_proba(QUERIES), proba(), atol=1e-9
    )


def test_partial_fit_takes_unlabelled_rows_alone():
    classifier = InContextClassifier().fit(X, Y).partial_fit([], [], X_unlabeled=QUERIES)
    assert_array_equal(classifier.predict_proba(QUERIES), proba(X_unlabeled=QUERIES))


def test_labels_of_any_integer_type_come_back(tmp_path):
    large = Y.astype(np.uint64) + np.uint64(2**62 + 1)
    assert InContextClassifier(other=-1).fit(X, large).classes_.tolist() == [
        -1,
        *large[:6].tolist(),
    ]
    classifier = InContextClassifier().fit(X, 2 * large).partial_fit(QUERIES[:1], [7])
    assert classifier.classes_.tolist() == [7, *(2 * large[:6]).tolist()]
    with pytest.raises(ValueError, match=r"No integer type holds both.*other"):
        InContextClassifier(other=-1).fit(X, 2 * large)
    save(InContextClassifier().fit(X, Y.astype(">i4")), tmp_path / "file")
    assert_array_equal(load(tmp_path / "file").predict(X), Y)


@pytest.mark.parametrize("wrap", [OneVsRestClassifier, lambda x: VotingClassifier([("x", x)])])
def test_other_is_refused_behind_a_wrapper_that_cannot_know_of_it(wrap):
    for other in (-1, 1):
        with pytest.raises(ValueError, match=r"cannot be used inside a wrapper.*on its own"):
            wrap(InContextClassifier(other=other)).fit(X, Y + 1)
    assert wrap(InContextClassifier()).fit(X, Y).score(QUERIES, TRUTH) > 0.8
    assert cross_val_score(InContextClassifier(other=-1), QUERIES, TRUTH, cv=2).mean() > 0.8
