"""Prediction on prompts that are longer or shorter than the fitted ones."""

import numpy as np
import pandas as pd
import pytest
import torch
from networks import Recurrent, flat
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_icl import (
    ICLMLPClassifier,
    ICLTransformerClassifier,
    PromptPreprocessor,
    make_prompts,
    split_prompts,
    truncated_kl,
)
from sklearn_icl.tasks import GaussianMixtureTasks

SMALL = {"width": 8, "depth": 1, "max_steps": 4, "random_state": 0}
IGNORE_PADDING = [
    (ICLTransformerClassifier, "standard"),
    (ICLTransformerClassifier, "vanilla"),
    (ICLTransformerClassifier, "interleaved"),
    (ICLMLPClassifier, "standard"),
]


@pytest.mark.slow
def test_a_longer_context_brings_the_transformer_nearer_the_truth(tasks):
    model = ICLTransformerClassifier(max_steps=150, random_state=0)
    model.fit(*tasks.sample(2000, 8, random_state=0))
    X, _ = tasks.sample(500, 64, random_state=1)
    truth = tasks.bayes_proba(X)
    cut_short = truncated_kl(truth, model.predict_proba(X[:, -45:]))
    assert truncated_kl(truth, model.predict_proba(X)) < cut_short / 3


@pytest.mark.parametrize(("Classifier", "architecture"), IGNORE_PADDING)
@pytest.mark.parametrize("n_context", [0, 2, 9])
@pytest.mark.parametrize("exchangeable", [False, True])
def test_a_length_equals_its_padded_form(Classifier, architecture, n_context, exchangeable, tasks):
    model = Classifier(architecture=architecture, exchangeable=exchangeable, **SMALL)
    model.fit(*tasks.sample(100, 5, random_state=0))
    X, _ = tasks.sample(20, n_context, random_state=1)
    parts = split_prompts(X, n_context=n_context, n_classes=3)
    padded = make_prompts(*parts, classes=range(3), n_context=5 if n_context < 5 else 12)
    assert_allclose(model.predict_proba(X), model.predict_proba(padded), atol=1e-9)


@pytest.mark.parametrize("architecture", ["paper", Recurrent])
@pytest.mark.parametrize("convert", [np.asarray, np.ndarray.tolist, pd.DataFrame])
def test_other_networks_get_the_prompt_as_it_is(architecture, convert, prompts, tasks):
    model = ICLTransformerClassifier(architecture=architecture, **SMALL).fit(*prompts)
    X = tasks.sample(20, 9, random_state=1)[0].astype(np.float32)
    expected = model.module_(torch.tensor(X)).exp().detach()
    assert_allclose(model.predict_proba(convert(X)), expected, atol=1e-5)


@pytest.mark.parametrize("architecture", ["vanilla", "paper", flat])
def test_a_network_of_one_length_says_so(architecture, prompts, tasks):
    model = ICLMLPClassifier(architecture=architecture, **SMALL).fit(*prompts)
    with pytest.raises(ValueError, match=r"cannot read other lengths.*n_context=5"):
        model.predict(tasks.sample(4, 3, random_state=0)[0])


def test_a_width_that_is_no_such_prompt_is_an_error(quick, prompts, tasks):
    X, y = prompts
    quick.fit(X, y)
    for wrong, message in [
        (X[:, :-1], "29 features.*multiple of 5"),
        (X[:, :-5], "query label is left"),
        (GaussianMixtureTasks(3, 2).sample(9, 8, random_state=0)[0], "not one-hot"),
        (np.zeros((1, 5 * 5000)), "limit"),
    ]:
        with pytest.raises(ValueError, match=message):
            quick.predict(wrong)
    with pytest.raises(ValueError, match="Only prediction"):
        quick.partial_fit(*tasks.sample(9, 3, random_state=0))
    with pytest.raises(ValueError, match="scaler"):
        quick.fit(StandardScaler().fit_transform(X), y).predict(X[:, 5:])


def test_a_pipeline_takes_other_lengths(quick, prompts):
    X, y = prompts
    pipeline = make_pipeline(PromptPreprocessor(StandardScaler()), quick).fit(X, y)
    padded = np.where(np.arange(30) < 10, 0, X)
    assert_allclose(pipeline.predict_proba(X[:, 10:]), pipeline.predict_proba(padded), atol=1e-9)
