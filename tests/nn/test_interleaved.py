"""The interleaved transformer against torch's own layers, and the hidden states of all three."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV
from skorch.callbacks import Callback
from test_attention_maps import fitted, torchs_layer

from sklearn_icl import (
    ICLTransformerClassifier,
    load,
    make_prompts,
    make_truncated_kl_scorer,
    save,
    split_prompts,
)
from sklearn_icl.tasks import GaussianMixtureTasks


@torch.no_grad()
def test_it_is_torchs_causal_encoder_on_features_and_labels_in_turn(prompts):
    model, X = fitted("interleaved", prompts), prompts[0][:7]
    network, tokens = model.module_, torch.zeros(7, 11, 5)
    examples = network.scaler(torch.tensor(X).float().view(7, 6, 5))
    tokens[:, ::2, :2], tokens[:, 1::2, 2:] = examples[..., :2], examples[:, :-1, 2:]
    angles = np.arange(11)[:, None] / 10_000 ** (np.arange(4) / 4)
    positions = np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(11, 8)
    states = network.embedding(tokens) + torch.tensor(positions).float()
    for index, layer in enumerate(map(torchs_layer, network.blocks)):
        states = layer(states, torch.ones(11, 11).triu(1).bool())
        assert_allclose(model.hidden_states(X)[:, index], states, atol=1e-5)
    expected = network.floor(network.readout(states[:, -1])).exp()
    assert_allclose(model.predict_proba(X), expected, atol=1e-5)
    assert model.attention_maps(X).shape == (7, 2, 2, 11, 11)


def test_padding_changes_nothing(prompts):
    model, parts = fitted("interleaved", prompts), split_prompts(prompts[0])
    padded = make_prompts(*parts, classes=range(3), n_context=9)
    assert_allclose(model.predict_proba(padded), model.predict_proba(prompts[0]), atol=1e-12)


class FirstLoss(Callback):
    def on_batch_begin(self, net, batch=None, training=None, **kwargs):
        if not hasattr(self, "loss"):
            self.inputs, self.loss = batch[0], float(net.validation_step(batch)["loss"])


@pytest.mark.parametrize(("loss_at", "lengths"), [("all", range(31)), ("query", [30])])
def test_the_loss_is_that_of_predicting_each_prefix(tasks, loss_at, lengths):
    first = FirstLoss()
    model = ICLTransformerClassifier(
        architecture="interleaved", loss_at=loss_at, width=8, max_steps=1, learning_rate=1e-12
    )
    model.set_params(skorch_callbacks=[first], random_state=0, exchangeable=False)
    model.fit_tasks(tasks, n_context=30)
    features, answers = first.inputs["features"].numpy(), first.inputs["answers"][:, 0].argmax(1)
    slots, losses = np.c_[first.inputs["labels"][:, :30].argmax(2), answers], []
    for n in lengths:
        X = make_prompts(
            features[:, :n], slots[:, :n], features[:, n], classes=range(3), n_context=30
        )
        losses.append(-model.predict_log_proba(X)[np.arange(len(X)), slots[:, n]].mean())
    assert_allclose(first.loss, np.mean(losses), rtol=1e-5)


@torch.no_grad()
@pytest.mark.parametrize("architecture", ["vanilla", "paper"])
def test_the_last_hidden_state_gives_the_prediction(prompts, architecture):
    model, X = fitted(architecture, prompts), prompts[0][:7]
    network, states = model.module_, model.hidden_states(X)
    assert states.shape == (7, 2, 6, 8 if architecture == "vanilla" else 5)
    last = torch.tensor(states[:, -1, -1]).float()
    if architecture == "vanilla":
        logits = network.readout(last)
    else:
        logits = network.head(last @ network.A_out.T + network.b_out)
    assert_allclose(model.predict_proba(X), network.floor(logits).exp(), atol=1e-5)
    with pytest.raises(ValueError, match="hidden_states needs architecture"):
        fitted("standard", prompts).hidden_states(X)


@pytest.mark.slow
def test_it_learns_in_a_parallel_search_and_is_stored(tmp_path):
    tasks = GaussianMixtureTasks(n_features=2, n_classes=3, prior_concentration=1.0)
    X, y = tasks.sample(2_000, n_context=5, random_state=0)
    model = ICLTransformerClassifier(architecture="interleaved", width=16, random_state=0)
    scorer = make_truncated_kl_scorer(oracle=tasks.bayes_proba)
    search = GridSearchCV(model, {"max_steps": [1, 300]}, scoring=scorer, cv=2, n_jobs=2).fit(X, y)
    untrained, trained = -search.cv_results_["mean_test_score"]
    assert trained < 0.8 * untrained
    save(search.best_estimator_, tmp_path / "model")
    assert_allclose(load(tmp_path / "model").predict_proba(X), search.predict_proba(X))
