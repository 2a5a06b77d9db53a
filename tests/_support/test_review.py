"""Checking the labels with `review` and `fit_report_`, and correcting them."""

import gc
import pickle

import numpy as np
import pandas as pd
import pytest
from made_up_texts import DESCRIPTIONS, sentences, word_counts
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss

from sklearn_icl import InContextClassifier, load, save
from sklearn_icl._support.texts import encoder

DIGITS, Y = load_digits(return_X_y=True)
X, LABELS, QUERIES = DIGITS[:100], Y[:100], DIGITS[1000:1100]


def blobs(n, rng, separation=1.0, p=30):
    y = np.arange(n) % 3
    return separation * np.eye(3, p)[y] + rng.normal(size=(n, p)), y


def with_near_copies(rows, y, rng):
    return np.vstack([rows, *(rows + rng.normal(0, 0.05, (2, *rows.shape)))]), np.tile(y, 3)


def test_review_ranks_the_wrong_labels_worst():
    wrong = [3, 41, 77, 90]
    y = np.where(np.isin(np.arange(100), wrong), (LABELS + 3) % 10, LABELS)
    table = pd.DataFrame(InContextClassifier().fit(X, y).review())
    assert_array_equal(table[["row", "label"]], np.c_[np.arange(100), y])
    assert set(wrong) <= set(table.nsmallest(6, "probability")["row"])
    assert_array_equal(table["predicted"][wrong], LABELS[wrong])
    assert_array_equal(table["probability"] == table["confidence"], table["predicted"] == y)


@pytest.mark.parametrize("noise", [0, 0.001, 0.3])
def test_a_copy_does_not_vouch_for_a_wrong_label(noise):
    rows = np.vstack([X, X[0] + np.random.default_rng(0).normal(0, noise, 64)])
    table = InContextClassifier().fit(rows, np.r_[4, LABELS[1:], 4]).review()
    assert table["predicted"][[0, 100]].tolist() == [0, 0]
    assert table["probability"][[0, 100]].max() < 0.05


def test_the_only_example_of_a_class_does_not_look_wrong():
    classifier = InContextClassifier(priors="uniform").fit(X[:19], LABELS[:19])
    assert classifier.review()["probability"][9] == pytest.approx(0.1, abs=1e-3)
    assert classifier.fit_report_.n_tested == pytest.approx(18)
    report = InContextClassifier().fit(X[:10], LABELS[:10]).fit_report_
    assert np.isnan(report.accuracy)
    assert "No example could be tested" in repr(report)


def test_review_shows_the_texts_under_their_numbers():
    texts, y = sentences(12, seed=0)
    weights = np.r_[0, np.ones(11)]
    table = InContextClassifier(encoder=word_counts).fit(texts, y, weights).review()
    assert table["row"].tolist() == [*range(1, 12)]
    assert table["X"].tolist() == texts[1:]


def tables(n, rng):
    """One column of twenty tells, so the choice of the weights could flatter the report."""
    rows, y = blobs(n, rng, 0, p=20)
    return np.c_[rows[:, 1:], rows[:, 0] + y], y


def discrete(n, rng):
    """Only a row's own repeats tell its label."""
    rows = rng.integers(2, size=(n, 3))
    return rows, (rows.sum(1) + (rng.random(n) < 0.15)) % 2


@pytest.mark.parametrize(
    ("draw", "has_copies"), [(blobs, False), (blobs, True), (tables, False), (discrete, False)]
)
def test_the_report_foretells_the_results_on_new_queries(draw, has_copies):
    rng, gaps = np.random.default_rng(0), []
    for _ in range(80):
        examples, (queries, truth) = draw(45, rng), draw(150, rng)
        examples = with_near_copies(*examples, rng) if has_copies else examples
        classifier = InContextClassifier().fit(*examples)
        report, loss = classifier.fit_report_, log_loss(truth, classifier.predict_proba(queries))
        gaps.append([report.accuracy - classifier.score(queries, truth), report.log_loss - loss])
        assert report.n_tested < 46
    assert (np.abs(np.mean(gaps, 0)) < [0.04, 0.05]).all()


def test_near_copies_whose_labels_sometimes_differ_do_not_flatter_the_report():
    rng = np.random.default_rng(0)
    rows, y = with_near_copies(*blobs(30, rng, 0), rng)
    y = np.where(rng.random(90) < 0.15, (y + 1) % 3, y)
    assert not InContextClassifier().fit(rows, y).fit_report_.beats_guessing


