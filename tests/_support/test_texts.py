"""InContextClassifier takes texts as they come, alone or in a frame, and stores them whole."""

import json
import pickle
import shutil
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from made_up_texts import FILLERS, MOST_TOKENS, TOPICS, save_tiny_model, sentences, word_counts
from numpy.testing import assert_allclose
from sentence_transformers import SentenceTransformer
from sklearn.model_selection import GridSearchCV, cross_val_score

from sklearn_icl import InContextClassifier, load, save
from sklearn_icl._support import rows
from sklearn_icl._support.texts import transformer
from sklearn_icl._support.texts.encoder import TextEncoder

TEXTS, Y = sentences(24, seed=0)
QUERIES, TRUTH = sentences(60, seed=1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("encoder"))


def fitted(X=TEXTS, y=Y, encoder=word_counts, **more):
    return InContextClassifier(encoder=encoder).fit(X, y, **more)


def assert_alike(first, second, queries=QUERIES):
    assert_allclose(first.predict_proba(queries), second.predict_proba(queries), atol=1e-4)


def test_a_function_gives_what_its_vectors_would():
    by_hand = InContextClassifier().fit(word_counts(TEXTS), Y).predict_proba(word_counts(QUERIES))
    assert_allclose(fitted().predict_proba(QUERIES), by_hand, atol=1e-5)


CONTAINERS = {
    "tuple": tuple,
    "array": np.array,
    "column": lambda x: np.array(x, object)[:, None],
    "bytes": lambda x: [each.encode() for each in x],
    "pandas": lambda x: pd.Series(x, index=np.arange(len(x))[::-1] + 7),
    "categorical": pd.Categorical,
    "polars": pl.Series,
    "arrow": pa.array,
    "chunked": lambda x: pa.chunked_array([x]),
    "frame": lambda x: pd.DataFrame({"message": x}),
    "polars frame": lambda x: pl.DataFrame({"message": x}),
}


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_the_container_makes_no_difference(container):
    expected, classifier = fitted().predict_proba(QUERIES), fitted(container(TEXTS))
    assert_allclose(classifier.predict_proba(QUERIES), expected, atol=1e-5)
    assert_allclose(classifier.predict_proba(container(QUERIES)), expected, atol=1e-5)
    assert_allclose(fitted().predict_proba(container(QUERIES)), expected, atol=1e-5)


def test_a_folder_a_path_and_a_loaded_model_are_the_same(folder):
    model, classifier = SentenceTransformer(folder), fitted(encoder=folder)
    assert classifier.score(QUERIES, TRUTH) > 0.9
    assert_alike(classifier, fitted(encoder=Path(folder)))
    assert_alike(classifier, fitted(encoder=model))
    assert not any(each._forward_pre_hooks or each._forward_hooks for each in model.modules())


def test_the_first_view_is_the_models_own_with_its_prefix_and_pooling(tmp_path):
    settings = {"prompts": {"query": "query: "}, "default_prompt_name": "query"}
    model = SentenceTransformer(save_tiny_model(tmp_path, **settings))
    model[1] = type(model[1])(64, pooling_mode="max")
    expected = model.encode(TEXTS, normalize_embeddings=True)
    assert_allclose(TextEncoder(model)(TEXTS)[:, :64], expected, atol=1e-5)
    assert abs(model.encode(TEXTS, prompt="", normalize_embeddings=True) - expected).max() > 0.01


def test_the_e5_models_get_their_prefix(folder, tmp_path):
    renamed = shutil.copytree(folder, tmp_path / "e5-small-v2")
    expected = SentenceTransformer(folder).encode(
        TEXTS, prompt="query: ", normalize_embeddings=True
    )
    assert_allclose(TextEncoder(renamed)(TEXTS)[:, :64], expected, atol=1e-5)


def test_the_middle_view_is_the_weighted_mean_of_a_middle_layer(folder):
    model = SentenceTransformer(folder)
    with torch.no_grad():
        tokens = model.tokenizer(TEXTS[0], return_tensors="pt")
        layers = model[0].auto_model(**tokens, output_hidden_states=True).hidden_states
    expected = (layers[3][0].norm(dim=1) @ layers[2][0]).numpy()
    vectors = TextEncoder(folder)(["cat", TEXTS[0], " ".join(FILLERS)])  # so that it is padded
    assert_allclose(vectors[1, 64:128], expected / np.linalg.norm(expected), atol=1e-5)


def test_padding_changes_no_view(folder):
    texts = ["cat", TEXTS[0], " ".join(FILLERS)]
    alone = [TextEncoder(SentenceTransformer(folder))([each])[0] for each in texts]
    assert_allclose(TextEncoder(SentenceTransformer(folder))(texts), alone, atol=1e-5)


