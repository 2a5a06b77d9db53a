"""Features that look like labels or padding: X is read rightly, or n_context is asked for."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier

from sklearn_icl import ICLMLPClassifier, make_prompts, split_prompts, tasks

BLOCKS = {
    "uniform": lambda rng, shape: rng.random((*shape, 1)),
    "normal": lambda rng, shape: rng.normal(size=(*shape, 1)),
    "binary": lambda rng, shape: rng.random((*shape, 1)) < 0.5,
    "rare": lambda rng, shape: rng.random((*shape, 1)) < 0.01,
    "zero": lambda rng, shape: np.zeros((*shape, 1)),
    "one": lambda rng, shape: np.ones((*shape, 1)),
    "dummy pair": lambda rng, shape: np.eye(2)[rng.integers(2, size=shape)],
    "one-hot of 3": lambda rng, shape: np.eye(3)[rng.integers(3, size=shape)],
    "skewed pair": lambda rng, shape: np.eye(2)[rng.binomial(1, 0.05, shape)],
}


def prompts_of(blocks, k, n_context, n_prompts=150, seed=0, informative=False):
    rng, shape = np.random.default_rng(seed), (n_prompts, n_context + 1)
    features = np.dstack([BLOCKS[name](rng, shape) for name in blocks]).astype(float)
    slopes = informative * rng.normal(0, 4, (n_prompts, features.shape[2], k))
    labels = ((features - features.mean((0, 1))) @ slopes + rng.gumbel(size=(*shape, k))).argmax(2)
    X = make_prompts(features[:, :-1], labels[:, :-1], features[:, -1], classes=range(k))
    return X, labels[:, :-1]


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(list(BLOCKS)), min_size=1, max_size=6),
    st.integers(2, 3),
    st.integers(1, 12),
    st.sampled_from([30, 150]),
    st.integers(0, 1000),
    st.booleans(),
)
def test_a_layout_is_read_rightly_or_n_context_is_asked_for(blocks, k, n, t, seed, informative):
    X, labels = prompts_of(blocks, k, n, t, seed, informative)
    assert_array_equal(split_prompts(X, n_context=n, n_classes=k)[1], labels)
    with warnings.catch_warnings(action="error"):
        try:
            outcome = split_prompts(X, n_classes=k)[1]
        except (ValueError, UserWarning) as error:
            outcome = str(error)
    if isinstance(outcome, str):
        assert "pass n_context" in outcome.lower()
    else:
        assert_array_equal(outcome, labels)


def test_pieces_of_examples_are_refused_and_pure_noise_gets_a_warning():
    both = "n_context=17 with 1 features or n_context=8 with 4 features"
    with pytest.raises(ValueError, match=f"{both}. Pass n_context"):
        split_prompts(prompts_of(["normal", "dummy pair", "uniform"], 2, 8)[0])
    alike = ["uniform", "dummy pair", "uniform"]
    with pytest.raises(ValueError, match=f"{both}. Pass n_context"):
        split_prompts(prompts_of(alike, 2, 8, informative=True)[0])
    with pytest.warns(UserWarning, match=f"{both}.* pass n_context"):
        split_prompts(prompts_of(alike, 2, 8)[0])


def test_sparse_binary_features_are_not_taken_for_padding():
    X, labels = prompts_of(["rare"] * 4, 2, 8)
    assert_array_equal(split_prompts(X, n_classes=2)[1], labels)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("block", "k"), [("dummy pair", 2), ("one-hot of 3", 3)])
def test_one_one_hot_feature_with_informative_labels_is_read_rightly(block, k):
    X, labels = prompts_of([block], k, 8, 300, informative=True)
    assert_array_equal(split_prompts(X)[1], labels)


FAMILIES = ["GaussianMixtureTasks", "DirichletHistogramTasks", "MarkovChainTasks", "ThresholdTasks"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_context", [8, 11, 15])
@pytest.mark.parametrize("family", FAMILIES)
def test_ordinary_prompts_raise_no_doubt(family, n_context):
    X, _ = getattr(tasks, family)().sample(500, n_context, random_state=0)
    assert split_prompts(X)[1].shape == (500, n_context)


@pytest.mark.filterwarnings("error")
def test_sorted_alternating_and_repeated_contexts_raise_no_doubt():
    family = tasks.GaussianMixtureTasks(2, 2)
    context, labels, query = split_prompts(family.sample(300, 7, 0)[0])
    order = labels.argsort(1)
    by_label = np.take_along_axis(context, order[..., None], 1), np.sort(labels, axis=1)
    alternating = context, np.resize([0, 1], (300, 8))[:, :7]
    for parts in (by_label, alternating, (context[0], labels[0])):
        assert split_prompts(make_prompts(*parts, query, classes=[0, 1]))[1].shape == (300, 7)


@pytest.mark.parametrize("Wrapper", [OneVsOneClassifier, OneVsRestClassifier])
def test_a_wrapper_that_recodes_y_is_refused(prompts, Wrapper):
    with pytest.raises(ValueError, match="Slot 2 is common among the examples"):
        Wrapper(ICLMLPClassifier(architecture="vanilla", max_steps=1)).fit(*prompts)
