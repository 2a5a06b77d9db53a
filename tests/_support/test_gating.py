"""The gating network predicts in NumPy what it learned in torch, from the inputs it learned on."""

import pickle

import numpy as np
import pretrain
import pytest
import torch
from gating_module import GatingModule
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file, save_file
from sklearn.datasets import load_digits

from sklearn_icl import InContextClassifier, load, save
from sklearn_icl._support import state
from sklearn_icl._support.gating import weights
from sklearn_icl._support.gating.network import kept_shares
from sklearn_icl.tasks import EmbeddingTasks

DIGITS, Y = load_digits(return_X_y=True)


@pytest.mark.parametrize("seed", range(12))
def test_numpy_agrees_with_torch(seed):
    task = pretrain.draw_task(np.random.default_rng(seed))
    task = {name: each.astype(np.float64) for name, each in task.items()}
    inputs, scores = {name: task[name] for name in pretrain.INPUTS}, task["scores"]
    network, remoteness = weights.pretrained_network(), task["remoteness"]
    mixture = network.mixture_weights(**inputs)
    mixture = mixture.of_views(np.arange(len(scores)), kept_shares(mixture.gates))

    module = GatingModule(**pretrain.spec_for(task).arguments).double().requires_grad_(False)
    module.load_state_dict({k: torch.tensor(v) for k, v in load_file(weights.WEIGHTS).items()})
    tensors = {name: torch.tensor(each)[None] for name, each in inputs.items()}
    theirs = module.mixture_weights(**tensors, present=torch.ones(1, len(scores)).double())
    expected = module.logits(theirs, torch.tensor(scores)[None], torch.tensor(remoteness)[None])
    for result, truth in zip(network.logits(mixture, scores, remoteness), expected, strict=True):
        assert_allclose(result, truth[0], rtol=0, atol=1e-10)


def test_the_shortlist_agrees_with_a_token_for_every_class():
    labels = np.arange(40 * 8) % 40
    X = EmbeddingTasks(100, 40).draw_rows(3, labels, random_state=0)
    fitted = InContextClassifier().fit(X[:160], labels[:160])._predictor.mixture
    scores = fitted.features.base_scores(fitted.features.geometry.scaled(X[160:]))
    short, plain = (np.exp(fitted.network.logits(fitted.weights, *scores, n)[0]) for n in (4, 40))
    assert (fitted.weights.weights >= 0).all()
    assert 0 < np.abs(short - plain).sum(1).mean() < 0.1


def test_weights_for_other_base_scores_are_refused(tmp_path, monkeypatch):
    save_file(load_file(weights.WEIGHTS), tmp_path / "old", {"base_scores_version": "0"})
    monkeypatch.setattr(weights, "WEIGHTS", tmp_path / "old")
    with pytest.raises(ValueError, match=r"made for version 0 of the base scores.*pretrain\.py"):
        weights.pretrained_network.__wrapped__()


def test_a_classifier_of_earlier_base_scores_keeps_its_examples_and_says_so(tmp_path, monkeypatch):
    classifier = InContextClassifier(other=-1).fit(DIGITS[:50], Y[:50], X_unlabeled=DIGITS[50:99])
    with monkeypatch.context() as patch:
        patch.setattr(state, "BASE_SCORES_VERSION", 0)
        save(classifier, tmp_path / "file")
        pickled = pickle.dumps(classifier)
    for opened in (lambda: load(tmp_path / "file"), lambda: pickle.loads(pickled)):
        with pytest.warns(UserWarning, match="stored with version 0 of the base scores"):
            stored = opened()
        assert_array_equal(stored.predict_proba(DIGITS), classifier.predict_proba(DIGITS))


def test_the_weights_are_small():
    assert weights.WEIGHTS.stat().st_size < 10**6


@pytest.mark.slow
def test_pretraining_repeats_from_a_seed_and_learns():
    tasks = [pretrain.draw_task(np.random.default_rng(seed)) for seed in range(80)]
    first, second = (pretrain.pretrain(list(tasks), 60, seed=0) for _ in range(2))
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)
    arguments = pretrain.spec_for(tasks[0]).arguments
    start = GatingModule(**arguments, generator=torch.Generator().manual_seed(0))
    batches, loss = pretrain.Tasks(pretrain.grouped(tasks), 1), pretrain.Loss()
    trained, untrained = (
        sum(loss.run(network, batch, "cpu").item() for batch, _ in batches)
        for network in (first, start)
    )
    assert trained < untrained
