"""The paper's networks train in standardised coordinates, and stay literal."""

import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from skorch.callbacks import Callback

from sklearn_icl import ICLMLPClassifier, ICLTransformerClassifier, PaperConstraints, truncated_kl
from sklearn_icl.tasks import GaussianMixtureTasks

PAPER = {"architecture": "paper", "random_state": 0}


def in_other_units(X, scale, offset=0.0):
    tokens = X.reshape(len(X), -1, 5).copy()
    tokens[..., :2] = tokens[..., :2] * scale + offset
    return tokens.reshape(X.shape)


@pytest.mark.parametrize(
    ("Classifier", "offset"), [(ICLMLPClassifier, 30.0), (ICLTransformerClassifier, 0.0)]
)
def test_the_features_units_do_not_change_a_fit(Classifier, offset, prompts):
    X, y = prompts
    results = []
    for given in (X, in_other_units(X, np.array([64, 0.25]), offset)):
        model = Classifier(max_steps=8, **PAPER).fit(given, y)
        results.append(model.partial_fit(given, y).predict_proba(given))
    assert results[0].std(0).min() > 0.01
    assert np.quantile(np.abs(results[0] - results[1]), 0.9) < 1e-3


@pytest.mark.parametrize("constraints", [None, PaperConstraints(max_nonzero=400)], ids=repr)
@pytest.mark.slow
def test_the_paper_mlp_learns_from_the_context(constraints):
    tasks = GaussianMixtureTasks(2, 2)
    model = ICLMLPClassifier(constraints=constraints, max_steps=1000, **PAPER)
    X, _ = tasks.sample(1000, 4, random_state=1)
    truth = tasks.bayes_proba(X)
    proba = model.fit(*tasks.sample(30_000, 4, random_state=0)).predict_proba(X)
    assert truncated_kl(truth, proba) < 0.5 * truncated_kl(truth, np.full_like(truth, 0.5))


def test_callbacks_see_literal_weights(Classifier, prompts):
    X, y = prompts
    outputs = []

    class Look(Callback):
        def on_batch_end(self, net, **kwargs):
            outputs.append(net.module_(torch.from_numpy(X).float()).exp().detach())

    model = Classifier(max_steps=5, validation_fraction=None, skorch_callbacks=[Look()], **PAPER)
    assert_allclose(model.fit(X, y).predict_proba(X), outputs[-1], atol=1e-4)


def test_a_stored_model_goes_on_in_the_same_coordinates(Classifier, prompts):
    model = Classifier(max_steps=5, **PAPER).fit(*prompts)
    stored = pickle.loads(pickle.dumps(model))
    first, second = (
        each.partial_fit(*prompts).predict_proba(prompts[0]) for each in (model, stored)
    )
    assert_allclose(first, second)


@pytest.mark.parametrize("architecture", ["paper", "vanilla"])
@pytest.mark.slow
def test_too_few_prompts_give_a_model_no_worse_than_guessing(architecture):
    tasks = GaussianMixtureTasks()
    model = ICLMLPClassifier(architecture=architecture, max_steps=1000, random_state=0)
    model.set_params(exchangeable=False, symmetric_classes=False).fit(*tasks.sample(400, 12, 0))
    assert min(model.history_[:, "valid_loss"]) > np.log(3) + 0.2  # every epoch had overfitted
    X, _ = tasks.sample(1000, 12, random_state=1)
    truth = tasks.bayes_proba(X)
    guessing = truncated_kl(truth, np.full_like(truth, 1 / 3))
    assert truncated_kl(truth, model.predict_proba(X)) < guessing + 0.02


def test_without_early_stopping_a_fit_runs_to_its_end_and_keeps_it(prompts):
    latest = {}

    class Spy(Callback):
        def on_batch_end(self, net, training=False, **kwargs):
            if training:
                latest["weights"] = net.module_.head.weights[-1].detach().clone()

    model = ICLMLPClassifier(learning_rate=0.02, max_steps=500, skorch_callbacks=[Spy()], **PAPER)
    stopped = model.fit(*prompts).history_
    assert not torch.equal(model.module_.head.weights[-1], latest["weights"])
    whole = model.set_params(early_stopping=False).fit(*prompts).history_
    assert len(stopped) < len(whole) == 20
    assert whole[-1, "valid_loss"] > min(whole[:, "valid_loss"])
    assert torch.equal(model.module_.head.weights[-1], latest["weights"])
