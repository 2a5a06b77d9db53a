"""Accelerators. The meta device has no values, but shows any tensor left on the wrong device."""

import pickle

import numpy as np
import pytest
import torch
from networks import flat
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits

from sklearn_icl import (
    FewShotClassifier,
    FewShotRegressor,
    ICLTransformerClassifier,
    load,
    make_prompts,
    save,
)
from sklearn_icl._training.callbacks import ClipGradients
from sklearn_icl._training.net import skorch_net
from sklearn_icl.estimators._criterion import LogLoss
from sklearn_icl.estimators._train.batches import BatchBuilder
from sklearn_icl.nn import InterleavedTransformer
from sklearn_icl.prompts._examples import Examples
from sklearn_icl.tasks import EpisodeTasks

AVAILABLE = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}


@pytest.fixture(params=AVAILABLE)
def gpu(request):
    if not AVAILABLE[request.param]:
        pytest.skip(f"needs {request.param}")
    return request.param


@pytest.mark.parametrize("architecture", ["standard", "vanilla", "paper", flat])
@pytest.mark.parametrize("symmetric", [False, True])
def test_a_whole_step_stays_on_its_device(quick, prompts, architecture, symmetric):
    quick.set_params(architecture=architecture, exchangeable=symmetric, symmetric_classes=symmetric)
    network, rng = quick.set_params(max_steps=1).fit(*prompts).module_, np.random.default_rng(0)
    examples = Examples(rng.random((4, 6, 2)), rng.random((4, 6, 1)) < [1, 0, 0], np.ones(4))
    recipe = BatchBuilder(n_targets=3 if symmetric and network.many_targets else 1)
    net = skorch_net(network, LogLoss(network), device="meta", callbacks=[ClipGradients()])
    assert net.train_step(recipe.batch(examples, rng))["loss"].is_meta
    assert all(state["exp_avg"].is_meta for state in net.optimizer_.state.values())


@pytest.mark.parametrize("n_targets", [1, 6])
def test_a_step_of_the_interleaved_transformer_stays_on_its_device(n_targets):
    network, rng = (
        InterleavedTransformer(n_features=2, n_classes=3, epsilon=0.01),
        np.random.default_rng(0),
    )
    examples = Examples(rng.random((4, 6, 2)), rng.random((4, 6, 1)) < [1, 0, 0], np.ones(4))
    batch = BatchBuilder(n_targets=n_targets, in_order=True).batch(examples, rng)
    assert skorch_net(network, LogLoss(network), device="meta").train_step(batch)["loss"].is_meta


@pytest.mark.parametrize("device", [name for name in AVAILABLE if not AVAILABLE[name]])
def test_a_model_from_a_device_that_is_absent_predicts_on_the_cpu(quick, prompts, tmp_path, device):
    X, y = prompts
    expected = quick.fit(X, y).predict_proba(X)
    save(quick.set_params(device=device), tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict_proba(X), expected)
    with pytest.raises(ValueError, match="Try device='cpu'"):
        quick.partial_fit(X, y)


@pytest.mark.parametrize("architecture", ["standard", "vanilla", flat])
def test_a_fit_on_a_gpu_learns_and_leaves_nothing_there(Classifier, tmp_path, architecture, gpu):
    rng = np.random.default_rng(0)
    y, features = rng.integers(3, size=600), rng.random((600, 3, 1))
    X = make_prompts(features[:, :2], np.c_[y, y], features[:, 2], classes=range(3))
    model = Classifier(architecture=architecture, max_steps=100, learning_rate=0.02, random_state=0)
    model.set_params(device=gpu, checkpoint=tmp_path).fit(X, y)
    assert model.score(X, y) > 0.95  # the context alone reveals the label
    moments = [each for state in model.net_.optimizer_.state.values() for each in state.values()]
    assert all(each.is_cpu for each in [*moments, *model.module_.parameters()])
    on_the_cpu = pickle.loads(pickle.dumps(model)).set_params(device="cpu")
    assert_allclose(on_the_cpu.predict_proba(X), model.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("order", [None, "time"])
@pytest.mark.parametrize("Model", [FewShotClassifier, FewShotRegressor])
def test_a_table_is_fitted_on_a_gpu_as_on_the_cpu(Model, order, gpu):
    rng = np.random.default_rng(0)
    table = {"id": np.arange(900) // 9, "time": rng.random(900), "x": rng.normal(size=900)}
    y = (rng.normal(table["x"] + rng.normal(size=100).repeat(9)) > 0).astype(int)
    explanations = []
    for each in ("cpu", gpu):
        network = ICLTransformerClassifier(max_steps=20, device=each)
        model = Model(network, group="id", order=order, n_members=1, random_state=0).fit(table, y)
        explanations.append(model.explain({name: table[name][:20] for name in table})["informed"])
    assert_allclose(*explanations, atol=0.01)


@pytest.mark.parametrize(
    "settings",
    [
        {"parts": []},
        {"parts": ["rules"]},
        {"parts": ["rules", "bank"]},
        {"parts": ["bank"], "exchangeable": False, "symmetric_classes": False},
        {"parts": "auto"},
        {"architecture": "paper"},
    ],
    ids=str,
)
def test_prompts_are_fitted_on_a_gpu_as_on_the_cpu(quick, prompts, settings, gpu):
    X, y = prompts
    quick.set_params(max_steps=24, learning_rate=1e-3, **settings)
    proba = [quick.set_params(device=each).fit(X, y).predict_proba(X) for each in ("cpu", gpu)]
    assert_allclose(*proba, atol=0.01)


def test_episodes_are_fitted_and_read_on_a_gpu_as_on_the_cpu(quick, gpu):
    X, y = load_digits(return_X_y=True)
    tasks, new = EpisodeTasks(X[y < 6], y[y < 6], n_classes=3), np.flatnonzero(y >= 6)
    proba = []
    for each in ("cpu", gpu):
        model = quick.set_params(device=each).fit_tasks(tasks, n_context=12)
        proba.append(model.with_context(X[new[:20]], y[new[:20]]).predict_proba(X[new[20:]]))
    assert_allclose(*proba, atol=0.01)