def test_a_model_without_layers_gives_one_view(folder):
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding

    words = StaticEmbedding(SentenceTransformer(folder).tokenizer, embedding_dim=48)
    model = SentenceTransformer(modules=[words], device="cpu")
    assert_allclose(TextEncoder(model)(TEXTS), model.encode(TEXTS), atol=1e-6)
    assert fitted(encoder=model).score(QUERIES, TRUTH) > 0.85


def test_the_views_can_tell_how_a_text_begins(folder):
    def draw(n, seed):
        rng, y = np.random.default_rng(seed), np.arange(n) % 2
        rests = (
            " ".join(rng.permutation([*rng.choice(FILLERS, 6), "dog" if x else "cat"])) for x in y
        )
        return [f"{'cat' if x else 'dog'} {rest}" for x, rest in zip(y, rests, strict=True)], y

    assert fitted(*draw(16, 0), encoder=folder).score(*draw(100, 1)) > 0.95


def test_the_end_of_a_long_document_is_read(folder):
    opening = " ".join(FILLERS * 3)
    assert len(opening.split()) > MOST_TOKENS
    examples, queries = ([f"{opening} {each}" for each in x] for x in (TEXTS, QUERIES))
    assert fitted(examples, encoder=folder).score(queries, TRUTH) > 0.85


@pytest.mark.parametrize("text", ["cat dog. " * 200, "猫犬" * 300, "b" * 90 + " " + "c" * 90])
def test_the_pieces_cover_a_text_and_fit_the_model(folder, text):
    model = SentenceTransformer(folder)
    spans = sorted(x[1] for x in transformer.TransformerViews(model, "")._pieces([text], "query: "))
    assert "".join(text[start:stop] for start, stop in spans) == text
    tokens = model.tokenizer(["query: " + text[start:stop] for start, stop in spans])
    assert max(map(len, tokens["input_ids"])) <= MOST_TOKENS


def test_empty_missing_and_foreign_texts_do_no_harm(folder):
    odd = ["", " ", None, np.nan, pd.NA, "これは猫です", "\ud83d", "🙂"]
    classifier = fitted(TEXTS + odd, np.resize(Y, 32), encoder=folder)
    assert classifier.score(QUERIES, TRUTH) > 0.85
    proba = classifier.predict_proba(odd)
    assert_allclose(proba[1:5], proba[[0] * 4])
    assert proba[0].max() < 0.8
    assert fitted(encoder=folder).predict_proba([None]).max() < 0.7


def test_copies_in_another_case_or_with_a_full_stop_are_merged():
    def cased(texts):
        return word_counts([each.encode().hex(" ", 2) for each in texts]) + word_counts(texts)

    capitals = [each.upper() for each in TEXTS]
    copies = TEXTS + capitals + [f"{each}." for each in TEXTS]
    assert_alike(fitted(copies, np.tile(Y, 3), cased), fitted(capitals * 3, np.tile(Y, 3), cased))


def frame(texts, seed):
    rng, n = np.random.default_rng(seed), len(texts)
    levels = ["agree", "neither agree nor disagree", "do not agree at all"]
    columns = {"ticket": [f"T{seed}-{x}" for x in range(n)], "message": texts}
    return pd.DataFrame(columns | {"answer": rng.choice(levels, n), "size": rng.normal(size=n)})


def test_texts_beside_other_columns(folder):
    classifier = fitted(frame(TEXTS, 0), encoder=folder)
    readings = {"ticket": "id", "message": "text", "answer": "category", "size": "number"}
    assert classifier.fit_report_.columns == readings
    assert classifier.fit_report_.relevance["message"] > 0.9
    assert classifier.score(frame(QUERIES, 1), TRUTH) > 0.9
    assert classifier.predict_proba(frame(QUERIES, 1).assign(message=np.nan)).max() < 0.9


@pytest.mark.parametrize(
    ("strings", "encoder", "reading"),
    [
        (TEXTS[:6] * 4, word_counts, "text"),
        ([" ".join(each.split()[:2]) for each in TEXTS], word_counts, "text"),
        ([f"{each.split()[0]} no{row}" for row, each in enumerate(TEXTS)], None, "id"),
        (["New York City", "Rio de Janeiro", "Rome"] * 8, word_counts, "category"),
        (pd.Categorical(TEXTS[:6] * 4), word_counts, "category"),
        (["猫が好きです" + chr(0x4E00 + row) for row in range(24)], word_counts, "text"),
    ],
    ids=["copies", "two words", "names", "short and repeated", "declared", "no spaces"],
)
def test_which_strings_are_texts(strings, encoder, reading):
    table = pd.DataFrame({"strings": strings, "size": np.arange(24) % 5})
    assert fitted(table, encoder=encoder).fit_report_.columns["strings"] == reading


