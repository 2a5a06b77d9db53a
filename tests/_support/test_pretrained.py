"""InContextClassifier() needs only the examples, and ordinary variations of them change nothing."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import rel_entr, softmax
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_icl import InContextClassifier, load, save

DIGITS, Y = load_digits(return_X_y=True)
SUPPORT, LABELS = DIGITS[:50], Y[:50]
QUERIES, TRUTH = DIGITS[1000:1300], Y[1000:1300]


def proba(X=SUPPORT, y=LABELS, queries=QUERIES, **arguments):
    return InContextClassifier().fit(X, y, **arguments).predict_proba(queries)


def blobs(n_classes, n_rows, p=24, distance=0.7, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(n_classes * n_rows) % n_classes
    means = distance * rng.normal(size=(n_classes, p))
    return means[y] + rng.normal(size=(len(y), p)), y


@parametrize_with_checks([InContextClassifier()])
def test_scikit_learn_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("load_data", [load_digits, load_wine])
def test_it_beats_logistic_regression_on_a_few_labels(load_data):
    X, y = load_data(return_X_y=True)
    shown, asked = np.split(np.random.default_rng(0).permutation(len(y))[:400], [40])
    peer = make_pipeline(StandardScaler(), LogisticRegression()).fit(X[shown], y[shown])
    ours = log_loss(y[asked], proba(X[shown], y[shown], X[asked]))
    assert ours < log_loss(y[asked], peer.predict_proba(X[asked]))


@pytest.mark.parametrize(("n_rows", "most"), [(1, 0.1), (10, 0.1), (200, 0.05), (600, 0.05)])
def test_it_nears_the_bayes_probabilities_of_gaussian_classes(n_rows, most):
    X, y = blobs(3, n_rows + 200, distance=0.4)
    precision = n_rows + 0.4**-2
    means = np.eye(3)[y[600:]].T @ X[600:] / precision
    bayes = softmax(-cdist(X[:600], means, "sqeuclidean") / (2 + 2 / precision), axis=1)
    assert rel_entr(bayes, proba(X[600:], y[600:], X[:600])).sum(1).mean() < most


@pytest.mark.parametrize("n_examples", [50, 700])
def test_order_names_scale_and_constant_columns_change_nothing(n_examples):
    X, y, order = DIGITS[:n_examples], Y[:n_examples], np.random.default_rng(0).permutation
    expected, shuffled = proba(X, y), order(n_examples)
    assert_allclose(proba(X[shuffled], y[shuffled]), expected, atol=1e-7)
    assert_allclose(proba(X, 9 - y)[:, ::-1], expected, atol=1e-6)
    for scale in (1e-20, 3e20):
        assert_allclose(proba(scale * X, y, scale * QUERIES), expected, atol=1e-6)
    padded = [np.c_[np.full(len(rows), 2026.0), rows] for rows in (X, QUERIES)]
    assert_allclose(proba(padded[0], y, padded[1]), expected, atol=1e-7)


@pytest.mark.parametrize("rounding", [0, 1e-7])
def test_copies_of_an_example_change_nothing(rounding):
    copies = SUPPORT[3] * (1 + rounding * np.random.default_rng(0).normal(size=(200, 64)))
    result = proba(np.r_[SUPPORT, copies], np.r_[LABELS, [LABELS[3]] * 200])
    assert_allclose(result, proba(), atol=1e-4)


@pytest.mark.parametrize("is_whole_class", [True, False])
def test_a_distant_minority_is_no_outlier(is_whole_class):
    rng = np.random.default_rng(0)
    X, is_far = rng.normal(size=(700, 4)), rng.random(700) < 0.15
    X[:, 0] = is_far * rng.uniform(100, 1000, 700)
    y = is_far | ((X[:, 1] > 0) & (not is_whole_class))
    assert proba(X[:300], y[:300], X[300:][is_far[300:]])[:, 1].mean() > 0.9


def test_an_outlier_beside_a_date_merges_no_examples():
    X, y = load_iris(return_X_y=True)
    X = np.c_[X, [20260101] * 150]
    assert InContextClassifier().fit(np.r_[X[::5], [[999999] * 5]], [*y[::5], 0]).score(X, y) > 0.9


@pytest.mark.parametrize("p", [4, 40])
@pytest.mark.parametrize("constant", [0, 1])
def test_a_constant_column_is_ignored_where_the_queries_differ(p, constant):
    X, y = blobs(3, 20, p)
    result = proba(np.c_[X[:30], [constant] * 30], y[:30], np.c_[X[30:], [20] * 30])
    assert_allclose(result, proba(X[:30], y[:30], X[30:]), atol=1e-8)


def test_an_example_at_the_origin_keeps_its_neighbours():
    assert proba([[0, 0], [1, 1]], [0, 1], [[0.01, 0.01]])[0, 0] > 0.6


def test_crowded_examples_magnify_no_rounding():
    X, y = blobs(2, 5600, p=1, distance=3)
    classifier = InContextClassifier().fit(X[:1200], y[:1200])
    assert_allclose(classifier.predict_proba(X[1200:])[:9], classifier.predict_proba(X[1200:1209]))


@pytest.mark.parametrize("n_queries", [2, 10_000])
def test_any_query_gets_probabilities_above_the_floor(n_queries):
    queries = np.resize([[0.0] * 64, [-9e36] * 64], (n_queries, 64))
    result = proba(1e-6 * SUPPORT, queries=queries)
    assert_allclose(result.sum(1), 1)
    assert result.min() > 9e-7


@pytest.mark.parametrize("X", [np.zeros((4, 1)), np.ones((4, 30))], ids=["zero", "constant"])
def test_rows_that_say_nothing_give_about_the_shares_of_their_labels(X):
    assert_allclose(proba(X, [0, 0, 1, 1], X[:1] + 1), [[0.5, 0.5]])
    assert 0.6 < proba(X, [0, 0, 0, 1], X[:1])[0, 0] < 0.8


def test_repeated_rows_of_a_small_table_give_their_frequencies():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(4000, 2))
    chances = np.array([[0.1, 0.6], [0.8, 0.3]])
    result = proba(X, rng.random(4000) < chances[*X.T], [[0, 0], [0, 1], [1, 0], [1, 1]])
    assert_allclose(result[:, 1], chances.ravel(), atol=0.04)


def test_a_result_does_not_depend_on_the_other_queries():
    classifier = InContextClassifier(other=-1).fit(SUPPORT, LABELS, X_unlabeled=DIGITS[50:200])
    together = classifier.predict_proba(QUERIES)
    assert_allclose(classifier.predict_proba(QUERIES[7:8]), together[7:8], atol=1e-10)
    assert_allclose(classifier.predict_proba(np.tile(QUERIES, (34, 1)))[:300], together, atol=2e-4)


FORMS = {
    "frame": lambda x: pd.DataFrame(x).add_prefix("x"),
    "polars": pl.DataFrame,
    "list": np.ndarray.tolist,
    "bytes": lambda x: x.astype(np.uint8),
    "bfloat16": lambda x: torch.tensor(x, dtype=torch.bfloat16, requires_grad=True),
    "sparse matrix": sparse.csr_matrix,
    "sparse array": lambda x: sparse.coo_array(x.astype(int)),
    "series of vectors": lambda x: pd.Series(list(x), index=np.arange(len(x))[::-1]),
    "column of vectors": lambda x: pd.DataFrame({"embedding": x.tolist()}),
    "column of tensors": lambda x: pd.Series(list(torch.tensor(x))),
    "column of matrices": lambda x: pd.Series(list(x[:, None])),
    "column of sparse rows": lambda x: pd.Series(list(sparse.csr_matrix(x))),
    "sparse frame": lambda x: pd.DataFrame(x).astype(pd.SparseDtype(float, 0)),
    "polars vectors": lambda x: pl.DataFrame({"embedding": x}),
    "arrow vectors": lambda x: pa.table({"embedding": x.tolist()}),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_form_of_the_rows_changes_nothing(form):
    result = proba(form(SUPPORT), queries=form(QUERIES), X_unlabeled=form(DIGITS[50:70]))
    assert_allclose(result, proba(X_unlabeled=DIGITS[50:70]), atol=1e-9)


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.table])
def test_columns_in_another_order_are_refused(form):
    columns = {"a": [0.0, 1, 2, 3], "b": [5.0, 3, 8, 1]}
    classifier = InContextClassifier().fit(form(columns), [0, 0, 1, 1])
    with pytest.raises(ValueError, match="same order"):
        classifier.predict(form(dict(reversed(columns.items()))))


def test_reusing_the_arrays_after_a_fit_changes_nothing():
    X, y, priors, extra = SUPPORT.copy(), LABELS.copy(), np.ones(10), DIGITS[50:70].copy()
    classifier = InContextClassifier(priors=priors).fit(X, y, X_unlabeled=extra)
    expected = classifier.predict_proba(np.r_[QUERIES, SUPPORT])
    X[:], y[:], priors[0], extra[:] = 0, 0, 50, 0
    for each in (classifier, pickle.loads(pickle.dumps(classifier))):
        assert_array_equal(each.predict_proba(np.r_[QUERIES, SUPPORT]), expected)


def test_one_example_a_class_draws_no_warning():
    X, y = blobs(40, 2, distance=3)
    with warnings.catch_warnings(action="error"):
        assert InContextClassifier().fit(X[:40], y[:40]).score(X[:20] + 0.1, y[:20] % 40) == 1


@pytest.mark.parametrize(
    "form", [list, lambda x: pd.Series(x).sort_values(), lambda x: dict(enumerate(x))]
)
def test_priors_follow_bayes_rule(form, tmp_path):
    shares = np.arange(10, 0, -1)
    uniform = InContextClassifier(priors="uniform").fit(SUPPORT, LABELS).predict_proba(QUERIES)
    save(InContextClassifier(priors=form(shares.tolist())), tmp_path / "file")
    given = load(tmp_path / "file").fit(SUPPORT, LABELS).predict_proba(QUERIES)
    for result, priors in [(given, shares), (proba(), np.bincount(LABELS) + 1)]:
        assert_allclose(result, uniform * priors / (uniform @ priors)[:, None], atol=1e-4)


def test_a_weight_that_a_class_shares_raises_its_prior():
    counts, factors = np.bincount(LABELS), np.where(np.arange(10) == 2, 5, 1)
    expected = InContextClassifier(priors=counts * factors + 1).fit(SUPPORT, LABELS)
    assert_allclose(proba(sample_weight=factors[LABELS]), expected.predict_proba(QUERIES))


def test_a_light_example_counts_for_little():
    X, y = np.r_[SUPPORT, QUERIES[:1] + 1], np.r_[LABELS, (TRUTH[0] + 1) % 10]
    chances = [proba(X, y, sample_weight=[1] * 50 + [w])[0, y[-1]] for w in (0, 0.1, 1)]
    assert chances[0] == proba()[0, y[-1]] < chances[1] < chances[2]


def test_queries_of_no_known_class_get_the_label_other():
    known, is_unknown = LABELS < 7, TRUTH >= 7
    names = np.array(list("abcdxyz"))[LABELS[known]]
    classifier = InContextClassifier(other="none of these", other_share=0.3)
    result = classifier.fit(SUPPORT[known], names).predict_proba(QUERIES)
    assert classifier.classes_.tolist() == [*"abcd", "none of these", *"xyz"]
    assert roc_auc_score(is_unknown, result[:, 4]) > 0.75
    assert result[:, 4].mean() == pytest.approx(0.3, abs=0.15)
    rarer = classifier.set_params(other_share=0.03).fit(SUPPORT[known], names)
    odds = [each / (1 - each) for each in (result[:, 4], rarer.predict_proba(QUERIES)[:, 4])]
    assert np.median(odds[0] / odds[1]) == pytest.approx((0.3 / 0.7) / (0.03 / 0.97), rel=0.01)


def test_examples_of_no_known_class_help_to_find_more():
    classifier, truth = (
        InContextClassifier(other=-1, other_share=0.4),
        np.where(TRUTH < 6, TRUTH, -1),
    )
    without = classifier.fit(SUPPORT[LABELS < 6], LABELS[LABELS < 6]).predict_proba(QUERIES)
    result = classifier.fit(SUPPORT, np.where(LABELS < 6, LABELS, -1)).predict_proba(QUERIES)
    assert log_loss(truth, result) < log_loss(truth, without)


def test_unlabelled_rows_help_even_if_some_are_of_no_class():
    X, y = blobs(5, 100, distance=0.8)
    shown, asked = np.flatnonzero(y < 4)[:8], np.flatnonzero(y < 4)[200:]
    losses = [
        log_loss(y[asked], proba(X[shown], y[shown], X[asked], X_unlabeled=extra))
        for extra in (None, X[10:200])
    ]
    assert losses[1] < 0.7 * losses[0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_unlabelled_rows_that_skip_a_pipelines_scaler_draw_a_warning(form):
    X, y = load_wine(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), InContextClassifier())
    with pytest.warns(UserWarning, match="X_unlabeled lie far.*pipeline"):
        pipeline.fit(X[::30], y[::30], incontextclassifier__X_unlabeled=form(X))
    scaled = form(pipeline[0].transform(X))
    assert pipeline.fit(X[::30], y[::30], incontextclassifier__X_unlabeled=scaled).score(X, y) > 0.8


def test_partial_fit_gives_what_fit_does_on_all():
    names = np.array([*"abcdefgh", "a long name", "j"])[LABELS]
    first = LABELS < 5
    classifier = InContextClassifier().partial_fit(
        SUPPORT[first], names[first].tolist(), X_unlabeled=DIGITS[50:80]
    )
    classifier.partial_fit(sparse.csr_array(SUPPORT[~first]), names[~first].tolist())
    expected = proba(y=names, X_unlabeled=DIGITS[50:80])
    assert_allclose(classifier.predict_proba(QUERIES), expected, atol=1e-7)


def test_a_correction_sticks():
    classifier = InContextClassifier().fit(DIGITS[:200], Y[:200])
    wrong = np.flatnonzero(classifier.predict(QUERIES) != TRUTH)[:10]
    classifier.partial_fit(QUERIES[wrong], TRUTH[wrong])
    assert len(wrong) == 10
    assert classifier.score(QUERIES[wrong], TRUTH[wrong]) == 1


def test_an_explanation_agrees_with_fits_that_lack_a_row():
    sample_weight = np.arange(50) > 0
    classifier = InContextClassifier(priors="uniform").fit(
        SUPPORT[:30], LABELS[:30], sample_weight[:30]
    )
    table = pd.DataFrame(classifier.partial_fit(SUPPORT[30:], LABELS[30:]).explain(QUERIES[:25]))
    assert_array_equal(table["label"], classifier.predict(QUERIES[:25]))
    assert_allclose(table["informed"], classifier.predict_proba(QUERIES[:25]).max(1))
    assert table["row_labels"].tolist() == LABELS[table["rows"].tolist()].tolist()
    measured = []
    for query, entry in zip(QUERIES, table.itertuples(), strict=False):
        classifier.fit(SUPPORT, LABELS, sample_weight & (np.arange(50) != entry.rows[0]))
        measured.append(entry.informed - classifier.predict_proba([query])[0, entry.label])
    # A new fit also calibrates itself anew, so the two are not equal.
    assert np.corrcoef([each[0] for each in table["row_effects"]], measured)[0, 1] > 0.95


def test_an_only_example_explains_all_of_its_class():
    table = InContextClassifier().fit(DIGITS[:3], Y[:3]).explain(DIGITS[10:11], n_rows=5)
    assert (table["rows"][0][0], len(table["rows"][0])) == (0, 3)
    assert table["row_effects"][0][0] == pytest.approx(table["informed"][0], abs=1e-5)


def test_suggestions_are_distinct_new_and_ordinary():
    pool = np.r_[np.tile(QUERIES[:12], (20, 1)), SUPPORT[:5], np.zeros((1, 64)), 1e6 * QUERIES[:1]]
    chosen = InContextClassifier().fit(SUPPORT, LABELS).suggest(pool, n=12)
    assert sorted(chosen) == list(range(12))
    words = np.eye(20)
    assert len(InContextClassifier().fit(words[:4], [0, 1, 0, 1]).suggest(words, n=16)) == 16


def test_suggested_labels_teach_more_than_random_ones():
    def loss(rows):
        return log_loss(TRUTH, proba(DIGITS[rows], Y[rows]))

    rng, rows = np.random.default_rng(0), list(range(10))
    for _ in range(6):
        rows += InContextClassifier().fit(DIGITS[rows], Y[rows]).suggest(DIGITS[:900], 5).tolist()
    assert loss(rows) < np.mean([loss([*range(10), *rng.choice(900, 30)]) for _ in range(8)])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_stored_classifier_is_whole(form, tmp_path):
    classifier = InContextClassifier(other="?", priors="uniform")
    classifier.fit(
        form(SUPPORT), LABELS.astype(str), np.linspace(0, 2, 50), X_unlabeled=form(QUERIES)
    )
    expected, pickled = classifier.predict_proba(QUERIES), pickle.dumps(classifier)
    save(classifier, tmp_path / "file")
    for each in (load(tmp_path / "file"), pickle.loads(pickled)):
        assert_array_equal(each.predict_proba(QUERIES), expected)
        assert "new" in each.partial_fit(DIGITS[:1], ["new"]).classes_


def test_the_global_state_of_torch_changes_nothing():
    expected = proba(queries=np.tile(QUERIES, (34, 1)))
    with torch.autocast("cpu"), torch.inference_mode(), torch.device("meta"):
        assert_array_equal(proba(queries=np.tile(QUERIES, (34, 1))), expected)
    assert_array_equal(proba(queries=np.tile(QUERIES, (34, 1))), expected)


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({"priors": "balanced"}, {}, "priors must be one of"),
        ({"priors": [1, 2]}, {}, "each of the 10 classes"),
        ({"priors": [1] * 9 + [-1]}, {}, "non-negative"),
        ({"priors": {0: 1, 11: 1}}, {}, r"priors names \[0, 11\]"),
        ({"other": "none"}, {}, "same kind as those of y, such as -1"),
        ({"other": -1, "other_share": 1}, {}, "other_share must be"),
        ({}, {"X_unlabeled": DIGITS[:, :5]}, "X_unlabeled is not of the same form.*5 features"),
        ({}, {"X_unlabeled": 7}, "X_unlabeled is not of the same form"),
        ({}, {"X": pd.Series([[1, 2], [1]] * 25)}, "vectors of 2 numbers, but row 1 has 1"),
        ({}, {"X": pd.Series([[1, 2], None] * 25)}, "row 1 is None"),
        ({}, {"X": "a sentence"}, "single text"),
        ({}, {"X": sparse.csr_array(SUPPORT * np.nan)}, "NaN"),
        ({}, {"X": np.arange(10_001)[:, None], "y": np.arange(10_001)}, "limit of 10,000"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_lost(parameters, arguments, message):
    classifier = InContextClassifier().fit(SUPPORT, LABELS).set_params(**parameters)
    with pytest.raises(ValueError, match=message):
        classifier.fit(**{"X": SUPPORT, "y": LABELS} | arguments)
    assert_array_equal(classifier.predict_proba(QUERIES), proba())


def test_bad_additions_and_questions_are_refused():
    classifier = InContextClassifier().fit(SUPPORT, LABELS)
    with pytest.raises(ValueError, match="either text or numbers"):
        classifier.partial_fit(QUERIES[:1], ["seven"])
    with pytest.raises(ValueError, match="only 2 distinct rows without a label"):
        classifier.suggest(np.r_[QUERIES[[0, 1, 1]], SUPPORT], n=3)
    with pytest.raises(TypeError, match="string names"):
        classifier.fit(pd.DataFrame(SUPPORT).rename(columns={0: "a"}), LABELS)
    assert_array_equal(proba(X_unlabeled=[]), proba())
    assert_array_equal(classifier.predict_proba(QUERIES), proba())
