"""Building, splitting and preprocessing prompts."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, StandardScaler

from sklearn_icl import PromptPreprocessor, make_prompts, split_prompts
from sklearn_icl.prompts._examples import Pool


def test_a_prompt_is_examples_then_the_query():
    X = make_prompts([[[1, 2], [3, 4]]], [["b", "a"]], [[5, 6]], classes=["a", "b", "c"])
    assert_array_equal(X, [[1, 2, 0, 1, 0, 3, 4, 1, 0, 0, 5, 6, 0, 0, 0]])


def test_slots_follow_the_sorted_classes():
    assert_array_equal(make_prompts([[7]], ["b"], [[8]], classes=["a", "b"]), [[7, 0, 1, 8, 0, 0]])
    with pytest.raises(ValueError, match="is not sorted"):
        make_prompts([[7]], ["b"], [[8]], classes=["b", "a"])


def test_short_and_empty_contexts_are_padded():
    X = make_prompts([[[1], [2]], [[3]], []], [[0, 1], [1], []], [[4], [5], [6]], classes=[0, 1])
    assert_array_equal(X[1], [3, 0, 1, 0, 0, 0, 5, 0, 0])
    assert_array_equal(X[2], [0, 0, 0, 0, 0, 0, 6, 0, 0])
    assert_array_equal(split_prompts(X)[1], [[0, 1], [1, -1], [-1, -1]])


def test_one_context_serves_many_queries():
    context, labels = pd.DataFrame({"a": [1, 2], "b": [3, 4]}), pd.Series(["x", "y"], index=[5, 9])
    X = make_prompts(context, labels, [[5, 6], [7, 8], [9, 10]], classes=["x", "y"])
    assert_array_equal(X[:, :8], [[1, 3, 1, 0, 2, 4, 0, 1]] * 3)
    assert_array_equal(X[:, 8:10], [[5, 6], [7, 8], [9, 10]])


@given(st.integers(1, 6), st.integers(2, 5), st.integers(1, 8), st.integers(0, 999), st.booleans())
def test_split_inverts_make_with_the_layout_inferred(p, k, n, seed, by_rows):
    rng = np.random.default_rng(seed)
    lengths = np.r_[[n] * 20, rng.integers(n + 1, size=40)]
    contexts = [rng.normal(size=(length, p)) for length in lengths]
    labels = [rng.integers(k, size=length) for length in lengths]
    queries = rng.normal(size=(60, p))
    X = make_prompts(contexts, labels, queries, classes=range(k))
    given_X = X.reshape(60, n + 1, p + k).transpose(0, 2, 1).reshape(60, -1) if by_rows else X

    found_X, found_y, found_queries = split_prompts(given_X)
    assert_array_equal(found_queries, queries)
    for t, length in enumerate(lengths):
        assert_array_equal(found_X[t, :length], contexts[t])
        assert_array_equal(found_y[t], [*labels[t], *[-1] * (n - length)])
    assert_array_equal(make_prompts(found_X, found_y, found_queries, classes=range(k)), X)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"context_y": [[0, 7]]}, "label 7 in context 0.*not in classes"),
        ({"context_y": [[0, -1]]}, "label -1 in context 0"),
        ({"context_y": [[0]]}, r"Context 0 has features of shape \(2, 1\)"),
        ({"n_context": 1}, "more than n_context=1"),
        ({"query_X": [[1, 2]]}, "query_X has 2 features"),
        ({"query_X": [1]}, r"query_X must have shape \(T, p\)"),
        ({"query_X": [[1], [2]]}, "1 contexts but 2 rows"),
        ({"query_X": [["text"]]}, "query_X must be a rectangular array of numbers"),
        ({"classes": [0, 1, 1]}, "each label once"),
    ],
)
def test_make_prompts_names_bad_input(changes, message):
    good = {"context_X": [[[1], [2]]], "context_y": [[0, 1]], "query_X": [[3]], "classes": [0, 1]}
    with pytest.raises(ValueError, match=message):
        make_prompts(**good | changes)


@pytest.fixture
def ragged():
    rng = np.random.default_rng(0)
    contexts = [rng.normal(5, 3, size=(1 + t % 4, 3)) for t in range(40)]
    labels = [rng.integers(3, size=len(context)) for context in contexts]
    return contexts, labels, rng.normal(5, 3, size=(40, 3))


def test_preprocessor_shares_one_fit_and_leaves_labels_and_padding(ragged):
    contexts, labels, queries = ragged
    everything = np.vstack([*contexts, queries])
    mean, deviation = everything.mean(0), everything.std(0)
    scaled = [(context - mean) / deviation for context in contexts]
    expected = make_prompts(scaled, labels, (queries - mean) / deviation, classes=range(3))
    X = make_prompts(*ragged, classes=range(3))
    assert_allclose(PromptPreprocessor(StandardScaler()).fit_transform(X), expected)


@pytest.mark.parametrize(
    ("transformer", "p"),
    [
        (PCA(2), 2),
        (KBinsDiscretizer(2, strategy="uniform"), 6),
        (make_pipeline(StandardScaler(), LinearDiscriminantAnalysis(n_components=1)), 1),
    ],
    ids=["narrower", "sparse", "supervised"],
)
def test_preprocessor_takes_any_transformer(ragged, transformer, p):
    X = make_prompts(*ragged, classes=range(3))
    output = PromptPreprocessor(transformer).set_output(transform="pandas").fit_transform(X)
    features, labels, _ = split_prompts(output, n_context=4, n_classes=3)
    assert features.shape == (40, 4, p)
    assert_array_equal(labels, split_prompts(X)[1])
    assert output.columns[-1] == "query_slot2"


def test_preprocessor_imputes(ragged):
    X = make_prompts(*ragged, classes=range(3))
    X[3, 0] = np.nan
    imputer = SimpleImputer(strategy="constant", fill_value=9)
    assert_array_equal(PromptPreprocessor(imputer).fit_transform(X), np.nan_to_num(X, nan=9))


def test_preprocessor_refuses_plain_rows():
    with pytest.raises(ValueError, match="No prompt layout"):
        PromptPreprocessor(StandardScaler()).fit(np.random.default_rng(0).random((20, 12)))


def test_data_frames_must_agree_on_their_columns():
    context = pd.DataFrame({"a": [1.0, 2.0], "b": [10.0, 20.0]})
    with pytest.raises(ValueError, match="same columns in the same order"):
        make_prompts(context, [0, 1], context[["b", "a"]], classes=[0, 1])


def test_a_pool_gives_the_rows_that_a_prompt_numbers():
    pool = Pool(np.array([[1.0], [2.0], [3.0]]), np.array([1, 0, 1]), np.array([1.0, 2, 3]), 2)
    examples = pool.examples(np.array([[2, -1, 1]]))
    assert examples.tokens().tolist() == [[[3, 0, 1], [0, 0, 0], [2, 0, 0]]]
    assert examples.labels[0, -1].tolist() == [True, False]
    assert examples.weights.tolist() == [[3, 0, 2]]