def test_the_report_says_when_the_labels_do_not_beat_guessing():
    rng = np.random.default_rng(0)
    reports = [InContextClassifier().fit(*blobs(24, rng, 0)).fit_report_ for _ in range(20)]
    assert sum("do not yet" in repr(each) for each in reports) >= 18
    assert reports[0].guessing_accuracy == pytest.approx(1 / 3)
    assert reports[0].guessing_log_loss == pytest.approx(np.log(3))
    report = InContextClassifier().fit(X, LABELS).fit_report_
    assert report.beats_guessing
    assert "do not yet" not in repr(report)


def assert_is_fit_on(classifier, rows, y):
    expected = InContextClassifier().fit(rows, y)
    assert_array_equal(classifier.classes_, expected.classes_)
    assert_allclose(classifier.predict_proba(QUERIES), expected.predict_proba(QUERIES))


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_remove_gives_what_fit_does_and_keeps_the_numbers(form):
    classifier, kept = InContextClassifier().fit(form(X), LABELS), np.flatnonzero(LABELS != 7)[1:]
    assert classifier.remove(np.flatnonzero(LABELS == 7)).remove(0).remove([]) is classifier
    assert_is_fit_on(classifier, form(X[kept]), LABELS[kept])
    classifier.partial_fit(X[:1], LABELS[:1])
    assert classifier.review()["row"].tolist() == [*kept, 100]


def test_relabel_gives_what_fit_does():
    names = LABELS.astype(str)
    classifier = InContextClassifier().fit(X, names).remove(0)
    classifier.relabel([5, 2], ["a long name", "3"]).relabel(np.flatnonzero(LABELS == 7), "1")
    names = np.where(names == "7", "1", names).astype(object)
    names[[5, 2]] = "a long name", "3"
    assert_is_fit_on(classifier, X[1:], names[1:])


def test_declared_and_described_classes_outlive_their_examples():
    classifier = InContextClassifier().partial_fit(X[:3], LABELS[:3], classes=[0, 1, 2])
    assert classifier.remove(2).classes_.tolist() == [0, 1, 2]
    named = InContextClassifier(encoder=word_counts, descriptions=DESCRIPTIONS)
    assert named.fit(*sentences(3, seed=0)).remove([0, 1, 2]).score(*sentences(30, seed=1)) > 0.9
    assert len(named.review()["row"]) == 0


def test_a_removed_example_leaves_no_trace(tmp_path):
    (texts, y), secret = sentences(12, seed=0), "my cat is called Quillon"
    table = pd.DataFrame({"text": [secret, *texts], "size": np.r_[123.456, np.arange(12) % 5]})
    classifier = InContextClassifier(encoder=word_counts).fit(table, ["rare", *y]).remove(0)
    save(classifier, tmp_path / "model.safetensors")
    for data in (pickle.dumps(classifier), (tmp_path / "model.safetensors").read_bytes()):
        for trace in (b"Quillon", "rare".encode("utf-32-le"), np.float64(123.456).tobytes()):
            assert trace not in data
    gc.collect()
    assert not any(encoder._key(secret) in each.vectors for each in encoder._CACHES)
    restored = load(tmp_path / "model.safetensors", encoder=word_counts)
    expected = InContextClassifier(encoder=word_counts).fit(table[1:], y).predict_proba(table)
    assert_allclose(restored.predict_proba(table), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda x: x.remove([1, 100]), "none is number 100: they are numbered from 0"),
        (lambda x: x.remove(-1), "none is number -1"),
        (lambda x: x.remove([1, 0]), "none is number 0: it was removed"),
        (lambda x: x.remove(LABELS == 1), "the examples' numbers"),
        (lambda x: x.remove(np.flatnonzero(LABELS != 0)), "all of one class"),
        (lambda x: x.remove(range(1, 100)), "0 sample"),
        (lambda x: x.relabel([1, 2], [1]), "2 rows, but y has 1"),
        (lambda x: x.relabel([1, 1], [1, 2]), "Example 1 is given two labels"),
        (lambda x: x.relabel(1, "one"), "either text or numbers"),
        (lambda x: x.relabel(1, None), "missing"),
    ],
)
def test_after_an_error_nothing_has_changed(edit, message):
    classifier = InContextClassifier().fit(X, LABELS).remove(0)
    with pytest.raises(ValueError, match=message):
        edit(classifier)
    assert_is_fit_on(classifier, X[1:], LABELS[1:])
