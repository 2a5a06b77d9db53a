"""Several tags a row, checked against one classifier for each."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from made_up_texts import DESCRIPTIONS, TOPICS, word_counts
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_predict
from sklearn.multiclass import OneVsRestClassifier

from sklearn_icl import InContextClassifier, load, save
from sklearn_icl._support.geometry import views


def draw(n, seed):
    rng = np.random.default_rng(seed)
    tags = 1 * (rng.random((n, 4)) < 0.3)
    return tags @ np.random.default_rng(9).normal(0, 0.5, (4, 80)) + rng.normal(size=(n, 80)), tags


(X, Y), (QUERIES, TRUTH) = draw(60, 0), draw(1100, 1)


def fitted(y=Y, rows=X, **more):
    return InContextClassifier().fit(rows, y, **more)


@pytest.mark.parametrize(
    "more", [{}, {"sample_weight": np.arange(60) % 7 + 1.0}, {"X_unlabeled": QUERIES[:50]}], ids=str
)
def test_each_tag_gets_about_what_a_classifier_of_its_own_gives(more):
    proba = fitted(**more).predict_proba(QUERIES)
    alone = np.column_stack([fitted(y, **more).predict_proba(QUERIES)[:, 1] for y in Y.T])
    assert np.abs(proba - alone).mean() < 0.01
    assert log_loss(TRUTH.ravel(), proba.ravel()) < 1.02 * log_loss(TRUTH.ravel(), alone.ravel())


def test_the_results_have_the_form_of_one_versus_rest():
    classifier, peer = fitted(), OneVsRestClassifier(InContextClassifier()).fit(X, Y)
    assert_array_equal(classifier.classes_, peer.classes_)
    assert np.mean(classifier.predict(QUERIES) == peer.predict(QUERIES)) > 0.99
    assert cross_val_predict(InContextClassifier(), X, Y, method="predict_proba").shape == Y.shape


def test_the_geometry_is_computed_once(monkeypatch):
    made, constructor = [], views.Geometry.__init__
    monkeypatch.setattr(views.Geometry, "__init__", lambda *x: made.append(constructor(*x)))
    fitted().predict(QUERIES)
    assert len(made) == 1


def test_each_tag_of_a_table_finds_its_own_column():
    rows = np.random.default_rng(0).normal(size=(260, 6))
    tags = rows[:, [4, 1]] > 0
    classifier = fitted(tags[:60], rows[:60])
    assert classifier.score(rows[60:], tags[60:]) > 0.88
    assert min(classifier.fit_report_.relevance[x] for x in (1, 4)) > 0.4


@pytest.mark.parametrize(
    "form", [np.ndarray.tolist, csr_array, pd.DataFrame, pl.DataFrame, lambda y: y > 0, np.float32]
)
def test_the_form_of_y_makes_no_difference(form):
    assert_allclose(fitted(form(Y)).predict_proba(X[:5] + 1), fitted().predict_proba(X[:5] + 1))


def test_a_tag_may_have_one_example_none_or_only_positive_ones():
    tags = np.c_[np.arange(60) == 7, np.zeros(60), np.ones(60)]
    classifier = fitted(tags)
    proba = classifier.predict_proba(QUERIES)
    assert_allclose(proba[:, 1:], [[1 / 62, 61 / 62]] * len(proba), atol=1e-4)
    assert proba[:, 0].mean() < 0.1
    assert classifier.predict(X[7:8]).tolist() == [[1, 0, 1]]
    assert len(pd.DataFrame(classifier.review())) == 60


def test_tags_can_be_added_reviewed_corrected_and_stored(tmp_path):
    wrong = np.where(np.arange(60)[:, None] == 5, 1 - Y, Y)
    classifier = InContextClassifier().partial_fit(X[:1], wrong[:1]).partial_fit(X[1:], wrong[1:])
    assert classifier.review()["probability"].argmin() == 5
    save(classifier.relabel(5, Y[5]).remove(0), tmp_path / "model.safetensors")
    expected = fitted(Y[1:], X[1:]).predict_proba(QUERIES[:9])
    for each in (load(tmp_path / "model.safetensors"), pickle.loads(pickle.dumps(classifier))):
        assert_allclose(each.predict_proba(QUERIES[:9]), expected)
    accuracy = np.mean(classifier.predict(QUERIES) == TRUTH)
    assert classifier.fit_report_.accuracy == pytest.approx(accuracy, abs=0.05)


def test_explain_and_suggest():
    classifier = fitted()
    table = classifier.explain(X[:20] + 0.01)
    assert_array_equal(table["label"], classifier.predict_proba(X[:20] + 0.01).argmax(1))
    assert table["row_labels"][0] == Y[table["rows"][0]].tolist()
    assert sorted(classifier.suggest(np.vstack([X, QUERIES[:3]]), 3)) == [60, 61, 62]


def test_descriptions_name_tags_by_their_columns():
    def tagged(n, seed):
        rng = np.random.default_rng(seed)
        tags = pd.DataFrame(rng.random((n, 3)) < 0.4, columns=list(TOPICS)[::-1])
        words = ([rng.choice(TOPICS[x]) for x in row.index[row]] for _, row in tags.iterrows())
        return [" ".join([*each, "here"]) for each in words], tags

    (texts, tags), (queries, truth) = tagged(6, 0), tagged(100, 1)
    plain, named = (
        InContextClassifier(encoder=word_counts, descriptions=each).fit(texts, tags)
        for each in (None, DESCRIPTIONS)
    )
    assert (
        np.mean(named.predict(queries) == truth) > np.mean(plain.predict(queries) == truth) + 0.05
    )
    with pytest.raises(ValueError, match="earlier it had"):
        named.partial_fit(texts, tags[list(TOPICS)])
    with pytest.raises(ValueError, match="earlier it had"):
        named.relabel(0, tags.iloc[0, ::-1])


def test_equal_rows_leave_the_tags_their_shares():
    assert_allclose(
        fitted(rows=np.ones((60, 3))).predict_proba([[1, 1, 1]])[0], Y.mean(0), atol=0.03
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fitted(2 * Y), "must hold tags"),
        (lambda: fitted([["a", "b"]] * 59 + [["a"]]), "MultiLabelBinarizer"),
        (lambda: fitted(np.zeros((60, 1001))), "limit of 1,000"),
        (lambda: fitted().partial_fit(X, Y[:, :3]), "3 tags a row, but the examples have 4 tags"),
        (lambda: fitted().partial_fit(X, Y[:, 0]), "one label a row"),
        (lambda: fitted().remove(range(60)), "0 sample"),
        (lambda: InContextClassifier(other=9).fit(X, Y), "other must be None"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