def test_a_useless_text_does_not_hide_a_telling_column():
    def table(texts, y, seed):
        rng = np.random.default_rng(seed)
        size = np.unique(y, return_inverse=True)[1] + rng.normal(0, 0.1, len(y))
        return pd.DataFrame({"comment": rng.permutation(texts), "size": size})

    assert fitted(table(TEXTS, Y, 0)).score(table(QUERIES, TRUTH, 1), TRUTH) > 0.95


def test_partial_fit_gives_what_fit_does_also_if_texts_come_late():
    table = frame(TEXTS, 0).assign(note=[None] * 12 + QUERIES[12:24])
    classifier = InContextClassifier(encoder=word_counts).partial_fit(table[:12], Y[:12])
    classifier.partial_fit(table[12:], Y[12:])
    queries = frame(QUERIES, 1).assign(note=QUERIES)
    assert_alike(classifier, fitted(table), queries)
    shown = classifier.explain(queries[:1])
    assert shown["row_texts"][0][0]["message"] == TEXTS[shown["rows"][0][0]]


def test_unlabelled_texts_give_what_their_vectors_would():
    by_hand = InContextClassifier().fit(word_counts(TEXTS), Y, X_unlabeled=word_counts(QUERIES))
    proba = fitted(X_unlabeled=QUERIES).predict_proba(QUERIES)
    assert_allclose(proba, by_hand.predict_proba(word_counts(QUERIES)), atol=1e-4)


def test_explain_shows_the_texts():
    weights = np.r_[0, np.ones(23)]
    table = fitted(sample_weight=weights).explain(QUERIES[:5])
    assert table["row_texts"] == [[TEXTS[row] for row in each] for each in table["rows"]]


def test_suggest_skips_known_texts_and_copies():
    pool = [each.upper() for each in TEXTS] + QUERIES[:4] + [f"{each}." for each in QUERIES[:4]]
    assert sorted(fitted().suggest([*pool, "", None], 4)) == [24, 25, 26, 27]


def test_a_long_job_goes_in_pieces_and_shows_its_progress(monkeypatch, capsys):
    expected, sizes = fitted().predict_proba(QUERIES), []
    classifier = fitted(encoder=lambda texts: sizes.append(len(texts)) or word_counts(texts))
    monkeypatch.setattr(rows, "_ROWS_AT_ONCE", 16)
    monkeypatch.setattr(rows, "_SECONDS_BEFORE_PROGRESS", 0)
    sizes.clear()
    assert_allclose(classifier.predict_proba(QUERIES), expected, atol=1e-6)
    assert max(sizes) <= 17
    assert "60/60 texts" in capsys.readouterr().err


def test_a_search_does_not_encode_the_texts_again():
    seen = Counter()

    def encoder(texts):
        seen.update(texts)
        return word_counts(texts)

    search = GridSearchCV(
        InContextClassifier(encoder=encoder), {"priors": ["empirical", "uniform"]}
    )
    assert search.fit(QUERIES, TRUTH).best_score_ > 0.9
    assert seen.total() <= len(QUERIES) + 3 * 11  # each call checks that the function is the same


def test_a_search_loads_the_model_once(tmp_path, monkeypatch):
    name, loads, load_model = save_tiny_model(tmp_path), [], transformer.load_model
    monkeypatch.setattr(transformer, "load_model", lambda *x: loads.append(x) or load_model(*x))
    assert cross_val_score(InContextClassifier(encoder=name), QUERIES, TRUTH).mean() > 0.9
    assert len(loads) == 1


def test_a_function_that_has_changed_is_noticed_and_its_old_vectors_are_not_used():
    order = np.arange(256)

    def encoder(texts):
        return word_counts(texts)[:, order]

    classifier = fitted(["?", "!", "a", *TEXTS], np.resize(Y, 27), encoder)  # three rows of zeros
    classifier.predict(QUERIES[:30])
    order = order[::-1]
    for call in (classifier.predict, lambda x: classifier.partial_fit(x, TRUTH)):
        with pytest.raises(ValueError, match="other vectors"):
            call(QUERIES)
    assert_alike(fitted(encoder=encoder), fitted())


def by_file(classifier, folder):
    save(classifier, folder / "model.safetensors")
    return load(folder / "model.safetensors")


def by_pickle(classifier, folder):
    return pickle.loads(pickle.dumps(classifier))


