"""Descriptions help as far as the examples bear them out, and a described class needs none."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from made_up_texts import DESCRIPTIONS, TOPICS, save_tiny_model, sentences, word_counts
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_predict
from sklearn.multiclass import OneVsRestClassifier

from sklearn_icl import InContextClassifier, load, save

TEXTS, Y = sentences(24, seed=0)
QUERIES, TRUTH = sentences(90, seed=1)


def described(descriptions=DESCRIPTIONS, **settings):
    return InContextClassifier(**{"encoder": word_counts} | settings, descriptions=descriptions)


def blobs(shots, seed):
    """As with CLIP, the descriptions lie apart from the rows, and have another length."""
    rng = np.random.default_rng(seed)
    means, (offset, gap) = rng.normal(0, 0.17, (4, 128)), rng.normal(0, 0.7, (2, 128))
    y, truth = np.arange(4 * shots) % 4, np.arange(200) % 4
    X, queries = (offset + means[x] + rng.normal(size=(len(x), 128)) for x in (y, truth))
    return X, y, queries, truth, 5 * (gap + means + rng.normal(0, 0.12, means.shape))


def accuracy(shots, descriptions_of):
    scores = []
    for seed in range(8):
        X, y, queries, truth, vectors = blobs(shots, seed)
        classifier = InContextClassifier(descriptions=descriptions_of(vectors))
        scores.append(classifier.fit(X, y).score(queries, truth))
    return np.mean(scores)


def test_good_descriptions_help_with_few_examples():
    assert accuracy(2, lambda x: x) > accuracy(2, lambda x: None) + 0.1


@pytest.mark.parametrize(
    "spoiled",
    [lambda x: np.roll(x, 1, 0), lambda x: np.random.default_rng(0).normal(size=x.shape)],
    ids=["misleading", "meaningless"],
)
def test_bad_descriptions_cost_under_a_point(spoiled):
    assert accuracy(8, spoiled) > accuracy(8, lambda x: None) - 0.01


def test_describing_some_classes_does_not_favour_them():
    X, y, queries, truth, vectors = blobs(4, seed=0)
    classifier = InContextClassifier(descriptions={0: vectors[0], 1: vectors[1]}).fit(X, y)
    assert classifier.predict_proba(queries)[:, :2].sum(1).mean() == pytest.approx(0.5, abs=0.1)
    assert classifier.score(queries, truth) > InContextClassifier().fit(X, y).score(queries, truth)


def test_the_report_shows_the_trust():
    wrong = dict(zip(TOPICS, np.roll([*DESCRIPTIONS.values()], 1).tolist(), strict=True))
    assert described().fit(TEXTS, Y).fit_report_.trust_in_descriptions > 0.99
    assert "Trust in the descriptions: 0%" in repr(described(wrong).fit(TEXTS, Y).fit_report_)
    assert described(None).fit(TEXTS, Y).fit_report_.trust_in_descriptions is None


FORMS = {
    "list": list(DESCRIPTIONS.values()),
    "array": np.array(list(DESCRIPTIONS.values())),
    "reversed": dict(reversed(DESCRIPTIONS.items())),
    "series": pd.Series(DESCRIPTIONS)[::-1],
    "lists": {label: [text, text] for label, text in DESCRIPTIONS.items()},
    "vectors": word_counts(DESCRIPTIONS.values()),
    "tensor": torch.tensor(3 * word_counts(DESCRIPTIONS.values())),
    "sparse": csr_array(word_counts(DESCRIPTIONS.values())),
    "mixed": DESCRIPTIONS | {"tool": word_counts([DESCRIPTIONS["tool"]])[0].tolist()},
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_each_form_gives_the_same_and_can_be_saved(form, tmp_path):
    save(described(form).fit(TEXTS[:3], Y[:3]), tmp_path / "model.safetensors")
    proba = load(tmp_path / "model.safetensors", encoder=word_counts).predict_proba(QUERIES)
    assert_allclose(proba, described().fit(TEXTS[:3], Y[:3]).predict_proba(QUERIES), atol=1e-4)


def test_labels_can_be_their_own_descriptions():
    y = [DESCRIPTIONS[label].replace(" ", "_") for label in Y[:3]]
    proba = described("labels").fit(TEXTS[:3], y).predict_proba(QUERIES)[:, [1, 0, 2]]
    assert_allclose(proba, described().fit(TEXTS[:3], Y[:3]).predict_proba(QUERIES), atol=1e-4)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_texts_describe_vectors_of_a_named_encoder(form):
    X, queries = form(word_counts(TEXTS[:3])), form(word_counts(QUERIES))
    expected = described().fit(TEXTS[:3], Y[:3]).predict_proba(QUERIES)
    assert_allclose(described().fit(X, Y[:3]).predict_proba(queries), expected, atol=1e-4)


def test_descriptions_alone_are_as_good_as_the_cosine_and_beat_guessing():
    for seed in range(4):
        _, _, queries, truth, vectors = blobs(0, seed)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        classifier = InContextClassifier(descriptions=dict(enumerate(vectors))).fit([], [])
        plain = np.mean((queries @ vectors.T).argmax(1) == truth)
        assert classifier.score(queries, truth) > plain - 0.02
        assert log_loss(truth, classifier.predict_proba(queries)) < np.log(4)


def test_descriptions_alone_take_texts_in_any_form_and_can_be_stored(tmp_path):
    classifier = described(encoder=save_tiny_model(tmp_path)).fit([], [])
    assert classifier.classes_.tolist() == list(TOPICS)
    assert classifier.score(QUERIES, TRUTH) > 0.9
    table = pd.DataFrame({"size": np.arange(90.0) % 7, "kind": "a", "message": QUERIES})
    save(classifier, tmp_path / "own.safetensors")
    for each in (pickle.loads(pickle.dumps(classifier)), load(tmp_path / "own.safetensors")):
        assert_allclose(each.predict_proba(table), classifier.predict_proba(QUERIES), atol=1e-5)
        assert each.fit_report_.trust_in_descriptions > 0.5
        assert each.explain(QUERIES[:1])["row_texts"] == [[]]


@pytest.mark.parametrize("unlabelled", [None, QUERIES])
def test_labelling_can_start_from_descriptions_alone(unlabelled):
    classifier, chosen = described().fit([], [], X_unlabeled=unlabelled), []
    assert len(set(Y[classifier.suggest(TEXTS, 3)])) == 3
    for _ in range(6):
        chosen += classifier.suggest(TEXTS).tolist()
        classifier.partial_fit([TEXTS[chosen[-1]]], Y[chosen[-1:]])
        assert classifier.score(QUERIES, TRUTH) > 0.85
    whole = described().fit([TEXTS[row] for row in chosen], Y[chosen], X_unlabeled=unlabelled)
    assert_allclose(classifier.predict_proba(QUERIES), whole.predict_proba(QUERIES), atol=1e-5)


@pytest.mark.parametrize("other", [None, "b"])
def test_a_class_without_examples_is_found_beside_the_others(other):
    texts = [text for text, label in zip(TEXTS, Y, strict=True) if label != "fruit"]
    predicted = described(other=other).fit(texts, Y[Y != "fruit"]).predict(QUERIES)
    assert all(np.mean(predicted[label == TRUTH] == label) > 0.8 for label in TOPICS)


@pytest.mark.parametrize("n", [1, 8])
def test_one_class_may_have_only_examples_and_the_other_only_a_description(n):
    with pytest.warns(UserWarning, match=r"adds the classes \['fruit'\], and lacks \['animal'\]"):
        classifier = described({"fruit": DESCRIPTIONS["fruit"]}).fit(TEXTS[::3][:n], Y[::3][:n])
    assert classifier.score(np.array(QUERIES)[TRUTH != "tool"], TRUTH[TRUTH != "tool"]) > 0.85


def test_descriptions_leave_the_labels_their_type():
    classifier = described({0: "cat", 1: "plum"}).fit(TEXTS[:2], [False, True])
    assert classifier.predict(QUERIES).dtype == bool


def test_a_list_survives_a_wrapper_that_recodes_the_labels_and_a_dict_is_refused():
    proba = cross_val_predict(described(FORMS["list"]), TEXTS, Y, cv=2, method="predict_proba")
    assert np.mean(proba.argmax(1) == np.arange(24) % 3) > 0.9
    with pytest.raises(ValueError, match="inside a wrapper"):
        OneVsRestClassifier(described(dict(enumerate(FORMS["list"])))).fit(TEXTS, np.arange(24) % 3)
    with (
        pytest.warns(UserWarning, match="wrapper"),
        pytest.raises(ValueError, match="into numbers"),
    ):
        cross_val_predict(described(), TEXTS, Y, cv=2, method="predict_proba")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: described(None).fit([], []), "0 sample"),
        (lambda: described({"animal": "cat"}).fit([], []), "two classes"),
        (lambda: described({}).fit(TEXTS, Y), "is empty"),
        (lambda: described("names").fit(TEXTS, Y), "must be None, 'labels'"),
        (lambda: described(["cat", "pear"]).fit(TEXTS, Y), "2 entries, but there are 3"),
        (lambda: described("labels").fit(TEXTS, np.arange(24) % 3), "labels that are words"),
        (lambda: described({"Animal": "cat"}).fit(TEXTS, Y), "y spells that class 'animal'"),
        (lambda: described({"animal": " "}).fit(TEXTS, Y), "not empty"),
        (lambda: described({"animal": {"name": "cat"}}).fit(TEXTS, Y), "must be a text"),
        (lambda: described({"animal": "?"}).fit(TEXTS, Y), "only zeros"),
        (lambda: described({"animal": None}).fit(TEXTS, Y), "got None"),
        (lambda: described({"animal": [1.0, 2.0]}).fit(TEXTS, Y), "vectors of 2 numbers"),
        (lambda: described({"animal": [1.0], "tool": "saw"}).fit(TEXTS, Y), "of one length"),
        (lambda: described({"x": "cat"}, other="x").fit(TEXTS, Y), "stands for no class"),
        (lambda: described(encoder=None).fit(word_counts(TEXTS), Y), "name the encoder"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