@pytest.mark.parametrize("stored", [by_file, by_pickle])
@pytest.mark.parametrize("form", [str, SentenceTransformer])
def test_a_stored_classifier_names_its_encoder_and_checks_it(tmp_path, stored, form):
    name = save_tiny_model(tmp_path / "encoder")
    classifier = fitted(encoder=form(name))
    assert stored(classifier, tmp_path).encoder == name
    assert_alike(stored(classifier, tmp_path), classifier)
    expected, moved = classifier.predict_proba(QUERIES), tmp_path / "moved"
    restored = stored(classifier, tmp_path)
    shutil.move(name, moved)
    assert restored.fit_report_.columns == {0: "text"}
    save_tiny_model(name, seed=1)
    with pytest.raises(ValueError, match="other vectors"):
        restored.predict(QUERIES)
    assert_allclose(restored.set_params(encoder=moved).predict_proba(QUERIES), expected, atol=1e-4)


def test_a_model_that_differs_from_its_folder_is_not_stored_as_that_folder(folder, tmp_path):
    model = SentenceTransformer(folder, truncate_dim=20)
    classifier = fitted(encoder=model)
    assert_alike(by_pickle(classifier, tmp_path), classifier)
    with pytest.raises(ValueError, match="an encoder of your own"):
        by_file(classifier, tmp_path)
    assert_alike(load(tmp_path / "model.safetensors", encoder=model), classifier)


def test_a_relative_folder_may_move_with_the_file(tmp_path, monkeypatch):
    save_tiny_model(tmp_path / "old" / "encoder")
    monkeypatch.chdir(tmp_path / "old")
    save(fitted(encoder="encoder"), "model.safetensors")
    monkeypatch.chdir(shutil.move(tmp_path / "old", tmp_path / "new"))
    assert load("model.safetensors").score(QUERIES, TRUTH) > 0.9


def test_the_revision_of_the_fit_is_loaded_again(folder, tmp_path, monkeypatch):
    loads = []

    def from_hub(name, revision):
        loads.append((name, revision))
        model = SentenceTransformer(folder)
        model[0].auto_model.config.name_or_path = name
        model.model_card_data.base_model_revision = "abc123"
        return model

    monkeypatch.setattr(transformer, "load_model", from_hub)
    restored = by_file(fitted(encoder="maker/model"), tmp_path)
    assert loads == [("maker/model", None)]
    restored.predict(QUERIES)
    assert loads[1:] == [("maker/model", "abc123")]


def test_a_function_must_be_handed_to_load(tmp_path):
    with pytest.raises(ValueError, match=r"load\(path, encoder=word_counts\)"):
        by_file(fitted(), tmp_path)
    assert_alike(load(tmp_path / "model.safetensors", encoder=word_counts), fitted())
    assert_alike(by_pickle(fitted(), tmp_path), fitted())


def test_a_models_own_code_is_never_run(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "model")
    (copy / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nPooling = None")
    modules = json.loads((copy / "modules.json").read_text())
    modules[1]["type"] = "own.Pooling"
    (copy / "modules.json").write_text(json.dumps(modules))
    with pytest.raises(ValueError, match="no code of its own"):
        fitted(encoder=copy)
    assert not (tmp_path / "ran").exists()


def test_without_the_extra_the_error_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    monkeypatch.delitem(sys.modules, transformer.__name__)
    with pytest.raises(ImportError, match=r"pip install .*sentence-transformers"):
        fitted(encoder=tmp_path)
    assert fitted().score(QUERIES, TRUTH) > 0.9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fitted().predict("a cat"), "single text"),
        (lambda: fitted().predict(["cat " * 50_001]), "Row 0 .* limit of 200,000"),
        (lambda: fitted().predict([["a", "cat"]]), "Row 0 of X is a list"),
        (lambda: fitted().predict([1.5, 2.5]), "no text in X"),
        (lambda: fitted().predict(word_counts(QUERIES)), "256 features"),
        (lambda: fitted(word_counts(TEXTS)).predict(QUERIES), "X holds texts"),
        (lambda: fitted(frame(TEXTS, 0)).predict(QUERIES), "X holds texts"),
        (lambda: fitted([""] * 24), "empty or missing"),
        (lambda: fitted(encoder=7), "encoder must be"),
        (lambda: fitted(encoder=lambda x: np.ones((1, 4))), "returned 1 vectors for"),
        (lambda: fitted(encoder=lambda x: np.full((len(x), 4), np.nan)), "finite numbers"),
        (lambda: fitted(encoder=lambda x: np.ones((len(x), len(x)))), "another length"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.slow
def test_the_default_encoder_knows_what_words_mean(default_encoder):
    texts = ["a pony in the field", "a ripe peach", "pliers and a screwdriver"]
    classifier = InContextClassifier(descriptions="labels")
    assert classifier.partial_fit([], [], classes=list(TOPICS)).predict(texts).tolist() == [*TOPICS]
    assert InContextClassifier().fit(TEXTS, Y).predict(texts).tolist() == [*TOPICS]
